"""report, info and the plain exports, on traces with known contents."""

import json

import pytest

from support.pyweft import error_line
from support.synthetic import (
    EXTENSION,
    HOSTILE_NAMES,
    INTERPRETER,
    MS,
    START_NS,
    US,
    Call,
    Lost,
    Synthetic,
    costly_trace,
    function,
    hostile_trace,
    py,
    small_program,
    small_trace,
    trace,
)


def jsonl(pyweft, *flags):
    return [
        json.loads(line) for line in pyweft.output("export", "-f", "jsonl", *flags).splitlines()
    ]


def figures(row):
    return [row["calls"]] + [
        row[f"{key}_ns"] // US for key in ["self", "total", "mean", "min", "max"]
    ]


def test_functions(pyweft):
    rows = small_trace().save(pyweft).functions()
    assert {name: figures(row) for name, row in rows.items()} == {
        "main": [1, 200, 1000, 1000, 1000, 1000],
        "parse": [2, 360, 400, 200, 100, 300],
        "PyOS_string_to_double": [2, 40, 40, 20, 10, 30],
        "walk": [2, 200, 200, 150, 100, 200],
        "sort": [1, 20, 200, 200, 200, 200],
        "PyObject_Vectorcall": [1, 20, 180, 180, 180, 180],
        "key": [1, 160, 160, 160, 160, 160],
    }
    lines = pyweft.output("report").splitlines()
    assert lines[2] == "Showing 1.00 ms of traced time in 10 calls, all frames"
    assert lines[4].split() == [
        "SELF",
        "TOTAL",
        "CALLS",
        "MEAN",
        "MIN",
        "MAX",
        "KIND",
        "FUNCTION",
        "WHERE",
    ]
    row = "36.0% 360 us 40.0% 400 us 2 200 us 100 us 300 us python parse app.py:10"
    assert lines[5].split() == row.split()


@pytest.mark.parametrize(
    ("key", "first"),
    [
        ("calls", ["PyOS_string_to_double", "parse", "walk"]),
        ("mean", ["main", "parse", "sort"]),
        ("min", ["main", "sort", "PyObject_Vectorcall"]),
        ("max", ["main", "parse", "sort"]),
    ],
)
def test_sorting(pyweft, key, first):
    assert list(small_trace().save(pyweft).functions("--sort", key, "-n", 3)) == first


def test_view_flags_and_filters_give_time_to_the_caller(pyweft):
    capture = small_trace().save(pyweft)

    def own(*flags):
        return {name: row["self_ns"] // US for name, row in capture.functions(*flags).items()}

    python = {"main": 240, "parse": 400, "walk": 200, "key": 160}
    assert own("--frames", "python") == own("--hide", "@*.so,Py*") == python
    assert own("--time-filter", "250us") == {"main": 700, "parse": 300}
    assert own("--filter", "sort", "-D", 1) == {"sort": 200}
    assert own("--time-range", "100us~135us") == {
        "main": 10,
        "parse": 20,
        "PyOS_string_to_double": 5,
    }
    assert capture.functions("-t")["thread (100): MainThread"]["total_ns"] == MS


def self_and_total(capture, *flags):
    rows = capture.functions(*flags).items()
    return {name: (row["self_ns"] // US, row["total_ns"] // US) for name, row in rows}


def test_the_cost_of_tracing_is_left_out(pyweft):
    capture = costly_trace()[0].save(pyweft)
    expected = {"main": (465, 840), "small": (15, 15), "work": (340, 360), "tidy": (20, 20)}
    assert self_and_total(capture) == expected
    hidden = {"main": (480, 840), "work": (360, 360)}
    assert self_and_total(capture, "--hide", "small,tidy") == hidden
    assert self_and_total(capture, "--time-filter", "100us") == hidden
    assert json.loads(pyweft.output("report", "--json"))["overhead_ns"] == 160 * US
    assert pyweft.output("report").splitlines()[2:4] == [
        "Showing 840 us of traced time in 6 calls, all frames",
        "Tracing itself took about 160 us more, which is left out",
    ]


def test_the_cost_of_tracing_follows_the_speed_of_the_cpu(pyweft):
    capture, thread = costly_trace()
    capture.event("call_costs", 450 * US, 0, thread=thread, percent=50)
    capture = capture.save(pyweft)
    expected = {"main": (475, 870), "small": (15, 15), "work": (355, 380), "tidy": (25, 25)}
    assert self_and_total(capture) == expected
    assert "call_costs" not in pyweft.output("replay") + pyweft.output("export", "-f", "jsonl")


def test_waits_that_the_tracer_causes_are_left_out(pyweft):
    capture, thread = costly_trace()
    capture.event("ring_full", 10 * US, 50 * US, thread=thread)
    capture.event("schedule", 20 * US, 30 * US, thread=thread, preempted=False)
    capture.event("schedule", 830 * US, 70 * US, thread=thread, preempted=True)
    figures = self_and_total(capture.save(pyweft))
    # The hooks are 30 of the 300 us for which `work` ran, so a tenth of its preemption is theirs.
    assert (figures["main"], figures["work"]) == ((415, 783), (333, 353))


def test_a_collection_has_a_row_of_its_own(pyweft):
    capture, thread = costly_trace()
    capture.event("gc", 600 * US, 200 * US, thread=thread, generation=2)
    capture.event("gc", 950 * US, 30 * US, thread=thread, generation=0)
    capture = capture.save(pyweft)
    figures = self_and_total(capture)
    assert figures["[garbage collection]"] == (180, 200)  # `tidy` is a finalizer
    assert (figures["work"], figures["main"]) == ((190, 360), (435, 840))
    assert capture.functions()["[garbage collection]"]["calls"] == 2
    assert json.loads(pyweft.output("report", "--json"))["calls"] == 6


def test_tree_and_callers_count_calls(pyweft):
    def rows(key, *flags):
        found = json.loads(pyweft.output("report", "--json", "--frames", "python", *flags))[key]
        return [(r["depth"], r["name"], r["calls"], r["total_ns"] // US) for r in found]

    small_trace().save(pyweft)
    assert rows("tree", "--tree") == [
        (0, "main", 1, 1000),
        (1, "parse", 2, 400),
        (1, "walk", 1, 200),
        (2, "walk", 1, 100),
        (1, "key", 1, 160),
    ]
    assert rows("callers", "--callers", "parse") == [(0, "parse", 2, 400), (1, "main", 2, 400)]
    assert "2  ├ parse  app.py:10" in pyweft.output("report", "--tree")


def cut_trace():
    work = function("work")
    inside = [
        Call(work, 10, 10),
        Call(work, 20, 30, args=[], ending="unwound"),
        Lost(35, 4),
        Call(work, 40, 100, ending="unfinished"),
    ]
    return trace(Call(function("main"), 0, None, inside, inherited=True))


def test_calls_without_a_start_or_an_end_do_not_skew_the_figures(pyweft):
    capture = cut_trace().save(pyweft)
    work, main = capture.functions()["work"], capture.functions()["main"]
    keys = ["calls", "unfinished", "total_ns", "mean_ns", "min_ns", "max_ns"]
    assert [work[key] for key in keys] == [3, 1, 70, 5, 0, 10]
    assert [main.get(key) for key in keys] == [0, None, 100, None, None, None]
    assert capture.info()["calls"] == capture.info()["threads"][0]["calls"] == 3


def test_jsonl_calls(pyweft):
    small_trace().save(pyweft)
    calls = jsonl(pyweft)
    assert len(calls) == 10
    assert calls[0] == {
        "type": "call",
        "start_ns": START_NS + 20 * US,
        "duration_ns": 30 * US,
        "pid": 100,
        "tid": 100,
        "depth": 2,
        "frame": {"kind": "native", "name": "PyOS_string_to_double", "module": "python3.13"},
        "args": ['"1.5"', "NULL"],
        "result": "1.5",
    }
    assert [c.get("args") for c in jsonl(pyweft, "--time-filter", "250us")] == [["'x'"], None]

    cut_trace().save(pyweft)
    marks = {"args", "unwound", "unfinished", "inherited", "count"}
    assert [{key: line[key] for key in marks & set(line)} for line in jsonl(pyweft)] == [
        {},
        {"args": [], "unwound": True},
        {"count": 4},
        {"unfinished": True},
        {"inherited": True, "unfinished": True},
    ]


def test_jsonl_events_and_waits(pyweft):
    capture = Synthetic().add([py("main")], 5, "blocked", flags=4, syscall="read")
    capture.event("gc", 2 * MS, 40, [py("main")], collected=-9, why="x", exact=True, by=[py("f")])
    capture.save(pyweft)
    sample, event = jsonl(pyweft, "--mode", "wall")
    assert (sample["syscall"], sample["ready"]) == ("read", True)
    frame = sample["frames"][0]
    assert event == {
        "type": "event",
        "name": "gc",
        "time_ns": START_NS + 2 * MS,
        "duration_ns": 40,
        "pid": 100,
        "tid": 100,
        "fields": {"collected": -9, "why": "x", "exact": True, "by": [{**frame, "name": "f"}]},
        "frames": [frame],
    }
    assert jsonl(pyweft, "--time-range", "3ms~") == jsonl(pyweft, "--tid", 5) == []


def test_jsonl_keeps_hostile_names_exact(pyweft):
    hostile_trace().save(pyweft)
    lines = jsonl(pyweft)
    calls = [line for line in lines if line.get("depth") == 1]
    assert [(c["frame"]["name"], *c["args"], c["result"]) for c in calls] == [
        (name, name, name) for name in HOSTILE_NAMES
    ]
    assert [line["fields"]["text"] for line in lines if "fields" in line] == HOSTILE_NAMES


def test_folded_and_flame_graph_are_weighted_by_time(pyweft):
    small_trace().save(pyweft)
    assert pyweft.output("export", "-f", "folded", "--frames", "python").splitlines() == [
        "main (app.py:20) 240000",
        "main (app.py:20);key (app.py:40) 160000",
        "main (app.py:20);parse (app.py:10) 400000",
        "main (app.py:20);walk (app.py:30) 100000",
        "main (app.py:20);walk (app.py:30);walk (app.py:30) 100000",
    ]
    graph = pyweft.output("export", "-f", "flamegraph")
    assert "<title>parse (app.py:10) (400 us, 40.00%)</title>" in graph


def test_mode_picks_the_samples_of_a_trace(pyweft):
    capture = Synthetic("agent").add([py("sampled")]).calls(Call(function("traced"), 0, 9))
    capture = capture.save(pyweft)
    assert list(capture.functions()) == ["traced"]
    assert list(capture.functions("--mode", "cpu")) == ["sampled"]
    assert [line["type"] for line in jsonl(pyweft)] == ["sample", "call"]

    capture = small_trace().save(pyweft)
    assert capture.functions("--mode", "wall") == capture.functions()
    assert "trace with --sample" in pyweft.output("report", "--mode", "cpu")


def test_what_does_not_apply_is_refused(pyweft):
    small_program().save(pyweft)
    assert "no call counts" in error_line(pyweft.run("report", "--sort", "calls"), 1)
    assert "no traced calls" in error_line(pyweft.run("export", "-f", "raw", "-D", 2), 1)
    small_trace().save(pyweft)
    assert "no time by line" in error_line(pyweft.run("report", "--lines"), 1)
    trace().save(pyweft)
    assert "no call was traced" in pyweft.output("report")


def test_info_lists_what_was_not_patched(pyweft):
    capture = small_trace()
    assert "patched" not in capture.save(pyweft).info()
    capture.patches(INTERPRETER, 97, {"b": "too short", "c": "is jumped into", "a": "too short"})
    capture.patches(EXTENSION, 2, {})
    info = capture.save(pyweft).info()
    assert (info["patched"], info["patchable"], len(info["unpatched"])) == (99, 102, 3)
    assert info["unpatched"][0] == {"name": "b", "module": INTERPRETER.path, "reason": "too short"}
    assert (
        "Patched 97 of 100 functions (97.0%) in /usr/bin/python3.13\n"
        "  2 not patched: too short\n    a\n    b\n"
        "  1 not patched: is jumped into\n    c\n"
    ) in pyweft.output("info")
