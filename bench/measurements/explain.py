"""How long `explain` takes on a million samples of a real program."""

from __future__ import annotations

import sys
from typing import Iterator

from bench.harness import PROGRAMS, Bench
from bench.measurements.reading import cost
from bench.table import Row

SAMPLES = 1_000_000
SECONDS = 5
REPEATS = 3


def measure(bench: Bench) -> Iterator[Row]:
    """The samples of one short recording are repeated, each with a stack of its own."""
    root = PROGRAMS.parents[1]
    program = root / "examples" / "orders.py"
    bench.run(*bench.record_command("auto", 997), "--", bench.python, program, SECONDS)
    export = bench.directory / "samples.jsonl"
    bench.run(bench.pyweft, "export", bench.capture, "--frames", "all", "-o", export)
    count = round(SAMPLES * bench.scale)
    bench.run(
        sys.executable, "-B", root / "tests" / "repeat_samples.py", export, count, bench.capture
    )
    seconds = min(cost(bench.pyweft, "explain", bench.capture)[0] for _ in range(REPEATS))
    note = f"{bench.info()['samples']:,} samples"
    yield Row("explain", f"{seconds:.2f} s", "< 1 s", seconds < 1, note)
