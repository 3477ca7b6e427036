"""`gc` events, and report --gc."""

import os
import subprocess

import pytest

from support import line_of, on_backends, on_pythons, unavailable, workload
from support.processes import finish
from support.synthetic import MS, Synthetic, native, py

TIMED = workload("collections_timed")


def timed_pauses(capture):
    start_ns, end_ns = capture.told("start"), capture.told("end")
    events = capture.events("gc", "--frames", "python")
    return [event for event in events if start_ns < event["time_ns"] < end_ns]


def of_generation(pauses, generation):
    return [pause for pause in pauses if pause["fields"]["generation"] == generation]


def total_ns(pauses):
    return sum(pause["duration_ns"] for pause in pauses)


def need_probes(python):
    notes = subprocess.run(["readelf", "-n", python.path], capture_output=True, text=True).stdout
    if "gc__start" not in notes:
        unavailable("an interpreter built with --with-dtrace")


@on_pythons("3.8", "system", "3.14", "3.14t", "3.15")
def test_gc_time_agrees_with_the_callbacks(record, python):
    capture = record(python, TIMED, 0.8)
    pauses = timed_pauses(capture)
    expected_ns = sum(capture.told(f"ns{generation}") for generation in range(3))
    assert total_ns(pauses) == pytest.approx(expected_ns, rel=0.1)
    assert total_ns(of_generation(pauses, 2)) == pytest.approx(capture.told("ns2"), rel=0.1)

    report = capture.topic("--gc")
    top = next(row for row in report["stacks"] if row.get("name") == "explicit")
    assert (top["generation"], top["line"]) == (2, line_of(TIMED, "def explicit") + 1)
    assert top["total_ns"] == pytest.approx(capture.told("ns2"), rel=0.1)
    assert all(pause["fields"]["estimated"] for pause in pauses)
    assert report["estimated_ns"] == report["total_ns"]


@on_backends("bpf")
@on_pythons("3.14")
def test_a_pause_includes_countless_preemptions(record, processes, python):
    cpu = min(os.sched_getaffinity(0))
    processes.start_ready(python, workload("rival"), cpu)
    capture = record("taskset", "-c", cpu, python, TIMED, 0.3)
    full = of_generation(timed_pauses(capture), 2)
    assert total_ns(full) == pytest.approx(capture.told("ns2"), rel=0.1)


def test_a_sleep_before_a_pause_is_not_part_of_it(record, python):
    capture = record(python, workload("collections_after_naps"))
    true_starts = [int(word) for word in capture.result.stdout.split()]
    starts = [pause["time_ns"] for pause in capture.events("gc")]
    errors = [min((start - true for start in starts), key=abs) for true in true_starts]
    assert len(errors) == 30
    # A sample that stands for a tick in the kernel, or a preemption, can move a few starts too.
    assert sum(error < -3 * MS for error in errors) <= 3, errors


@on_backends("bpf")
def test_probes_give_every_pause_exactly(record, python):
    need_probes(python)
    capture = record(python, TIMED, 0.3, options=["--exact-gc"])
    pauses = timed_pauses(capture)
    assert not any(pause["fields"].get("estimated") for pause in pauses)
    assert sum(pause["fields"]["collected"] for pause in pauses) == capture.told("collected")
    for generation, function in enumerate(["implicit", "implicit", "explicit"]):
        own = of_generation(pauses, generation)
        assert len(own) == capture.told(f"count{generation}")
        assert all(pause["frames"][-1]["name"] == function for pause in own)
    assert of_generation(pauses, 0)


@on_backends("bpf")
def test_probes_are_gone_afterwards(attach, processes, python):
    need_probes(python)
    program = "import gc, common\ntold = common.await_profiler()\nwhile not told(): gc.collect()"
    target = processes.start_ready(python, "-c", program, cwd=TIMED.parent)

    def code():
        with open(f"/proc/{target.pid}/maps") as maps, open(
            f"/proc/{target.pid}/mem", "rb"
        ) as memory:
            line = next(line for line in maps if " r-xp " in line)
            start, end = (int(address, 16) for address in line.split()[0].split("-"))
            memory.seek(start)
            return memory.read(end - start)

    before = code()
    events = attach(target.pid, 1, ["--exact-gc"]).events("gc")
    assert any("collected" in event["fields"] for event in events)
    assert code() == before
    assert finish(target).returncode == 0


def test_by_default_no_byte_of_the_code_changes(record, python):
    need_probes(python)
    program = """if 1:
        import ctypes, gc, os, time
        start, end, offset, path = next(
            (*(int(n, 16) for n in [*words[0].split("-"), words[2]]), words[-1])
            for words in map(str.split, open("/proc/self/maps")) if words[1] == "r-xp")
        stored = os.pread(os.open(path, os.O_RDONLY), end - start, offset)
        while time.process_time() < 0.6:
            gc.collect()
            assert ctypes.string_at(start, len(stored)) == stored"""
    assert record(python, "-c", program).events("gc")


def test_the_report(pyweft):
    capture = Synthetic()
    capture.add([py("main")])
    load, tidy = [py("main"), py("load", 5)], [py("tidy", 8)]
    capture.event("gc", 1 * MS, 2 * MS, load, generation=0, collected=10)
    capture.event("gc", 5 * MS, 1 * MS, generation=0, collected=5)  # is put down to `load` too
    capture.event("gc", 9 * MS, 30 * MS, tidy, generation=2, estimated=True)
    capture.event("import", 50 * MS, 5 * MS)
    report = capture.save(pyweft).topic("--gc")
    assert (report["count"], report["total_ns"], report["estimated_ns"]) == (3, 33 * MS, 30 * MS)
    assert [(row["name"], row["count"], row.get("collected")) for row in report["stacks"]] == [
        ("tidy", 1, None),
        ("load", 2, 15),
    ]
    assert [pause["duration_ns"] for pause in report["longest"]] == [30 * MS, 2 * MS, 1 * MS]
    text = pyweft.output("report", "--gc")
    assert "30.0 ms of that is estimated from samples" in text
    assert " 90.9%  30.0 ms        ~1   30.0 ms   30.0 ms    2  tidy (app.py:8)\n" in text
    assert pyweft.output("report", "--gc", "--time-range", "45ms~").endswith(
        "No garbage collection was seen\n"
    )


def test_collections_outside_python_code_are_told_apart_by_their_native_callers(pyweft):
    capture = Synthetic()
    capture.add([py("main")])
    for at_ms, caller in enumerate(["finalize_modules", "PyGC_Collect"]):
        capture.event("gc", at_ms * MS, MS, [native(caller), native("collect")], generation=2)
    capture.save(pyweft)
    text = pyweft.output("report", "--gc").partition("LONGEST PAUSES")[0]
    assert " < finalize_modules" in text and " < PyGC_Collect" in text


@on_pythons("system", "3.14")
def test_a_pause_includes_the_waits_of_its_finalizers(record, python):
    capture = record(python, workload("slow_finalizer"))
    rows = capture.topic("--gc")["stacks"]
    tidying = sum(row["total_ns"] for row in rows if "tidy" in [f["name"] for f in row["frames"]])
    assert tidying == pytest.approx(capture.told("tidy_ns"), rel=0.1)
    assert sum(row["total_ns"] for row in rows if row.get("name") == "bystander") < 0.1 * tidying


COLLECTING = """
import gc
kept = [[number] for number in range(600000)]
def full():
    for _ in range(12): gc.collect()
full()
"""


@on_pythons("3.15.0", "3.15")
def test_full_collections_in_a_row_are_told_apart(record, python):
    stacks = record(python, "-c", COLLECTING).topic("--gc")["stacks"]
    assert [row["count"] for row in stacks if row.get("name") == "full"] == [12]
