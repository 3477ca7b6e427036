"""Several targets, the titles that they set, and how they end."""

import re
import signal

import pytest

from support import on_backends, on_pythons, unavailable
from support.cgroups import small_memory_cgroup
from support.processes import finish, wait_until
from support.pyweft import error_line
from support.users import need_root

WAITING = "import sys; print('ready', flush=True); sys.stdin.read()"
QUICK = "--no-symbolize"


@on_backends("bpf", "in-process")
def test_several_processes_are_recorded_until_the_last_ends(pyweft, processes, python, backend):
    targets = [processes.start_ready(python, "-c", WAITING) for _ in range(3)]
    a, b, c = (each.pid for each in targets)
    recorder = pyweft.start("record", QUICK, "--backend", backend, "-p", f"{a},{b},{a}", "-p", c)
    pyweft.capture().await_samples()
    finish(targets[0])
    targets[1].send_signal(signal.SIGKILL)
    assert recorder.poll() is None
    finish(targets[2])
    assert finish(recorder).returncode == 0
    found = pyweft.capture().info()["processes"]
    assert [each["pid"] for each in found] == [a, b, c]
    assert (found[1]["signal"], "out_of_memory" in found[1]) == ("SIGKILL", False)


@pytest.mark.parametrize("command", ["trace", "probes", "dump", "heap", "doctor"])
def test_a_command_for_one_process_refuses_several(pyweft, processes, command):
    a, b = (processes.start("cat").pid for _ in range(2))
    for words in (["-p", a, "-p", b], ["-p", f"{a},{b}"]):
        result = pyweft.run(command, *words)
        assert result.returncode == 2
        assert "this command takes one process" in result.stderr


def test_every_process_is_checked_first(pyweft, processes):
    alive, gone = processes.start("cat"), processes.start("true")
    gone.wait()
    result = pyweft.run("record", "-p", f"{alive.pid},{gone.pid}")
    assert f"no such process: {gone.pid}" in error_line(result, 1)


# The workers stay zombies, so that their status can be had on any kernel.
PREFORK = """
import ctypes, os, resource, sys
from setproctitle import setproctitle
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
setproctitle("[app: master]")
gate, opener = os.pipe()
workers = []
for name, end in (("crash", lambda: ctypes.string_at(8)), ("fail", lambda: os._exit(7))):
    workers.append(os.fork())
    if not workers[-1]:
        setproctitle(f"app: {name}")
        os.read(gate, 1)
        end()
print("ready", flush=True)
sys.stdin.read()
os.write(opener, b"..")
for pid in workers:
    os.waitid(os.P_PID, pid, os.WEXITED | os.WNOWAIT)
"""


@on_pythons("system")
def test_titles_and_ends_of_workers(pyweft, processes, python, backend):
    if processes.run(python, "-c", "import setproctitle").returncode:
        unavailable("setproctitle")
    recorder = pyweft.start("record", QUICK, "--backend", backend, "--", python, "-c", PREFORK)
    assert recorder.stdout.readline() == "ready\n"
    capture = pyweft.capture()
    capture.await_samples()
    titles = [["[app: master]"], ["app: crash"], ["app: fail"]]
    wait_until(
        lambda: sorted(each["argv"] for each in capture.info()["processes"]) == titles, "titles"
    )
    summary = finish(recorder).stderr
    master, crash, fail = sorted(capture.info()["processes"], key=lambda each: each["argv"])
    assert (master["exit_status"], crash["signal"], fail["exit_status"]) == (0, "SIGSEGV", 7)
    assert re.findall(r"^Process (.*) at ", summary, re.M) == [
        f"{crash['pid']} (app) was killed by SIGSEGV",
        f"{fail['pid']} (app) exited with status 7",
    ]
    assert pyweft.output("report").startswith("app (Python ")


@pytest.fixture
def small_cgroup():
    with small_memory_cgroup() as group:
        yield group


@on_backends("bpf", "in-process")
def test_an_out_of_memory_kill_is_named(pyweft, python, backend, small_cgroup):
    program = f"open('{small_cgroup}/cgroup.procs', 'wb', 0).write(b'0'); b'x' * (128 << 20)"
    result = pyweft.run("record", QUICK, "--backend", backend, "--", python, "-c", program)
    assert result.returncode == -signal.SIGKILL
    (process,) = pyweft.capture().info()["processes"]
    certainty, word = ("certain", "") if backend == "bpf" else ("likely", "probably ")
    assert (process["signal"], process["out_of_memory"]) == ("SIGKILL", certainty)
    assert re.search(f"was killed by SIGKILL at .*: {word}out of memory\n", result.stderr)


@on_backends("bpf", "in-process")
def test_a_cgroup_is_followed_across_a_restart(pyweft, processes, python, backend, small_cgroup):
    def start_service():
        join = f"open('{small_cgroup}/cgroup.procs', 'wb', 0).write(b'0')"
        return processes.start_ready(python, "-c", f"{join}; {WAITING}")

    def has_been_sampled(process):
        return any(each["pid"] == process.pid for each in capture.info()["threads"])

    processes.start_ready(python, "-c", WAITING)  # outside
    first = start_service()
    recorder = pyweft.start("record", QUICK, "--backend", backend, "--cgroup", small_cgroup)
    capture = pyweft.capture()
    capture.await_samples()
    finish(first)
    second = start_service()
    try:
        wait_until(lambda: has_been_sampled(second), "the new process is sampled")
    finally:
        finish(second)
    recorder.send_signal(signal.SIGINT)
    assert finish(recorder).returncode == 0
    assert [each["pid"] for each in capture.info()["processes"]] == [first.pid, second.pid]


MOVING = """
import os, sys, time
def spin(seconds):
    end = time.thread_time() + seconds
    while time.thread_time() < end: pass
def inside(): spin(0.1)
def outside(): spin(0.05)
if os.fork():
    os.wait()
    outside()
else:
    open(sys.argv[1] + "/cgroup.procs", "wb", 0).write(b"0")
    os.execv(sys.executable, [sys.executable, "-c", sys.argv[2]])
"""


@on_backends("bpf", "in-process")
def test_views_choose_by_cgroup(pyweft, python, backend, small_cgroup):
    """The child moves before its exec, as under a container runtime, and ends when it is known."""
    child = MOVING.partition("if os.fork")[0] + "inside(); input()"
    command = [python, "-c", MOVING, small_cgroup, child]
    recorder = pyweft.start("record", QUICK, "--backend", backend, "--", *command)
    capture = pyweft.capture()
    capture.await_samples()
    wait_until(
        lambda: small_cgroup.name in capture.info()["processes"][-1].get("cgroup", ""),
        "the child's group is known",
    )
    assert finish(recorder, "\n").returncode == 0
    ours, its = (each["cgroup"] for each in capture.info()["processes"])
    assert its == f"{ours.rstrip('/')}/{small_cgroup.name}" and f"[{its}]" in pyweft.output("info")

    def chosen(pattern):
        return capture.functions("--cgroup", pattern).keys() & {"inside", "outside"}

    for pattern in (its, f"{small_cgroup}/", small_cgroup.name, "pyweft-test-*"):
        assert chosen(pattern) == {"inside"}
    assert chosen(ours) == chosen("/") == {"inside", "outside"}
    result = pyweft.run("report", "--cgroup", "pyweft-test")
    assert "--host or --cgroup" in result.stdout + result.stderr
    rows = {row["cgroup"]: row["work_ns"] for row in capture.topic("--by", "cgroup")["groups"]}
    assert rows.keys() == {ours, its}
    assert rows[its] == sum(sample.weight_ns for sample in capture.samples("--cgroup", its))


def test_a_cgroup_has_to_exist(pyweft):
    assert "there is no cgroup absent" in error_line(pyweft.run("record", "--cgroup", "absent"), 1)
    assert "give one of" in error_line(pyweft.run("record", "--cgroup", "absent", "--", "true"), 2)


ALL = """
start() { "$2" -c "import time; time.sleep(600) # $1" & }
has() { until "$1" info --json 2>/dev/null | grep -q "# $2"; do sleep 0.1; done; }
sleep 600 &
start early "$2"
"$1" record --all --no-symbolize --backend "$3" & recorder=$!
has "$1" early
start late "$2"
has "$1" late
kill $recorder; wait $recorder
"""


@on_backends("bpf", "in-process")
def test_all_takes_python_processes_as_they_come(pyweft, processes, python, backend):
    need_root()
    alone = ["unshare", "--pid", "--net", "--fork", "--mount-proc"]
    result = processes.run(*alone, "sh", "-c", ALL, "sh", pyweft.path, python, backend)
    assert result.returncode == 0, result.stderr
    found = pyweft.capture().info()["processes"]
    assert [each["argv"][-1].split()[-1] for each in found] == ["early", "late"]
