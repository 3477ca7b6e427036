"""A few rounds of what kill_rounds.py does a hundred times."""

import signal

import pytest

from support import WORKLOADS, unavailable
from support.kills import FAULTS, MODES, Round, is_alive
from support.processes import children, environment, finish, wait_until


def preloading(library, **variables):
    return environment(LD_PRELOAD=library, ASAN_OPTIONS="verify_asan_link_order=0", **variables)


@pytest.fixture(params=MODES)
def mode(request, backend_states):
    state = backend_states.get(request.param.partition("-")[2], {"available": True})
    if not state["available"]:
        unavailable(f"{request.param}: {state['reason']}")
    return request.param


@pytest.mark.parametrize("fault", FAULTS[1:])
def test_the_capture_is_whole(pyweft, python, mode, fault):
    Round(pyweft, python, mode, every=0.1).run(fault, 0.05)


@pytest.mark.parametrize("delay", [0.01, 0.08])
def test_pyweft_is_killed_as_it_starts(pyweft, python, mode, delay):
    Round(pyweft, python, mode).run("kill-pyweft", delay)


def test_pyweft_is_killed_as_it_records(pyweft, python, mode):
    started = Round(pyweft, python, mode, every=1000)
    started.await_start()
    wait_until(
        lambda: all(info["samples"] + info["calls"] for info in started.infos()), "it has written"
    )
    started.kill_pyweft()
    (info,) = started.infos()
    assert not info["complete"]
    assert info["samples"] + info["calls"] > 0


def test_no_signal_dies_with_its_tracer(pyweft, processes, compiler):
    target = processes.start_ready(compiler.program("signal_count"))
    variables = preloading(compiler.library("die_at_signal"))
    result = pyweft.run("record", "--backend", "ptrace", "-p", target.pid, env=variables)
    assert result.returncode == -signal.SIGKILL
    assert finish(target).stdout == "right\n"


def test_a_child_that_ends_as_it_is_attached_to_is_not_waited_for(
    pyweft, processes, backend, python, compiler
):
    program = "import os, common, time; os.fork() or time.sleep(1000); common.await_profiler()"
    target = processes.start_ready(python, "-Bc", f"{program}; input()", cwd=WORKLOADS)
    (child,) = children(target.pid)
    variables = preloading(compiler.library("late_child"), LATE_PID=child)
    recorder = pyweft.start("record", "--backend", backend, "-p", target.pid, env=variables)
    wait_until(pyweft.capture().path.exists, "the recording has begun")
    assert not is_alive(child)
    assert finish(target, "\n").returncode == finish(recorder).returncode == 0
    assert pyweft.capture().info()["complete"]
