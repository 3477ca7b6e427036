"""The time that one sample takes from the target, beside the floor and beside other tools."""

from __future__ import annotations

from array import array
from statistics import median
from typing import Iterator

from bench.harness import PROGRAMS, Bench, Unavailable
from bench.samplers import Perf, PySpy, Pyweft, Sampler, Tick
from bench.stalls import Cost, cost_of_a_sample
from bench.table import Row, not_measured

# A shared machine changes its speed within seconds, so rounds are many and short.
ROUNDS = 21
SECONDS = 0.35
BUSY_SHARE = 0.2  # beyond it, waits for a CPU swamp what is measured, and the round is left out
MOST_TICKS = {"bpf": 1.2, "in-process": 1.8}
# Samplers that are compared run at one rate. py-spy cannot keep up with a much higher one.
TIMER_RATE, STOPPING_RATE = 4999, 499


def run_rounds(
    bench: Bench, samplers: list[Sampler]
) -> tuple[dict[Sampler, list[Cost]], dict[Sampler, str]]:
    """Returns each sampler's cost in each round, and why some could not run."""
    output = bench.directory / "stalls"
    library = bench.compile("stall.so", "-shared", "-fPIC")
    command = [bench.python, PROGRAMS / "stall.py", library, SECONDS, output]

    def take_stalls() -> list[int]:
        stalls = array("Q", output.read_bytes()).tolist()
        output.unlink()
        return stalls

    costs: dict[Sampler, list[Cost]] = {}
    failures: dict[Sampler, str] = {}
    rounds, busy_rounds = bench.scaled(ROUNDS), 0
    for _ in range(rounds):
        bench.run(*command)
        bare = take_stalls()
        if sum(bare) / 1e9 > BUSY_SHARE * SECONDS:
            busy_rounds += 1
            if busy_rounds > rounds / 2:
                raise Unavailable("the machine is busy")
            continue
        for sampler in [sampler for sampler in samplers if sampler not in failures]:
            try:
                samples = sampler.run(command, "watch_clock", SECONDS)
                if samples == 0:
                    raise Unavailable("it took no sample of the workload")
            except Unavailable as reason:
                failures[sampler] = str(reason)
            else:
                costs.setdefault(sampler, []).append(cost_of_a_sample(take_stalls(), bare, samples))
    return costs, failures


def cost_row(sampler: Sampler, costs: list[Cost]) -> Row:
    medians = [cost.median_ns / 1000 for cost in costs]
    mean = median(cost.mean_ns / 1000 for cost in costs)
    note = f"rounds {min(medians):.1f} to {max(medians):.1f}; mean {mean:.1f}"
    return Row(f"{sampler.name} at {sampler.rate} Hz", f"{median(medians):.1f} µs", note=note)


def ratio(costs: list[Cost], others: list[Cost]) -> float:
    """Taken round by round, so that a drift of the machine's speed cancels."""
    return median(a.median_ns / max(b.median_ns, 1) for a, b in zip(costs, others))


def measure(bench: Bench) -> Iterator[Row]:
    tick = Tick(bench, "bare timer tick", TIMER_RATE)
    bpf = Pyweft(bench, "bpf", TIMER_RATE)
    in_process = Pyweft(bench, "in-process", TIMER_RATE)
    slow_in_process = Pyweft(bench, "in-process", STOPPING_RATE)
    ptrace = Pyweft(bench, "ptrace", STOPPING_RATE)
    py_spy = PySpy(bench, "py-spy --native", STOPPING_RATE)
    perf = Perf(bench, "perf, DWARF", TIMER_RATE)
    samplers = [tick, bpf, in_process, perf, slow_in_process, ptrace, py_spy]
    costs, failures = run_rounds(bench, samplers)

    for sampler in samplers:
        if sampler in failures:
            yield not_measured(sampler.name, failures[sampler])
        else:
            yield cost_row(sampler, costs[sampler])
    for own in (bpf, in_process):
        if not failures.keys() & {tick, own}:
            ticks, most = ratio(costs[own], costs[tick]), MOST_TICKS[own.backend]
            yield Row(f"{own.backend}, in ticks", f"{ticks:.2f}", f"<= {most}", ticks <= most)
    for own, least in ((slow_in_process, 30), (ptrace, 20)):
        if not failures.keys() & {own, py_spy}:
            times = ratio(costs[py_spy], costs[own])
            what = f"{own.backend}, over py-spy"
            yield Row(what, f"1/{times:.0f}", f"<= 1/{least}", times >= least)
