"""All of a thread's time is in some sample, and in the right one."""

import os
import signal

import pytest

from support import line_of, on_backends, on_pythons, workload
from support.processes import environment, finish, status, wait_until

STRIPPED_AND_NEW = ("system", "3.14")


@on_pythons(*STRIPPED_AND_NEW)
def test_states_add_up_to_the_lifetime_and_cpu_time_to_the_clock(record, python):
    capture = record(python, workload("lifetimes"), 0.7)
    samples = capture.samples("--mode", "wall", "--frames", "python")
    for role in ("hog", "packer", "sleeper", "bursts", "ping", "pong"):
        tid, cpu_ns = capture.told(f"{role}_tid"), capture.told(f"{role}_cpu")
        own = samples.where(lambda sample, tid=tid: sample.tid == tid)
        assert own.weight_ns > 0.97 * capture.told(f"{role}_within"), role
        assert own.weight_ns < 1.03 * capture.told(f"{role}_around"), role
        running = own.where(lambda sample: sample.state == "cpu")
        # The sleeper runs for a period or two in all, and no sampler resolves that.
        assert running.weight_ns == pytest.approx(cpu_ns, rel=0.05, abs=4e6), role
        own.assert_share(0.97, lambda sample: sample.whole)


def test_time_on_the_run_queue_is_told_apart(record, python):
    cpu = min(os.sched_getaffinity(0))
    capture = record("taskset", "-c", cpu, python, workload("hashers"))
    hashing = capture.samples("--mode", "wall").within("hasher")
    ready = hashing.where(lambda sample: sample.ready)
    ready.assert_all(lambda sample: sample.state == "blocked" and sample.syscall is None)
    assert ready.weight_ns == pytest.approx(capture.told("queued_ns"), rel=0.2)
    assert hashing.where(lambda s: s.state == "blocked" and not s.ready).seconds < 0.02


@on_backends("in-process", "ptrace")
@pytest.mark.parametrize("work", ["steady", "napping"])
def test_time_that_a_hypervisor_takes_goes_to_no_later_wait(record, compiler, python, work):
    variables = environment(LD_PRELOAD=compiler.library("stolen_time"))
    capture = record(python, workload("run_then_sleep"), work, env=variables)
    samples = capture.samples("--mode", "wall")
    assert samples.within("rest").weight_ns == pytest.approx(capture.told("rest"), rel=0.05)
    if work == "steady":
        assert samples.within("work").weight_ns == pytest.approx(capture.told("work"), rel=0.1)


@on_backends("ptrace")
def test_a_long_wait_that_a_stop_interrupts_stands_for_no_brief_ones(record, compiler, python):
    variables = environment(LD_PRELOAD=compiler.library("slow_looks"))
    capture = record(python, workload("bursts_then_sleep"), env=variables)
    rests = capture.samples("--mode", "wall").within("rest").where(lambda sample: sample.syscall)
    latest_first = sorted(rests, key=lambda sample: -sample.time_ns)
    beginnings = {sample.tid: sample for sample in latest_first}
    assert len(beginnings) >= 25  # of 30, since the delays may hide a whole wait
    # About one in 200 still does. Counted as two waits, more than half would.
    assert sum(sample.estimated for sample in beginnings.values()) <= 3


@on_pythons(*STRIPPED_AND_NEW)
def test_longer_waits_keep_their_time_among_thousands_of_short_ones(record, python):
    path = workload("mixed_waits")
    capture = record(python, path)
    samples = capture.samples("--mode", "wall")
    assert len(samples) < 4 * capture.info()["duration_ns"] / 1e6  # for 48,000 waits
    for name in ("short_nap", "long_nap"):
        naps = samples.within(name)
        assert naps.weight_ns == pytest.approx(capture.told(name), rel=0.15), name
        naps.assert_share(
            0.8,
            lambda sample: (
                sample.syscall == "clock_nanosleep"
                and sample.lines[-1] == ("nap", line_of(path, "time.sleep"))
            ),
        )
    waits = samples.where(lambda sample: sample.state == "blocked" and not sample.ready)
    waits.within("pong").assert_share(0.9, lambda sample: sample.syscall == "read")


@on_pythons(*STRIPPED_AND_NEW)
def test_threads_that_were_blocked_all_along_are_read_and_not_woken(
    attach, backend, processes, python
):
    target = processes.start_ready(python, workload("parked"))
    tids = [int(name) for name in os.listdir(f"/proc/{target.pid}/task")]
    wait_until(lambda: all(status(tid)["State"][0] == "S" for tid in tids), "all threads sleep")
    before = {tid: status(tid)["voluntary_ctxt_switches"] for tid in tids}
    capture = attach(target.pid, 1)
    woken = [tid for tid in tids if status(tid)["voluntary_ctxt_switches"] != before[tid]]
    assert len(woken) == (backend == "in-process")  # one thread loads the agent
    assert finish(target).returncode == 0

    samples = capture.samples("--mode", "wall", "--frames", "all")
    samples.assert_all(lambda sample: sample.state == "blocked" and sample.reaches_root())
    waits = samples.where(lambda sample: not (sample.ready and sample.tid in woken))
    waits.within("reader").assert_all(lambda sample: sample.syscall == "read")
    waits.within("sleeper").assert_all(lambda sample: sample.syscall == "futex")
    duration_ns = capture.info()["duration_ns"]
    for tid in tids:
        own = samples.where(lambda sample, tid=tid: sample.tid == tid)
        assert own.weight_ns == pytest.approx(duration_ns, rel=0.03)
    assert len(samples) <= 4 * len(tids)


@on_backends("bpf")
@pytest.mark.parametrize("cpu", ["free", "crowded"])
def test_a_wait_has_kernel_frames_and_its_exact_length(record, python, cpu):
    samples = record(python, workload("naps"), cpu).samples("--mode", "wall").within("nap")
    naps = samples.where(lambda sample: sample.syscall == "clock_nanosleep")
    naps.assert_all(lambda s: not s.estimated and "hrtimer_nanosleep" in s.names)
    assert naps.seconds >= 20 * 0.0068
    ends = {nap.time_ns + nap.weight_ns for nap in naps}  # a flush of the file splits a wait
    assert sum(nap.time_ns not in ends for nap in naps) == 20


@pytest.mark.parametrize(
    ("program", "verdict"),
    [
        ("import time\nwhile time.thread_time() < 0.4: pass", "CPU"),
        ("import os, select; select.select([os.pipe()[0]], [], [], 0.6)", "I/O"),
        ("import select; select.epoll().poll(0.6)", "idle"),
        ("import select; select.select([], [], [], 0.6)", "sleep"),
        ("import threading; threading.Event().wait(0.6)", "locks"),
        ("import gc; a = [[] for _ in range(200000)]; [gc.collect() for _ in range(30)]", "GC"),
    ],
)
def test_the_summary_says_what_dominates(record, python, program, verdict):
    assert f"\nMostly {verdict}: " in record(python, "-c", program).result.stderr


@pytest.mark.parametrize(
    ("wait", "call"),
    [("threading.Event().wait(60)", "futex"), ("poll.poll(60000)", "poll")],
)
def test_a_timed_wait_that_was_once_stopped_keeps_its_call(attach, processes, python, wait, call):
    program = "import select, threading; poll = select.poll(); poll.register(0, select.POLLIN)"
    target = processes.start_ready(python, "-c", f"{program}; print('ready', flush=True); {wait}")
    for number, state in [(0, "S"), (signal.SIGSTOP, "T"), (signal.SIGCONT, "S")]:
        target.send_signal(number)
        wait_until(lambda state=state: status(target.pid)["State"][0] == state, f"it is {state}")
    samples = attach(target.pid, 0.3).samples("--mode", "wall")
    samples.assert_share(0.9, lambda sample: sample.syscall in (call, f"p{call}"))


def test_threads_that_hardly_run_keep_their_cpu_time(record, python):
    capture = record(python, workload("dozers"))
    dozing = capture.samples().where(lambda sample: sample.tid != sample.pid)
    # Each has a few periods in all, of which a sampler may miss one.
    assert 0.95 * capture.told("within") < dozing.weight_ns < 1.05 * capture.told("around")
