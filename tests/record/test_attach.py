"""Attaching to a running process, and leaving it as it was."""

import signal

import pytest

from support import on_backends, on_pythons, workload
from support.interpreters import SPREAD
from support.processes import (
    assert_left_alone,
    children,
    finish,
    let_run,
    status,
    wait_until,
)
from support.pyweft import told
from support.steady import STEADY, in_spin


@pytest.fixture
def target(processes, python):
    return processes.start_ready(python, STEADY)


@pytest.fixture
def recorder(pyweft, backend, target):
    """A recording of the target that is under way, and has no end of its own."""
    process = pyweft.start("record", "--backend", backend, "-p", target.pid)
    pyweft.capture().await_samples()
    return process


def assert_runs_on(target):
    """Returns what the target prints at its end."""
    let_run(target.pid, 0.05)
    assert_left_alone(target.pid)
    result = finish(target)
    assert (result.returncode, result.stderr) == (0, "")
    return result.stdout


@on_pythons(*SPREAD, "3.12-shared")
def test_for_a_duration(attach, backend, python, target):
    capture = attach(target.pid, 0.3)
    samples = in_spin(capture)
    assert {(sample.pid, sample.tid) for sample in samples} == {(target.pid, target.pid)}
    info = capture.info()
    assert (info["complete"], info["backend"]) == (True, backend)
    assert [(row["pid"], row["python_version"]) for row in info["processes"]] == [
        (target.pid, python.release)
    ]
    assert_runs_on(target)


POLLS_ITS_CLOCK = """
import time
print("ready", flush=True)
last = 0
while last <= (last := time.thread_time()): pass
"""


@on_backends("in-process")
def test_a_loop_that_is_always_stopped_in_a_clock_read_takes_the_agent(attach, processes, python):
    for _ in range(5):
        target = processes.start_ready(python, "-c", POLLS_ITS_CLOCK)
        capture = attach(target.pid, 0.1)
        assert "from outside" not in capture.result.stderr
        capture.samples("--frames", "all").assert_stacks(lambda s: "Py_RunMain" in s.names)
        assert target.poll() is None
        target.kill()


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM], ids=lambda number: number.name)
def test_a_signal_ends_the_recording_and_not_the_target(pyweft, recorder, target, number):
    recorder.send_signal(number)
    assert finish(recorder).returncode == 0
    assert pyweft.capture().info()["complete"]
    in_spin(pyweft.capture())
    assert_runs_on(target)


def test_the_recording_ends_with_the_target(pyweft, recorder, target):
    assert finish(target).returncode == 0
    assert finish(recorder).returncode == 0
    assert pyweft.capture().info()["complete"]


def test_killing_pyweft_leaves_the_target_running_and_a_readable_capture(pyweft, recorder, target):
    recorder.kill()
    recorder.wait()
    assert_runs_on(target)
    assert pyweft.capture().info()["complete"] is False
    in_spin(pyweft.capture())


def test_a_stopped_target_stays_stopped(attach, target):
    target.send_signal(signal.SIGSTOP)
    wait_until(lambda: status(target.pid)["State"][0] == "T", "the target has stopped")
    assert attach(target.pid, 0.2).samples() == []
    wait_until(lambda: status(target.pid)["State"][0] == "T", "the target is stopped as before")
    target.send_signal(signal.SIGCONT)
    assert_runs_on(target)


@pytest.fixture
def family(processes, python):
    parent = processes.start_ready(python, workload("family"))
    assert [parent.stdout.readline() for _ in range(2)] == ["ready\n"] * 2
    (child,) = children(parent.pid)
    (grandchild,) = children(child)
    return [parent.pid, child, grandchild]


def test_existing_descendants_are_followed(attach, family):
    samples = attach(family[0], 0.5).samples().within("spin")
    samples.assert_stacks(lambda sample: sample.python == ["<module>", "main", "live", "spin"])
    assert {sample.pid for sample in samples} == set(family)
    for pid in family:
        assert_left_alone(pid)


@pytest.mark.parametrize(("generation", "options"), [(0, ["--no-subprocesses"]), (2, [])])
def test_no_other_process_is_recorded(attach, family, generation, options):
    samples = attach(family[generation], 0.3, options=options).samples("--mode", "wall")
    assert {sample.pid for sample in samples} == {family[generation]}


def test_a_thread_that_was_already_waiting_is_seen(attach, processes, python):
    program = "import common, sys\ndef wait(): common.await_profiler(); sys.stdin.read()\nwait()"
    target = processes.start_ready(python, "-B", "-c", program, cwd=STEADY.parent)
    wait_until(lambda: status(target.pid)["State"][0] == "S", "the target waits")
    samples = attach(target.pid, 0.3).samples("--mode", "wall", "--frames", "all")
    samples.assert_all(
        lambda s: s.state == "blocked" and s.reaches_root() and s.python == ["<module>", "wait"]
    )
    assert samples.seconds > 0.2


@on_pythons("3.8", "system", "3.15")
def test_nonblocking_never_stops_the_target(attach, backend, target):
    capture = attach(target.pid, 0.5, options=["--nonblocking"])
    samples = capture.samples("--frames", "python").within("spin")
    expected = ["<module>", "main", "outer", "inner", "spin"]
    samples.assert_share(0.95, lambda sample: sample.python == expected)
    assert told(assert_runs_on(target), "stops") < 5
    if backend == "ptrace":
        notes = [line for line in capture.result.stderr.splitlines() if "nonblocking" in line]
        assert any("native" in line for line in notes), capture.result.stderr


@on_backends("ptrace")
def test_otherwise_ptrace_stops_the_target_for_each_sample(attach, target):
    """This shows that the count which the test above relies on does see stops."""
    samples = attach(target.pid, 0.5).samples()
    assert told(assert_runs_on(target), "stops") >= len(samples) / 2 >= 5
