"""Neither lost events, nor the shape of a stack, nor the life of a thread tilts a result."""

import pytest

from support import WORKLOADS, on_backends, on_pythons, workload
from support.processes import environment


@on_backends("bpf")
@pytest.mark.parametrize(("one_in", "placed"), [(0, 0.99), (10, 0.9), (2, 0.5)])
def test_missed_switches_turn_no_wait_into_running_nor_the_reverse(record, python, one_in, placed):
    """Two missed in a row join two waits under one stack, so only a share is `placed`."""
    dropping = environment(PYWEFT_TEST_DROP_SWITCHES=str(one_in))
    capture = record(python, workload("light_sleepers"), env=dropping)
    samples = capture.samples("--mode", "wall", "--frames", "python")
    for index in range(10):
        pid = capture.told(f"pid{index}")
        own = samples.where(lambda sample, pid=pid: sample.pid == pid)
        running = own.where(lambda sample: sample.state == "cpu")
        assert running.weight_ns == pytest.approx(capture.told(f"cpu{index}"), rel=0.05)
        life_ns = own.within("live").weight_ns
        assert life_ns == pytest.approx(capture.told(f"life{index}"), rel=0.1)
    assert samples.within("long_sleep").seconds >= placed * 10 * 6 * 0.11


@on_backends("bpf")
@on_pythons("3.8", "system", "3.14")
@pytest.mark.parametrize("shape", ["driver", "pool"])
def test_waits_that_share_a_leaf_go_to_their_own_callers(record, python, shape):
    capture = record(python, workload("shared_leaf"), shape)
    samples = capture.samples("--mode", "wall", "--frames", "python")
    for caller in ("quick", "slow"):
        assert samples.within(caller).weight_ns == pytest.approx(capture.told(caller), rel=0.1)
    roles = {(name, s.tid) for s in samples for name in s.python if name.startswith("role")}
    assert len(roles) == (64 if shape == "pool" else 0)  # no thread has another's stack


@on_pythons("system", "3.13")
def test_a_deep_stack_weighs_no_more_than_a_shallow_one(record, python):
    capture = record(python, workload("deep_and_shallow"), options=["--no-symbolize"])
    rows = capture.functions("--frames", "python")
    for name in ("deep", "shallow"):
        assert rows[name]["total_ns"] == pytest.approx(capture.told(name), rel=0.05), name


def test_a_loop_in_step_with_the_timer_is_sampled_evenly(record, python):
    capture = record(python, workload("in_step"), 997, options=["--no-symbolize"])
    rows = capture.functions("--frames", "python")
    first_ns, second_ns = (rows[name]["total_ns"] for name in ("first", "second"))
    assert first_ns / (first_ns + second_ns) == pytest.approx(0.5, abs=0.1)


def test_nonblocking_keeps_the_cpu_time_of_threads_that_it_never_sees(pyweft, python):
    options = ["--backend", "ptrace", "--nonblocking", "--rate", 39]
    capture = pyweft.record(python, workload("short_lives"), "threads", options=options)
    samples = capture.samples("--frames", "python")
    others = samples.where(lambda sample: sample.tid != sample.pid)
    assert others.weight_ns == pytest.approx(capture.told("others"), rel=0.05)
    assert samples.weight_ns - others.weight_ns == pytest.approx(capture.told("main"), rel=0.05)


LAST_THREAD_UNSEEN = """
import os, signal, threading, time
from common import spin, tell
def run():
    thread = threading.Thread(target=spin, args=[0.3])
    thread.start(); thread.join(); time.sleep(0.2)
run()
os.kill(os.getppid(), signal.SIGSTOP)
run()
os.kill(os.getppid(), signal.SIGCONT)
tell(others=time.process_time_ns() - time.thread_time_ns())
"""


def test_nonblocking_keeps_that_of_the_last_thread_too(pyweft, python):
    options = ["--backend", "ptrace", "--nonblocking"]
    variables = environment(PYTHONPATH=WORKLOADS)
    capture = pyweft.record(python, "-c", LAST_THREAD_UNSEEN, options=options, env=variables)
    others = capture.samples().where(lambda sample: sample.tid != sample.pid)
    assert others.weight_ns == pytest.approx(capture.told("others"), rel=0.05)


@pytest.mark.parametrize("kind", ["threads", "children"])
def test_lives_shorter_than_a_period_keep_their_cpu_time(record, backend, python, kind):
    capture = record(python, workload("short_lives"), kind, options=["--rate", 39])
    samples = capture.samples("--frames", "python")
    main = samples.within("housekeeping")[0].tid
    others = samples.where(lambda sample: sample.tid != main)
    # ptrace reads a child's clock once it has exited, so it also counts what the exit takes.
    exits_ns = capture.told("exits") if backend == "ptrace" else 0
    assert others.weight_ns == pytest.approx(capture.told("others") + exits_ns, rel=0.05)
    assert samples.weight_ns - others.weight_ns == pytest.approx(capture.told("main"), rel=0.05)
    others.assert_share(0.4, lambda sample: "request" in sample.python)
