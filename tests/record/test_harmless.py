"""What a stop or a traced signal would change for the target, and what it would skew."""

import os
import pty
import termios

import pytest

from support import workload
from support.processes import finish, wait_until
from support.steady import STEADY


def test_calls_end_as_they_would_alone(record, compiler):
    capture = record(compiler.program("long_calls"), options=["-r", 5000])
    assert capture.result.stdout.splitlines() == [
        "epoll_wait=0 early=0",
        "timed_out=1 early=0",
        "short_writes=0 garbled=0",
        "interrupted=1",
        "count_is_right=1",
    ]


def test_only_ptrace_warns_of_what_it_does_to_calls(record, backend):
    assert ("can make a read or write" in record("true").result.stderr) == (backend == "ptrace")


def test_unbuffered_output_is_not_cut_short(record, python):
    program = "for _ in range(30): print('x' * 999999)"
    assert len(record(python, "-u", "-c", program).result.stdout) == 30_000_000


@pytest.mark.parametrize("rivals", [0, 3])
def test_cpu_time_is_not_put_down_to_the_sleep_that_follows_it(record, python, rivals):
    """With rivals for its CPU, the thread is often found woken, but still in its call."""
    cpus = sorted(os.sched_getaffinity(0))[: 1 if rivals else None]
    pinned = {"preexec_fn": lambda: os.sched_setaffinity(0, cpus)}
    command = [python, workload("bursts"), rivals]
    samples = record(*command, options=["--no-subprocesses"], **pinned).samples()
    assert samples.within("work").seconds > 2 * samples.where(lambda s: "nap" in s.python).seconds


def test_a_child_of_a_thread_keeps_its_root(record, python):
    samples = record(python, workload("fork_from_thread")).samples("--frames", "all")
    expected = [*python.thread_root, "fork", *["descend"] * 41, "spin"]
    samples.within("spin").assert_stacks(
        lambda s: s.python == expected and s.reaches_root(forked_by_thread=True)
    )


def test_a_terminal_that_takes_no_output_holds_nothing_up(pyweft, backend, python, processes):
    target = processes.start_ready(python, STEADY)
    master, terminal = pty.openpty()
    termios.tcflow(terminal, termios.TCOOFF)  # as Ctrl-S does
    command = ["record", "--backend", backend, "-p", target.pid, "-d", 1]
    recorder = processes.start(
        "setsid", "-cw", pyweft.path, *command, stdin=terminal, stderr=terminal
    )
    capture = pyweft.capture()
    capture.await_samples()
    wait_until(lambda: capture.info()["complete"], "the recording is finished")
    termios.tcflow(terminal, termios.TCOON)
    assert recorder.wait() == 0
    os.close(master)
    os.close(terminal)


@pytest.mark.parametrize("command", ["dump", "record --backend ptrace -d 10ms"])
def test_an_exec_from_a_thread_while_pyweft_attaches(pyweft, processes, compiler, command):
    """Each time, pyweft may find the program gone, and say so."""
    target = processes.start(compiler.program("exec_from_thread"))
    for _ in range(10):
        result = pyweft.run(*command.split(), "--no-symbolize", "-p", target.pid)
        assert result.returncode in (0, 1), result.stderr
    assert finish(target).stdout == "right\n"


def test_a_write_ends_when_its_reader_goes(record, python):
    program = (
        "import os, threading\n"
        "reader, writer = os.pipe()\n"
        "def leave(): os.read(reader, 1), os.close(reader)\n"
        "threading.Thread(target=leave).start()\n"
        "print(0 < os.write(writer, bytes(1 << 20)) < 1 << 20)"
    )
    assert record(python, "-c", program, options=["--no-symbolize"]).result.stdout == "True\n"
