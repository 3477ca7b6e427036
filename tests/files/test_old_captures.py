"""The captures in tests/captures were recorded once, and every release must read them alike."""

import json

import pytest

from support import ROOT
from support.totals import totals

CAPTURES = ROOT / "tests" / "captures"
KINDS = """
    bpf in-process memory ptrace nonblocking watch imported merged cut
    trace native-trace sampled-trace
""".split()  # noqa: SIM905


def expected(kind):
    return json.loads((CAPTURES / f"{kind}.json").read_text())


def test_every_capture_is_listed():
    assert {path.stem for path in CAPTURES.glob("*.weft")} == set(KINDS)


@pytest.mark.parametrize("kind", KINDS)
def test_the_totals_are_the_same(pyweft_path, kind):
    assert totals(pyweft_path, CAPTURES / f"{kind}.weft") == expected(kind)


def test_the_totals_are_those_of_the_programs():
    assert expected("trace")["functions"]["fib"]["calls"] == 177
    assert expected("native-trace")["functions"]["PyFloat_FromString"]["calls"] == 3
    assert (
        expected("merged")["self_ns"] == expected("bpf")["self_ns"] + expected("ptrace")["self_ns"]
    )
    assert [kind for kind in KINDS if not expected(kind)["complete"]] == ["cut"]


def test_spans_blocks_and_locks_are_those_of_the_program(pyweft):
    path = CAPTURES / "memory.weft"
    (row,) = json.loads(pyweft.output("report", path, "--by", "span", "--json"))["groups"]
    assert (row["span"], row["count"]) == ("GET /orders", 3)
    live = pyweft.output("report", path, "--mode", "peak", "--span", "GET /orders", "--json")
    assert json.loads(live)["total_bytes"] == pytest.approx(3 * (4 << 20), abs=3)
    assert "behind several threads: serve (service.py:16)" in pyweft.output(
        "report", path, "--locks"
    )
