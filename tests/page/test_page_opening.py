"""What the page says of the recording before its panels."""

import re

import pytest

from support.parts import CLOCK, PARTS, program_with_a_span
from support.synthetic import EXTENSION, MS, Synthetic, native, py


@pytest.mark.parametrize(("flags", "part"), PARTS)
def test_it_says_when_it_began_and_what_it_shows(pyweft, page, flags, part):
    program_with_a_span().save(pyweft)
    page.open(*flags)
    assert re.search(f", from {CLOCK}$", page.text("facts"))
    assert re.fullmatch(part, page.text("part"))


def test_it_names_the_processes_that_failed_as_the_report_does(pyweft, page):
    capture = Synthetic().add([py("main")], 100)
    capture.save(pyweft)
    page.open()
    assert page.text("failures") == ""

    library = py("string_at", file="/usr/lib/python3.13/ctypes/__init__.py")
    stack = [py("main", 7), library, native("poke<b>", EXTENSION)]
    capture.event("crash", 90 * MS, stack=stack, signal="SIGSEGV")
    ends = [{"signal": "SIGTERM"}, {"exit_status": 0}, {"signal": "SIGKILL", "out_of_memory": True}]
    for pid, end in enumerate([*ends, *[{"exit_status": 3}] * 5], 200):
        thread = capture.thread(pid, capture.process(pid, "python"))
        capture.event("exit", 95 * MS, thread=thread, **end)
    capture.save(pyweft)
    page.open()
    crash, *others = page.text("failures").splitlines()
    report = pyweft.output("report").splitlines()
    first, *rest = (line for line in report if re.match(r"Process |\d more failed", line))
    assert "was killed by SIGSEGV" in first and rest[-1].startswith("2 more failed")
    assert re.fullmatch(rf"{re.escape(first)}, in poke<b> \(.*\), from main \(app.py:7\)", crash)
    assert others == rest
    svg = pyweft.output("export", "-f", "flamegraph")
    assert "was killed by SIGSEGV" in svg and "out of memory" in svg and "2 more failed" in svg
