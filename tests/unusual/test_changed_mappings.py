"""Code that is no longer mapped from its file, and files that loading has changed."""

import json
import shutil

import pytest

from support import on_backends, workload
from support.cores import by_kernel
from support.dumps import await_rest, dump_threads, names

MOVED = workload("moved_code")
HOWS = {"mremap": 0, "mmap": 1, "memfd": 2}
OPTIONS = ["--frames", "all", "--no-symbolize"]


@on_backends("bpf", "in-process")
@pytest.mark.parametrize(
    ("python", "how"), [("system", "mmap"), ("3.12-shared", "memfd")], indirect=["python"]
)
def test_moved_code_keeps_its_names(record, python, compiler, how):
    command = [python, MOVED, compiler.library("move_code"), HOWS[how], 0.2]
    samples = record(*command, options=["--no-symbolize"]).samples("--frames", "all").within("spin")
    samples.assert_stacks(
        lambda s: (
            s.reaches_root() and s.python == ["<module>", "spin"] and "PyEval_EvalCode" in s.names
        )
    )


@pytest.mark.parametrize(
    ("python", "how"), [("system", "mremap"), ("3.12-shared", "memfd")], indirect=["python"]
)
def test_and_its_interpreter_is_found_later(pyweft, processes, python, compiler, how):
    command = [python, MOVED, compiler.library("move_code"), HOWS[how], 0]
    process = processes.start_ready("prlimit", "--core=unlimited", *command)
    await_rest(process.pid)
    assert f"CPython {python.release} in" in pyweft.run("doctor", "-p", process.pid).stdout
    (live,) = dump_threads(pyweft, "-p", process.pid, *OPTIONS).values()
    assert {"_start", "PyEval_EvalCode", "<module>"} <= set(names(live))
    assert {frame["kind"] for frame in live["frames"]} == {"native", "python"}
    (dead,) = dump_threads(pyweft, "-c", by_kernel(processes, process), *OPTIONS).values()
    assert dead["frames"] == live["frames"]


PROGRAM = """
import ctypes, sys
ready = ctypes.CFUNCTYPE(None)(lambda: print("ready", flush=True) or input())
ctypes.CDLL(sys.argv[1]).call_back(ready)
"""
LAYOUTS = {
    "data in the first page": ["-Wl,-N"],
    "relocated code": ["-Wl,-z,noseparate-code,-z,notext", "-DIN_CODE"],
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_core_takes_a_file_that_the_loader_wrote_to(pyweft, processes, python, compiler, layout):
    flags = ["-nostdlib", *LAYOUTS[layout]]
    library = shutil.copy(compiler.library("relocated", *flags), processes.directory)
    process = processes.start_ready("prlimit", "--core=unlimited", python, "-c", PROGRAM, library)
    await_rest(process.pid)
    core = by_kernel(processes, process)
    (thread,) = dump_threads(pyweft, "-c", core, *OPTIONS).values()
    assert "call_back" in names(thread)

    shutil.copy(compiler.library("relocated", *flags, "-O0"), library)
    result = pyweft.run("dump", "-c", core, "--json", *OPTIONS)
    assert f"{library} has changed since" in result.stderr
    assert not json.loads(result.stdout)["complete"]
