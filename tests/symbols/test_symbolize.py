"""`symbolize` adds names later and elsewhere, and neither it nor a bad file loses a sample."""

import os
import random
import re
import shutil
import signal
import socket

import pytest

from support.processes import PATIENCE_SECONDS, children, finish
from support.pyweft import error_line
from support.symbols import (
    assert_chain,
    assert_no_names,
    assert_symbols_only,
    build_inlined,
    by_build_id,
    missing,
    move_section_out_of_file,
    overwrite_section,
    split_debug,
    tool,
    usual_chain,
    warnings,
)


@pytest.fixture
def debug_file(tmp_path):
    program = build_inlined(tmp_path)
    return split_debug(program, by_build_id(tmp_path / "debug", program))


@pytest.fixture
def capture(pyweft, debug_file, tmp_path):
    """Of a stripped program that is no longer there."""
    recorded = pyweft.record(tmp_path / "inlined")
    (tmp_path / "inlined").unlink()
    assert_no_names(recorded)
    return recorded


def symbolize(pyweft, *arguments, **keywords):
    result = pyweft.run("symbolize", "--debug-dir", "debug", *arguments, **keywords)
    assert result.returncode == 0, result.stderr
    return result


def events(capture):
    return [(s.time_ns, s.tid, s.state, s.weight_ns) for s in capture.samples("--mode", "wall")]


def test_the_debug_file_alone_is_enough(pyweft, capture):
    before, contents = events(capture), capture.path.read_bytes()
    symbolize(pyweft, "-o", "named.weft")
    named = pyweft.capture("named.weft")
    assert_chain(named, usual_chain())
    assert events(named) == before
    assert named.info()["complete"]
    assert capture.path.read_bytes() == contents


def test_in_place_keeps_the_mode_and_follows_a_link(pyweft, capture, tmp_path):
    capture.path.chmod(0o640)
    (tmp_path / "link.weft").symlink_to(capture.path)
    symbolize(pyweft, "link.weft")
    assert_chain(capture, usual_chain())
    assert capture.path.stat().st_mode & 0o777 == 0o640
    assert (tmp_path / "link.weft").is_symlink()
    assert not list(tmp_path.glob("*.old"))


def test_a_later_pass_never_takes_names_away_or_repeats_frames(pyweft, capture):
    symbolize(pyweft)
    size = capture.path.stat().st_size
    symbolize(pyweft)
    pyweft.output("symbolize")
    assert_chain(capture, usual_chain())
    assert capture.path.stat().st_size < size + 300


def test_record_now_and_symbolize_later(pyweft, tmp_path):
    capture = pyweft.record(build_inlined(tmp_path), options=["--no-symbolize"])
    assert_symbols_only(capture)
    pyweft.output("symbolize")
    assert_chain(capture, usual_chain())


def test_a_cut_capture_is_named_and_stays_incomplete(pyweft, debug_file, tmp_path):
    capture = pyweft.record(tmp_path / "inlined", options=["--no-symbolize"])
    assert missing(capture, "inlined")["cure"] == "run 'pyweft symbolize'"
    cut = capture.path.read_bytes()[:-5]
    capture.path.write_bytes(cut)
    before = events(capture)
    symbolize(pyweft)
    assert_chain(capture, usual_chain())
    assert events(capture) == before
    assert capture.info()["complete"] is False
    assert (tmp_path / "profile.weft.old").read_bytes() == cut


def test_a_failed_write_leaves_the_capture_as_it_was(pyweft, processes, capture):
    contents = capture.path.read_bytes()
    limit = f"--fsize={len(contents) + 10}"
    result = processes.run("prlimit", limit, pyweft.path, "symbolize", "--debug-dir", "debug")
    assert "cannot write" in error_line(result, 1)
    assert capture.path.read_bytes() == contents


def test_mistakes_get_one_line(pyweft, capture):
    assert "expected a directory" in error_line(pyweft.run("symbolize", "--debug-dir", "no"), 2)
    assert "needs -o" in error_line(pyweft.run("symbolize", "-"), 2)
    assert "not an ordinary file" in error_line(pyweft.run("symbolize", "-o", "/dev/null"), 1)
    assert "not a pyweft capture" in error_line(pyweft.run("symbolize", __file__), 1)


def cut_in_half(path):
    os.truncate(path, path.stat().st_size // 2)


def spoil(name, start=0):
    return lambda path: overwrite_section(
        path, name, lambda old: old[:start] + b"\xff" * (len(old) - start)
    )


def spoil_compressed(path):
    tool("objcopy", "--compress-debug-sections", path)
    spoil(".debug_info", start=40)(path)


def spoil_letters(contents):
    return bytes(0xFF if byte else 0 for byte in contents)


DAMAGE = {
    "cut": cut_in_half,
    "empty": lambda path: path.write_bytes(b""),
    "text": lambda path: path.write_text("not ELF\n" * 20),
    "section table": move_section_out_of_file,
    "units": spoil(".debug_info"),
    "abbreviations": spoil(".debug_abbrev"),
    "lines": spoil(".debug_line"),
    "ranges": spoil(".debug_rnglists"),
    "strings": lambda path: overwrite_section(path, ".debug_str", spoil_letters),
    "compression": spoil_compressed,
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_file_is_named_in_a_warning(pyweft, capture, debug_file, damage):
    before = events(capture)
    DAMAGE[damage](debug_file)
    (warning,) = warnings(symbolize(pyweft))
    assert debug_file.name in warning
    assert events(capture) == before


def test_a_pipe_in_place_of_a_debug_file_is_passed_over(pyweft, capture, debug_file):
    debug_file.unlink()
    os.mkfifo(debug_file)
    symbolize(pyweft)
    assert_no_names(capture)


def test_a_worker_that_dies_costs_only_its_modules_names(pyweft, capture, tmp_path):
    """A server that never answers holds the worker still."""
    before = events(capture)
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.settimeout(PATIENCE_SECONDS)
        variables = {
            "DEBUGINFOD_URLS": f"http://127.0.0.1:{server.getsockname()[1]}",
            "DEBUGINFOD_CACHE_PATH": tmp_path / "cache",
        }
        one_at_a_time = ["taskset", "--cpu-list", min(os.sched_getaffinity(0))]
        process = pyweft.processes.start(*one_at_a_time, pyweft.path, "symbolize", env=variables)
        with server.accept()[0]:
            (worker,) = children(process.pid)
            os.kill(worker, signal.SIGBUS)
    result = finish(process)
    assert result.returncode == 0
    assert re.search(r"gave up on the symbols of \S+: Bus error", result.stderr)
    assert events(capture) == before


def test_random_damage_loses_no_sample(pyweft, capture, debug_file, tmp_path):
    before, whole = capture.info()["samples"], debug_file.read_bytes()
    chance = random.Random(1)
    for _ in range(60):
        damaged = bytearray(whole)
        for position in chance.sample(range(len(whole)), 40):
            damaged[position] = chance.randrange(256)
        debug_file.write_bytes(damaged)
        symbolize(pyweft, "-o", "named.weft", env={"PYWEFT_DEBUG_PATH": ""})
        assert pyweft.capture("named.weft").info()["samples"] == before


def test_a_running_program_whose_file_is_cut_short(pyweft, tmp_path):
    """The loader needs only the start of the file."""
    program = shutil.copy(build_inlined(tmp_path / "whole"), tmp_path)
    os.truncate(program, os.path.getsize(program) - 1000)
    capture = pyweft.record(program)
    assert f"{program} is cut short" in warnings(capture.result)[0]
    assert_no_names(capture)
    capture.samples("--frames", "all").assert_share(0.9, lambda sample: sample.whole)
