"""Records a program with --memory, and finds its marked line in `report --memory`."""

from support import line_of

MARK = "  # here"


def record_source(pyweft, backend, python, source, **keywords):
    (pyweft.directory / "job.py").write_text(source)
    options = ["--memory", "--backend", backend]
    return pyweft.record(python, "job.py", options=options, **keywords)


def marked_line(capture, table):
    """The first row of that table, which has to be the marked line."""
    row = capture.topic("--memory")[table]["lines"][0]
    line = line_of(capture.pyweft.directory / "job.py", MARK)
    text = capture.pyweft.output("report", "--memory")
    assert (row["file"].rpartition("/")[2], row["line"]) == ("job.py", line), text
    return row
