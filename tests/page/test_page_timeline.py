"""The page's timeline."""

import re

from support.page import AXIS, LABELS, STRIP
from support.processes import wait_until
from support.synthetic import (
    MS,
    Call,
    Synthetic,
    function,
    py,
)


def test_spans_nest_and_lead_to_their_time(pyweft, page):
    capture = Synthetic().add([py("main")], 40).add([py("query")], 20, "blocked")
    capture.add([py("main")], 40).event("span", 10 * MS, 80 * MS, label="GET /orders")
    capture.event("span", 40 * MS, 20 * MS, label="SELECT").save(pyweft)
    page.open()
    assert page.tooltip(0.5, STRIP + 5) == "span GET /orders took 80.0 ms"
    page.click_timeline(0.5, STRIP + 20)
    assert page.rows() == [(20 * MS, 20 * MS, "query")]
    page.press(*"/orders", "Enter")
    assert page.text("range").endswith("(80.0 ms)")


def test_lanes_are_grouped_by_process_and_idle_ones_fold(pyweft, page):
    capture = Synthetic().add([py("main")], 10)
    other = capture.thread(200, capture.process(200, "python"), "busy")
    capture.add([py("work")], 30, thread=other, at_ms=0)
    for tid in (101, 102, 103):
        capture.add([py("idle")], 30, "blocked", thread=capture.thread(tid), at_ms=0)
    capture.save(pyweft)
    page.open()
    assert page.tooltip(-0.1, 4 * STRIP + 8) == "busy 200\n30.0 ms on a CPU\nprocess 200"
    page.set(order="cpu")
    assert page.tooltip(-0.1, STRIP + 8).startswith("busy 200")
    page.set(thread="p2")
    page.assert_as_reported("--pid", 200)


def test_a_time_range_and_a_thread_apply_to_every_panel(pyweft, page):
    main = py("main")
    capture = Synthetic().add([main, py("first")], 400, at_ms=0)
    capture.add([main, py("second")], 200, "blocked", at_ms=400, syscall="read")
    capture.add([main, py("third")], 400, at_ms=600)
    worker = capture.thread(101, name="worker")
    capture.add([py("work")], 1000, "gil_wait", thread=worker, at_ms=0)
    capture.event("gc", 100 * MS, 50 * MS, generation=2).save(pyweft)
    page.open("-i")
    assert page.tooltip(0.5, 8).startswith("blocked in read for 200 ms\nsecond")
    assert page.tooltip(0.12, STRIP + 5) == "A garbage collection of generation 2 took 50.0 ms"
    assert "MainThread 100 held it in second, at " in page.tooltip(0.5, 2 * STRIP + 5)

    page.browser.drag(*(page.point("timeline", LABELS, share, AXIS + 8) for share in (0.5, 0.8)))
    page.assert_as_reported("-i", page.time_range())
    assert {row[-1] for row in page.rows()} == {"main", "work", "second", "third"}
    page.click("whole-time")
    page.set(thread="0")
    page.assert_as_reported("-i", "--tid", 100)

    label = page.point("timeline", 20, 0, AXIS + 8)
    page.browser.drag(label, label)
    assert page.tooltip(0.9, 3 * STRIP).startswith("third\n400 ms")


def test_heavy_samples_between_waits_push_nothing_aside(pyweft, page):
    capture = Synthetic()
    for at in range(0, 200, 10):
        capture.add([py("poll")], 9, "blocked", at_ms=at).add([py("step")], 3, at_ms=at + 9)
    capture.add([py("sleep")], 25, "blocked", at_ms=200, syscall="nanosleep")
    capture.add([py("poll")], 25, "blocked", at_ms=225)
    capture.event("task_step", 100 * MS, 30 * MS, task="late", ready_ns=25 * MS)
    capture.event("task_step", 200 * MS, 25 * MS, [py("sleep", 7)], task="slow").save(pyweft)
    page.open("-i")
    for share in (0.81, 0.89):
        assert page.tooltip(share, 8).startswith("blocked in nanosleep for 25.0 ms\nsleep")
    assert page.tooltip(0.45, STRIP + 5) == "late ran for 30.0 ms, 25.0 ms of it waiting for a CPU"
    stall = page.tooltip(0.85, STRIP + 5)
    assert re.fullmatch(r"slow stalled the event loop for 25.0 ms\nin sleep, at \S+:7", stall)


def test_a_stall_and_a_gil_wait_lead_to_their_time_stack_and_line(pyweft, page):
    handler = [py("serve"), py("handle", 7)]
    capture = Synthetic().add([py("serve")], 40).add(handler, 30, "blocked").add([py("serve")], 30)
    worker = capture.thread(101, name="worker")
    capture.add([py("work", 9)], 40, "gil_wait", thread=worker, at_ms=0)
    capture.event("task_step", 40 * MS, 30 * MS, handler, task="slow").save(pyweft)
    for share, y, time, stack, line in [
        (0.5, STRIP + 5, "40000000ns~70000000ns", ["handle", "serve"], 7),
        (0.2, 2 * STRIP + 5, "0ns~40000000ns", ["work"], 9),
    ]:
        page.open()
        page.click_timeline(share, y)
        assert page.time_range() == f"--time-range={time}"
        assert [row[-1] for row in page.rows()] == stack
        page.click("source-tab")
        assert list(page.lines())[-1] == line and page.text("selected").startswith(stack[0])


def test_a_sideways_wheel_pans(pyweft, page):
    Synthetic().add([py("main")], 100).save(pyweft)
    page.open()
    page.go_to(time=f"0_{50 * MS}")
    (left, y), (right, _) = (page.point("timeline", LABELS, share, AXIS) for share in (0, 1))
    page.browser.mouse("mouseWheel", left + 9, y, deltaX=(right - left) / 2, deltaY=0)
    wait_until(lambda: page.text("range") == "25.0 ms to 75.0 ms (50.0 ms)", "it has panned")


def test_a_merge_is_grouped_by_host_and_rank_and_has_both_calls_and_samples(pyweft, page):
    Synthetic(rank=1, host="b").add([py("sampled")], 10).write(pyweft.directory / "1.weft")
    Synthetic(rank=2, host="a").add([py("sampled")], 20).write(pyweft.directory / "2.weft")
    traced = Synthetic("agent", 0, rank=0, host="b").calls(Call(function("traced"), 0, MS))
    traced.write(pyweft.directory / "0.weft")
    page.open("0.weft", "1.weft", "2.weft", "-o", "profile.html")
    assert "both traced calls and samples" in page.text("caveats")
    assert [row[-1] for row in page.rows()] == ["traced"]
    page.choose_measure("sampled time")
    for row, time, place in [(1, 20, "a, rank 2"), (3, 10, "b, rank 1")]:
        assert f"\n{time}.0 ms on a CPU\n{place}, process" in page.tooltip(-0.1, row * STRIP + 8)


def test_a_wait_names_its_peer_or_the_holder_of_its_lock(pyweft, page):
    def wait(line, syscall, subject):
        stack = [py("handle", line), py("recv", file="/usr/lib/python3.13/socket.py")]
        capture.add(stack, 25, "blocked", syscall=syscall, **{"pyweft.waits_on": subject})

    capture = Synthetic()
    wait(3, "recvfrom", "tcp 127.0.0.1:5432")
    wait(4, "futex", "threading.Lock")
    wait(5, "futex", "threading.Lock")
    wait(6, "flock", "file lock /srv/<b>.lock")
    holder = {"holder_pid": 100, "holder_tid": 101, "holder": "indexer"}
    capture.event("lock_holder", 30 * MS, holder_stack=[py("index", 43)], **holder)
    capture.event("lock_holder", 80 * MS, holder_pid=7, holder="backup").save(pyweft)
    page.open("--no-source")
    assert (pyweft.directory / "profile.html").stat().st_mode & 0o777 == 0o600
    assert [page.tooltip(share, 8).splitlines() for share in (0.1, 0.4, 0.6, 0.9)] == [
        ["blocked in recvfrom on tcp 127.0.0.1:5432 for 25.0 ms", "handle app.py:3"],
        [
            "blocked in futex on threading.Lock for 25.0 ms",
            "handle app.py:4",
            "while indexer 101 held it in index, at app.py:43",
        ],
        ["blocked in futex on threading.Lock for 25.0 ms", "handle app.py:5"],
        [
            "blocked in flock on file lock /srv/<b>.lock for 25.0 ms",
            "handle app.py:6",
            "while process 7 (backup) held it",
        ],
    ]
