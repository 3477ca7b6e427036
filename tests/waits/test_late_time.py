"""Time that pyweft learns of late still goes to the code that spent it."""

import signal

import pytest

from support import WORKLOADS, on_backends, unavailable, workload
from support.processes import environment, finish, status, wait_until

HELD_UP = """
import os, runpy, sys
from common import spin
def work():
    spin(0.3)
    print(os.getpid(), flush=True)
    spin(0.3)
def brief():
    spin(0.002)
def await_input():
    sys.stdin.read()
sandboxed, then = sys.argv[1:]
sys.argv[1:] = "libseccomp", "timer_settime", "nothing"
runpy.run_path(sandboxed)  # so that no agent samples it
work()
if then == "wait":
    await_input()
brief()
"""


def has_read_input(capture):
    samples = capture.samples("--mode", "wall", "--frames", "python")
    return any("await_input" in sample.python for sample in samples)


@pytest.mark.parametrize("then", ["wait", "exit"])
@pytest.mark.parametrize("backend_flags", ["in-process", "ptrace", "ptrace --nonblocking"])
def test_what_ran_while_pyweft_was_held_up_is_kept(pyweft, python, backend_flags, then):
    command = [python, "-c", HELD_UP, workload("sandboxed"), then]
    options = ["--backend", *backend_flags.split()]
    variables = environment(PYTHONPATH=WORKLOADS)
    recorder = pyweft.start("record", *options, "--", *command, env=variables)
    assert recorder.stdout.readline() == "alive\n"
    pid = int(recorder.stdout.readline())
    recorder.send_signal(signal.SIGSTOP)
    wait_until(lambda: status(pid)["State"][0] != "R", "the work is over")
    recorder.send_signal(signal.SIGCONT)
    capture = pyweft.capture()
    if then == "wait":
        capture.await_samples()
        wait_until(lambda: has_read_input(capture), "pyweft has found it waiting")
    finish(recorder)
    assert capture.samples().within("work").seconds == pytest.approx(0.6, rel=0.05)


HELD_UP_IN_A_TASK = """
import asyncio, os, sys
from common import spin

async def busy():
    spin(0.1)
    print(os.getpid(), flush=True)
    spin(0.5)

asyncio.run(busy())
sys.stdin.read()
"""


@on_backends("ptrace")
def test_a_task_keeps_what_it_ran_while_pyweft_was_held_up(pyweft, python, backend):
    command = [python, "-c", HELD_UP_IN_A_TASK]
    variables = environment(PYTHONPATH=WORKLOADS)
    recorder = pyweft.start("record", "--backend", backend, "--", *command, env=variables)
    pid = int(recorder.stdout.readline())
    recorder.send_signal(signal.SIGSTOP)
    wait_until(lambda: status(pid)["State"][0] != "R", "the work is over")
    recorder.send_signal(signal.SIGCONT)
    finish(recorder)
    running = pyweft.capture().topic("--tasks")["running"]
    cpu_ns = sum(row["cpu_ns"] for row in running if row["function"] == "busy")
    assert cpu_ns == pytest.approx(0.6e9, rel=0.05)


def test_a_wait_for_a_cpu_before_a_sleep_stays_with_that_run(record, processes, python):
    if processes.run("chrt", "--fifo", "1", "true").returncode:
        unavailable("the right to real-time scheduling")
    capture = record(python, workload("preempted"))
    ready = capture.samples("--mode", "wall").where(lambda sample: sample.ready)
    starved_ns = capture.told("starved")
    assert starved_ns > 0.1e9
    for name in ("starved", "spared"):
        found_ns = sum(sample.weight_ns for sample in ready if name in sample.python)
        assert found_ns == pytest.approx(capture.told(name), abs=starved_ns / 4), name
