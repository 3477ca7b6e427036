"""Debug files are found in all the usual places, and one from another build is never used."""

import lzma
import shutil
from pathlib import Path

import pytest

from support import need_command, unavailable, workload
from support.processes import environment, wait_until
from support.symbols import (
    assert_chain,
    assert_no_names,
    assert_symbols_only,
    build_id,
    build_inlined,
    by_build_id,
    missing,
    split_debug,
    tool,
    usual_chain,
    warnings,
)

NO_BUILD_ID = "-Wl,--build-id=none"
OTHER_BUILD = "-Dcalls=other_calls"  # the same code, with another name in it
IN_DEBUG_DIR = ["--debug-dir", "debug"]


def test_by_build_id(pyweft, tmp_path):
    program = build_inlined(tmp_path)
    split_debug(program, by_build_id(tmp_path / "debug", program))
    assert_no_names(pyweft.record(program))
    assert_chain(pyweft.record(program, options=IN_DEBUG_DIR), usual_chain())
    as_system = environment(PYWEFT_DEBUG_PATH=f"/nowhere:{tmp_path}/debug")
    assert_chain(pyweft.record(program, env=as_system), usual_chain())


@pytest.mark.parametrize("flags", [[], [NO_BUILD_ID]])
@pytest.mark.parametrize("place", ["", ".debug", "debug", "debug/{program_directory}"])
def test_by_debuglink(pyweft, tmp_path, flags, place):
    program = build_inlined(tmp_path, *flags)
    (tmp_path / "debug").mkdir()
    directory = tmp_path / place.format(program_directory=tmp_path)
    tool("objcopy", f"--add-gnu-debuglink={split_debug(program, directory / 'x.dbg')}", program)
    assert_chain(pyweft.record(program, options=IN_DEBUG_DIR), usual_chain())


@pytest.mark.parametrize("flags", [[], [NO_BUILD_ID]])
def test_a_linked_file_from_another_build_is_not_used(pyweft, tmp_path, flags):
    program, debug_file = build_inlined(tmp_path, *flags), tmp_path / "x.dbg"
    tool("objcopy", f"--add-gnu-debuglink={split_debug(program, debug_file)}", program)
    split_debug(build_inlined(tmp_path / "other", *flags, OTHER_BUILD), debug_file)
    capture = pyweft.record(program)
    assert warnings(capture.result) == [
        f"pyweft: {debug_file} is not from the build that was recorded; it is not used"
    ]
    assert_no_names(capture)


@pytest.mark.parametrize("flags", [[], [NO_BUILD_ID]])
def test_an_unstripped_copy_serves_if_it_is_the_same_build(pyweft, tmp_path, flags):
    program = tmp_path / "inlined"
    tool("strip", build_inlined(tmp_path / "debug", *flags), "-o", program)
    assert_chain(pyweft.record(program, options=IN_DEBUG_DIR), usual_chain())

    build_inlined(tmp_path / "debug", *flags, "-O1")
    capture = pyweft.record(program, options=IN_DEBUG_DIR)
    assert "debug/inlined is not from the build" in warnings(capture.result)[0]
    assert_no_names(capture)


def test_without_a_build_id_even_a_change_of_names_alone_is_noticed(pyweft, tmp_path):
    capture = pyweft.record(build_inlined(tmp_path, NO_BUILD_ID), options=["--no-symbolize"])
    build_inlined(tmp_path, NO_BUILD_ID, "-Douter=impostor")
    assert "inlined is not from the build" in warnings(pyweft.run("symbolize"))[0]
    assert_symbols_only(capture)
    build_inlined(tmp_path, NO_BUILD_ID)
    assert not warnings(pyweft.run("symbolize"))
    assert_chain(capture, usual_chain())


def add_mini_debug_info(program, change=bytes):
    symbols = split_debug(program, program.with_name("symbols"))
    tool("strip", "--strip-debug", symbols)
    symbols.write_bytes(change(lzma.compress(symbols.read_bytes())))
    tool("objcopy", "--add-section", f".gnu_debugdata={symbols}", program)
    return program


def test_mini_debug_info(pyweft, tmp_path):
    assert_symbols_only(pyweft.record(add_mini_debug_info(build_inlined(tmp_path))))


def test_cut_mini_debug_info(pyweft, tmp_path):
    program = add_mini_debug_info(build_inlined(tmp_path), lambda packed: packed[:-200])
    capture = pyweft.record(program)
    assert f"the MiniDebugInfo in {program} is damaged" in warnings(capture.result)[0]
    assert_no_names(capture)


@pytest.fixture
def serve(processes, tmp_path):
    """Starts debuginfod on a directory, and returns the variables with which to reach it.

    It listens on every interface, so it gets a network namespace that has only loopback.
    """

    def serve_directory(directory, digits):
        for name in ("debuginfod", "unshare", "nsenter", "ip", "curl"):
            need_command(name)
        if processes.run("unshare", "--net", "true").returncode != 0:
            unavailable("the right to create namespaces")
        script = 'ip link set lo up && echo ready && exec "$@" >server.log 2>&1'
        command = ["debuginfod", "--database=:memory:", "--port=8002", "-F", directory]
        server = processes.start_ready("unshare", "--net", "sh", "-c", script, "sh", *command)
        beside = ["nsenter", f"--net=/proc/{server.pid}/ns/net"]
        url = "http://127.0.0.1:8002"
        probe = [*beside, "curl", "--noproxy", "*", "-sfo", "/dev/null"]
        wait_until(
            lambda: processes.run(*probe, f"{url}/buildid/{digits}/debuginfo").returncode == 0,
            "debuginfod has read its files",
        )
        return beside, url

    return serve_directory


def test_debuginfod_is_asked_only_when_its_variable_is_set(pyweft, processes, serve, tmp_path):
    program = tmp_path / "inlined"
    tool("strip", build_inlined(tmp_path / "served"), "-o", program)
    beside, url = serve(tmp_path / "served", build_id(program))
    capture = pyweft.record(program)
    program.unlink()
    cache = tmp_path / "cache"

    def symbolize(**variables):
        variables = environment(DEBUGINFOD_CACHE_PATH=cache, no_proxy="*", **variables)
        result = processes.run(*beside, pyweft.path, "symbolize", env=variables)
        assert result.returncode == 0, result.stderr
        return result

    symbolize()
    assert not cache.exists()
    assert_no_names(capture)

    closed_port = symbolize(DEBUGINFOD_URLS="http://127.0.0.1:8003")
    assert any("debuginfod failed for build id" in line for line in warnings(closed_port))
    assert_no_names(capture)

    shutil.rmtree(cache)
    symbolize(DEBUGINFOD_URLS=url)
    assert_chain(capture, usual_chain())


def test_debians_python_before_and_after_its_debug_package(pyweft, python):
    binary = python.path.resolve()
    if not by_build_id(Path("/usr/lib/debug"), binary).exists():
        unavailable("python3-dbg, for the debug file of the system's python3")
    without = environment(PYWEFT_DEBUG_PATH="")
    capture = pyweft.record(python, workload("parse_floats"), 0.5, env=without)

    def physical_frames():
        samples = capture.samples("--frames", "all").within("parse")
        return [f for s in samples for f in s.frames if f.module == binary.name and not f.inlined]

    before = physical_frames()
    cure = f"install {binary.name}-dbg"
    gap = missing(capture, binary.name)
    assert (gap["lacks"], gap["problem"], gap["cure"]) == ("names", "is stripped", cure)
    share = gap["hidden_ns"] / capture.samples().weight_ns
    line = f"Symbols: {share:.1%} of the time lacks names: {binary.name} is stripped; {cure}"
    assert share > 0.1
    assert line in capture.result.stderr.splitlines()
    assert cure in pyweft.run("doctor", python, env=without).stdout
    assert line.partition(": ")[2] in pyweft.run("doctor", capture.path).stdout

    pyweft.output("symbolize")
    after = physical_frames()
    assert not [frame for frame in after if frame.unnamed]
    assert {"PyOS_string_to_double", "Balloc"} <= set(capture.functions())
    assert missing(capture, binary.name) is None
    assert cure not in pyweft.output("doctor", python)

    # The debug file is the witness: no name was invented, and no unnamed row hid two functions.
    assert len(before) == len(after)
    truth = {}
    for old, new in zip(before, after):
        assert old.unnamed or old.name == new.name or "." in old.name  # see test_table_names.py
        assert "__new__" in old.name or truth.setdefault(old.name, new.name) == new.name


def test_an_unnamed_function_is_one_row(pyweft, tmp_path):
    program = build_inlined(tmp_path)
    rows = map(str.split, tool("nm", "--defined-only", program).splitlines())
    starts = {
        name.partition(".")[0]: int(start, 16) for start, _, name in rows if ".cold" not in name
    }
    tool("strip", program)
    samples = pyweft.record(program).samples("--frames", "all")
    expected = [f"inlined+{starts[name]:#x}" for name in ("main", "outer", "across", "burn")]
    samples.within(expected[-1]).assert_stacks(lambda s: s.woven("inlined")[1:5] == expected)
