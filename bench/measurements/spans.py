"""What a span costs the program, beside an empty context manager."""

from __future__ import annotations

import json
from typing import Iterator

from bench.harness import PROGRAMS, ROOT, Bench
from bench.table import Row

GROUPS = 15


def row(what: str, output: str, limit_ns: int, note: str = "") -> Row:
    span_ns, empty_ns, _ = map(float, output.split())
    added_ns = span_ns - empty_ns
    note = f"{span_ns:.0f} ns against {empty_ns:.0f} ns, {span_ns / empty_ns:.1f} times{note}"
    return Row(what, f"{added_ns:.0f} ns", f"< {limit_ns} ns", added_ns < limit_ns, note)


def measure(bench: Bench) -> Iterator[Row]:
    groups = bench.scaled(GROUPS)
    variables = ["env", f"PYTHONPATH={ROOT / 'python'}"]
    program = [*variables, bench.python, PROGRAMS / "spanning.py", groups]
    yield row("added by a span, with no recorder", bench.run(*program), 300)

    output = bench.run(*bench.record_command("auto", 19), "--", *program)
    report = json.loads(bench.run(bench.pyweft, "report", bench.capture, "--by", "span", "--json"))
    kept = sum(each["count"] for each in report["groups"])
    yield row(
        "added by a span, with a recorder",
        output,
        2000,
        f"; {kept} of {output.split()[-1]} arrived",
    )
