"""The page's figures against those of `report`."""

import random
import re

import pytest

from support import line_of, workload
from support.blocks import MB, leaky_program
from support.page import LEVELS, by_id
from support.synthetic import (
    EXTENSION,
    LIBC,
    MS,
    US,
    Call,
    Synthetic,
    costly_trace,
    function,
    kernel,
    measured_program,
    native,
    py,
    small_program,
    small_trace,
)


def test_a_real_recording_has_reports_totals_in_every_view(pyweft, python, page):
    program = workload("parse_floats")
    pyweft.record(python, program, 0.2, options=["-o", "profile.html"])
    page.load(pyweft.directory / "profile.html")
    for level, mode in zip(LEVELS, ["cpu", "wall", "gil", "wall", "active", "cpu"]):
        page.set(level=level, mode=mode)
        page.assert_as_reported("--frames", level, "--mode", mode)
    patterns = {"show": "PyOS_*,_Py_dg_[a-s]trt?d@python*", "hide": "ma?n,@<frozen *"}
    page.set(**patterns)
    page.assert_as_reported("--frames=python", *(f"--{k}={v}" for k, v in patterns.items()))

    assert page.text("selected").startswith("parse")
    hottest = max(page.lines().values())
    assert page.lines()[line_of(program, hottest[2])] == hottest and "float" in hottest[2]


def test_a_trace_has_reports_totals_at_every_level(pyweft, page):
    sort = native("sort", EXTENSION)
    alone = Call(function("main", 20), 2 * MS, 3 * MS, [Call(sort, 2 * MS, 2 * MS + 7)])
    small_trace().calls(alone).save(pyweft)
    page.open()
    assert page.text("facts").startswith("2.00 ms of traced time in 12 calls")
    page.assert_as_reported()
    for level in LEVELS:
        page.set(level=level)
        page.assert_as_reported("--frames", level)


def test_a_trace_leaves_out_the_tracers_cost_as_report_does(pyweft, page):
    capture, thread = costly_trace()
    capture.event("ring_full", 10 * US, 50 * US, thread=thread)
    capture.event("gc", 600 * US, 200 * US, thread=thread, generation=2)
    capture.event("schedule", 830 * US, 70 * US, thread=thread, preempted=True)
    capture.event("gc", 950 * US, 30 * US, thread=thread, generation=0).save(pyweft)
    page.open()
    showing, cost = pyweft.output("report").replace(" us", " µs").splitlines()[2:4]
    total, overhead = (re.search(r"\d+ µs", line)[0] for line in (showing, cost))
    facts = f"{total} of traced time in 6 calls; tracing itself took about {overhead} more"
    assert page.text("facts").startswith(facts)
    for hide in ("nothing", "small,work"):
        for start, end in [(0, 1000), (5, 105), (30, 205), (505, 625), (610, 850), (870, 960)]:
            page.go_to(time=f"{start * US}_{end * US}", hide=hide)
            page.assert_as_reported(f"--time-range={start}us~{end}us", f"--hide={hide}")


def test_any_selection_of_a_real_trace_is_what_report_says(pyweft, python, page):
    program = """import gc, json, time
class Cycle:
    def __init__(self): self.me = self
    def __del__(self): len("")
for n in range(300):
    json.dumps(sorted(range(20), key=lambda x: -x)), Cycle()
    if n % 100 == 0: gc.collect(), time.sleep(0.001)"""
    pyweft.output("trace", "--", python, "-S", "-c", program)
    page.open()
    page.assert_as_reported()
    assert "[garbage collection]" in {row[-1] for row in page.rows()}
    chance = random.Random(1)
    for level in ("all", "python", "own"):
        page.set(level=level)
        page.select(chance.uniform(0.1, 0.4), chance.uniform(0.9, 0.99))
        page.assert_as_reported("--frames", level, page.time_range())


def test_the_flags_choose_how_it_starts(pyweft, page):
    small_program().save(pyweft)
    flags = ["--frames", "python", "--show", r"a\,b,read@libc*", "--hide", "walk", "-i"]
    page.open(*flags)
    page.assert_as_reported(*flags)
    page.set(level="mixed", show="", hide="", mode="cpu")
    page.assert_as_reported()


def test_own_frames_active_time_and_focus(pyweft, page):
    capture = small_program()
    library = py("loads", file="/usr/lib/python3.13/json/__init__.py")
    capture.add([py("main"), library, library._replace(name="decode"), py("hook"), library], 7)
    capture.add([py("serve")], 30, "blocked", flags=0, syscall="accept4").save(pyweft)
    page.open()
    page.set(level="own", mode="active")
    page.assert_as_reported("--frames", "own", "--mode", "active")
    page.open("--focus", "decode,walk")
    page.assert_as_reported("--focus", "decode,walk")


@pytest.mark.parametrize("make", [small_program, small_trace])
def test_focus_and_own_frames(pyweft, page, make):
    make().save(pyweft)
    page.open("--focus", "walk")
    page.assert_as_reported("--focus", "walk")
    page.set(focus="parse", level="own")
    page.assert_as_reported("--focus", "parse", "--frames", "own")
    page.set(focus="")
    page.assert_as_reported("--frames", "own")


def test_any_selection_is_what_report_says_of_that_time(pyweft, python, page):
    program = """import asyncio, time
async def main():
    for _ in range(8):
        for _ in range(20):
            await asyncio.sleep(0.001)
            sum(range(9000))
        time.sleep(0.025)
asyncio.run(main())"""
    pyweft.record(python, "-c", program)
    page.open("--mode", "wall")
    chance = random.Random(1)
    for mode in ("wall", "cpu", "wall", "gil"):
        page.set(mode=mode)
        start = chance.uniform(0, 0.7)
        page.select(start, start + chance.uniform(0.02, 0.3))
        page.assert_as_reported("--mode", mode, page.time_range())
        page.click("whole-time")


def test_suspended_tasks_count_in_wall_time_as_in_report(pyweft, page):
    capture = Synthetic().add([py("main"), native("epoll_wait", LIBC)], 100, "blocked")
    other = capture.thread(200, capture.process(200, "python"))
    capture.add([py("main")], 100, thread=other, at_ms=0)
    suspended = capture.measure("suspended", "nanoseconds")
    request, idle = (
        [py("handle"), py("query")],
        [py("get", file="/usr/lib/python3.13/asyncio/queues.py")],
    )
    for at_ms in (80, 20, 50):
        capture.value(suspended, 40 * MS, request, at_ms=at_ms)
        capture.value(suspended, 7 * MS, idle, thread=other, at_ms=at_ms)
    capture.save(pyweft)
    page.open("--mode", "wall")
    assert page.text("facts").startswith(
        "341 ms of wall time, of which 141 ms is that of suspended"
    )
    page.assert_as_reported("--mode", "wall")
    for settings, flags in [
        ({"mode": "active"}, ["--mode", "active"]),
        ({"mode": "cpu"}, []),
        ({"level": "own"}, ["-i", "--frames", "own"]),
        ({"focus": "query"}, ["-i", "--focus", "query"]),
        ({"thread": "0"}, ["-i", "--tid", 100]),
        ({"thread": "p2"}, ["-i", "--pid", 200]),
        ({"time": f"{20 * MS}_{80 * MS}"}, ["-i", "--time-range", "20ms~80ms"]),
    ]:
        page.go_to(**settings)
        page.assert_as_reported(*flags)


@pytest.mark.parametrize("runs", [False, True], ids=["no thread", "one process's thread"])
def test_suspended_time_needs_no_sample_of_a_thread(pyweft, page, runs):
    capture = Synthetic().add([py("main")], 100)
    other = capture.thread(200, capture.process(200, "python"))
    suspended = capture.measure("suspended", "nanoseconds")
    inside = {"pyweft.inside": "1 GET /a"}
    for thread, name in (1, "query"), (other, "fetch"):
        capture.event("span", 0, 400 * MS, thread=thread, label="GET /a")
        for at_ms in (200, 300, 390):
            capture.value(suspended, 40 * MS, [py(name)], thread, at_ms, **inside)
    if runs:
        capture.add([py("handle")], 5, at_ms=250, **inside)
    capture.save(pyweft)
    flags = ["--span", "GET /a", "--mode", "wall"]
    page.open(*flags)
    assert page.text("facts").startswith(f"{245 if runs else 240} ms of wall time")
    page.assert_as_reported(*flags)
    page.select(0.4, 0.8)
    assert page.text("facts").startswith("80.0 ms of wall time")
    page.assert_as_reported(*flags, page.time_range())
    page.click("whole-time")
    page.set(thread="p2")
    page.assert_as_reported(*flags, "--pid", 200)


def test_patterns_and_the_search_mean_what_they_do_to_the_command(pyweft, page):
    capture = Synthetic()
    for name in ["a", "b", " b", "Up", "é", "x]", "operator[]", "a-z"]:
        capture.add([py("main"), py(name)])
    capture.add([py("main"), kernel("k")])
    capture.add([py("main"), native("read", LIBC, file="read.c", line=1)]).save(pyweft)
    page.open()
    for hide in ["a, b", "[[:upper:]]*", "?", "??", "*[]]", "[!a-m]*", r"a\-z,@libc", "[a,@[k*"]:
        page.set(hide=hide)
        page.assert_as_reported(f"--hide={hide}")
    page.set(hide="a,,b")
    assert "one comma" in page.evaluate(f"{by_id('hide')}.validationMessage")
    page.set(hide="")
    for text in ("[kernel]", "libc.so"):
        page.set(search=text)
        page.evaluate(f"{by_id('search')}.dispatchEvent(new Event('input'))")
        assert page.text("matched") == "10.0% matched"


def test_any_measure_and_its_labels(page):
    measured_program().save(page.pyweft)
    page.open("--measure", "shipped", "--by-label", "shop")
    page.click("table-tab")
    assert page.text("facts").startswith("1,534 of shipped (parcels); recorded for")
    rows = [row.split() for row in page.text("functions").splitlines()]
    words = " ".join(word for row in rows for word in row)
    assert "1,234" in words and "shop=north" in words and "shop=south" in words
    assert page.evaluate(f"{by_id('timeline')}.offsetHeight") == 0
    page.set(thread="1")
    assert page.text("facts").startswith("300 of shipped")
    page.open("--measure", "sent")
    assert page.text("facts").startswith("1.50 kB of sent;")
    page.open("--by-label", "shop")
    page.click("table-tab")
    assert page.text("facts").startswith("10.0 ms of CPU time;")
    page.set(level="own")
    page.assert_as_reported("--by-label", "shop", "--frames", "own")


def test_memory_has_a_curve_and_a_flame_graph_for_each_mode(pyweft, page):
    leaky_program().save(pyweft)
    page.open()
    for mode in ("allocated", "live", "peak", "resident"):
        page.choose_measure(mode)
        page.assert_as_reported("--mode", mode)
    assert page.rows()[0][0] == 90 * MB
    assert page.tooltip(0.26, 20).startswith("123 MB resident at 2.5")
