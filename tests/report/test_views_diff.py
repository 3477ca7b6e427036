"""report --diff and the differential flame graph."""

import json
import random
import xml.etree.ElementTree as ET

import pytest

from support.pyweft import error_line
from support.synthetic import (
    MS,
    Call,
    Synthetic,
    function,
    hostile_program,
    native,
    py,
    small_trace,
    trace,
)


def program(file="/nonexistent/a/app.py", first_line=1, **milliseconds):
    capture = Synthetic()
    for name, count in milliseconds.items():
        stack = capture.stack([py(n, first_line + 1, file, first_line) for n in ("main", name)])
        for _ in range(count):
            capture.add(stack)
    return capture


@pytest.fixture
def pair(pyweft):
    program(parse=600, walk=300, gone=100).write(pyweft.directory / "base.weft")
    program("/nonexistent/b/app.py", 50, parse=100, walk=310, new=90).save(pyweft)


def diff(pyweft, *flags):
    return json.loads(pyweft.output("report", "--diff", "base.weft", "--json", *flags))


def test_functions_are_matched_though_they_moved(pyweft, pair):
    report = diff(pyweft)
    assert (report["total_change_ns"], report["total_within_noise"]) == (-500 * MS, False)
    assert [
        (r["name"], r["base_self_ns"] // MS, r["self_change_ns"] // MS, r["self_within_noise"])
        for r in report["functions"]
    ] == [
        ("parse", 600, -500, False),
        ("gone", 100, -100, False),
        ("new", 0, 90, False),
        ("main", 0, 0, True),  # whose total has really changed
        ("walk", 300, 10, True),
    ]
    lines = pyweft.output("report", "--diff", "base.weft").splitlines()
    assert lines[2] == "Change  -500 ms (-50.0%)"
    assert (
        lines[9]
        == "     300 ms     310 ms  ~+10.0 ms        300 ms     310 ms  ~+10.0 ms  walk  app.py"
    )


def test_normalizing_compares_shares(pyweft, pair):
    first = diff(pyweft, "--normalize", "--sort", "total", "-n", 2)["functions"]
    assert [(r["name"], r["total_change_ns"] // MS) for r in first] == [
        ("parse", -200),
        ("walk", 160),
    ]


def test_two_draws_from_one_program_rarely_differ(pyweft):
    draw, names = random.Random(1), [f"f{n}" for n in range(300)]
    for path, samples in (("base.weft", 20_000), ("profile.weft", 5_000)):
        drawn = draw.choices(names, range(1, 301), k=samples)
        program(**{name: drawn.count(name) for name in names}).write(pyweft.directory / path)
    rows = diff(pyweft, "--normalize")["functions"]
    assert len(rows) > 290 and sum(not row["self_within_noise"] for row in rows) <= 3


def test_traces_compare_calls(pyweft):
    small_trace().write(pyweft.directory / "base.weft")
    trace(*(Call(function("parse"), n, n + 1) for n in range(7))).save(pyweft)
    row = diff(pyweft, "--sort", "calls")["functions"][0]
    assert (row["name"], row["base_calls"], row["calls"]) == ("parse", 2, 7)
    assert "self_within_noise" not in row
    assert "+5  parse" in pyweft.output("report", "--diff", "base.weft")


def test_rare_paths_that_differ_by_chance_are_not_called_gone(pyweft):
    program(**{f"a{n}": 1 for n in range(50)}).write(pyweft.directory / "base.weft")
    program(**{f"b{n}": 1 for n in range(50)}).save(pyweft)
    assert "that only" not in pyweft.output("export", "--diff", "base.weft", "-f", "flamegraph")


def test_flame_graph(pyweft, pair):
    text = pyweft.output("export", "--diff", "base.weft", "-f", "flamegraph")
    boxes = ET.fromstring(text.encode()).find("{http://www.w3.org/2000/svg}svg")
    assert [(box.get("class"), box[0].text) for box in boxes] == [
        ("faster much", "all (500 samples, 100.00%; -500 ms)"),
        ("faster much", "main (app.py) (500 samples, 100.00%; -500 ms)"),
        ("slower much", "new (app.py) (90 samples, 18.00%; +90.0 ms)"),
        ("faster much", "parse (app.py) (100 samples, 20.00%; -500 ms)"),
        ("unchanged", "walk (app.py) (310 samples, 62.00%; +10.0 ms, within noise)"),
    ]
    assert "100 ms in paths that only base.weft has" in text


def test_rare_paths_of_like_runs_are_not_said_to_be_gone(pyweft):
    for name, first in [("base.weft", 0), ("profile.weft", 100)]:
        rare = {f"rare{number}": 1 for number in range(first, first + 100)}
        program(parse=100, **rare).write(pyweft.directory / name)
    assert "that only" not in pyweft.output("export", "--diff", "base.weft", "-f", "flamegraph")


def test_hostile_names_stay_text(pyweft):
    hostile_program().save(pyweft)
    lines = pyweft.output("report", "--diff", "profile.weft").splitlines()
    assert all(line.isprintable() for line in lines)
    ET.fromstring(pyweft.output("export", "--diff", "profile.weft", "-f", "flamegraph").encode())


def test_what_cannot_be_compared(pyweft, pair):
    small_trace().write(pyweft.directory / "trace.weft")
    Synthetic().write(pyweft.directory / "empty.weft")
    for command, status, message in [
        ("report --diff trace.weft", 1, "samples with traced calls"),
        ("report --diff empty.weft", 1, "nothing to compare in empty.weft"),
        ("report --diff none.weft", 1, "cannot read none.weft"),
        ("report --diff base.weft --sort calls", 1, "no call counts"),
        ("report --diff base.weft --tree", 2, "compares functions"),
        ("report --diff base.weft --tid 1", 2, "ids differ"),
        ("report --normalize", 2, "goes with --diff"),
        ("export --diff base.weft -f pprof", 2, "only a flame graph"),
    ]:
        assert message in error_line(pyweft.run(*command.split()), status)


def lines_program(first_line, *lines):
    """Each of `lines` is a number, a callee or None, and milliseconds."""
    capture = Synthetic()
    for number, callee, count in lines:
        frames = [py("main", number, first_line=first_line), *([native(callee)] if callee else [])]
        stack = capture.stack(frames)
        for _ in range(count):
            capture.add(stack)
    return capture


def test_lines_are_matched_across_an_edit_and_real_changes_lead(pyweft):
    before = lines_program(1, (2, "load", 5000), (3, "sort", 300), (4, None, 100))
    before.write(pyweft.directory / "base.weft")
    after = [(12, "new", 60), (13, "load", 5200), (14, "sort", 300), (15, None, 200)]
    lines_program(11, *after).save(pyweft)
    rows = diff(pyweft, "--lines")["lines"]
    assert [(r["line"], r["self_change_ns"] // MS, r["self_within_noise"]) for r in rows] == [
        (15, 100, False),
        (12, 60, False),
        (13, 200, True),
        (14, 0, True),
    ]


def test_the_gate_fails_only_above_the_limit_and_the_noise(pyweft):
    program(parse=1000, walk=100).write(pyweft.directory / "base.weft")
    program(parse=1000, walk=200).save(pyweft)

    def gate(*flags):
        return pyweft.run("report", "--diff", "base.weft", "--fail-above", *flags)

    unsure = gate("5%")
    assert unsure.returncode == 0 and "cannot tell" in unsure.stderr
    assert "cannot tell from sampling noise; recordings of 4.97 s each" in unsure.stdout
    failed = gate("50%", "--focus", "walk")
    assert failed.returncode == 3 and "grew by 100.0%" in failed.stderr
    assert gate("150%", "--focus", "walk").returncode == 0
    assert "goes with --diff" in error_line(pyweft.run("report", "--fail-above", "5"), 2)


def test_callers_that_trade_time_come_before_noise(pyweft):
    def sharing(parse, store, other):
        capture = Synthetic()
        for names, count in (
            (["parse", "helper"], parse),
            (["store", "helper"], store),
            (["other"], other),
        ):
            stack = capture.stack([py(name) for name in ("main", *names)])
            for _ in range(count):
                capture.add(stack)
        return capture

    sharing(20, 180, 100).write(pyweft.directory / "base.weft")
    sharing(190, 20, 105).save(pyweft)
    names = [row["name"] for row in diff(pyweft)["functions"]]
    assert names == ["parse", "store", "helper", "other", "main"]
