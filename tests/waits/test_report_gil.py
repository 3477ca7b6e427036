"""report --gil."""

import pytest

from support import line_of, on_backends, on_pythons, workload
from support.pyweft import error_line
from support.synthetic import MS, Synthetic, native, py, small_program

HOG = workload("gil_hog")
HOLDS_GIL = 1


def python_names(row):
    return [frame["name"] for frame in row["frames"] if frame["kind"] == "python"]


@on_pythons("3.8", "system", "3.14-stripped")
def test_the_hog_is_named(record, python):
    capture = record(python, HOG, 0.4)
    report = capture.topic("--gil")
    assert report["waits_for"] == "gil"
    hog = report["holders"][0]
    assert hog["tid"] == capture.told("hog")
    assert python_names(hog)[-2:] == ["hog", "match"]

    line = next(line for line in report["lines"] if line["name"] == "victim")
    assert line["line"] == line_of(HOG, "time.sleep")
    assert [thread["tid"] for thread in line["threads"]] == [capture.told("victim")]
    assert 0.7 < line["wait_ns"] / capture.told("overslept_ns") < 1.1
    assert python_names(line["holders"][0])[-2:] == ["hog", "match"]
    assert line["holders"][0]["wait_ns"] > 0.7 * line["wait_ns"]
    assert "\nMostly GIL: " in capture.result.stderr


@on_pythons("3.13", "3.15")
def test_a_wait_is_behind_a_holder_of_the_same_gil(record, python):
    report = record(python, workload("two_gils")).topic("--gil")
    for pair in ({"north", "east"}, {"south", "west"}):
        others = {"north", "east", "south", "west"} - pair
        holders = [
            holder
            for line in report["lines"]
            if pair & set(python_names(line))
            for holder in line["holders"]
        ]
        names = {name for holder in holders for name in python_names(holder)}
        assert names & (pair | others) == pair


@on_backends("bpf")
def test_a_preempted_holder_still_holds(record, python):
    capture = record(python, workload("yielder"))
    threads = capture.topic("--gil")["threads"]
    (holder,) = (each for each in threads if each["tid"] == capture.told("holder"))
    assert holder["held_ns"] == pytest.approx(capture.told("held_ns"), rel=0.05)


@on_backends("bpf")
def test_no_one_sample_stands_for_many_preemptions(record, python):
    """It could be one from after the thread has dropped the GIL."""
    samples = record(python, workload("yielder")).samples("--mode", "wall", "--frames", "all")
    guessed = samples.where(lambda s: s.ready and s.estimated and "sched_yield" not in s.names)
    assert guessed.where(lambda sample: sample.weight_ns > 20 * MS).seconds < 0.1


@on_pythons("3.13t", "3.14t")
def test_without_a_gil_it_reports_stopped_worlds(record, python):
    capture = record(python, workload("stopped_world"))
    report = capture.topic("--gil")
    assert report["waits_for"] == "stop_the_world"
    assert 8 <= report["pauses"] <= 20  # each collection stops the world twice
    assert report["holders"][0]["name"] == "collector"
    assert report["lines"][0]["name"] == "worker"
    waited_ns = sum(line["wait_ns"] for line in report["lines"] if line["name"] == "worker")
    assert 0.6 < waited_ns / capture.told("stopped_ns") < 1.1
    assert not any(
        "sleeper" in python_names(each) and each["wait_ns"] > 50e6 for each in report["lines"]
    )


@pytest.fixture
def contest(pyweft):
    """`reader` waits 40 ms, 30 behind `parse` and 10 behind `render`; and 5 ms behind nobody."""
    capture = Synthetic()
    other = capture.process(200, "python")
    waiter, stranger = capture.thread(101, name="reader"), capture.thread(200, other)
    for at_ms in range(1, 40, 2):
        stack = [py("main"), py("parse", 7), native("scan")] if at_ms < 30 else [py("render", 9)]
        capture.add(stack, 2, at_ms=at_ms, flags=HOLDS_GIL)
        capture.add([py("elsewhere")], 2, at_ms=at_ms, thread=stranger, flags=HOLDS_GIL)
    capture.add([py("read", 3)], 40, "gil_wait", waiter, flags=0, at_ms=0)
    capture.add([py("read", 4)], 5, "gil_wait", waiter, flags=0, at_ms=100)
    return capture.save(pyweft)


def test_a_wait_is_shared_among_the_holders_of_its_own_process(contest):
    report = contest.topic("--gil")
    assert report["wait_ns"] == 45 * MS
    assert [
        (line["line"], line["wait_ns"], [(h["name"], h["wait_ns"]) for h in line["holders"]])
        for line in report["lines"]
    ] == [(3, 40 * MS, [("parse", 30 * MS), ("render", 10 * MS)]), (4, 5 * MS, [])]


def test_the_view_flags_choose_among_the_waits_only(contest):
    report = contest.topic("--gil", "--tid", 101, "--time-range", "20ms~50ms")
    assert {row["name"]: row["wait_ns"] for row in report["holders"]} == {
        "parse": 10e6,
        "render": 10e6,
    }


def test_the_text(pyweft, contest):
    text = pyweft.output("report", "--gil")
    assert "Threads waited 45.0 ms for the GIL, and held it for 80.0 ms\n" in text
    assert " 11.1%  5.00 ms  [no holder was sampled then]\n" in text
    assert (
        " 88.9%  40.0 ms  101 reader: read (app.py:3)\n"
        "                  75.0% behind scan < parse (app.py:7) < main (app.py:2)\n"
        "                  25.0% behind render (app.py:9)\n"
    ) in text


def test_a_long_capture_is_matched_in_batches_without_loss(pyweft):
    capture = Synthetic()
    waiter = capture.thread(101)
    even, odd, wait = (capture.stack([py(name)]) for name in ("even", "odd", "wait"))
    for at_ms in range(1, 140000, 2):
        capture.add(odd if at_ms // 500 % 2 else even, 2, at_ms=at_ms)
        if at_ms % 500 == 499:
            capture.add(wait, 500, "gil_wait", waiter, flags=0, at_ms=at_ms - 499)
    holders = capture.save(pyweft).topic("--gil")["holders"]
    assert {row["name"]: row["wait_ns"] for row in holders} == {"even": 70e9, "odd": 70e9}


def test_the_short_flag_is_still_the_mode(pyweft):
    small_program().save(pyweft)
    assert pyweft.output("report", "-g") == pyweft.output("report", "--mode", "gil")


@pytest.mark.parametrize(
    "flags", [("--gil", "--gc"), ("--gc", "--tree"), ("--tasks", "-i"), ("--stall", "1ms")]
)
def test_flags_that_do_not_go_together(pyweft, flags):
    error_line(pyweft.run("report", *flags), 2)
