"""Resident size in every recording, and sampled page faults, against what the kernel says."""

import json
import re
from collections import Counter

import pytest

from support import line_of, on_backends, workload
from support.processes import finish, wait_until
from support.pyweft import error_line, told
from support.users import copy_for_all, need_root, ordinary_user

ROUNDS = 16
SIZE = 48 << 20
HUGE_SIZE = 8 * SIZE


def rows(pyweft, *flags):
    result = pyweft.run("export", "profile.weft", "-f", "jsonl", *flags)
    return [json.loads(line) for line in result.stdout.splitlines()]


def counters(pyweft, name):
    return [row["value"] for row in rows(pyweft) if row.get("name") == name]


def start(pyweft, python, task, prefix=()):
    command = *prefix, pyweft.path, "record", "-r", 49, "--no-symbolize", "--", python
    process = pyweft.processes.start(*command, workload("touches"), task)
    return process, process.stdout.readline()


def test_a_plain_recording_has_the_peak_and_the_growth(pyweft, python):
    process, said = start(pyweft, python, "grow")
    summary = finish(process).stderr
    peak, rate = re.search(r"peaked at (\S+) MB, and keeps growing by (\S+) MB a", summary).groups()
    assert float(peak) == pytest.approx(told(said, "peak") / 1e6, rel=0.1)
    assert float(rate) == pytest.approx(8, rel=0.25)
    assert "record with --memory" in summary
    assert max(counters(pyweft, "rss_anonymous")) == pytest.approx(told(said, "anonymous"), rel=0.1)


# The kernel counts its peak as pyweft's, but not as the command's.
LARGE_STARTER = "import os, sys; a = b'x' * 200_000_000; os.execv(sys.argv[1], sys.argv[1:])"
SUDDEN_END = """
import os, time
time.sleep(0.7)
block = b"y" * 100_000_000
peak = next(line for line in open("/proc/self/status") if line.startswith("VmHWM"))
print(f"peak={int(peak.split()[1]) << 10}", flush=True)
os.kill(os.getpid(), 9)
"""


@on_backends("bpf", "in-process")
def test_the_peak_just_before_a_kill(pyweft, python, backend):
    record = [pyweft.path, "record", "--backend", backend, "--", python, "-c", SUDDEN_END]
    result = pyweft.processes.run(python, "-c", LARGE_STARTER, *record)
    (process,) = pyweft.capture().topic("--memory")["processes"]
    assert process["peak_bytes"] == pytest.approx(told(result.stdout, "peak"), abs=2 << 20)


CGROUP_FILES = {
    1: ("memory", "memory.usage_in_bytes", "memory.limit_in_bytes", "memory.oom_control"),
    2: (".", "memory.current", "memory.max", "memory.events"),
}


def test_the_cgroup_and_its_kills(pyweft, python, tmp_path):
    """The files are mock ones, laid out as a container sees its own group."""
    need_root()
    with open("/proc/self/cgroup") as file:
        below, use, limit, events = CGROUP_FILES[1 if ":memory:" in file.read() else 2]
    group = tmp_path / "groups" / below
    group.mkdir(parents=True)
    (group / use).write_text("520000000\n")
    (group / limit).write_text("500000000\n")
    (group / "memory.stat").write_text(
        "a 1\ninactive_file 40000000\ntotal_inactive_file 40000000\n"
    )
    (group / events).write_text("oom_kill_disable 0\noom_kill 3\n")
    mount = 'mount --bind groups /sys/fs/cgroup && exec "$@"'
    process, _ = start(pyweft, python, "rest", ["unshare", "-m", "sh", "-c", mount, "sh"])
    wait_until(lambda: counters(pyweft, "cgroup_use"), "the cgroup has been read")
    (group / events).write_text("oom_kill_disable 0\noom_kill 4\n")
    summary = finish(process).stderr
    assert "Its cgroup used up to 480 MB of a limit of 500 MB" in summary
    assert "The kernel killed a process in its cgroup" in summary
    assert "keeps growing" not in summary
    assert counters(pyweft, "cgroup_oom_kills") == [1]


@on_backends("bpf", "in-process")
def test_page_faults_have_their_lines(pyweft, record, python):
    capture = record(python, workload("touches"), "touch", options=["--memory=resident"])
    touched, lines = Counter(), Counter()
    for row in rows(pyweft, "--mode", "resident", "--frames", "python"):
        names = tuple(frame["name"] for frame in row["frames"])
        if names[:3] == ("<module>", "main", "touch_all"):
            touched[(row["pid"], *names[3:])] += row["value"]
            lines[(*names[3:4], row["frames"][-1]["line"])] += row["value"]
    pid, child = capture.told("pid"), capture.told("child")
    expected = {
        (pid, "small_pages", "write_pages"): SIZE,
        (pid, "huge_pages", "write_pages"): HUGE_SIZE,
        (pid, "in_the_kernel"): SIZE,
        (child, "copy_on_write", "write_pages"): SIZE,
    }
    # One fault in 64 is sampled, so the standard error is 7%.
    assert {key: touched[key] for key in expected} == pytest.approx(expected, rel=0.33)
    assert touched.total() == pytest.approx(sum(expected.values()), abs=0.6 * SIZE)
    line = line_of(workload("touches"), "memory[offset] = 1")
    for key, size in expected.items():
        if key[-1] == "write_pages":
            assert lines[key[1], line] > 0.8 * min(size, touched[key]), key
    assert not any(row["type"] == "allocation" for row in rows(pyweft))


def test_without_perf_events_the_ticks_count_the_faults(pyweft, python, compiler):
    command = pyweft.path, "record", "--backend", "in-process", "--memory=resident", "--", python
    result = pyweft.processes.run(
        compiler.program("without_perf"), *command, workload("touches"), "touch"
    )
    assert result.returncode == 0, result.stderr
    flags = "--mode", "resident", "--pid", told(result.stdout, "pid")
    touched = pyweft.capture().functions(*flags)["touch_all"]["total_bytes"]
    assert touched == pytest.approx(2 * SIZE + HUGE_SIZE, abs=0.45 * SIZE)


@pytest.mark.parametrize("has_perf", [True, False])
def test_an_ordinary_user_samples_faults_with_nothing_in_the_target(
    pyweft_path, python, compiler, has_perf
):
    with ordinary_user(pyweft_path, workload("touches"), workload("common")) as user:
        launcher = (
            [] if has_perf else [copy_for_all(compiler.program("without_perf"), user.directory)]
        )
        command = user.path, "record", "--memory=resident", "--", python, "touches.py", "retouch"
        result = user.processes.run(*launcher, *command)
        assert result.returncode == 0, result.stderr
        assert user.capture().info()["backend"] == "polling"
        functions = user.capture().functions("--mode", "resident")
    assert told(result.stdout, "libraries") == 0
    shares = Counter(
        {name: row["total_bytes"] / (ROUNDS * SIZE) for name, row in functions.items()}
    )
    missing = shares["[Python frames missing]"]  # where a busy machine has made pyweft late
    assert shares["small_pages"] + missing == pytest.approx(1, abs=0.15)
    assert shares["small_pages"] > missing
    assert shares["in_the_kernel"] == pytest.approx(1, abs=0.15)


def test_ptrace_cannot_sample_page_faults(pyweft, python):
    result = pyweft.run("record", "--backend", "ptrace", "--memory=resident", "--", python, "-V")
    assert "page faults" in error_line(result, 2)
