"""Lines, imports and labelled events of traces with known contents."""

import json

from support.pyweft import error_line
from support.synthetic import Call, Line, Synthetic, function, native, small_program, trace


def lined_trace():
    """Line 2 calls C, and line 3 calls the same function again."""
    walk = function("walk")
    inner = Call(walk, 50, 80, [Line(55, 2), Line(60, 3)])
    steps = [Line(10, 2), Call(native("len"), 15, 25), Line(40, 3), inner, Line(90, 2)]
    return trace(Call(walk, 0, 100, steps))


def test_hits_and_time_by_line(pyweft):
    def lines(*flags):
        rows = json.loads(pyweft.output("report", "--lines", "--json", *flags))["lines"]
        return {r["line"]: [r[k] for k in ("hits", "self_ns", "total_ns", "max_ns")] for r in rows}

    lined_trace().save(pyweft)
    assert lines() == {2: [3, 45, 45, 30], 3: [2, 45, 50, 50]}
    assert lines("-D", 1) == {2: [2, 40, 40, 30], 3: [1, 50, 50, 50]}
    assert lines("--time-range", "40ns~58ns") == {3: [1, 15, 18, 18], 2: [1, 3, 3, 3]}
    assert "HITS" in pyweft.output("report", "--lines")
    assert "only a flat table" in error_line(pyweft.run("report", "--lines", "--tree"), 1)
    assert pyweft.capture().functions()["walk"]["self_ns"] == 90


def costly(*costs):
    """The costs are for Python functions, C callables and native calls, the cgroup, and a line."""
    capture = Synthetic("agent", 0)
    return capture, capture.thread(200, capture.process(200, "python3", costs=costs))


def test_the_cost_of_lines_and_calls_is_left_out(pyweft):
    capture, thread = costly(0, 0, 3, 7, 0, 0, 0, 20)
    steps = [Line(100, 2), Line(130, 3), Call(native("len", None), 170, 180), Line(200, 4)]
    capture.event("call_costs", 1100, 0, thread=thread, percent=50)
    steps += [Line(1200, 2), Line(1230, 4)]
    capture.calls(Call(function("work"), 0, 1300, steps), thread=thread).save(pyweft)
    report = json.loads(pyweft.output("report", "--lines", "--json"))
    assert {r["line"]: (r["self_ns"], r["total_ns"]) for r in report["lines"]} == {
        2: (10 + 20, 30),
        3: (70 - 20 - 10, 40),
        4: (980 + 60, 1040),
    }
    assert (report["total_ns"], report["overhead_ns"]) == (1210, 90)
    assert pyweft.capture().functions()["work"]["total_ns"] == 1210
    assert pyweft.capture().functions("--hide", "len")["work"]["self_ns"] == 1210


def test_the_cost_of_calls_is_left_out_of_imports(pyweft):
    capture, thread = costly(10, 0)
    calls = [Call(function("small"), at, at + 15) for at in (50, 110, 210, 230, 400, 700)]
    capture.calls(Call(function("main"), 0, 1000, calls), thread=thread)
    capture.event("import", 100, 500, thread=thread, module="json")
    capture.event("import", 200, 100, thread=thread, module="re").save(pyweft)
    rows = json.loads(pyweft.output("report", "--imports", "--json"))["imports"]
    assert [(r["name"], r["self_ns"], r["total_ns"]) for r in rows] == [
        ("json", 380, 460),
        ("re", 80, 80),
    ]


def test_lines_in_replay_and_jsonl(pyweft):
    lined_trace().save(pyweft)
    assert pyweft.output("replay", "-f", "none", "-D", 1).splitlines() == [
        "walk() {",
        *(f"  /* line {number} */" for number in (2, 3, 2)),
        "} /* walk */",
    ]
    assert "line" not in pyweft.output("replay", "--no-event")
    records = map(json.loads, pyweft.output("export", "-f", "jsonl").splitlines())
    assert [r["fields"] for r in records if r.get("name") == "line"] == [
        {"file": "/nonexistent/app.py", "function": "walk", "line": n} for n in (2, 3, 2, 3, 2)
    ]


def test_imports_nest_by_time(pyweft):
    capture = trace(Call(function("main"), 0, 1000))
    for module, start, length in [
        ("re", 120, 200),
        ("json", 100, 500),
        ("_json", 320, 80),
        ("os", 600, 50),
    ]:
        capture.event("import", start, length, module=module)
    capture.event("import", 150, 100, thread=capture.thread(101), module="os").save(pyweft)
    rows = json.loads(pyweft.output("report", "--imports", "--json"))["imports"]
    assert [(r["depth"], r["name"], r["self_ns"], r["total_ns"], r["count"]) for r in rows] == [
        (0, "json", 220, 500, 1),
        (1, "re", 200, 200, 1),
        (1, "_json", 80, 80, 1),
        (0, "os", 150, 150, 2),
    ]
    lines = pyweft.output("report", "--imports", "--depth", 1, "--tid", 100).splitlines()
    assert [line.split()[-1] for line in lines[4:7]] == ["MODULE", "json", "os"]
    small_program().save(pyweft)
    assert "has no imports" in error_line(pyweft.run("report", "--imports"), 1)
    trace(Call(function("main"), 0, 90)).save(pyweft)
    assert "without --no-event" in error_line(pyweft.run("report", "--imports"), 1)


def test_a_span_goes_by_its_label(pyweft):
    trace(Call(function("main"), 0, 90)).event("span", 10, 20, label="epoch 1").save(pyweft)
    assert "|   /* epoch 1 */\n" in pyweft.output("replay")
    for name in ("chrome", "firefox"):
        assert '"epoch 1' in pyweft.output("export", "-f", name)
