"""What tracing adds to a Python call, beside cProfile; and the disk and memory of a long trace."""

from __future__ import annotations

from pathlib import Path
from typing import Iterator

from bench.harness import CACHE, PROGRAMS, Bench
from bench.peak_memory import PeakMemory
from bench.programs.calls import CALLS_A_ROUND
from bench.table import Row, not_measured

PROGRAM = PROGRAMS / "calls.py"
REPEATS = 5
LONG_TRACE_CALLS = 100_000_000
# The flags, and the most that they may add, as a share of what cProfile adds.
MODES: dict[str, float | None] = {"--no-libcall": 0.25, "": 0.38, "-N fib": None, "-F chosen": None}
MODES_BEFORE_3_12: dict[str, float | None] = {**MODES, "--no-libcall": 1, "": 0.5}


def trace_command(bench: Bench, flags: str) -> list[object]:
    return [bench.pyweft, "trace", "-q", "-o", bench.capture, *flags.split(), "--"]


def cost_rows(bench: Bench, python: Path) -> Iterator[Row]:
    """The variants take turns, and each counts at its best, as a machine only ever adds time."""
    program = [python, PROGRAM, 5]
    commands = {flags: [*trace_command(bench, flags), *program] for flags in MODES}
    commands.update(bare=[*program], cprofile=[*program, "cprofile"])
    best = dict.fromkeys(commands, float("inf"))
    for _ in range(bench.scaled(REPEATS)):
        for name, command in commands.items():
            best[name] = min(best[name], float(bench.run(*command)))

    minor = int(bench.run(python, "-c", "import sys; print(sys.version_info.minor)"))
    peer = best["cprofile"] - best["bare"]
    for flags, most in (MODES if minor >= 12 else MODES_BEFORE_3_12).items():
        added = best[flags] - best["bare"]
        ratio = added / peer
        row = Row(f"3.{minor}: {flags or 'default'}, over cProfile", f"{ratio:.2f}")
        if most:
            row = row._replace(target=f"<= {most}", met=ratio <= most)
        yield row._replace(note=f"adds {added:.0f} ns to {best['bare']:.0f}; cProfile {peer:.0f}")


def peak_megabytes(bench: Bench, *command: object) -> float:
    peak = PeakMemory()
    bench.run(*peak.prefix, *command)
    return peak.megabytes()


def long_trace_rows(bench: Bench) -> Iterator[Row]:
    rounds = int(LONG_TRACE_CALLS * bench.scale / CALLS_A_ROUND) + 1
    tracing = peak_megabytes(bench, *trace_command(bench, ""), bench.python, PROGRAM, rounds)
    reporting = peak_megabytes(bench, bench.pyweft, "report", bench.capture)
    calls = bench.info()["calls"]
    missing = max(0, rounds * CALLS_A_ROUND - calls)
    size = bench.capture.stat().st_size / calls
    yield Row("long trace: calls missing", str(missing), "0", not missing, f"{calls:,} calls")
    yield Row("long trace: disk a call", f"{size:.2f} B", "<= 4 B", size <= 4)
    for what, peak in (("trace", tracing), ("report", reporting)):
        yield Row(f"long trace: memory of {what}", f"{peak:.0f} MB", "< 200 MB", peak < 200)


def measure(bench: Bench) -> Iterator[Row]:
    yield from cost_rows(bench, bench.python)
    older = CACHE / "pythons" / "3.11" / "bin" / "python"
    if not older.exists():
        yield not_measured("3.11", "scripts/install-conda 3.11 installs it")
    elif older != bench.python:
        yield from cost_rows(bench, older)
    yield from long_trace_rows(bench)
