"""What only AArch64 has. pytest takes this file when it is named, as scripts/check-arm64 does."""

import re
import subprocess
from pathlib import Path

import pytest

from support import on_backends, workload
from support.native_traces import METHODS, build, calls, paths, trace
from support.processes import wait_until
from support.pyweft import error_line
from tracing.test_trace_native_values import FROM_DWARF, shown

ONE_NOP = "-fpatchable-function-entry=1"


def test_return_addresses_are_signed_here(compiler):
    """Otherwise the other tests would say nothing about pointer authentication."""
    assert "paca" in Path("/proc/cpuinfo").read_text().split()
    assert b"paciasp" in subprocess.check_output(["objdump", "-d", compiler.program("scenarios")])


@pytest.mark.parametrize("protection", ["none", "pac-ret+leaf", "pac-ret+b-key"])
def test_stacks_under_each_kind_of_protection(record, compiler, protection):
    program = compiler.program("scenarios", f"-mbranch-protection={protection}")
    samples = record(program, "plain").samples("--frames", "all").within("burn")
    whole = ["_start", "main", "run_plain", "inner", "burn"]
    samples.assert_all(lambda s: s.reaches_root() and s.woven("scenarios") == whole)


@pytest.mark.parametrize("protection", ["none", "pac-ret+b-key"])
@pytest.mark.parametrize("flag", ["-pg", ONE_NOP])
def test_calls_under_each_kind_of_protection(pyweft, compiler, flag, protection):
    flags = ["-O2", flag, f"-mbranch-protection={protection}"]
    program = build(compiler.directory, "gcc", "trace_modes.c", *flags)
    found = calls(trace(pyweft, program, "steady", 5))
    assert paths(found, "leaf") == {"main;descend*3;leaf": 5}
    assert {call.ending for call in found} == {"returned"}


@pytest.mark.parametrize("frames", ["no-omit", "omit"])
def test_a_leaf_that_was_blocked_before_pyweft_came(attach, processes, compiler, frames):
    target = processes.start(compiler.program("blocked_leaf", f"-f{frames}-frame-pointer"))
    call = Path(f"/proc/{target.pid}/syscall")
    wait_until(lambda: call.read_text().startswith("73 "), "it is in ppoll")
    samples = attach(target.pid, 1).samples("--frames", "all", "--mode", "wall")
    whole = ["_start", "main", "outer", "inner", "leaf"]
    samples.assert_all(lambda s: s.reaches_root() and s.woven("blocked_leaf") == whole)


@on_backends("ptrace")
def test_a_call_that_a_sample_cuts_short_gets_its_first_argument_back(record, python):
    """At a rate that an emulated CPU can keep up with."""
    capture = record(python, workload("epoll_eintr"), 200, 1, options=["-r", 500])
    assert capture.told("eintr") == 0


@pytest.mark.parametrize("level", ["-O0", "-O2"])
def test_values_from_dwarf(pyweft, compiler, level):
    program = build(compiler.directory, "gcc", "trace_values.c", "-g", level, ONE_NOP)
    lines = shown(pyweft, program, "-a")
    assert sorted(lines[:-2]) == sorted(FROM_DWARF)
    assert re.fullmatch(r"cloned\(1, [2?], [3?], 9\) = 12", min(lines[-2:]))


def test_values_of_classes(pyweft, compiler):
    program = build(compiler.directory, "g++", "trace_classes.cpp", "-g", "-O2", ONE_NOP)
    assert shown(pyweft, program, "-F", "^shop::(Till|pass|greet)", "-D", 1, "-a") == [
        "shop::Till::Till(&shop::till, 5)",
        'shop::Till::add(&shop::till, "tea", 1.5, 2) = 11',
        "shop::pass({...}, 7) = {...}",
        'shop::greet("you", 1) = {...}',
    ]


def test_values_by_hand(pyweft, compiler):
    program = build(compiler.directory, "gcc", "trace_values.c", "-g", "-O2", ONE_NOP)
    options = ["-A", "integers@arg1/i%x4,arg8/i16", "-A", "floats@fparg1%v1,fparg3/128"]
    assert shown(pyweft, program, "-F", "^(integers|floats)$", *options) == [
        "integers(-5, -8)",
        "floats(2.5, 0.25)",
    ]


def test_pg_gives_results_and_says_that_it_has_no_arguments(pyweft, compiler):
    program = build(compiler.directory, "gcc", "trace_values.c", "-g", "-O2", *METHODS["pg"][0])
    capture = trace(pyweft, program, options=["-a", "-F", "^(integers|extended)$"])
    assert "is given results but no arguments" in capture.result.stderr
    assert [(call.args, call.result) for call in calls(capture)] == [
        (None, "4000065526"),
        (None, "3.0"),
    ]


def test_patching_ordinary_code_is_refused(pyweft):
    line = error_line(pyweft.run("trace", "-P", ".", "--", "true"), 2)
    assert "ordinary code cannot be patched on AArch64" in line
    assert "-fpatchable-function-entry" in line
    assert not (pyweft.directory / "profile.weft").exists()
