"""Every child is followed through fork and exec, under its own pid."""

import pytest

from support import line_of, on_backends, on_pythons, workload
from support.interpreters import SPREAD
from support.steady import STEADY, in_spin


def assert_every_child(capture, callers, seconds_each):
    children = set(map(int, capture.result.stdout.split()))
    samples = capture.samples().within("spin")
    samples.assert_stacks(lambda sample: sample.python == [*callers, "child_work", "spin"])
    assert {sample.pid for sample in samples} == children
    assert samples.seconds == pytest.approx(len(children) * seconds_each, rel=0.05)
    assert "process" not in capture.lost()
    return children


@on_pythons(*SPREAD)
def test_every_forked_child(record, python):
    capture = record(python, workload("fork_storm"), 10)
    children = assert_every_child(capture, ["<module>", "main"], 0.1)
    assert len(children) == 10
    versions = {row["pid"]: row["python_version"] for row in capture.info()["processes"]}
    assert {versions[pid] for pid in children} == {python.release}


@on_backends("in-process")
def test_lines_of_children_that_a_scan_finds_before_they_get_a_cpu(record, python):
    bursts = workload("fork_bursts")
    samples = record(python, bursts).samples().within("spin")
    callers = [("<module>", line_of(bursts, "   child()")), ("child", line_of(bursts, "   spin("))]
    samples.assert_all(lambda sample: sample.lines[:2] == callers)


@on_pythons(*SPREAD, "3.12-shared")
def test_every_executed_child(record, python):
    capture = record(python, workload("exec_storm"), 5)
    assert len(assert_every_child(capture, ["<module>"], 0.2)) == 5


@on_pythons("3.8")
def test_exec_of_another_version_in_the_same_process(record, python, interpreters):
    second = interpreters.get("3.15")
    program = "import os, sys; sum(range(3000000)); os.execv(sys.argv[1], sys.argv[1:])"
    capture = record(python, "-c", program, second.path, STEADY, 0.8)
    assert in_spin(capture).seconds == pytest.approx(0.8, rel=0.05)
    (process,) = capture.info()["processes"]
    assert (process["pid"], process["python_version"]) == (capture.told("pid"), second.release)


def test_python_under_a_shell(record, python):
    capture = record("sh", "-c", '"$@"; true', "sh", python, STEADY, 0.3)
    assert {sample.pid for sample in in_spin(capture)} == {capture.told("pid")}


def test_no_subprocesses(record, python):
    capture = record(python, workload("fork_storm"), 2, options=["--no-subprocesses"])
    (parent,) = capture.info()["processes"]
    assert str(parent["pid"]) not in capture.result.stdout.split()
    capture.samples("--mode", "wall").assert_all(lambda sample: sample.pid == parent["pid"])


@on_backends("bpf")
@on_pythons(*SPREAD)
def test_threads_that_live_a_millisecond(record, python):
    capture = record(python, workload("thread_churn"), 600)
    expected = [*python.thread_root, "worker", "spin"]
    samples = capture.samples()
    samples.within("worker").assert_all(lambda s: s.tid != s.pid and "main" not in s.python)
    spinning = samples.within("spin")
    spinning.assert_stacks(lambda sample: sample.python == expected)
    in_threads = samples.where(lambda sample: sample.tid != sample.pid)
    assert in_threads.weight_ns == pytest.approx(capture.told("threads_ns"), rel=0.05)
    assert len({sample.tid for sample in spinning}) > 150


@on_backends("bpf")
def test_the_start_and_end_of_brief_threads_do_not_go_to_their_work(record, python):
    capture = record(python, workload("thread_churn"), 3000)
    working = capture.functions("--frames", "python")["worker"]
    assert working["total_ns"] == pytest.approx(capture.told("worker_ns"), rel=0.05)
