"""Targets in containers, and pyweft in one."""

import shutil

import pytest

from support import ROOT, need_command, on_pythons, unavailable, workload
from support.processes import children, environment
from support.steady import STEADY, in_spin

NEW_PIDS = ["unshare", "--pid", "--fork", "--kill-child", "--mount-proc"]


@pytest.fixture(autouse=True)
def can_unshare(processes):
    need_command("unshare")
    if processes.run(*NEW_PIDS, "true").returncode != 0:
        unavailable("the right to create namespaces")


def after_mount(arguments):
    """The start of a command that runs in a mount namespace of its own, with one more mount."""
    return ["unshare", "--mount", "sh", "-c", f'mount {arguments} && exec "$@"', "sh"]


@on_pythons("3.8", "system", "3.15")
def test_launch_in_a_pid_namespace(record, python):
    """CPython knows its threads by the ids of the namespace, and pyweft by its own."""
    capture = record(*NEW_PIDS, python, workload("thread_roles"), 0.15)
    samples = capture.samples("--mode", "wall")
    tids = set()
    for role in ("left", "right", "packer", "sleeper"):
        expected = [*python.thread_root, role]
        in_role = samples.within(role)
        in_role.assert_stacks(lambda s, stack=expected: s.python[:4] == stack, whole=0.9)
        (tid,) = {sample.tid for sample in in_role}
        assert tid != capture.told(role)
        tids.add(tid)
    assert len(tids) == 4


@on_pythons("3.8", "system", "3.15")
def test_attach_into_a_pid_namespace(attach, backend, python, processes):
    (pid,) = children(processes.start_ready(*NEW_PIDS, python, STEADY).pid)
    capture = attach(pid, 0.3)
    if backend == "in-process":
        assert "is read from outside" in capture.result.stderr
        samples = capture.samples().within("spin")
        samples.assert_stacks(lambda s: s.names == ["<module>", "main", "outer", "inner", "spin"])
    else:
        samples = in_spin(capture)
    assert {(sample.pid, sample.tid) for sample in samples} == {(pid, pid)}


@pytest.fixture
def hidden_python(python, compiler, tmp_path):
    """A command for an interpreter at a path that, outside its namespace, is another program."""
    for directory, program in (("real", python.path), ("seen", compiler.program("scenarios"))):
        (tmp_path / directory).mkdir()
        shutil.copy(program, tmp_path / directory / "python")
    return [*after_mount("--bind real seen"), tmp_path / "seen" / "python"]


def test_launch_in_a_mount_namespace(record, hidden_python, python):
    capture = record(*hidden_python, STEADY, 0.3, env=environment(PYTHONHOME=python.prefix))
    in_spin(capture).assert_stacks(lambda sample: "Py_RunMain" in sample.names)


def test_attach_into_a_mount_namespace(attach, hidden_python, python, processes):
    variables = environment(PYTHONHOME=python.prefix)
    target = processes.start_ready(*hidden_python, STEADY, env=variables)
    in_spin(attach(target.pid, 0.3)).assert_stacks(lambda sample: "Py_RunMain" in sample.names)


def test_pyweft_inside_a_pid_namespace(pyweft, backend, python, processes):
    command = [pyweft.path, "record", "--backend", backend, "--", python, workload("fork_storm"), 3]
    result = processes.run(*NEW_PIDS, *command)
    assert result.returncode == 0, result.stderr
    samples = pyweft.capture().samples().within("spin")
    samples.assert_stacks(lambda s: s.python == ["<module>", "main", "child_work", "spin"])
    assert {sample.pid for sample in samples} == set(map(int, result.stdout.split()))


BESIDE_A_CONTAINER = """
import pathlib, subprocess, sys, time, pyweft
container = subprocess.Popen(sys.argv[1:])
while "@pyweft/marks/1/0" not in pathlib.Path("/proc/net/unix").read_text():
    time.sleep(0.01)
for _ in range(200):
    with pyweft.span("tick"): time.sleep(0.005)
print("pyweft-spans" in pathlib.Path("/proc/self/maps").read_text(), container.poll())
container.kill()
"""


def test_a_recorder_in_another_container_takes_no_spans(pyweft, python, processes):
    """The containers of a pod share the names of sockets, and each has a process 1."""
    record = ["sh", "-c", '"$0" record -p 1 & wait', pyweft.path]
    program = [python, "-c", BESIDE_A_CONTAINER, *NEW_PIDS, *record]
    result = processes.run(
        "unshare", "--net", *program, env=environment(PYTHONPATH=ROOT / "python")
    )
    assert result.stdout == "False None\n", result.stderr


def test_a_full_disk_does_not_harm_the_command(pyweft, backend, python, processes, tmp_path):
    (tmp_path / "small").mkdir()
    record = [pyweft.path, "record", "--backend", backend, "-r", 4000, "-o", "small/x.weft"]
    command = [python, workload("code_churn"), 1.5]
    result = processes.run(*after_mount("-t tmpfs -o size=4k none small"), *record, "--", *command)
    assert result.stdout.startswith("functions=")
    assert result.returncode == 125
    assert "No space left on device" in result.stderr


@pytest.mark.parametrize("command", ["record", "trace"])
def test_pyweft_inside_a_time_namespace(pyweft, python, processes, command):
    """The times of BPF and of perf events are not shifted there."""
    shifted = ["unshare", "--time", "--fork", "--monotonic", 100_000]
    if processes.run(*shifted, "true").returncode != 0:
        unavailable("time namespaces")
    program = [python, "-Sc", "import time; time.sleep(0.2)"]
    result = processes.run(*shifted, pyweft.path, command, "--no-symbolize", "--", *program)
    assert result.returncode == 0, result.stderr
    if command == "trace":
        assert "this time namespace" in pyweft.output("info")
    else:
        assert 0 < pyweft.capture().samples("--mode", "wall").seconds < 1000
