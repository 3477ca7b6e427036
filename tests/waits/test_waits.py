"""Blocked threads and the GIL: waits are seen, and never cut short."""

import pytest

from support import on_pythons, workload
from support.interpreters import SPREAD

EPOLL = workload("epoll_eintr")
WITH_GIL = [name for name in SPREAD if not name.endswith("t")]


@on_pythons(*SPREAD)
def test_a_wait_is_seen_and_not_interrupted(record, python):
    capture = record(python, EPOLL, 4, 100)
    assert capture.told("eintr") == 0
    samples = capture.samples("--mode", "wall", "--frames", "all").within("wait_raw")
    blocked = samples.where(lambda sample: sample.state == "blocked" and not sample.ready)
    blocked.assert_all(
        lambda sample: (
            sample.reaches_root() and sample.python[:3] == ["<module>", "main", "wait_raw"]
        )
    )
    waiting = blocked.where(lambda s: s.of_kind("native")[-1].name in ("epoll_wait", "epoll_pwait"))
    assert 0.3e9 < waiting.weight_ns < 1.1 * capture.told("wall_ns")
    assert capture.samples().where(lambda sample: "wait_raw" in sample.names).seconds < 0.1


@pytest.mark.parametrize(("calls", "timeout_ms"), [(300000, 0), (500, 1)])
def test_a_busy_event_loop_is_not_interrupted(record, python, calls, timeout_ms):
    capture = record(python, EPOLL, calls, timeout_ms, options=["-r", 5000])
    assert capture.told("eintr") == 0
    samples = capture.samples("--mode", "wall").within("wait_raw")
    samples.assert_stacks(lambda s: s.python[:3] == ["<module>", "main", "wait_raw"], whole=0.9)


def test_other_calls_that_a_stop_would_break_are_not_interrupted(record, compiler):
    capture = record(compiler.program("short_waits"), options=["-r", 5000])
    assert capture.result.stdout == "epoll_pwait=0 sigtimedwait=0 recv=0\n"
    assert capture.info()["samples"] > 0


@on_pythons(*WITH_GIL)
def test_modes_tell_running_waiting_and_holding_the_gil_apart(record, python):
    seconds = 0.6
    capture = record(python, workload("thread_roles"), seconds)
    cpu, wall, gil = (
        capture.samples("--mode", mode).where(lambda sample: not sample.ready)
        for mode in ("cpu", "wall", "gil")
    )

    def of(samples, role):
        return samples.where(lambda sample: role in sample.python)

    for role in ("left", "right", "packer", "sleeper"):
        of(wall, role).assert_all(lambda sample, role=role: sample.tid == capture.told(role))
    cpu.assert_all(lambda sample: sample.state == "cpu")

    for role in ("left", "right"):
        assert of(cpu, role).seconds == pytest.approx(seconds, rel=0.05)
        assert of(gil, role).seconds == pytest.approx(seconds, rel=0.05)
        waits = of(wall, role).where(lambda sample: sample.state != "cpu")
        waits.assert_share(0.9, lambda sample: sample.state == "gil_wait")
        assert waits.seconds > seconds / 4

    assert of(cpu, "packer").weight_ns == pytest.approx(capture.told("packer_ns"), rel=0.05)
    assert of(gil, "packer").seconds < 0.2 * seconds

    assert of(cpu, "sleeper").seconds < 0.02
    asleep = of(wall, "sleeper").where(lambda sample: sample.state == "blocked")
    assert asleep.weight_ns == pytest.approx(capture.told("sleeper_ns"), rel=0.2)


@on_pythons("3.13t", "3.14t")
def test_free_threaded_threads_never_wait_for_a_gil(record, python):
    capture = record(python, workload("thread_roles"), 0.8)
    capture.samples("--mode", "wall").assert_all(lambda sample: sample.state != "gil_wait")
    attached = capture.samples("--mode", "gil").where(lambda sample: not sample.ready)
    for role in ("left", "right"):
        assert attached.within(role).seconds == pytest.approx(0.8, rel=0.05)
    assert attached.where(lambda sample: "packer" in sample.python).seconds < 0.05


@on_pythons("3.8", "system", "3.15")
def test_200_sleeping_threads_show_only_in_wall_mode(record, python):
    capture = record(python, workload("many_threads"), 0.5)
    expected = [*python.thread_root, "sleeper"]
    asleep = capture.samples("--mode", "wall").within("sleeper")
    asleep.assert_stacks(lambda sample: sample.python[:4] == expected)
    assert len({sample.tid for sample in asleep if sample.state == "blocked"}) == 200
    assert asleep.seconds > 200 * 0.4

    running = capture.samples()
    assert running.within("spin").seconds == pytest.approx(0.5, rel=0.05)
    assert running.where(lambda sample: "sleeper" in sample.python).seconds < 0.2


def test_a_wait_is_read_again_if_the_list_of_threads_was_changing(record, python):
    samples = record(python, workload("half_listed")).samples("--mode", "wall")
    reads = samples.where(lambda sample: sample.tid != sample.pid and sample.syscall == "read")
    reads.assert_share(0.3, lambda s: s.python == [*python.thread_root, "sleeper", "long_wait"])
