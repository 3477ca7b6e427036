"""Whatever a target does to itself, it runs on, and pyweft stays within its time and memory."""

import json
import os
import resource
import signal
from pathlib import Path

import pytest

from support import ROOT, on_pythons, workload
from support.dumps import await_rest
from support.processes import assert_left_alone, environment, finish, let_run, status, wait_until
from support.steady import STEADY

# Several times the most that a case takes. Without its bound, a case takes many times these.
MEGABYTES = 400
CPU_SECONDS = 20

SPOILS = [
    "frame_cycle",
    "thread_cycle",
    "interpreter_cycle",
    "lengths",
    "scribbles",
    "huge_tables",
    "stack_pointer",
    "shrinking_file",
]


def start_capped(pyweft, *arguments, **keywords):
    def cap():
        resource.setrlimit(resource.RLIMIT_CPU, (CPU_SECONDS, CPU_SECONDS))
        if "sanitize" not in pyweft.path.parts:  # whose shadow memory counts as data
            resource.setrlimit(resource.RLIMIT_DATA, (MEGABYTES << 20, MEGABYTES << 20))

    return pyweft.start(*arguments, preexec_fn=cap, **keywords)


def succeed(process):
    result = finish(process)
    assert result.returncode == 0, result.stderr[-2000:]
    return result


def inspect(pyweft, target, *options):
    recorder = start_capped(pyweft, "record", "--no-symbolize", "-p", target.pid, *options)
    wait_until(lambda: pyweft.capture().path.exists() or recorder.poll(), "it records")
    let_run(target.pid, 0.2)
    pyweft.capture().await_samples()
    recorder.send_signal(signal.SIGINT)
    succeed(recorder)
    info = pyweft.capture().info()
    assert info["complete"] and info["samples"] > 0
    succeed(start_capped(pyweft, "report"))


def dismiss(target):
    assert_left_alone(target.pid)
    assert succeed(target).stdout == "right\n"


@on_pythons("3.11")
@pytest.mark.parametrize("spoil", SPOILS)
def test_a_spoilt_interpreter(pyweft, processes, python, compiler, backend, spoil):
    target = processes.start_ready(python, workload("corrupt"), compiler.library("corrupt"), spoil)
    inspect(pyweft, target, "--backend", backend)
    if backend == "ptrace":
        pyweft.capture().path.unlink()
        inspect(pyweft, target, "--backend", backend, "--nonblocking")
        succeed(start_capped(pyweft, "dump", "-ll", "--no-symbolize", "-p", target.pid))
    dismiss(target)


@on_pythons("3.8", "3.14")
@pytest.mark.parametrize("spoil", ["frame_cycle", "scribbles"])
def test_other_designs_of_frames(pyweft, processes, python, compiler, backend, spoil):
    target = processes.start_ready(python, workload("corrupt"), compiler.library("corrupt"), spoil)
    inspect(pyweft, target, "--backend", backend)
    dismiss(target)


def test_a_cycle_of_frames_shows_as_a_gap(pyweft, processes, python, compiler, backend):
    library = compiler.library("corrupt")
    target = processes.start_ready(python, workload("corrupt"), library, "frame_cycle")
    pyweft.start("record", "--backend", backend, "-p", target.pid)
    capture = pyweft.capture()
    capture.await_samples()
    wait_until(lambda: capture.lost().get("depth_limit"), "the loss is counted")
    assert "gap" in {row["kind"] for row in capture.functions("--frames", "all").values()}


@pytest.mark.parametrize(
    "command", ["trace -P PyObject_Repr --duration 0.1", "record --backend ptrace -d 0.1", "dump"]
)
def test_a_thread_that_cannot_be_stopped(pyweft, processes, python, command):
    target = processes.start_ready(python, workload("unstoppable"))
    tasks = f"/proc/{target.pid}/task"
    wait_until(
        lambda: any(status(tid)["State"][0] == "D" for tid in os.listdir(tasks)), "it is stuck"
    )
    succeed(pyweft.start(*command.split(), "--no-symbolize", "-p", target.pid))
    dismiss(target)


@pytest.fixture
def forger(compiler):
    return compiler.program("forge_ring", f"-I{ROOT / 'src'}")


@pytest.mark.parametrize(
    "way", ["deep", "losses", "ids", "strangers", "notes", "noise", "empty", "control"]
)
@pytest.mark.parametrize("options", [[], ["--last", "1M"]], ids=["", "last"])
def test_a_forged_ring(pyweft, forger, way, options):
    result = succeed(start_capped(pyweft, "trace", "-q", *options, "--", forger, way))
    assert result.stdout == "right\n"
    assert len(result.stderr.splitlines()) <= 110
    assert "\033" not in result.stderr
    assert pyweft.capture().info()["complete"]


def test_a_ring_cannot_ask_about_another_process(pyweft, processes, python, forger):
    other = processes.start_ready(python, STEADY)
    program = os.readlink(f"/proc/{other.pid}/exe")
    maps = Path(f"/proc/{other.pid}/maps").read_text().splitlines()
    code = next(line for line in maps if " r-xp " in line and line.endswith(program))
    variables = environment(VICTIM_PID=other.pid, VICTIM_CODE=code.partition("-")[0])
    result = pyweft.run("trace", "--", forger, "impersonate", env=variables)
    assert (result.returncode, result.stdout) == (0, "right\n")


def dump_costly(pyweft, processes, python, state, *options):
    target = processes.start_ready(python, workload("costly"), state)
    await_rest(target.pid)
    result = finish(
        start_capped(pyweft, "dump", "--json", "--no-symbolize", *options, "-p", target.pid)
    )
    dismiss(target)
    (process,) = json.loads(result.stdout)["processes"]
    return result, process["threads"]


def test_variables_that_are_dear_to_read_are_left_out(pyweft, processes, python):
    result, (thread,) = dump_costly(pyweft, processes, python, "emptied_set", "-l")
    assert "take too long to read" in result.stderr
    assert not json.loads(result.stdout)["complete"]
    assert len([frame for frame in thread["frames"] if frame["name"] == "descend"]) == 8001
    assert "{1048575}" in result.stdout


def test_one_large_source_file_under_many_paths(pyweft, processes, python):
    _, (thread,) = dump_costly(pyweft, processes, python, "source_paths")
    shown = {frame.get("source") for frame in thread["frames"] if frame["name"] == "<lambda>"}
    assert shown == {"x" * 4096, None}


def test_many_frames_at_the_end_of_a_long_file(pyweft, processes, python):
    _, (thread,) = dump_costly(pyweft, processes, python, "source_lines")
    shown = {frame["source"] for frame in thread["frames"] if frame["name"] == "down"}
    assert shown == {"def down(n): return down(n - 1) if n else rest()"}


def test_threads_with_a_great_many_attributes(pyweft, processes, python):
    result, threads = dump_costly(pyweft, processes, python, "thread_attributes")
    assert (result.returncode, len(threads)) == (0, 401)


def test_symbols_that_share_one_huge_name(pyweft, compiler):
    program = compiler.program("overlapping_names")
    recorder = start_capped(pyweft, "record", "--backend", "ptrace", "--", program)
    assert succeed(recorder).stdout == "right\n"
    assert any(name.startswith("nnn") for name in pyweft.capture().functions())
