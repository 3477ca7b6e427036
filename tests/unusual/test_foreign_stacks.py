"""Fibers, guesses, and Python frames that C code links. See docs/reference/unwinding.md."""

import platform

import pytest

from support import on_backends, on_pythons
from support.dumps import await_rest, dump_json
from support.processes import environment
from support.stacks import Frame, Sample

GAP = "[native frames missing]"
WORK = ["first", "second"]
STACKS = {"context": WORK, "context-on-main-stack": WORK}
if platform.machine() == "x86_64":
    STACKS |= {
        "label": ["stub", *WORK],
        "zero": WORK,
        "records": ["stub", "routine", "handler", *WORK],
        "borrowed": [GAP, "call_on", *WORK],
        "tail-call": ["_start", "main", GAP, "relay", *WORK],
        "realigned": ["_start", "main", "realigned", *WORK],
    }


def dumped(pyweft, *command, **keywords):
    """The stack of a program that has gone to sleep, as a sample."""
    pid = pyweft.processes.start_ready(*command, "wait", **keywords).pid
    await_rest(pid)
    (process,) = dump_json(pyweft, "-p", pid, "--frames", "all", "--no-symbolize")
    return Sample(0, pid, pid, "", 0, tuple(map(Frame.parse, process["threads"][0]["frames"])))


@on_backends("bpf", "in-process")
def test_a_stack_starts_at_its_own_root_or_at_a_gap(record, compiler):
    for kind, expected in STACKS.items():
        capture = record(compiler.program("fibers"), kind, options=["--no-symbolize"])
        samples = capture.samples("--frames", "all").within("burn")
        samples.assert_all(lambda s, callers=expected: s.woven("fibers") == [*callers, "burn"])
        lost = capture.lost().get("no_unwind_info", 0)
        assert (lost > len(samples) / 2) == (GAP in expected), kind


def test_so_does_a_dumped_one(pyweft, compiler):
    for kind, expected in STACKS.items():
        stack = dumped(pyweft, compiler.program("fibers"), kind)
        if kind == "records":  # /proc does not give the frame pointer
            assert stack.woven("fibers") in (expected, [GAP, "handler", *WORK])
        else:
            assert stack.woven("fibers") == expected, kind


PLACES = {
    "main": ["_start", "main", "compiled", "body", "work"],
    "below": ["_start", "main", "<module>", "caller", "compiled", "body", "work"],
    "around": ["_start", "main", "compiled", "body", "call_callee", "callee", "work"],
    "fiber": ["<module>", "caller", "[switched stack]", "call_callee", "callee", "work"],
}


@pytest.fixture
def host(python, compiler):
    program = compiler.program(
        "linked_frames", "-fno-inline", python.include_flag, *python.link_flags
    )
    return program, environment(PYTHONHOME=python.prefix)


@on_backends("bpf", "in-process")
@on_pythons("system", "3.14t")
def test_a_linked_frame_lies_below_its_caller(record, host):
    program, variables = host
    for place in ("main", "fiber"):
        capture = record(program, place, options=["--no-symbolize"], env=variables)
        expected = [*PLACES[place], "burn"]
        samples = capture.samples("--frames", "all").within("burn")
        samples.assert_all(lambda s, expected=expected: s.woven("linked_frames") == expected)
        assert sum(capture.lost().values()) < len(samples) / 2


@on_pythons("3.8", "system", "3.12", "3.14t")
def test_linked_frames_in_a_dump(pyweft, host):
    program, variables = host
    found = {place: dumped(pyweft, program, place, env=variables) for place in PLACES}
    assert {place: stack.woven("linked_frames") for place, stack in found.items()} == PLACES
