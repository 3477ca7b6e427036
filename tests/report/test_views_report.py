"""report and info."""

import contextlib
import json
import os
import pty
import re
import time

import pytest

from support.pyweft import error_line
from support.synthetic import (
    HOSTILE_NAMES,
    MS,
    START_NS,
    WALL_OFFSET_NS,
    Synthetic,
    hostile_program,
    native,
    py,
    small_program,
)

STARTED = time.strftime("%F %T", time.localtime(1_700_000_005))
HEADER = f"""\
python app.py (Python 3.13.1)
Recorded 150 ms at 1000 Hz with bpf: 1 process, 1 thread, from {STARTED}
Showing 100 ms of CPU time in 5 samples, mixed frames

"""


@pytest.fixture
def small(pyweft):
    return small_program().save(pyweft)


def rows(pyweft, key, fields, *flags):
    """The named fields of each row, with times in milliseconds."""
    report = json.loads(pyweft.output("report", "--json", *flags))
    return [
        tuple(row[f] / MS if f.endswith("_ns") else row.get(f) for f in fields.split())
        for row in report[key]
    ]


@pytest.mark.usefixtures("small")
class TestSmallProgram:
    def test_flat(self, pyweft):
        assert pyweft.output("report", "-n", "4") == HEADER + (
            "           SELF            TOTAL  KIND         FUNCTION               WHERE\n"
            " 60.0%  60.0 ms   60.0%  60.0 ms  interpreter  PyOS_string_to_double  python3.13\n"
            " 25.0%  25.0 ms   25.0%  25.0 ms  native       crc                    fast.so\n"
            " 15.0%  15.0 ms   65.0%  65.0 ms  python       parse                  app.py:10\n"
            "     -        -  100.0%   100 ms  python       main                   app.py:20\n"
            "1 more; --limit 0 shows all\n"
        )

    def test_flat_json(self, pyweft):
        assert rows(pyweft, "functions", "name kind module file self_ns total_ns") == [
            ("PyOS_string_to_double", "native", "python3.13", None, 60, 60),
            ("crc", "native", "fast.so", None, 25, 25),
            ("parse", "python", None, "/nonexistent/app.py", 15, 65),
            ("main", "python", None, "/nonexistent/app.py", 0, 100),
            ("walk", "python", None, "/nonexistent/app.py", 0, 35),
        ]

    def test_sort(self, pyweft):
        by_total = rows(pyweft, "functions", "name", "--sort", "total", "--min-percent", "60")
        assert by_total == [("main",), ("parse",), ("PyOS_string_to_double",)]
        by_name = rows(pyweft, "functions", "name", "--sort", "name", "--frames", "python")
        assert by_name == [("main",), ("parse",), ("walk",)]

    def test_tree(self, pyweft):
        assert pyweft.output("report", "--tree") == HEADER + (
            "          TOTAL             SELF  FUNCTION\n"
            "100.0%   100 ms       -        -  main  app.py:20\n"
            " 65.0%  65.0 ms   15.0%  15.0 ms  ├ parse  app.py:10\n"
            " 50.0%  50.0 ms   50.0%  50.0 ms  │ └ PyOS_string_to_double  python3.13\n"
            " 35.0%  35.0 ms       -        -  └ walk  app.py:30\n"
            " 25.0%  25.0 ms       -        -    ├ walk  app.py:30\n"
            " 25.0%  25.0 ms   25.0%  25.0 ms    │ └ crc  fast.so\n"
            " 10.0%  10.0 ms   10.0%  10.0 ms    └ PyOS_string_to_double  python3.13\n"
        )

    def test_tree_json(self, pyweft):
        assert rows(pyweft, "tree", "depth name self_ns total_ns", "--tree", "--depth", "2") == [
            (0, "main", 0, 100),
            (1, "parse", 15, 65),
            (1, "walk", 0, 35),
        ]

    def test_callers_by_line(self, pyweft):
        assert pyweft.output("report", "--callers", "PyOS_*", "--lines") == HEADER + (
            "          TOTAL  FUNCTION, THEN ITS CALLERS\n"
            " 60.0%  60.0 ms  PyOS_string_to_double  python3.13\n"
            " 30.0%  30.0 ms  ├ parse  app.py:11\n"
            " 30.0%  30.0 ms  │ └ main  app.py:21\n"
            " 20.0%  20.0 ms  ├ parse  app.py:12\n"
            " 20.0%  20.0 ms  │ └ main  app.py:21\n"
            " 10.0%  10.0 ms  └ walk  app.py:31\n"
            " 10.0%  10.0 ms    └ main  app.py:22\n"
        )

    def test_callers_count_a_recursion_once(self, pyweft):
        callers = rows(pyweft, "callers", "depth name total_ns", "--callers", "walk")
        assert callers == [(0, "walk", 35), (1, "main", 35)]

    def test_callers_of_an_unknown_function(self, pyweft):
        line = error_line(pyweft.run("report", "--callers", "to_double"), 1)
        assert line.endswith("did you mean 'PyOS_string_to_double'?")

    def test_lines_own_the_native_time_below_them(self, pyweft):
        assert rows(pyweft, "lines", "name line self_ns total_ns", "--lines") == [
            ("parse", 11, 45, 45),
            ("walk", 31, 35, 35),
            ("parse", 12, 20, 20),
            ("main", 21, 0, 65),
            ("main", 22, 0, 35),
        ]

    def test_hidden_samples_stay_in_the_totals(self, pyweft):
        flags = "--hide", "*", "--show", "crc"
        assert rows(pyweft, "functions", "name self_ns", *flags) == [
            ("[no visible frames]", 75),
            ("crc", 25),
        ]
        assert rows(pyweft, "lines", "name self_ns", "--lines", *flags) == [
            ("[no source line]", 100)
        ]

    @pytest.mark.parametrize(("no_color", "coloured"), [("", True), ("1", False)])
    def test_colour_on_a_terminal(self, pyweft, no_color, coloured):
        ours, theirs = pty.openpty()
        pyweft.run("report", stdout=theirs, env={"TERM": "xterm", "NO_COLOR": no_color})
        os.close(theirs)
        text = b""
        with open(ours, "rb", buffering=0) as terminal, contextlib.suppress(OSError):
            while block := terminal.read(4096):
                text += block
        assert b"parse" in text
        assert (b"\x1b[36mparse\x1b[m" in text) == (b"\x1b" in text) == coloured


def test_functions_of_one_name_stay_apart(pyweft):
    capture = Synthetic().add([py("<lambda>", 3, first_line=3)], 3)
    capture.add([py("<lambda>", 4, first_line=4)], 2)
    capture.add([py("<lambda>", 3, "/other.py", first_line=3)], 1).save(pyweft)
    assert rows(pyweft, "functions", "line self_ns") == [(3, 3), (4, 2), (3, 1)]


@pytest.mark.parametrize(
    ("flags", "advice"),
    [
        ("", "all the time was spent waiting; try --mode wall"),
        ("-g", "no thread held the GIL"),
        ("--pid 7", "no sample has that --pid"),
        ("--time-range 1h~", "no sample lies in that --time-range"),
    ],
)
def test_an_empty_view_says_why(pyweft, flags, advice):
    Synthetic().add([py("sleep")], 9, "blocked", flags=0).save(pyweft)
    assert f"Nothing to show: {advice}" in pyweft.output("report", *flags.split())
    result = pyweft.run("report", "--json", *flags.split())
    assert json.loads(result.stdout)["functions"] == []
    assert advice in result.stderr


def test_the_deepest_stacks(pyweft):
    depth = 65_536
    capture = Synthetic()
    leaf = capture.stack([py("main"), *[py("even"), py("odd")] * (depth // 2 - 1), native("leaf")])
    capture.add(leaf, 7).save(pyweft)
    assert rows(pyweft, "functions", "name total_ns") == [
        (name, 7) for name in ("leaf", "even", "main", "odd")
    ]
    assert len(rows(pyweft, "tree", "name", "--tree")) == depth
    assert len(rows(pyweft, "callers", "name", "--callers", "leaf")) == 200
    tree = pyweft.output("report", "--tree").splitlines()
    assert tree[-1].endswith(f"ms  [depth {depth}] leaf  python3.13")
    assert tree[30].strip() == "... 65,485 frames without a branch ..."
    assert len(tree) == 57


@pytest.mark.parametrize("command", ["report -t", "report --tree", "report --lines", "info"])
def test_names_cannot_drive_the_terminal(pyweft, command):
    hostile_program().save(pyweft)
    text = pyweft.output(*command.split())
    assert r"a\x0ab 999\x0dc\x85d\u2028e" in text
    assert not re.search("[\0-\t\v-\x1f\x7f-\x9f\u2028\u202e\ud800-\udfff]", text)


def test_json_keeps_names_exact(pyweft):
    capture = hostile_program().save(pyweft)
    assert set(capture.functions()) == {"main", "spin", *HOSTILE_NAMES}
    assert capture.info()["notes"] == HOSTILE_NAMES


def test_losses_and_notes_are_in_plain_sight(pyweft):
    capture = small_program()
    capture.loss("ring_full", 1200)
    capture.note("something to know")
    capture.save(pyweft)
    for command in ("report", "info"):
        lines = pyweft.output(command).splitlines()
        assert (
            "Lost: 1,200 samples dropped because pyweft fell behind; lower -r (ring_full)" in lines
        )
        assert "Note: something to know" in lines


def test_info_json(pyweft):
    capture = small_program().add([py("f")], flags=2)
    capture.process(101, "sh", version="", parent=100)
    for cause, count in [("ring_full", 2), ("events", 0), ("ring_full", 3)]:
        capture.loss(cause, count)
    info = capture.save(pyweft).info()
    counts = {
        "samples": 7,
        "samples_by_state": {"cpu": 6, "blocked": 1, "gil_wait": 0},
        "time_ns_by_state": {"cpu": 101 * MS, "blocked": 50 * MS, "gil_wait": 0},
    }
    assert info == {
        "format_version": 1,
        "complete": True,
        "size_bytes": (pyweft.directory / "profile.weft").stat().st_size,
        "recorder": "0.0",
        "backend": "bpf",
        "host": "host",
        "start_ns": START_NS,
        "duration_ns": 151 * MS,
        "wall_offset_ns": WALL_OFFSET_NS,
        "period_ns": MS,
        "rate_hz": 1000,
        **counts,
        "inferred_samples": 1,
        "calls": 0,
        "lost": {"ring_full": 5},
        "notes": [],
        "processes": [
            {
                "pid": 100,
                "parent_pid": 1,
                "python_version": "3.13.1",
                "command": "python app.py 'a b'",
                "host": "host",
                "argv": ["python", "app.py", "a b"],
            },
            {
                "pid": 101,
                "parent_pid": 100,
                "python_version": None,
                "command": "sh",
                "host": "host",
                "argv": ["sh"],
            },
        ],
        "threads": [{"pid": 100, "tid": 100, "name": "MainThread", **counts}],
        "missing_symbols": [],
        "measures": [],
        "modules": [
            {
                "path": "/usr/bin/python3.13",
                "interpreter": True,
                "symtab": True,
                "symbols": "names",
            },
            {"path": "/srv/fast.so", "interpreter": False, "symtab": True, "symbols": "names"},
            {
                "path": "/usr/lib/libc.so.6",
                "interpreter": False,
                "symtab": False,
                "symbols": "exports",
            },
        ],
    }
