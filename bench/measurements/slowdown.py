"""How much everyday programs slow down at the default rate, beside other samplers at that rate."""

from __future__ import annotations

from functools import partial
from typing import Iterator

from bench import attached
from bench.estimate import Estimate
from bench.harness import CACHE, Bench, Unavailable
from bench.table import Row, not_measured
from bench.twins import Tool, compare

RATE = 997  # pyweft's default
# Twins differ from each other about as much as turns do, so rounds are many and short.
ROUNDS, FEW_ROUNDS, TURNS = 40, 4, 2
MOST = 0.015
PRECISION = 0.005
WITH_LIBRARIES = CACHE / "bench" / "programs" / "bin" / "python"
NEWEST = CACHE / "pythons" / "3.15" / "bin" / "python"


def slowdown_row(what: str, result: Estimate | Unavailable, most: float | None = None) -> Row:
    if isinstance(result, Unavailable):
        return not_measured(what, str(result))
    slowdown = result.ratio - 1
    value = f"{slowdown:+.1%}" + ("" if result.margin is None else f" ± {result.margin * 100:.1f}")
    if most is None:
        return Row(what, value)
    note = ", ".join(f"{job} {ratio - 1:+.1%}" for job, ratio in result.jobs.items())
    return Row(what, value, f"<= {most * 100:g}%", slowdown <= most, note)


def measure(bench: Bench) -> Iterator[Row]:
    control = Tool("control, with no profiler", attached.nothing, ROUNDS, TURNS)
    own = [
        Tool(f"pyweft, {backend}", partial(attached.pyweft, bench, backend, []), ROUNDS, TURNS)
        for backend in ("bpf", "in-process")
    ]
    results = compare(bench, WITH_LIBRARIES, "everyday", [*own, control])
    for tool in own:
        yield slowdown_row(tool.name, results[tool], MOST)
    zero = results[control]
    assert isinstance(zero, Estimate)
    yield slowdown_row(control.name, zero)._replace(
        target=f"0 ± {PRECISION * 100}", met=abs(zero.ratio - 1) <= PRECISION
    )
    margins = [each.margin for each in results.values() if isinstance(each, Estimate)]
    if widest := max(filter(None, margins), default=None):
        value, target = f"± {widest * 100:.2f}", f"<= {PRECISION * 100}"
        yield Row("the widest of these margins, in points", value, target, widest <= PRECISION)


def measure_peers(bench: Bench) -> Iterator[Row]:
    def peer(name: str, program: object, *arguments: object, is_slow: bool = False) -> Tool:
        attach = partial(attached.peer, bench, str(program), arguments)
        return Tool(name, attach, *((1, 1) if is_slow else (FEW_ROUNDS, TURNS)))

    perf = ["record", "--no-buildid", "--no-bpf-event", "-e", "cpu-clock", "--call-graph", "dwarf"]
    py_spy = ["record", "-r", RATE, "-f", "raw", "-o", "py-spy.txt"]
    sampling = ["-m", "profiling.sampling", "attach", "--all-threads", "-r", RATE, "--collapsed"]
    on_3_13 = [
        peer("3.13: perf record --call-graph dwarf", "perf", *perf, "-F", RATE, "-p"),
        peer("3.13: py-spy", "py-spy", *py_spy, "-p", is_slow=True),
        peer("3.13: py-spy --native", "py-spy", *py_spy, "--native", "-p", is_slow=True),
    ]
    on_3_15 = [
        Tool("3.15: pyweft, bpf", partial(attached.pyweft, bench, "bpf", []), FEW_ROUNDS, TURNS),
        peer("3.15: profiling.sampling", NEWEST, *sampling),
        peer("3.15: profiling.sampling --blocking", NEWEST, *sampling, "--blocking"),
    ]
    for python, tools in ((WITH_LIBRARIES, on_3_13), (NEWEST, on_3_15)):
        for tool, result in compare(bench, python, "everyday", tools).items():
            yield slowdown_row(tool.name, result)
