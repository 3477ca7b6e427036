"""Each process and thread has one identity, whichever sources meet it."""

import os

import pytest

from support import on_pythons, unavailable, workload
from support.interpreters import SPREAD
from support.processes import environment

WORKERS = [f"a worker of the pool, {number}" for number in range(200)]


def thread_names(capture):
    return sorted(each["name"] for each in capture.info()["threads"] if each["tid"] != each["pid"])


def test_each_of_many_threads_has_its_latest_python_name(record, python):
    names = thread_names(record(python, workload("named_threads"), 1.5))
    assert names == sorted([WORKERS[0], "renamed", *WORKERS[2:]])


@on_pythons(*SPREAD)
@pytest.mark.parametrize("options", [[], ["-F", "work"]], ids=["all", "filtered"])
def test_a_trace_names_even_brief_threads(pyweft, python, options):
    pyweft.output("trace", *options, "--", python, workload("named_threads"), 0)
    assert thread_names(pyweft.capture()) == sorted([WORKERS[0], "renamed", *WORKERS[2:]])


@on_pythons("3.8", "system", "3.15")
def test_a_trace_sees_one_thread_rename_another(pyweft, python):
    program = """
import threading
over = threading.Event()
for number in range(3):
    thread = threading.Thread(target=over.wait)
    thread.name = "unstarted"
    thread.start()
    thread.name = f"started {number}"
over.set()
"""
    pyweft.output("trace", "--", python, "-c", program)
    assert thread_names(pyweft.capture()) == ["started 0", "started 1", "started 2"]


def test_a_trace_keeps_the_rank_of_each_process(pyweft, python):
    program = "import os; os.fork() and os.wait()"
    launcher = f"for rank in 0 1 2; do RANK=$rank {python.path} -c '{program}'; done"
    result = pyweft.run("trace", "--", "sh", "-c", launcher, env=environment(WORLD_SIZE=3))
    assert result.returncode == 0
    ranks = [each.get("rank") for each in pyweft.capture().info()["processes"]]
    assert ranks == [None, 0, 0, 1, 1, 2, 2]


REUSING = """
import os, time
for _ in range(2):
    with open("/proc/sys/kernel/ns_last_pid", "w") as last: last.write("499")
    if not os.fork():
        time.sleep(0.1)
        os._exit(0)
    os.wait()
"""


@pytest.mark.parametrize("options", [[], ["--sample"]], ids=["traced", "sampled"])
def test_a_reused_pid_is_another_process(pyweft, pyweft_path, processes, python, options):
    if os.geteuid() != 0:
        unavailable("root, for a pid namespace of its own")
    inside = ["unshare", "--pid", "--fork", "--mount-proc", pyweft_path, "trace", *options]
    assert processes.run(*inside, "--", python, "-c", REUSING).returncode == 0
    info = pyweft.capture().info()
    assert [each["pid"] for each in info["processes"]].count(500) == 2
    assert [each["tid"] for each in info["threads"]].count(500) == 2


def test_a_command_is_known_however_early_its_exec_is_noticed(record, python):
    for _ in range(5):
        capture = record(python, "-S", "-c", "pass", options=["--no-symbolize"])
        assert [each["argv"] for each in capture.info()["processes"]] == [
            [os.fspath(python), "-S", "-c", "pass"]
        ]
