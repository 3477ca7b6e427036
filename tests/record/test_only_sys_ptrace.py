"""CAP_SYS_PTRACE alone lets pyweft attach to another user's process, and still harm nothing."""

import json
from pathlib import Path

import pytest

from support import WORKLOADS, need_command
from support.processes import Processes, assert_left_alone, finish, wait_until
from support.pyweft import Pyweft, error_line
from support.steady import in_spin
from support.users import need_root, ordinary_user

ONLY_PTRACE = ["--inh-caps", "-all,+sys_ptrace", "--bounding-set", "-all,+sys_ptrace"]
OTHER_USER = ["--ambient-caps", "+sys_ptrace", "--reuid=4242", "--regid=4242", "--clear-groups"]
IDENTITIES = {"root": ONLY_PTRACE, "user": [*ONLY_PTRACE, *OTHER_USER]}

WAITERS = """
import select, socket, struct, sys, threading, time
def receive():
    near, far = socket.socketpair()
    near.setsockopt(socket.SOL_SOCKET, socket.SO_RCVTIMEO, struct.pack("ll", 1000, 0))
    near.recv(1)
def lock():
    threading.Event().wait()
for target in receive, lock:
    threading.Thread(target=target, name=target.__name__, daemon=True).start()
print("ready", flush=True)
sys.stdin.read()
"""


@pytest.fixture
def owner(pyweft_path):
    need_root()
    with ordinary_user(pyweft_path, WORKLOADS / "steady.py", WORKLOADS / "common.py") as user:
        user.directory.chmod(0o777)
        yield user


@pytest.fixture(params=IDENTITIES)
def pyweft(request, owner):
    wrapper = owner.directory / "limited"
    words = " ".join([need_command("setpriv"), *IDENTITIES[request.param], str(owner.path)])
    wrapper.write_text(f'#!/bin/sh\nexec {words} "$@"\n')
    wrapper.chmod(0o755)
    with Processes(owner.directory) as processes:
        yield Pyweft(wrapper, processes)


def has_calls(pyweft):
    return "spin" in pyweft.run("report").stdout


def test_a_busy_process_is_recorded_and_traced(pyweft, owner, python):
    target = owner.processes.start_ready(python, "steady.py")
    in_spin(pyweft.attach(target.pid, 0.3))
    pyweft.capture().path.unlink()
    assert "spin" in pyweft.output("dump", "-p", target.pid)
    assert "CAP_DAC_READ_SEARCH" in error_line(pyweft.run("heap", "-p", target.pid), 1)

    tracer = pyweft.start("trace", "-P", "^PyObject_Repr$", "-p", target.pid)
    wait_until(lambda: has_calls(pyweft), "the trace has calls")
    tracer.terminate()
    result = finish(tracer)
    assert result.returncode == 0 and "could not be taken out" not in result.stderr
    assert_left_alone(target.pid)
    assert finish(target).returncode == 0


def test_waits_are_seen_but_not_disturbed(pyweft, owner, python):
    target = owner.processes.start_ready(python, "-c", WAITERS)
    tasks = Path(f"/proc/{target.pid}/task")
    receiver = list(tasks.iterdir())[1]  # they are listed in the order of their start

    def all_wait():
        calls = [(task / "syscall").read_text().split()[0] for task in tasks.iterdir()]
        return len(set(calls) - {"running"}) == 3

    wait_until(all_wait, "each thread is in its own call")
    schedule = (receiver / "schedstat").read_text()

    (process,) = json.loads(pyweft.output("dump", "--json", "-p", target.pid))["processes"]
    threads = {thread["name"]: thread for thread in process["threads"]}
    assert {name: (t["state"], t.get("syscall")) for name, t in threads.items()} == {
        "MainThread": ("blocked", "read"),
        "lock": ("blocked", "futex"),
        "receive": ("blocked", None),  # a stop would put off its socket's timeout
    }
    assert threads["receive"]["frames"][-1]["name"] == "receive"

    capture = pyweft.attach(target.pid, 0.3)
    assert {tuple(sample.python[:4]) for sample in capture.samples("--mode", "wall")} == {
        ("<module>",),
        (*python.thread_root, "lock"),
        (*python.thread_root, "receive"),
    }
    assert "CAP_DAC_READ_SEARCH" in capture.result.stderr
    assert (receiver / "schedstat").read_text() == schedule
    assert finish(target).returncode == 0
