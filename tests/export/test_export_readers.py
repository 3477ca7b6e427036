"""Each format, read by a program that is not pyweft's, against what `report` says."""

import json
import pstats
import re

import pytest

from support import need_command, workload
from support.browser import Browser
from support.readers import (
    Firefox,
    perfetto_packets,
    perfetto_slices,
    pprof,
    pprof_functions,
    slice_functions,
    speedscope_rows,
)
from support.synthetic import (
    EXTENSION,
    HOSTILE_NAMES,
    INLINED,
    MS,
    START_NS,
    US,
    WALL_OFFSET_NS,
    Call,
    Lost,
    Synthetic,
    function,
    hostile_program,
    hostile_trace,
    native,
    py,
    small_program,
    small_trace,
    trace,
)
from support.terminal import Terminal

FORMATS = ["speedscope", "chrome", "perfetto", "pprof", "firefox", "pstats", "graphviz"]
VIEWS = {
    "cpu": (small_program, []),
    "wall": (small_program, ["--mode", "wall", "--frames", "all", "--time-range", "~120ms"]),
    "trace": (small_trace, []),
    "part-of-trace": (small_trace, ["--frames", "python", "--time-range", "30us~600us"]),
}


def export(pyweft, name, *flags):
    path = pyweft.directory / f"exported.{name}"
    pyweft.output("export", "-f", name, "-o", path, *flags)
    return path


def reported(pyweft, *flags):
    rows = pyweft.capture().functions(*flags)
    return {name: (row["self_ns"], row["total_ns"]) for name, row in rows.items()}


def read_pprof(pyweft, *flags):
    return pprof_functions(pyweft.processes, export(pyweft, "pprof", *flags))


def read_perfetto(pyweft, *flags):
    return slice_functions(perfetto_slices(pyweft.processes, export(pyweft, "perfetto", *flags)))


def read_pstats(pyweft, *flags):
    stats = pstats.Stats(str(export(pyweft, "pstats", *flags))).stats
    return {key[2]: (round(row[2] * 1e9), round(row[3] * 1e9)) for key, row in stats.items()}


def read_firefox(pyweft, *flags):
    with Firefox(pyweft.processes, export(pyweft, "firefox", *flags)) as firefox:
        rows = firefox.query("thread", "functions")["functions"]
    return {r["name"]: (round(r["selfSamples"] * MS), round(r["totalSamples"] * MS)) for r in rows}


READERS = [read_pprof, read_perfetto, read_pstats, read_firefox]


@pytest.mark.parametrize("view", VIEWS)
@pytest.mark.parametrize("read", READERS)
def test_totals_are_reports(pyweft, read, view):
    make, flags = VIEWS[view]
    make().save(pyweft)
    assert read(pyweft, *flags) == reported(pyweft, *flags)


def test_totals_of_a_real_recording(pyweft, python):
    pyweft.record(python, workload("parse_floats"), 0.2)
    flags = ["--mode", "wall", "--frames", "python"]
    rows = json.loads(pyweft.output("report", "--json", *flags))["functions"]
    for read in (read_pprof, read_perfetto):
        assert sum(own for own, _ in read(pyweft, *flags).values()) == sum(
            r["self_ns"] for r in rows
        )
    assert read_pprof(pyweft, *flags)["<module>"][1] > 100 * MS


def test_speedscope_reads_its_own_format_and_chromes(pyweft, processes):
    def nanoseconds(text):
        number, unit = re.fullmatch(r"([\d.]+)(.*)", text).groups()
        return round(float(number) * {"ns": 1, "\u00b5s": US, "ms": MS}[unit])

    browser = Browser(processes, gpu="--enable-unsafe-swiftshader")  # it draws with WebGL
    for make, flags in VIEWS.values():
        make().save(pyweft)
        for name in ("speedscope", "chrome"):
            rows = speedscope_rows(browser, export(pyweft, name, "--nolineno", *flags))
            # It tells Chrome's slices apart by their arguments too.
            found = {}
            for label, *times in rows:
                known = found.get(label.split()[0], (0, 0))
                found[label.split()[0]] = tuple(a + nanoseconds(b) for a, b in zip(known, times))
            assert found == reported(pyweft, *flags), name


def graph(pyweft, *flags):
    """As dot has laid it out: the lines of text of each node, of each edge, and of the title."""

    def texts(thing):
        return [step["text"] for step in thing["_ldraw_"] if "text" in step]

    path = export(pyweft, "graphviz", *flags)
    result = pyweft.processes.run(need_command("dot"), "-Tjson", path)
    assert (result.returncode, result.stderr) == (0, "")
    laid_out = json.loads(result.stdout)
    nodes = [texts(node) for node in laid_out["objects"]]
    edges = {(nodes[e["tail"]][0], nodes[e["head"]][0]): texts(e) for e in laid_out["edges"]}
    return {node[0]: node[1:] for node in nodes}, edges, texts(laid_out)


def test_graphviz(pyweft):
    small_trace().save(pyweft)
    nodes, edges, _ = graph(pyweft, "--frames", "python")
    assert nodes == {
        "main": ["app.py:20", "self 240 us (24.0%)", "total 1.00 ms (100.0%)", "1 call"],
        "parse": ["app.py:10", "self 400 us (40.0%)", "total 400 us (40.0%)", "2 calls"],
        "walk": ["app.py:30", "self 200 us (20.0%)", "total 200 us (20.0%)", "2 calls"],
        "key": ["app.py:40", "self 160 us (16.0%)", "total 160 us (16.0%)", "1 call"],
    }
    assert edges == {
        ("main", "parse"): [" 400 us", "2 calls"],
        ("main", "walk"): [" 200 us", "1 call"],
        ("walk", "walk"): [" 100 us", "1 call"],
        ("main", "key"): [" 160 us", "1 call"],
    }
    small_program().add([py("main", first_line=20), py("rare")], 0.1).save(pyweft)
    nodes, edges, title = graph(pyweft)
    assert nodes["crc"] == ["fast.so", "self 25.0 ms (25.0%)", "total 25.0 ms (25.0%)"]
    assert title[-1] == "Not drawn: 1 smaller function, 1 edge"


def test_pstats_has_calls_and_callers_as_cprofile_does(pyweft, capsys):
    small_trace().save(pyweft)
    stats = pstats.Stats(str(export(pyweft, "pstats")))
    main, walk = ("/nonexistent/app.py", 20, "main"), ("/nonexistent/app.py", 30, "walk")
    callers = {main: (1, 1, 100e-6, 200e-6), walk: (1, 1, 100e-6, 100e-6)}
    assert stats.stats[walk] == (1, 2, 200e-6, 200e-6, callers)
    stats.sort_stats("cumulative").print_stats().print_callers().print_callees()
    assert "10 function calls (9 primitive calls)" in capsys.readouterr().out


def test_pprof_has_inlined_frames_labels_and_calls(pyweft, processes):
    inlined = native("small", EXTENSION, flags=INLINED, file="fast.c", line=7)
    capture = Synthetic().add([py("main"), native("big", EXTENSION), inlined], 5)
    capture.stack([native("main")])
    capture.add([py("main")], 7, "gil_wait", thread=capture.thread(101, name="worker"))
    capture.save(pyweft)
    path = export(pyweft, "pprof", "--mode", "wall")
    assert pprof(processes, path, "-top").startswith("File: python3.13\n")
    assert "small fast.c:7 (inline)" in pprof(processes, path, "-traces", "-lines")
    for label in ("state=gil_wait", "thread=worker"):
        assert pprof_functions(processes, path, f"-tagfocus={label}") == {"main": (7 * MS, 7 * MS)}
    small_trace().save(pyweft)
    assert pprof_functions(processes, export(pyweft, "pprof"), "-sample_index=calls")["parse"] == (
        2,
        4,
    )


def eventful_trace():
    work = Call(function("work"), 10, 50, [Lost(30, 4)], args=["1", "'a'"], result="2")
    capture = trace(Call(function("main"), 0, 90, [work], inherited=True, ending="unfinished"))
    return capture.event("task", 5, 40, task="a").event("task", 20, 60, task="b").event("audit", 7)


def test_perfetto_has_arguments_events_and_losses(pyweft, processes):
    eventful_trace().save(pyweft)
    slices = perfetto_slices(processes, export(pyweft, "perfetto"))
    python = {"category": "python", "source": ("/nonexistent/app.py", 1)}
    assert [piece._replace(start=piece.start - START_NS) for piece in slices] == [
        (100, ("main", "work", "lost"), 30, 0, {"count": 4}),
        (100, ("main", "work"), 10, 40, {**python, "arg1": "1", "arg2": "'a'", "result": "2"}),
        (100, ("main",), 0, 90, {**python, "inherited": "true", "unfinished": "true"}),
        ((100, "task"), ("task",), 5, 40, {"task": "a"}),
        ((100, "audit"), ("audit",), 7, 0, {}),
        ((100, "task"), ("task",), 20, 60, {"task": "b"}),
    ]


def test_chrome_has_arguments_events_and_losses(pyweft):
    eventful_trace().save(pyweft)
    events = json.loads(export(pyweft, "chrome").read_text())["traceEvents"]
    assert events[2]["args"] == {"name": "MainThread"}
    place = {"file": "app.py", "line": 1}
    assert [
        (e["ph"], e["name"], round(e["ts"] * US) - START_NS, e.get("args")) for e in events[3:]
    ] == [
        ("B", "main", 0, place),
        ("i", "lost", 30, {"count": 4}),
        ("X", "work", 10, {**place, "args": ["1", "'a'"], "result": "2"}),
        ("E", "main", 90, {**place, "inherited": True, "unfinished": True}),
        ("b", "task in thread 100", 5, {"task": "a"}),
        ("e", "task in thread 100", 45, None),
        ("i", "audit", 7, {}),
        ("b", "task in thread 100", 20, {"task": "b"}),
        ("e", "task in thread 100", 80, None),
    ]


def test_samples_are_put_in_order_and_waits_are_marked(pyweft, processes):
    main, work = py("main"), py("work")
    capture = Synthetic().add([main, work], at_ms=0).add([main, work._replace(line=3)], at_ms=2)
    capture.add([main], at_ms=30).add([main], at_ms=50)
    for at_ms in (3, 13):
        capture.add([main], 10, "blocked", at_ms=at_ms, syscall="read")
    capture.event("gc", 50 * MS, MS, generation=2).save(pyweft)
    slices = perfetto_slices(processes, export(pyweft, "perfetto"))
    assert [(s.stack[-1], (s.start - START_NS) // MS, s.duration // MS) for s in slices] == [
        ("work", 0, 2),
        ("main", 0, 2),
        ("main", 30, 1),
        ("main", 50, 1),
        ("blocked", 2, 20),
        ("gc", 50, 1),
    ]
    with Firefox(processes, export(pyweft, "firefox")) as firefox:
        markers = firefox.query("thread", "markers", "--list")["flatMarkers"]
    assert [(m["name"], m["start"], m["duration"], m["data"]["details"]) for m in markers] == [
        ("blocked", 2, 20, "read"),
        ("gc", 50, 1, "generation=2"),
    ]


def chrome_slices(pyweft, *flags):
    """Each one's name, start, length and weight, in nanoseconds."""
    exported = json.loads(export(pyweft, "chrome", *flags).read_text())
    assert exported["metadata"] == {"clock-domain": "LINUX_CLOCK_MONOTONIC"}
    starts, slices = [], []
    for event in exported["traceEvents"]:
        time = round(event["ts"] * US) - START_NS
        if event["ph"] == "B":
            starts.append(time)
        elif event["ph"] == "E":
            length = time - starts[-1]
            slices.append((event["name"], starts.pop(), length, event["args"].get("weight_ns")))
    return slices


def test_samples_stay_near_their_time_and_keep_their_weights(pyweft, processes):
    capture = Synthetic()
    for at in range(0, 200, 10):  # each sample catches a burst of a third of its weight
        capture.add([py("poll")], 9, "blocked", at_ms=at).add([py("step")], 3, at_ms=at + 9)
    capture.add([py("sleep")], 25, "blocked", at_ms=200)
    capture.add([py("missed")], 40, at_ms=270).add([py("last")], at_ms=271).save(pyweft)
    slices = chrome_slices(pyweft, "-i")
    assert slices[-5:] == [
        ("poll", 193 * MS, 7 * MS, 9 * MS),
        ("step", 200 * MS, 3 * MS, None),
        ("sleep", 203 * MS, 23 * MS, 25 * MS),
        ("missed", 234 * MS, 40 * MS, None),
        ("last", 274 * MS, MS, None),
    ]
    assert {piece[2:] for piece in chrome_slices(pyweft) if piece[0] == "step"} == {(3 * MS, None)}
    assert read_perfetto(pyweft, "-i") == reported(pyweft, "-i")


def test_a_stall_of_a_real_loop_is_exported_where_it_happened(pyweft, python):
    program = """import select, time
for _ in range(1500):
    select.select([], [], [], 0.0001)
    sum(range(5000))
def stall(): time.sleep(0.1)
start = time.monotonic_ns()
stall()
open("times", "w").write(f"{start} {time.monotonic_ns()}")"""
    capture = pyweft.record(python, "-S", "-c", program)
    start, end = map(int, (pyweft.directory / "times").read_text().split())
    flags = ["-i", "--frames", "python"]
    slices = perfetto_slices(pyweft.processes, export(pyweft, "perfetto", *flags))
    stall = max((s for s in slices if s.stack[-1] == "stall"), key=lambda s: s.duration)
    slack = 5 * capture.info()["period_ns"]
    assert start - slack < stall.start < stall.start + stall.duration < end + slack
    assert stall.duration > 95 * MS  # the many short waits before it are not placed inside it
    assert slice_functions(slices)["stall"] == reported(pyweft, *flags)["stall"]


def test_perfetto_gets_its_clock_and_no_slice_that_is_too_deep(pyweft, processes):
    capture = Synthetic().add([py("main"), *[py("down")] * 600], 2).add([py("main")], 50)
    capture.save(pyweft)
    assert read_perfetto(pyweft) == {
        "main": (50 * MS, 52 * MS),
        "down": (0, 2 * MS),
        "[deeper frames]": (2 * MS, 2 * MS),
    }
    slices = chrome_slices(pyweft)
    assert (len(slices), slices[0][0], slices[-1][2]) == (511, "[deeper frames]", 52 * MS)
    call = Call(function("down"), 600, 700, [Lost(650, 1)])
    for depth in reversed(range(600)):
        call = Call(function("down" if depth else "main"), depth, 1300 - depth, [call])
    trace(call).save(pyweft)
    assert read_perfetto(pyweft)["main"] == (2, 1300)

    first, second, *_ = perfetto_packets(processes, export(pyweft, "perfetto"))
    assert first["trace_packet_defaults"] == [{"timestamp_clock_id": [3]}]
    monotonic = {"clock_id": [3], "timestamp": [START_NS]}
    realtime = {"clock_id": [1], "timestamp": [START_NS + WALL_OFFSET_NS]}
    assert second["clock_snapshot"] == [
        {"clocks": [monotonic, realtime], "primary_trace_clock": ["BUILTIN_CLOCK_MONOTONIC"]}
    ]


@pytest.mark.parametrize("make", [hostile_program, hostile_trace])
def test_hostile_names_stay_text(pyweft, processes, make):
    make().save(pyweft)
    for read in (read_pprof, read_perfetto, read_pstats):
        names = {name for name, (_, total) in read(pyweft).items() if total == 10 * MS}
        assert len(names) == len(HOSTILE_NAMES) and all(name.isprintable() for name in names)
        assert {HOSTILE_NAMES[0], "</script><b>&]]>", r"a\x0ab 999\x0dc\x85d\u2028e"} < names
    nodes, _, _ = graph(pyweft)
    assert {"</script><b>&]]>", "\"q\"'s'\\", "a;b;c"} < set(nodes)
    assert all(name.isprintable() for name in nodes)

    def parsed(name):
        text = export(pyweft, name).read_bytes().decode()
        assert text.replace("\n", "").isprintable()
        return json.loads(text)

    assert set(HOSTILE_NAMES) < {f["name"] for f in parsed("speedscope")["shared"]["frames"]}
    assert set(HOSTILE_NAMES) < {e["name"] for e in parsed("chrome")["traceEvents"]}
    assert any(
        "</script><b>&]]>" in thread["stringArray"] for thread in parsed("firefox")["threads"]
    )


@pytest.mark.parametrize("name", FORMATS)
def test_an_empty_view_says_why(pyweft, name):
    for capture, reason in [(Synthetic(), "has no samples"), (trace(), "no call was traced")]:
        capture.save(pyweft)
        result = pyweft.run("export", "-f", name, "-o", "out")
        assert result.returncode == 0 and reason in result.stderr


def test_binary_formats_keep_off_a_terminal(pyweft, processes):
    small_program().save(pyweft)
    with Terminal(processes) as terminal:
        assert terminal.wait(terminal.start(pyweft.path, "export", "-f", "pprof")) == 1
        terminal.expect("pprof is binary.*; name a file with -o")


@pytest.mark.parametrize(
    ("flags", "exported", "kept", "key"),
    [
        ("-f speedscope -o out.json", "out.json", "out.weft", "profiles"),
        ("-f chrometrace", "profile.chrome.json", "profile.weft", "traceEvents"),
        ("-o a.b.firefox.json", "a.b.firefox.json", "a.b.firefox.weft", "threads"),
    ],
)
def test_record_exports_in_one_step(pyweft, python, flags, exported, kept, key):
    pyweft.record(python, workload("parse_floats"), 0.1, options=flags.split())
    assert json.loads((pyweft.directory / exported).read_text())[key]
    assert pyweft.capture(kept).info()["samples"] > 0
