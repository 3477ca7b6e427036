"""Where the agent cannot go in, or may not make a system call, the program runs unharmed."""

import os
import signal

import pytest

from support import need_command, unavailable, workload
from support.processes import assert_left_alone, finish
from support.pyweft import error_line
from support.traces import read_trace

SANDBOXED = workload("sandboxed")
PR_GET_NAME = 16
# It says who it is, and then runs its arguments.
RELAY = """
#include <stdio.h>
#include <unistd.h>
int main(int argc, char **argv) {
    puts(argv[0]);
    fflush(stdout);
    return argc > 1 ? execv(argv[1], argv + 1) : 0;
}
"""
CHILD = "def in_child(): pass\nin_child()"


@pytest.fixture
def relays(processes, tmp_path):
    (tmp_path / "relay.c").write_text(RELAY)
    for command in ([need_command("musl-gcc"), "-o", "musl"], ["cc", "-static", "-o", "static"]):
        assert processes.run(*command, "relay.c").returncode == 0


@pytest.mark.parametrize(
    "code",
    [
        "subprocess.run('./musl', check=True)",
        "subprocess.run('musl', env={'PATH': '/absent:.'}, check=True)",
        "assert os.system('./musl') == 0",
        "os.environ['PATH'] = '.'; os.posix_spawnp('musl', ['musl'], {}); assert not os.wait()[1]",
        "os.execve(os.open('musl', os.O_RDONLY), ['musl'], os.environ)",
    ],
)
def test_a_musl_child_runs_and_is_counted(trace, python, relays, code):
    capture = trace(python, "-c", f"import os, subprocess; {code}")
    assert capture.result.stdout in ("musl\n", "./musl\n")
    assert capture.lost() == {"process": 1}


def test_the_agent_passes_through_static_and_musl_programs(trace, python, relays):
    capture = trace("env", "./static", "./musl", python, "-c", CHILD)
    assert capture.result.stdout == "./static\n./musl\n"
    assert "ld.so" not in capture.result.stderr
    assert capture.counts()["in_child"] == 1


def test_a_musl_command_is_refused(pyweft, relays):
    assert "musl: it runs on musl" in error_line(pyweft.run("trace", "./musl"), 125)


@pytest.mark.parametrize("how", ["libseccomp", "prctl"])
def test_values_are_read_without_a_forbidden_call(trace, python, how):
    options = ["-P", "PyFloat_FromDouble", "-R", "PyFloat_FromDouble@retval/O"]
    capture = trace(python, SANDBOXED, how, "process_vm_readv", "work", options=options)
    assert capture.result.stdout == "alive\n"
    made = [c for leaf in capture.named("leaf") for c in leaf.walk() if c.name[:2] == "Py"]
    assert len(made) == 2
    assert all(0 < float(call.result) < 1000 for call in made)


@pytest.mark.parametrize(
    ("rule", "leaves", "lost"),
    [
        ("getppid", 2, {}),
        ("sched_getaffinity", 2, {}),
        (f"prctl:0:{PR_GET_NAME}", 2, {}),
        ("mprotect:2:7", 2, {}),
        ("mremap:1:0", 1, {"threads": 1}),
    ],
)
def test_a_filter_costs_only_what_it_forbids(trace, python, rule, leaves, lost):
    capture = trace(python, SANDBOXED, "libseccomp", rule, "work", options=["-P", "@_decimal"])
    assert capture.result.stdout == "alive\n"
    assert (capture.counts()["leaf"], capture.lost()) == (leaves, lost)


@pytest.mark.parametrize(("rule", "calls"), [("mremap:1:0", 0), ("process_vm_readv", 1)])
def test_a_child_that_inherits_a_filter_lives(trace, python, rule, calls):
    options = ["-P", "PyFloat_FromDouble", "-R", "PyFloat_FromDouble@retval/O"]
    child = [python, "-c", f"{CHILD}; float('1.5')"]
    capture = trace(python, SANDBOXED, "libseccomp", rule, "children", *child, options=options)
    assert capture.result.stdout == "shell\nalive\n"
    assert capture.counts()["in_child"] == calls
    assert ("process" in capture.lost()) == (not calls)


def test_a_filter_that_pyweft_inherits_is_tried_first(pyweft, processes, python):
    command = ["exec", pyweft.path, "trace", "-q", "--", python, "-c", CHILD]
    refused = processes.run(python, SANDBOXED, "libseccomp", "mremap:1:0", *command)
    assert "when the agent calls mremap" in error_line(refused, 125)
    assert processes.run(python, SANDBOXED, "libseccomp", "acct", *command).returncode == 0
    assert read_trace(pyweft).counts()["in_child"] == 1


def test_a_filter_that_would_kill_is_not_attached_to(pyweft, processes, python):
    target = processes.start_ready(python, SANDBOXED, "libseccomp", "socket", "wait")
    line = error_line(pyweft.run("trace", "-p", target.pid), 1)
    assert ("the agent calls socket" if os.geteuid() == 0 else "may not read the filter") in line
    assert_left_alone(target.pid)
    assert finish(target).stdout == "alive\n"


def test_a_harmless_filter_is_attached_to(pyweft, processes, python):
    if os.geteuid() != 0:
        unavailable("root, to read a seccomp filter")
    target = processes.start_ready(python, SANDBOXED, "libseccomp", "socket:0:2", "wait")
    reader, writer = os.pipe()
    tracer = pyweft.start("trace", "-p", target.pid, "--ready-fd", writer, pass_fds=[writer])
    os.close(writer)
    with open(reader) as ready:
        assert ready.readline() == "\n"
    target.stdin.write("\n")
    target.stdin.flush()
    target.stdout.readline()
    tracer.send_signal(signal.SIGINT)
    assert finish(tracer).returncode == 0
    assert read_trace(pyweft).counts()["leaf"] == 1
    assert finish(target).stdout == "alive\n"
