"""report --tasks, and greenlets."""

import json

import pytest

from support import line_of, on_pythons, unavailable, workload

STALLS = workload("loop_stalls")


def need_module(processes, python, name):
    if processes.run(python, "-c", f"import {name}").returncode != 0:
        unavailable(f"{name} for Python {python.name}")


def lines(frames):
    return [(frame["name"], frame["line"]) for frame in frames if frame["kind"] == "python"]


def row_of(rows, task):
    return next(row for row in rows if row.get("task") == task)


def count_stalls(report, function):
    """If pyweft falls behind BPF, a task may end before its last stall is given its name."""
    return sum(row["count"] for row in report["stalls"] if row["function"] == function)


def cpu_of(rows, function):
    return sum(row["cpu_ns"] for row in rows if row["function"] == function)


def assert_stalls(capture):
    report = capture.topic("--tasks")
    sleepy = row_of(report["stalls"], "sleepy")
    assert count_stalls(report, "sleepy") == 5
    assert sleepy["total_ns"] > sleepy["count"] * 48e6
    assert sleepy["cpu_ns"] < 20e6
    assert lines(sleepy["frames"])[-2:] == [
        ("sleepy", line_of(STALLS, "        load_settings()")),
        ("load_settings", line_of(STALLS, "time.sleep")),
    ]

    greedy = row_of(report["stalls"], "greedy")
    assert count_stalls(report, "greedy") == 3
    assert cpu_of(report["stalls"], "greedy") == pytest.approx(3 * 240e6, rel=0.05)
    assert lines(greedy["frames"])[-2:] == [
        ("greedy", line_of(STALLS, "work(0.24)")),
        ("work", line_of(STALLS, "zlib.crc32")),
    ]
    assert any(frame["name"].startswith("crc32") for frame in greedy["frames"])

    # On a busy machine one of its steps may be held up, but steps never run together.
    assert cpu_of(report["stalls"], "polite") <= count_stalls(report, "polite") * 11e6
    polite = row_of(report["running"], "polite")
    assert polite["function"] == "polite"
    cpu_ns = cpu_of(report["running"], "polite")
    assert cpu_ns == pytest.approx(capture.told("polite_ns"), rel=0.05)
    return report


def assert_suspended(capture, report):
    listening = ("listen", line_of(STALLS, "stop.wait()"))
    idler = row_of(report["suspended"], "idler")
    assert lines(idler["frames"])[:2] == [("idler", line_of(STALLS, "await listen")), listening]
    assert idler["name"] in ("Event.wait", "wait")
    assert idler["total_ns"] == pytest.approx(capture.told("waited_ns"), rel=0.25)
    crowd = report["suspended"][0]
    assert (crowd["tasks"], lines(crowd["frames"])[0]) == (50, listening)


@on_pythons("3.8", "3.10", "system", "3.13")
def test_stalls_and_running_tasks(record, python):
    capture = record(python, STALLS)
    report = assert_stalls(capture)
    assert_suspended(capture, report)
    assert "An event loop was stalled " in capture.result.stderr


@on_pythons("3.14", "3.14t", "3.15")
def test_from_3_14_also_who_awaits(pyweft, record, python):
    capture = record(python, STALLS)
    report = assert_stalls(capture)
    for table, task in [("stalls", "sleepy"), ("running", "polite"), ("suspended", "polite")]:
        row = row_of(report[table], task)
        assert row["awaited_by"] == ["manager", "Task-1"]
        assert lines(row["await_frames"]) == [
            ("main", line_of(STALLS, 'name="manager"')),
            ("manager", line_of(STALLS, "role.__name__")),
        ]

    assert_suspended(capture, report)
    text = pyweft.output("report", "--tasks")
    assert " sleepy blocked the loop for " in text
    assert "awaited by manager < Task-1 in manager (loop_stalls.py:" in text
    assert capture.topic("--tasks", "--stall", "1m")["stalls"] == []


def test_uvloop(record, processes, python):
    need_module(processes, python, "uvloop")
    assert_stalls(record(python, STALLS, "uvloop"))


def test_a_step_never_has_the_name_of_a_successor(pyweft, record, python):
    capture = record(python, workload("successors"))
    records = map(json.loads, pyweft.output("export", "-f", "jsonl").splitlines())
    steps = [each for each in records if each.get("name") == "task_step"]
    steps = [each for each in steps if each["fields"]["function"] == "job"]
    assert len(steps) > 75
    for step in steps:
        name = step["fields"].get("task")
        if name and name.startswith("job"):  # a step reaches half a period beyond its samples
            assert step["time_ns"] < capture.told(f"{name}_end") + 0.5e6
            assert step["time_ns"] + step["duration_ns"] > capture.told(f"{name}_start") - 0.5e6


def test_a_program_without_tasks(pyweft, python):
    pyweft.record(python, "-c", "pass")
    assert pyweft.output("report", "--tasks").endswith("No asyncio task was seen\n")


def test_a_running_greenlet_has_its_whole_stack_and_no_other(record, processes, python):
    need_module(processes, python, "gevent")
    samples = record(python, workload("greenlets"), 0.3).samples("--frames", "all").within("spin")
    for stack in (
        ["left", "step", "spin"],
        ["right", "right.<locals>.<lambda>", "step", "spin"],
    ):
        samples.within(stack[0]).assert_stacks(
            lambda s, stack=stack: s.python == stack and s.frames[0].module.startswith("_greenlet.")
        )
    samples.within("main").assert_stacks(
        lambda sample: sample.reaches_root() and sample.python == ["<module>", "main", "spin"]
    )
