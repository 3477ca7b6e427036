"""What a span costs the program, beside an empty context manager."""

from __future__ import annotations

import json
from typing import Iterator

from bench.harness import PROGRAMS, ROOT, Bench
from bench.table import Row

GROUPS = 15
# The spans in a burst, and the seconds between bursts.
FREQUENT = 500, 0.01  # some 50,000 a second
RARE = 20, 0.05  # so few that each is kept for a recorder that may attach


def row(what: str, output: str, limit_ns: int | None, note: str = "") -> Row:
    span_ns, empty_ns, _ = map(float, output.split())
    added_ns = span_ns - empty_ns
    note = f"{span_ns:.0f} ns against {empty_ns:.0f} ns, {span_ns / empty_ns:.1f} times{note}"
    if limit_ns is None:
        return Row(what, f"{added_ns:.0f} ns", note=note)
    return Row(what, f"{added_ns:.0f} ns", f"< {limit_ns} ns", added_ns < limit_ns, note)


def measure(bench: Bench) -> Iterator[Row]:
    groups = bench.scaled(GROUPS)
    variables = ["env", f"PYTHONPATH={ROOT / 'python'}"]
    script = [*variables, bench.python, PROGRAMS / "spanning.py"]
    program = [*script, groups, *FREQUENT]
    yield row("added by a span, with no recorder", bench.run(*program), 300)
    yield row("the same at 400 spans a second", bench.run(*script, groups // 3 + 1, *RARE), None)

    output = bench.run(*bench.record_command("auto", 19), "--", *program)
    report = json.loads(bench.run(bench.pyweft, "report", bench.capture, "--by", "span", "--json"))
    kept = sum(each["count"] for each in report["groups"])
    yield row(
        "added by a span, with a recorder",
        output,
        2000,
        f"; {kept} of {output.split()[-1]} arrived",
    )
