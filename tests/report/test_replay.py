"""replay, on captures with known contents."""

import json
import os
import re

import pytest

from support import need_command
from support.pyweft import error_line
from support.synthetic import (
    HOSTILE_NAMES,
    MS,
    US,
    Call,
    Lost,
    function,
    hostile_trace,
    small_program,
    small_trace,
    trace,
)
from support.terminal import Terminal


def outline(pyweft, *flags):
    """The calls on one line, as in `main{parse walk{walk}}`."""
    text = pyweft.output("replay", "-f", "none", "--no-args", *flags)
    text = re.sub(r"\s+", " ", re.sub(r"\(\);?|/\*.*?\*/", "", text))
    return text.replace(" { ", "{").replace(" }", "}").strip()


def test_layout(pyweft):
    capture = small_trace()
    capture.event("schedule", 200 * US, 150 * US, preempted=False)
    capture.event("gc", 560 * US, 20 * US, generation=2, collected=9)
    capture.event("schedule", 2 * MS, US)  # outside every call
    capture.event("schedule", 730 * US, 5, preempted=True)
    capture.save(pyweft)
    assert pyweft.output("replay").splitlines() == [
        "# DURATION     TID     FUNCTION",
        "            [   100] | main() {",
        "            [   100] |   parse() {",
        '  30.000 us [   100] |     PyOS_string_to_double("1.5", NULL) = 1.5;',
        " 100.000 us [   100] |   } /* parse */",
        "            [   100] |   parse('x') {",
        "  10.000 us [   100] |     PyOS_string_to_double();",
        " 150.000 us [   100] |     /* linux:schedule */",
        " 300.000 us [   100] |   } = None; /* parse */",
        "            [   100] |   walk() {",
        "            [   100] |     walk() {",
        "  20.000 us [   100] |       /* gc (generation=2, collected=9) */",
        " 100.000 us [   100] |     } /* walk */",
        " 200.000 us [   100] |   } /* walk */",
        "            [   100] |   sort() {",
        "            [   100] |     PyObject_Vectorcall() {",
        "            [   100] |       key() {",
        "   0.005 us [   100] |         /* linux:schedule (pre-empted) */",
        " 160.000 us [   100] |       } /* key */",
        " 180.000 us [   100] |     } /* PyObject_Vectorcall */",
        " 200.000 us [   100] |   } /* sort */",
        "   1.000 ms [   100] | } /* main */",
    ]

    def events(*flags):
        return re.findall(r"/\* (linux:schedule|gc)", pyweft.output("replay", *flags))

    assert events("--no-event") == events("-D", "2") == []
    assert events("-t", "100us") == events("-F", "parse") == ["linux:schedule"]
    assert events("-N", "linux:schedule") == events("-r", "500us~600us") == ["gc"]
    assert outline(pyweft, "-C", "gc") == "main{walk{walk{}}}"


def test_every_field_and_source_locations(pyweft):
    small_trace().save(pyweft)
    lines = pyweft.output("replay", "-f", "all", "--srcline", "-r", "~60us").splitlines()
    assert lines[:4] == [
        "# DURATION     TID      ADDRESS        TIMESTAMP      TIMEDELTA   ELAPSED        TASK NAME"
        "      MODULE NAME   FUNCTION",
        "            [   100]                     5.000000000              0.000 us      MainThread"
        "           app.py | main() { /* app.py:20 */",
        "            [   100]                     5.000010000  10.000 us  10.000 us      MainThread"
        "           app.py |   parse() { /* app.py:10 */",
        "  30.000 us [   100]         1234        5.000020000  10.000 us  20.000 us      MainThread"
        '       python3.13 |     PyOS_string_to_double("1.5", NULL) = 1.5; /* python3.13 */',
    ]
    assert pyweft.output("replay", "-f", "+task").split()[:5] == [
        "#",
        "DURATION",
        "TID",
        "TASK",
        "NAME",
    ]
    assert pyweft.output("replay", "-f", "none", "-D1", "--no-merge") == "main() {\n} /* main */\n"


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        ("-t 200us", "main{parse walk sort}"),
        ("-t 200001", "main{parse}"),
        ("-t 1msec", "main"),
        ("-F pars", ""),
        ("-F ^pars -D 1", "parse parse"),
        ("-F walk;key", "walk{walk} key"),
        ("--match glob -F s* -H Py*", "sort{key}"),
        ("-F @fast -N @python3", "sort"),
        ("-C k.y@app.py", "main{sort{PyObject_Vectorcall{key}}}"),
        ("-F @nonexistent/*.py -D 1", "main{parse parse walk{walk} key}"),
        ("-r 110us~125us", "main{parse}"),
        ("-r 5.00055~5.00056", "main{walk{walk}}"),
        ("--frames python", "main{parse parse walk{walk} key}"),
        ("--frames mixed -F sort", "sort{key}"),
        (
            "--frames leaf -N walk",
            "main{parse{PyOS_string_to_double} parse{PyOS_string_to_double} key}",
        ),
        ("--frames extensions -D 2", "main{parse parse walk sort}"),
        ("--frames python --show sort -t 150us", "main{parse walk sort{key}}"),
    ],
)
def test_choosing_calls(pyweft, flags, expected):
    small_trace().save(pyweft)
    assert outline(pyweft, *flags.split()) == expected


UFTRACE_FILTERS = """
    -D 9, -D 2, -F b -D 2, -F b -F d -D 2, -F c -N b, -F b -N c -F e, -N c, -H b, -H b -D 3,
    -H b -F b, -C d, -C c -t 1ms, -F b -C d, -t 1ms, -F d -D 1, -F a -F e -D 2, -N ^[b-d]$,
    --match glob -F [bz], -C q -C e, -F c -N c
"""


def test_filters_and_layout_are_uftraces(pyweft, processes, compiler):
    def uftrace(*arguments):
        result = processes.run(need_command("uftrace"), *arguments)
        assert result.returncode == 0, result.stderr
        return result.stdout

    def untimed(text):
        return re.sub(r"(?m)^.{11} \[ *\d+\]", "", text).partition("\n")[2]

    program = compiler.program("call_tree", "-pg", "-O0", "-fno-omit-frame-pointer")
    uftrace("record", "--no-libcall", "--no-sched", program)
    events = [e for e in json.loads(uftrace("dump", "--chrome"))["traceEvents"] if e["ph"] in "BE"]
    stack = [Call(None, 0, 0, [])]
    for event in events:
        time = round((event["ts"] - events[0]["ts"]) * US)
        if event["ph"] == "B":
            stack.append(Call(function(event["name"]), time, None, []))
        else:
            stack[-2].inside.append(stack.pop()._replace(end=time))
    trace(*stack[0].inside).save(pyweft)
    for flags in map(str.split, UFTRACE_FILTERS.split(",")):
        assert untimed(pyweft.output("replay", *flags)) == untimed(uftrace("replay", *flags)), flags


def test_threads_are_merged_by_time(pyweft):
    capture = trace(Call(function("a"), 0, 50, [Call(function("b"), 10, 30)]))
    other = capture.thread(1234567, capture.process(7, "child"))
    capture.calls(Call(function("c"), 20, 25), Call(function("d"), 60, 2000 * MS), thread=other)
    capture.save(pyweft)
    assert pyweft.output("replay").splitlines() == [
        "# DURATION      TID     FUNCTION",
        "            [    100] | a() {",
        "            [    100] |   b() {",
        "   0.005 us [1234567] | c();",
        "   0.020 us [    100] |   } /* b */",
        "   0.050 us [    100] | } /* a */",
        "   1.999  s [1234567] | d();",
    ]
    assert (outline(pyweft, "--tid", 100), outline(pyweft, "--pid", 7)) == ("a{b}", "c d")


def test_losses_and_calls_without_a_start_or_an_end(pyweft):
    inside = [
        Call(function("fails"), 10, 20, ending="unwound"),
        Call(function("cut"), 30, 40, [Lost(40, 1200)], ending="unfinished"),
        Call(function("last"), 50, None),
    ]
    capture = trace(Call(function("main"), 0, None, inside, inherited=True))
    capture.loss("calls", 1200)
    capture.save(pyweft)
    result = pyweft.run("replay", "-f", "duration")
    assert result.stdout.splitlines()[1:] == [
        "            | main() { /* began earlier */",
        "   0.010 us |   fails(); /* unwound */",
        "            |   cut() {",
        "            |     /* LOST 1,200 entries and exits */",
        "   0.010 us |   } /* cut, unfinished */",
        "   0.000 us |   last(); /* unfinished */",
        "   0.050 us | } /* main, unfinished */",
    ]
    assert result.stderr.startswith("pyweft: 1,200 entries and exits dropped")
    assert "LOST" in pyweft.output("replay", "-t", "1s")


def test_a_cut_file_shows_its_open_calls_as_unfinished(pyweft):
    path = small_trace().save(pyweft).path
    path.write_bytes(path.read_bytes()[:-60])
    result = pyweft.run("replay")
    assert result.returncode == 0 and "is incomplete" in result.stderr
    assert result.stdout.endswith("} /* main, unfinished */\n")


def test_hostile_names_stay_text(pyweft):
    hostile_trace().save(pyweft)
    lines = pyweft.output("replay", "-f", "all", "--srcline").splitlines()
    assert len(lines) == 1 + 5 * len(HOSTILE_NAMES)
    assert all(line.isprintable() for line in lines)


def test_colour_and_pager_on_a_terminal(pyweft, processes):
    small_trace().save(pyweft)
    assert "\x1b" not in pyweft.output("replay")
    assert "\x1b[36mmain\x1b[m() {" in pyweft.output("replay", "--color", "yes")
    with Terminal(processes) as terminal:
        for pager, flags, start in [
            ("sed s/^/paged:/", [], "paged:\x1b\\[1m# DURATION"),
            ("false", ["--no-pager", "--color=no"], "\n# DURATION"),
        ]:
            settings = ["env", "-u", "NO_COLOR", "TERM=xterm", f"PAGER={pager}"]
            assert terminal.wait(terminal.start(*settings, pyweft.path, "replay", *flags)) == 0
            terminal.expect(start)


def test_a_closed_pipe_is_no_failure(pyweft):
    small_trace().save(pyweft)
    reader, writer = os.pipe()
    os.close(reader)
    result = pyweft.run("replay", stdout=writer)
    os.close(writer)
    assert (result.returncode, result.stderr) == (0, "")


def test_messages(pyweft):
    small_program().save(pyweft)
    assert "holds samples, not calls" in error_line(pyweft.run("replay"), 1)
    small_trace().save(pyweft)
    for flags, message in [
        ("-F (", "not a regular expression"),
        ("-N a@", "not a pattern"),
        ("-t soon", "expected a time"),
        ("-f tid,colour", "expected all, none"),
        ("-d a.weft b.weft", "unexpected argument"),
    ]:
        assert message in error_line(pyweft.run("replay", *flags.split()), 2)
    for flags, message in [
        ("-F pars", "no traced function matches 'pars'"),
        ("-t 1s", "the filters leave no call"),
        ("--tid 5", "no call has that --pid or --tid"),
        ("-r 1s~", "no shown call lies in that time range"),
    ]:
        result = pyweft.run("replay", *flags.split())
        assert (result.returncode, result.stdout) == (0, "") and message in result.stderr
