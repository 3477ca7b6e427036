"""What --memory collects. check_allocations.py has the long runs and the peers."""

import os
import shutil
import signal
import sysconfig
from pathlib import Path

import pytest

from support import ROOT, line_of, on_backends, on_pythons, unavailable
from support.allocations import (
    ALLOCATING,
    MIB,
    allocating,
    ask,
    await_hooks,
    await_no_hooks,
    blocks_of,
    large_sizes,
    small_objects,
    standard_errors,
    stop,
    within,
)
from support.interpreters import VERSIONS
from support.processes import environment, finish, status, wait_until
from support.users import ordinary_user
from support.watching import Watch

QUICK = ["--no-symbolize", "-r", 97]
IN_PROCESS = [*QUICK, "--backend", "in-process"]
FINE = ["--memory-interval", "16K"]
# A right sampler is this far off once in two million runs.
ERROR_LIMIT = 5


def assert_python_scenario(blocks):
    small = small_objects(blocks)
    assert abs(standard_errors(small, 20_000 * 200)) < ERROR_LIMIT
    assert all(block.is_live for block in small)
    large = within(blocks, "large_object")
    assert (large_sizes(large, True), large_sizes(large, False)) == ([3 * MIB], [2 * MIB])
    for block in (each for each in large if each.size >= MIB):
        assert block.weight == block.size
        assert block.stack.lines[-1] == ("large_object", line_of(ALLOCATING, "# large"))
    for block in small + large:
        assert block.stack.reaches_root(), block.stack
        assert block.stack.python[-2] == "python"
        assert block.stack.frames[-1].module != "libpyweft-sampler.so"


def assert_native_ways(blocks):
    ways = within(blocks, "each_way")
    assert large_sizes(ways, True) == [MIB + 1, 2 * MIB + 2, *range(3 * MIB, 8 * MIB, MIB)]
    assert large_sizes(ways, False) == [MIB + 3, MIB + 4, MIB + 5, MIB + 6]
    for block in (each for each in ways if each.size >= MIB):
        assert block.stack.woven("allocator.so")[-2:] == ["ways", "each_way"]
    mapped = within(blocks, "mappings")
    assert large_sizes(mapped, True) == [2 * MIB, 3 * MIB, 10 * MIB]
    assert large_sizes(mapped, False) == [8 * MIB, 9 * MIB, 16 * MIB]
    handed = within(blocks, "brief_thread")
    assert large_sizes(handed, False) == [MIB + 7] * 5
    assert len({block.stack.tid for block in handed}) == 5


@on_pythons(*VERSIONS, "system", "3.12-shared")
def test_each_block_counts_once_at_its_line(pyweft, python, compiler):
    capture = pyweft.record(
        *allocating(python, compiler, "python", "ways"), options=[*IN_PROCESS, *FINE]
    )
    blocks = blocks_of(capture)
    assert_python_scenario(blocks)
    assert_native_ways(blocks)
    assert not {"allocations", "frees"} & capture.lost().keys()


@pytest.mark.parametrize(
    ("python", "allocator"),
    [("3.8", "malloc"), ("3.13", "debug"), ("3.13", "mimalloc"), ("3.14t", "mimalloc_debug")],
    indirect=["python"],
)
def test_pythons_other_allocators(pyweft, python, compiler, allocator):
    capture = pyweft.record(
        *allocating(python, compiler, "python"),
        options=[*IN_PROCESS, *FINE],
        env=environment(PYTHONMALLOC=allocator),
    )
    assert_python_scenario(blocks_of(capture))


@pytest.mark.parametrize("name", ["libjemalloc.so.2", "libtcmalloc_minimal.so.4"])
def test_a_preloaded_allocator(pyweft, python, compiler, name):
    library = Path("/usr/lib", sysconfig.get_config_var("MULTIARCH"), name)
    if not library.exists():
        unavailable(name)
    program = 'LD_PRELOAD="$0" exec "$@"'
    command = [
        "sh",
        "-c",
        program,
        library,
        *allocating(python, compiler, "python", "ways", "operators"),
    ]
    blocks = blocks_of(pyweft.record(*command, options=[*IN_PROCESS, *FINE]))
    assert_python_scenario(blocks)
    assert_native_ways(blocks)
    operators = within(blocks, "operators")
    assert (large_sizes(operators, True), large_sizes(operators, False)) == ([MIB + 8], [MIB + 9])
    known = within(blocks, "python") + within(blocks, "ways") + operators
    assert large_sizes(blocks, True) == large_sizes(known, True)  # none of the allocator's own


def test_forks_and_execs_beside_each_back_end(record, python, compiler):
    capture = record(*allocating(python, compiler, "family", "ways"), options=[*QUICK, *FINE])
    blocks = blocks_of(capture)
    assert_native_ways(blocks)
    parent = within(blocks, "each_way")[0].stack.pid
    in_family = within(blocks, "family")
    fates = {(b.size, b.is_live, b.stack.pid == parent) for b in in_family if b.size >= MIB}
    assert fates == {(4 * MIB, True, True), (5 * MIB, False, False)}
    assert_python_scenario(within(blocks, "python"))
    assert capture.samples().within("<module>")


@on_pythons("3.12")
def test_an_interpreter_that_is_loaded_later(pyweft, python, compiler):
    host = compiler.program("load_python")
    command = [host, python.libpython, *allocating(python, compiler, "await_hooks", "python")[1:]]
    variables = environment(PYTHONHOME=python.prefix)
    capture = pyweft.record(*command, options=[*IN_PROCESS, *FINE], env=variables)
    assert_python_scenario(within(blocks_of(capture), "python"))


def test_an_interval_of_0_takes_every_block(pyweft, processes, python, compiler):
    target = processes.start_ready(*allocating(python, compiler, "serve"))
    original = ask(target, "hooks()")
    recorder = attach(pyweft, target, *IN_PROCESS, "--memory-interval", 0)
    await_hooks(target, original)
    ask(target, "kept.append(small_objects(5000)[::2])")
    stop(recorder)
    blocks = small_objects(blocks_of(pyweft.capture(), "--frames", "python"))
    assert [block.weight for block in blocks] == [200] * 5000
    assert sum(block.is_live for block in blocks) == 2500


@on_pythons("3.8", "system", "3.13t", "3.14t", "3.15")
@pytest.mark.parametrize("is_first", [False, True])
def test_beside_tracemalloc(pyweft, python, compiler, is_first):
    """If it came first, its stop drops the hooks, and the frees that follow go unseen."""
    capture = pyweft.record(
        *allocating(python, compiler, "start_tracemalloc", "stop_tracemalloc", "python"),
        options=[*IN_PROCESS, *FINE],
        env=environment(PYTHONTRACEMALLOC=1) if is_first else None,
    )
    assert capture.told("traced") >= 20_000
    blocks = blocks_of(capture)
    dropped = small_objects(within(blocks, "stop_tracemalloc"))
    assert abs(standard_errors(dropped, 20_000 * 200)) < ERROR_LIMIT
    assert not any(block.is_live for block in dropped)
    assert ("frees" in capture.lost()) == is_first
    assert any(block.is_live for block in small_objects(within(blocks, "python")))


@on_pythons("3.8", "3.15")
def test_pymalloc_still_prints_its_statistics(pyweft, python):
    code = "import sys; sys._debugmallocstats(); kept = [bytes(167) for _ in range(20_000)]"
    capture = pyweft.record(python, "-c", code, options=[*IN_PROCESS, *FINE])
    assert "Small block threshold = 512" in capture.result.stderr
    kept = [block for block in blocks_of(capture) if block.size == 200 and block.is_live]
    assert abs(standard_errors(kept, 20_000 * 200)) < ERROR_LIMIT


def test_the_interval_adapts_to_a_flood(pyweft, python, compiler):
    capture = pyweft.record(
        *allocating(python, compiler, "flood"), options=[*IN_PROCESS, "--memory"]
    )
    blocks = within(blocks_of(capture, "--frames", "python"), "flood")
    seconds = capture.info()["duration_ns"] / 1e9
    assert len(blocks) < 8000 + 1200 * seconds  # of 276,000 at the first interval
    for size, count in (1000, 20_000_000), (4 * MIB, 200_000):
        sampled = [block for block in blocks if block.size == size]
        assert abs(standard_errors(sampled, size * count)) < ERROR_LIMIT
    assert [block.weight for block in blocks if block.is_live and block.size > MIB] == [300 * MIB]


@on_backends("bpf", "in-process")
def test_a_killed_target_shows_what_was_live(pyweft, backend, python, compiler):
    command = allocating(python, compiler, "python", "killed")
    result = pyweft.run("record", *QUICK, "--backend", backend, "--memory", "--", *command)
    assert result.returncode == -signal.SIGKILL
    blocks = blocks_of(pyweft.capture())
    assert large_sizes(blocks, True) == [3 * MIB, 7 * MIB]


def attach(pyweft, target, *options):
    recorder = pyweft.start("record", "-p", target.pid, *options)
    wait_until(pyweft.capture().path.exists, "the recording has begun")
    return recorder


@on_pythons("3.14t")
def test_attaching_leaves_the_program_as_it_was(pyweft, processes, backend, python, compiler):
    target = processes.start_ready(*allocating(python, compiler, "threads", "serve"))
    original = ask(target, "hooks()")
    recorder = attach(pyweft, target, *QUICK, "--backend", backend, *FINE)
    await_hooks(target, original)
    ask(target, "python(), ways()")
    stop(recorder)
    await_no_hooks(target, original)
    blocks = blocks_of(pyweft.capture())
    assert_python_scenario(within(blocks, "python"))
    assert_native_ways(blocks)

    pyweft.capture().path.unlink()
    recorder = attach(pyweft, target, *IN_PROCESS, "--memory")
    await_hooks(target, original)
    recorder.kill()
    await_no_hooks(target, original)
    assert finish(target).returncode == 0


def test_without_the_flag_nothing_is_hooked(pyweft, processes, python, compiler):
    target = processes.start_ready(*allocating(python, compiler, "threads", "serve"))
    original = ask(target, "hooks()")
    recorder = attach(pyweft, target, *IN_PROCESS)
    wait_until(lambda: "sampler.so" in Path(f"/proc/{target.pid}/maps").read_text(), "it is in")
    assert ask(target, "python() or hooks()") == original
    stop(recorder)
    assert not blocks_of(pyweft.capture())


def test_frees_that_find_no_room_are_no_leak(pyweft, processes, python, compiler):
    target = processes.start_ready(*allocating(python, compiler, "serve"))
    original = ask(target, "hooks()")
    recorder = attach(pyweft, target, *IN_PROCESS, "--memory-interval", "1K")
    await_hooks(target, original)
    ask(target, "kept.append(small_objects(1000))")
    os.kill(recorder.pid, signal.SIGSTOP)
    wait_until(lambda: status(recorder.pid)["State"][0] == "T", "pyweft has stopped")
    ask(target, "native.churn(100_000, 250_000), kept.clear()")
    os.kill(recorder.pid, signal.SIGCONT)
    stop(recorder)
    assert finish(target).returncode == 0
    lost = pyweft.capture().lost()
    assert lost["allocations"] > 0
    assert lost["frees"] > 100
    live = pyweft.capture().functions("--mode", "live")
    assert not {"small_objects", "churn"} & live.keys()


def test_an_ordinary_user_records_a_region(pyweft_path, python):
    program = (
        "import pyweft\n"
        "def keep(): return bytes(5 << 20)\n"
        "with pyweft.record(memory=True, flags=['--no-symbolize']):\n"
        "    with pyweft.span('load'): kept = keep()\n"
        "    keep()"
    )
    with ordinary_user(pyweft_path) as pyweft:
        shutil.copytree(ROOT / "python", pyweft.directory / "package")
        variables = environment(PYWEFT=pyweft.path, PYTHONPATH="package")
        result = pyweft.processes.run(python, "-Bc", program, env=variables)
        assert (result.returncode, result.stderr) == (0, "")
        blocks = within(blocks_of(pyweft.capture()), "keep")
        in_span = blocks_of(pyweft.capture(), "--span", "load")
    assert [block.is_live for block in in_span if block.size > MIB] == [True]
    assert sorted((block.size >> 20, block.is_live) for block in blocks if block.size > MIB) == [
        (5, False),
        (5, True),
    ]


@on_backends("bpf", "in-process")
def test_live_blocks_are_carried_over_rotations(pyweft, processes, backend, python, compiler):
    target = processes.start_ready(*allocating(python, compiler, "threads", "serve"))
    original = ask(target, "hooks()")
    watch = Watch(pyweft, python, "--backend", backend, "--memory", target=target)
    await_hooks(target, original)
    in_thread = "threading.Thread(target=lambda: kept.append(large_object(6 * MIB))).start()"
    ask(target, f"kept.append(large_object()), {in_thread}")
    watch.await_captures(4)
    ask(target, "len(kept.pop(0))")
    watch.await_captures(3)
    watch.stop()
    last = blocks_of(pyweft.capture(watch.captures()[-2]))
    (block,) = (each for each in last if each.size >= MIB)
    assert (block.size, block.is_live, block.is_carried) == (6 * MIB, True, True)
    assert block.stack.python[-2:] == ["<lambda>", "large_object"]
    merged = blocks_of(watch.merged())
    assert (large_sizes(merged, True), large_sizes(merged, False)) == ([6 * MIB], [3 * MIB])
