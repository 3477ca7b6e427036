"""`dump -c` says of a core what `dump -p` said of its process."""

import json
import os
import random
import resource
import shutil
import signal
from pathlib import Path

import pytest

from support import need_command, on_pythons, unavailable
from support.cores import by_kernel
from support.dumps import NAMES, dump_json, dump_threads, python_frames, start_standing
from support.interpreters import SPREAD
from support.pyweft import error_line

OPTIONS = ["--frames", "all", "--locals", "--no-symbolize"]


def start_dumpable(processes, python):
    # Each thread's heap and stack would otherwise add 72 MB to the core.
    limits = ["env", "MALLOC_ARENA_MAX=1", "prlimit", "--stack=1048576", "--core=unlimited"]
    if resource.getrlimit(resource.RLIMIT_CORE)[1] != resource.RLIM_INFINITY:
        unavailable("the right to dump cores")
    return start_standing(processes, *limits, python)


def by_gcore(processes, process):
    command = [need_command("gdb"), "-batch", "--readnever", "-iex", "set auto-load off"]
    result = processes.run(*command, "-p", process.pid, "-ex", "gcore core")
    assert result.returncode == 0, result.stderr
    return processes.directory / "core"


def without(key, threads):
    return {name: {k: v for k, v in each.items() if k != key} for name, each in threads.items()}


@pytest.mark.parametrize(
    ("python", "make_core"),
    [*((name, by_kernel) for name in SPREAD), ("system", by_gcore), ("3.12-shared", by_gcore)],
    indirect=["python"],
)
def test_a_core_reads_as_its_process_did(pyweft, processes, python, make_core):
    process = start_dumpable(processes, python)
    live = dump_threads(pyweft, "-p", process.pid, *OPTIONS)
    core = make_core(processes, process)
    assert dump_threads(pyweft, "-c", core, *OPTIONS) == without("system_name", live)
    (found,) = dump_json(pyweft, "-c", core, "--no-symbolize")
    assert (found["pid"], found["python_version"]) == (process.pid, python.release)
    assert found.get("signal") == (signal.SIGABRT if make_core is by_kernel else None)
    core.unlink()


@on_pythons("3.13")
def test_a_crash_is_shown_with_its_lines(pyweft, processes, python):
    program = "import ctypes, sys; print('ready', flush=True); input(); ctypes.string_at(8)"
    process = processes.start_ready("prlimit", "--core=unlimited", python, "-c", program)
    process.communicate("\n")
    text = pyweft.output("dump", "-c", next(processes.directory.glob("core*")))
    assert f"\nThread {process.pid} got signal 11: Segmentation fault\n" in text
    assert ": running, holding the GIL\n    __strlen" in text
    assert "\n    string_at  ctypes/__init__.py:" in text


@on_pythons("3.8")
def test_a_cut_core_gives_what_it_has(pyweft, processes, python):
    process = start_dumpable(processes, python)
    live = dump_threads(pyweft, "-p", process.pid, *OPTIONS)
    core = by_kernel(processes, process)
    whole = core.stat().st_size
    os.truncate(core, whole - (100 << 10))  # the first thread's stack comes last
    result = pyweft.run("dump", "-c", core, "--json", *OPTIONS)
    assert result.returncode == 0
    assert f"is cut short at {whole - (100 << 10)} of {whole} bytes" in result.stderr
    document = json.loads(result.stdout)
    assert not document["complete"]
    threads = {thread["name"]: thread for thread in document["processes"][0]["threads"]}
    assert set(threads) == NAMES
    for name, thread in threads.items():
        assert python_frames(thread) == python_frames(live[name])
        has_gap = any(frame["kind"] == "gap" for frame in thread["frames"])
        assert has_gap == (name == "MainThread")

    chance = random.Random(1)
    for size in sorted((chance.randrange(100 << 10, whole) for _ in range(8)), reverse=True):
        os.truncate(core, size)
        result = pyweft.run("dump", "-c", core, *OPTIONS)
        assert result.returncode == 0
        assert "is cut short" in result.stderr
        assert result.stdout.count("\nThread ") == len(NAMES) + 1  # and the line of the signal
    os.truncate(core, 200)
    assert "is cut short at 200 bytes" in error_line(pyweft.run("dump", "-c", core), 1)


def test_a_binary_that_has_changed_is_not_used(pyweft, processes, python, tmp_path):
    (tmp_path / "kept").mkdir()
    for place in (tmp_path, tmp_path / "kept"):
        shutil.copy(python.path, place / "python")
    core = by_kernel(processes, start_dumpable(processes, tmp_path / "python"))
    shutil.copy(shutil.which("true"), tmp_path / "python")
    result = pyweft.run("dump", "-c", core, *OPTIONS)
    assert f"{tmp_path}/python has changed since the core was made" in result.stderr
    assert "standing.py:" not in result.stdout
    assert set(dump_threads(pyweft, "-c", core, "--debug-dir", "kept", *OPTIONS)) == NAMES


def test_a_core_without_elf_headers_is_checked_too(pyweft, processes, python, tmp_path):
    program = Path(shutil.copy(python.path, tmp_path / "python"))
    process = start_dumpable(processes, program)
    Path(f"/proc/{process.pid}/coredump_filter").write_text("0x3")
    core = by_kernel(processes, process)
    whole = pyweft.run("dump", "-c", core, *OPTIONS)
    assert whole.stderr == "" and "standing.py:" in whole.stdout
    program.unlink()
    assert f"{program} was not found" in pyweft.run("dump", "-c", core, *OPTIONS).stderr
    shutil.copy(need_command("gdb"), program)
    result = pyweft.run("dump", "-c", core, "--json", *OPTIONS)
    assert f"{program} " in result.stderr and "name a directory with the right one" in result.stderr
    assert not json.loads(result.stdout)["complete"]


def test_mistakes_get_one_line(pyweft, tmp_path):
    (tmp_path / "text").write_text("not a core\n")
    os.mkfifo(tmp_path / "pipe")
    for path in ("text", pyweft.path):
        assert "is not a core file" in error_line(pyweft.run("dump", "-c", path), 1)
    assert "is not an ordinary file" in error_line(pyweft.run("dump", "-c", "pipe"), 1)
    assert "No such file" in error_line(pyweft.run("dump", "-c", "absent"), 1)
