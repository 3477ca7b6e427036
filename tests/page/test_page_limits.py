"""Pages of captures that are too large to hold whole."""

import re

import pytest

from support.page import STRIP, by_id
from support.synthetic import (
    MS,
    US,
    Synthetic,
    py,
)


def replayed_calls(pyweft, *flags):
    """Of `f`: when each starts, from the start of the recording, and how long it takes."""
    text = pyweft.output("replay", "-f", "duration,time", "-F", "^f$", "--no-event", *flags)
    origin = pyweft.capture().info()["start_ns"]
    rows = re.findall(r"(\d+)\.(\d{3}) us +(\d+)\.(\d{9}) \| f\(\);", text)
    return [(int(row[2] + row[3]) - origin, int(row[0] + row[1])) for row in rows]


def test_a_trace_of_a_million_calls_keeps_each_of_them(pyweft, python, page):
    program = "def f(): pass\nfor _ in range(1_010_000): f()"
    pyweft.output("trace", "--", python, "-S", "-c", program)
    page.open("--focus", "f")
    assert "the order of what happens within" not in page.text("caveats")
    assert [(row[2], row[-1]) for row in page.rows()] == [(1_010_000, "f")]
    page.select(0.6, 0.9)
    page.assert_as_reported("--focus", "f", page.time_range())

    start = int(re.search(r"=(\d+)", page.time_range())[1])
    calls = []
    for length in (20 * US, MS, 1000 * MS):  # the thread may have been off its CPU
        calls = calls or replayed_calls(pyweft, f"--time-range={start}ns~{start + length}ns")[:6]
    assert calls
    row = None
    for begin, length in calls:
        page.go_to(time=f"{begin - length}_{begin + 2 * length}", focus="f")
        rows = [row] if row else range(STRIP + 8, 200, 15)  # below the strips of events
        row = next(y for y in rows if page.tooltip(0.5, y).startswith("f\n"))
        number, unit = page.tooltip(0.5, row).splitlines()[1].split()
        shown = float(number) * {"ns": 1, "µs": US, "ms": MS}[unit]
        assert shown == pytest.approx(length, rel=0.006)  # it has three digits


def test_marks_outlast_a_flood_of_events(pyweft, page):
    capture = Synthetic().add([py("main")], 100).event("mark", 50 * MS, label="ready")
    for number in range(50_002):
        capture.event("gc", 60 * MS + number, 1)
    capture.save(pyweft)
    page.open()
    assert "the 2 shortest events" in page.text("caveats")
    assert page.tooltip(0.5, STRIP + 5) == "mark ready"


def test_a_trace_with_millions_of_stacks_is_bounded(pyweft, python, page):
    halves = [f"def {name}(n):\n    if n: a(n - 1); b(n - 1)" for name in "ab"]
    pyweft.output("trace", "--", python, "-S", "-c", "\n".join([*halves, "a(21)"]))
    capped = [] if "sanitize" in pyweft.path.parts else ["prlimit", f"--data={320 << 20}"]
    assert pyweft.processes.run(*capped, pyweft.path, "view", "--no-open").returncode == 0
    page.load(pyweft.directory / "profile.html")
    assert "count as [smaller calls]" in page.text("caveats")
    assert "the order of what happens within" in page.text("caveats")
    while not page.evaluate(f"{by_id('more')}.hidden"):
        page.evaluate(f"{by_id('more')}.click()")
    calls = {row[-1]: row[2] for row in page.rows()}
    assert f" in {pyweft.capture().info()['calls']:,} calls" in page.text("facts")
    assert calls["a"] + calls["b"] + calls["[smaller calls]"] >= 2**22 - 1

    # Fused calls say so. Any one moment may lie in a long call, since the machine may be busy.
    page.browser.click("document.querySelector('#timeline-panel .enlarge')")
    rows = range(22 * 16, 26 * 16, 16)
    tips = (page.tooltip(share / 100, y) for share in range(20, 100) for y in rows)
    assert any(re.search(r"in \d+ calls, fused from within", tip) for tip in tips)


def test_the_smallest_of_very_many_stacks_give_way(pyweft, page):
    capture = Synthetic().add([py("wide")], 10)
    for line in range(1, 5):
        capture.add([py("main"), py("down", line), *[py("down")] * 60_000], line)
    capture.save(pyweft)
    page.open()
    assert "60,001 stacks of 1.00 ms or less" in page.text("caveats")
    totals = {row[-1]: row[1] // MS for row in page.rows()}
    assert totals == {"wide": 10, "main": 10, "down": 9, "[smaller calls]": 1}
