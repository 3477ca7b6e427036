"""A stop, to attach or to dump, changes no call's result or timeout. A refusal names its cause."""

import time

import pytest

from support import WORKLOADS, need_command, workload
from support.processes import assert_left_alone, environment, finish, status, wait_until
from support.pyweft import error_line
from support.users import need_root, ordinary_user

CALLS = workload("blocked_calls")
SECONDS = 3


@pytest.mark.parametrize(
    ("options", "waits"),
    [
        ([], "usleep sleep poll epoll sigtimedwait sendmsg waitall socket_timeout"),
        (["-P", "PyOS_Readline"], "epoll sendmsg socket_timeout"),
    ],
    ids=["inject", "patch"],
)
def test_a_blocked_call_ends_as_it_would_have(pyweft, processes, python, options, waits):
    targets = {name: processes.start(python, "-S", CALLS, "wait", name) for name in waits.split()}
    for target in targets.values():
        assert target.stdout.readline() == "ready\n"
    time.sleep(SECONDS / 2)  # a timeout that began anew would be late by this much
    trace = ["trace", "-q", "--no-symbolize", "--duration", 0.05, *options]
    tracers = [
        pyweft.start(*trace, "-o", f"{name}.weft", "-p", targets[name].pid) for name in targets
    ]
    for tracer in tracers:
        result = finish(tracer)
        assert result.returncode == 0, result.stderr
    for name, target in targets.items():
        is_right, seconds = finish(target).stdout.split()
        assert is_right == "True", name
        assert SECONDS <= float(seconds) < SECONDS * 1.4, name


def test_a_wait_that_ends_while_the_agent_loads_finds_no_signal(pyweft, processes, python):
    target = processes.start_ready(python, "-S", CALLS, "listen")
    pyweft.output("trace", "-q", "--no-symbolize", "--duration", 0.05, "-p", target.pid)
    assert finish(target).stdout == "[]\n"


def test_a_running_transfer_moves_every_byte_once(pyweft, processes, python):
    target = processes.start_ready(python, "-S", CALLS, "flow")
    for _ in range(8):
        pyweft.output("dump", "--frames", "python", "-p", target.pid)
    pyweft.output("trace", "-q", "--no-symbolize", "--duration", 0.05, "-p", target.pid)
    assert_left_alone(target.pid)
    assert finish(target).stdout == "[]\n"


def test_a_dump_does_not_cut_a_getrandom_short(pyweft, processes, python):
    target = processes.start_ready(python, "-S", CALLS, "draw")
    for _ in range(3):
        assert "draw" in pyweft.output("dump", "--frames", "python", "-p", target.pid)
    assert finish(target).stdout == "[0]\n"


@pytest.mark.parametrize("command", [["trace"], ["record", "--backend", "ptrace"]], ids=str)
def test_another_tracer_is_named(pyweft, processes, command):
    target = processes.start("cat")
    other = pyweft.start("record", "--backend", "ptrace", "-o", "other.weft", "-p", target.pid)
    wait_until(lambda: int(status(target.pid)["TracerPid"]), "the other has attached")
    line = error_line(pyweft.run(*command, "-p", target.pid), 1)
    assert f"already traced by process {other.pid} (pyweft)" in line


def test_an_exit_while_pyweft_waits_is_named(pyweft, processes):
    target = processes.start("yes")
    wait_until(lambda: status(target.pid)["State"][0] == "S", "its pipe is full")
    tracer = pyweft.start("trace", "-p", target.pid)
    wait_until(lambda: int(status(tracer.pid)["Threads"]) > 1, "pyweft has checked the target")
    target.kill()
    line = error_line(finish(tracer), 1)
    assert "has already exited" in line or "is exiting" in line


def test_root_is_told_of_the_capability_only_if_it_lacks_it(pyweft, processes, compiler):
    need_root()
    target = processes.start("cat")
    library = compiler.library("refuse_ptrace")
    variables = environment(LD_PRELOAD=library, ASAN_OPTIONS="verify_asan_link_order=0")
    assert "seccomp" in error_line(pyweft.run("trace", "-p", target.pid, env=variables), 1)
    without = [need_command("setpriv"), "--bounding-set", "-sys_ptrace", pyweft.path]
    assert "CAP_SYS_PTRACE" in error_line(processes.run(*without, "trace", "-p", target.pid), 1)


@pytest.mark.parametrize("command", [["-c", "print('ready', flush=True); input()"], ["steady.py"]])
def test_a_failure_to_load_shows_the_loaders_own_error(pyweft_path, python, command):
    need_root()
    with ordinary_user(pyweft_path, WORKLOADS / "steady.py", WORKLOADS / "common.py") as user:
        agent = user.directory / "libpyweft-agent.so"
        target = user.processes.start_ready(python, *command)
        original = agent.read_bytes()
        for contents, reason in [
            (b"no library" * 10, f"{agent}: invalid ELF header"),
            (original.replace(b"GLIBC_2.17", b"GLIBC_9.99"), "version `GLIBC_9.99' not found"),
        ]:
            agent.write_bytes(contents)
            assert reason in error_line(user.run("trace", "-p", target.pid), 1)
        assert_left_alone(target.pid)
        assert finish(target, "\n").returncode == 0
