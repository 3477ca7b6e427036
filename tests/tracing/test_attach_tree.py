"""`trace -p` and `probes -p` on a server's master, and on a process in a container."""

import os
import re
import signal
from collections import Counter
from pathlib import Path
from types import SimpleNamespace

from support import need_command, on_pythons, unavailable, workload
from support.attaching import ask, attach, leave
from support.native_traces import calls
from support.processes import assert_left_alone, children, finish, status, wait_until
from support.pyweft import error_line
from support.users import need_root, ordinary_user

PREFORK = workload("prefork")
NAMESPACES = ["unshare", "--pid", "--net", "--mount", "--fork", "--kill-child", "--mount-proc"]


def family(master):
    """Its two workers, oldest first."""
    return [pid for pid in sorted(children(master), key=start_time) if status(pid)["Name"] != "cat"]


def start_time(pid):
    return int(Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[19]), pid


def handled(capture):
    return Counter(call.pid for call in calls(capture) if call.name == "handle")


@on_pythons("3.8", "3.14")
def test_a_master_is_traced_with_its_workers(pyweft, processes, python):
    master = processes.start_ready(python, "-S", PREFORK)
    first, second = family(master.pid)
    tracer = attach(pyweft, master, "-P", "^builtin_sorted$")
    assert [ask(master, "0"), ask(master, "1"), ask(master, "1")] == ["done\n"] * 3
    capture = leave(pyweft, tracer)
    assert handled(capture) == {first: 1, second: 2}
    native = Counter(call.pid for call in calls(capture) if call.name == "builtin_sorted")
    assert native == {first: 1, second: 2}
    for pid in children(master.pid):
        assert_left_alone(pid)
        is_traced = "pyweft-agent" in Path(f"/proc/{pid}/maps").read_text()
        assert is_traced == (pid in (first, second))

    tracer = attach(pyweft, master, "--no-subprocesses")
    ask(master, "0")
    assert {call.pid for call in calls(leave(pyweft, tracer))} == {master.pid}

    os.kill(first, signal.SIGSTOP)
    wait_until(lambda: status(first)["State"][0] == "T", "it has stopped")
    tracer = attach(pyweft, master)
    ask(master, "1")
    tracer.send_signal(signal.SIGINT)
    assert f"child {first} is left out: process {first} is stopped" in finish(tracer).stderr
    assert handled(pyweft.capture()) == {second: 1}
    os.kill(first, signal.SIGCONT)
    assert ask(master, "0") == "done\n" and finish(master).returncode == 0


def start_contained(pyweft, python, arguments, *flags, hides_pyweft=True):
    """Gives the process to talk to, and the pid of the container's first process."""
    hide = f"mount -t tmpfs none {pyweft.path.parent} && " if hides_pyweft else ""
    command = [*NAMESPACES, *flags, "sh", "-c", f'{hide}exec "$@"', "sh"]
    if pyweft.processes.run(*command, "true").returncode != 0:
        unavailable("the right to create namespaces")
    outer = pyweft.processes.start_ready(*command, python, "-S", *arguments)
    (pid,) = children(outer.pid)
    return outer, pid


def assert_container_is_traced(pyweft, outer, pid):
    first, second = family(pid)
    descriptors = os.listdir(f"/proc/{first}/fd")
    tracer = attach(pyweft, SimpleNamespace(pid=pid))
    assert [ask(outer, word) for word in ("0", "fork", "2", "thread")] == ["done\n"] * 4
    (third,) = set(family(pid)) - {first, second}
    # Only now may the thread end, since pyweft has found its id on the host.
    named = wait_until(
        lambda: [each for each in pyweft.capture().info()["threads"] if each["name"] == "helper"],
        "the thread has been met",
    )
    assert {str(each["tid"]) for each in named} < set(os.listdir(f"/proc/{pid}/task"))
    capture = leave(pyweft, tracer)
    assert handled(capture) == {first: 1, third: 1, pid: 1}
    parents = {each["pid"]: each["parent_pid"] for each in capture.info()["processes"]}
    assert parents == {pid: outer.pid, first: pid, second: pid, third: pid}
    assert os.listdir(f"/proc/{first}/fd") == descriptors

    tracer = attach(pyweft, SimpleNamespace(pid=second))
    ask(outer, "1")
    assert handled(leave(pyweft, tracer)) == {second: 1}
    assert finish(outer).returncode == 0


@on_pythons("system", "3.14t")
def test_a_container_is_traced_from_the_host(pyweft, python):
    need_root()
    assert_container_is_traced(pyweft, *start_contained(pyweft, python, [PREFORK]))


def test_a_rootless_container_is_traced_by_its_owner(pyweft_path, python):
    program = ["-c", PREFORK.read_text()]
    with ordinary_user(pyweft_path) as pyweft:
        outer, pid = start_contained(pyweft, python, program, "--map-root-user")
        assert "use sudo, or install" in error_line(pyweft.run("trace", "-p", pid), 1)
        outer, pid = start_contained(pyweft, python, program, "--map-root-user", hides_pyweft=False)
        assert_container_is_traced(pyweft, outer, pid)


@on_pythons("3.13")
def test_probes_reach_into_a_container(pyweft, processes, backend_states, python):
    if not backend_states["bpf"]["available"]:
        unavailable("the right to use BPF")
    outer, pid = start_contained(pyweft, python, [workload("probed")])
    probes = pyweft.start("probes", "--usdt", "-p", pid)
    probes.stderr.readline()
    path = re.search(r"its own copy of the USDT probes, in (\S+)", probes.stderr.readline())[1]
    script = f"""BEGIN {{ printf("attached\\n"); }}
        usdt:{path}:python:function__entry /str(arg1) == "leaf"/ {{ @leaf = count(); }}"""
    consumer = processes.start(need_command("bpftrace"), "-q", "-B", "line", "-e", script)
    assert consumer.stdout.readline() == "attached\n", finish(consumer).stderr
    wait_until(lambda: ask(outer, "hooks") != "0\n", "the hooks are in")
    for _ in range(20):
        ask(outer, "work")
    consumer.send_signal(signal.SIGINT)
    assert "@leaf: 40" in consumer.stdout.read()
