"""Lines, imports and labelled events of traces with known contents."""

import json

from support.pyweft import error_line
from support.synthetic import Call, Line, function, native, small_program, trace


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
