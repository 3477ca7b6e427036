"""`export -f ctf`, read by babeltrace2."""

import re

import pytest

from support import need_command, unavailable
from support.pyweft import error_line
from support.readers import output
from support.synthetic import (
    HOSTILE_NAMES,
    MS,
    START_NS,
    WALL_OFFSET_NS,
    Call,
    Line,
    Lost,
    Synthetic,
    function,
    hostile_program,
    hostile_trace,
    native,
    py,
    trace,
)

EVENT = re.compile(
    r"\[(\d+)\.(\d+)\] (?:\S+ )?(\S+): \{ (?:vpid = \d+, vtid|cpu_id) = (\d+) \}, \{ (.*) \}"
)


def read(pyweft, *flags, beside=()):
    """Each event's time from the synthetic start, name, tid and fields."""
    pyweft.output("export", "-o", "out.ctf", *flags)
    command = [need_command("babeltrace2"), "--clock-seconds", "--no-delta", "out.ctf", *beside]
    events = []
    for line in output(pyweft.processes, *command).splitlines():
        seconds, ns, name, tid, fields = EVENT.fullmatch(line).groups()
        events.append((int(seconds + ns) - WALL_OFFSET_NS - START_NS, name, int(tid), fields))
    return events


def test_calls_and_events(pyweft):
    def code(name, line):
        return f'co_filename = "/nonexistent/app.py", co_name = "{name}", line_no = {line}'

    feed = Call(
        function("Parser.feed", 7), 10, 60, [Line(15, 8), Call(native("len"), 20, 30), Lost(55, 2)]
    )
    capture = trace(Call(function("main"), 0, 90, [feed], inherited=True))
    capture.calls(Call(function("work"), 25, None), thread=capture.thread(101))
    capture.event("gc", 40, 5, generation=2, collected=9).event(
        "import", 35, 15, module="re", found=True
    )
    capture.event("audit", 70, event="open", **{"a b": 1, "a-b": True}).save(pyweft)
    assert read(pyweft) == [
        (10, "cpython:function__entry", 100, code("feed", 7)),
        (15, "cpython:line", 100, code("feed", 8)),
        (20, "pyweft:native__entry", 100, 'module = "python3.13", name = "len"'),
        (25, "cpython:function__entry", 101, code("work", 1)),
        (30, "pyweft:native__return", 100, 'module = "python3.13", name = "len"'),
        (35, "cpython:import__find__load__start", 100, 'module = "re"'),
        (40, "cpython:gc__start", 100, "generation = 2"),
        (45, "cpython:gc__done", 100, "collected = 9"),
        (50, "cpython:import__find__load__done", 100, 'module = "re", found = 1'),
        (55, "pyweft:lost", 100, "count = 2"),
        (60, "cpython:function__return", 100, code("feed", 7)),
        (70, "pyweft:audit", 100, 'duration_ns = 0, event = "open", a_b = 1, a_b_ = 1'),
        (90, "cpython:function__return", 100, code("main", 1)),
    ]


def test_samples_come_in_order_over_many_packets(pyweft):
    capture = Synthetic()
    stack = capture.stack([py("main"), py("work", 5)])
    for _ in range(5000):
        capture.add(stack)
    capture.add([], 2.5, "blocked", thread=capture.thread(101), at_ms=0, syscall="read").save(
        pyweft
    )
    events = read(pyweft, "--mode", "wall")
    assert [event[0] for event in events] == sorted([*range(0, 5000 * MS, MS), 2.5 * MS])
    assert events[0][3].endswith('[ [0] = "work (app.py:5)", [1] = "main (app.py:2)" ]')
    assert events[3][2:] == (
        101,
        'state = "blocked", syscall = "read", weight_ns = 2500000, depth = 0, frames = [ ]',
    )


@pytest.mark.parametrize(("make", "events_a_name"), [(hostile_program, 1), (hostile_trace, 5)])
def test_hostile_names_stay_text(pyweft, make, events_a_name):
    make().save(pyweft)
    events = read(pyweft)
    assert len(events) == events_a_name * len(HOSTILE_NAMES)
    assert all(event[1].isprintable() and event[3].isprintable() for event in events)


def test_the_directory_must_be_its_own(pyweft):
    Synthetic().save(pyweft)
    assert "name it with -o" in error_line(pyweft.run("export", "-f", "ctf"), 2)
    assert "holds other files" in error_line(pyweft.run("export", "-f", "ctf", "-o", "."), 1)
    assert "only 'pyweft export'" in error_line(pyweft.run("record", "-f", "ctf", "true"), 2)
    assert read(pyweft) == read(pyweft) == []


# The daemon's sockets and shared memory are in mounts of its own, away from any other daemon.
LTTNG_SESSION = """
    mount -t tmpfs tmpfs /run && mount -t tmpfs tmpfs /dev/shm || exit
    export HOME=$PWD LTTNG_HOME=$PWD
    lttng-sessiond --no-kernel --group root --quiet >/dev/null 2>&1 &
    until lttng --no-sessiond list >/dev/null 2>&1; do sleep 0.05; done
    lttng create --output lttng && lttng enable-event -u 'lttng_ust_tracef:*' && lttng start &&
        "$@" && lttng destroy
"""
NOTES = """
import ctypes, sys, time
note = ctypes.CDLL(sys.argv[1]).note
def step(number):
    time.sleep(0.005)
    note(number)
    time.sleep(0.005)
for number in range(5):
    step(number)
"""


def test_it_lines_up_with_lttngs_trace_of_the_same_run(pyweft, processes, compiler, python):
    need_command("lttng-sessiond")
    private = [need_command("unshare"), "--map-root-user", "--mount"]
    if processes.run(*private, "true").returncode:
        unavailable("user namespaces")
    library = compiler.library("lttng_note", "-llttng-ust")
    traced = [pyweft.path, "trace", "-F", "step", "-D", 1, "--", python, "-c", NOTES, library]
    output(processes, *private, "sh", "-c", LTTNG_SESSION, "sh", *traced)
    names = [event[1] for event in read(pyweft, beside=["lttng"])]
    wanted = ["cpython:function__entry", "lttng_ust_tracef:event", "cpython:function__return"]
    assert [name for name in names if name in wanted] == wanted * 5
