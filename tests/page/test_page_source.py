"""The page's source panel."""

import os

import pytest

from support.synthetic import (
    EXTENSION,
    MS,
    Synthetic,
    native,
    py,
)


@pytest.mark.parametrize("name", ["app.py", "fast.pyx", "fast.c"])
def test_source_has_time_by_line(pyweft, page, name):
    path = pyweft.directory / name
    path.write_text("def work():\n\ttwo </script>\n\tthree\n")
    os.utime(path, (0, 0))
    work = py("work", 2, str(path))
    if name != "app.py":
        work = native("work", EXTENSION, file=str(path), line=2, first_line=1)
    Synthetic(host=os.uname().nodename).add([work], 3).add([work._replace(line=3), work], 5).save(
        pyweft
    )
    page.open()
    assert page.lines() == {2: (8 * MS, 8 * MS, "\ttwo </script>"), 3: (0, 5 * MS, "\tthree")}
    assert "has changed" not in page.text("source")
    os.utime(path, (2**32, 2**32))
    page.open()
    page.click("source-tab")
    assert "has changed" in page.text("source") and "two" not in page.text("source")
    page.open("--no-source")
    page.click("source-tab")
    assert page.lines() == {2: (8 * MS, 8 * MS, ""), 3: (0, 5 * MS, "")}


def test_a_long_source_keeps_every_line_that_has_time(pyweft, page):
    path = pyweft.directory / "app.py"
    path.write_text("def work():\n" + "    step()\n" * 2000)
    os.utime(path, (0, 0))
    capture = Synthetic(host=os.uname().nodename).add([py("work", 2, str(path))], 6)
    capture.add([py("work", 1900, str(path))], 4).save(pyweft)
    page.open()
    assert {line: row[0] for line, row in page.lines().items()} == {2: 6 * MS, 1900: 4 * MS}


def test_a_file_that_is_not_code_stays_out(pyweft, page):
    (pyweft.directory / "notes").write_text("private\n")
    os.utime(pyweft.directory / "notes", (0, 0))
    work = py("<module>", 1, str(pyweft.directory / "notes"))
    Synthetic(host=os.uname().nodename).add([work]).save(pyweft)
    page.open()
    page.click("source-tab")
    assert page.lines() == {1: (MS, MS, "")}
