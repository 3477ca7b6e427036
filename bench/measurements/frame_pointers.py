"""What a sample takes from an interpreter that keeps frame pointers, walked and copied."""

from __future__ import annotations

from typing import Iterator

from bench.harness import CACHE, Bench
from bench.measurements.sample_cost import TIMER_RATE, cost_row, ratio, run_rounds
from bench.samplers import Pyweft, Sampler, Tick
from bench.table import Row, not_measured

PYTHON = CACHE / "pythons" / "3.15" / "bin" / "python"
MOST = 0.95


def measure(bench: Bench) -> Iterator[Row]:
    if not PYTHON.exists():
        yield not_measured("3.15", "it is not installed; scripts/install-conda installs it")
        return
    bench = Bench(bench.pyweft, PYTHON, bench.directory, bench.scale)
    tick = Tick(bench, "bare timer tick", TIMER_RATE)
    walked = Pyweft(bench, "bpf", TIMER_RATE)
    copied = Pyweft(bench, "bpf", TIMER_RATE, "--unwind", "dwarf")
    samplers: list[Sampler] = [tick, walked, copied]
    costs, failures = run_rounds(bench, samplers)
    if failures:
        yield not_measured("3.15", next(iter(failures.values())))
        return

    for sampler in samplers:
        yield cost_row(sampler, costs[sampler])
    times = ratio(costs[walked], costs[copied])
    wins = sum(a.median_ns < b.median_ns for a, b in zip(costs[walked], costs[copied]))
    note = f"less in {wins} of {len(costs[walked])} rounds"
    yield Row("walking, over copying the stack", f"{times:.2f}", f"<= {MOST}", times <= MOST, note)
    times = ratio(costs[walked], costs[tick])
    yield Row("walking, in ticks", f"{times:.2f}")
