"""What sampling allocations costs, beside memray and tracemalloc, in time and in disk."""

from __future__ import annotations

from functools import partial
from typing import Iterator

from bench import attached
from bench.harness import CACHE, PROGRAMS, Bench, Unavailable
from bench.measurements.slowdown import FEW_ROUNDS, TURNS, slowdown_row
from bench.table import Row
from bench.twins import Tool, compare

PYTHON = CACHE / "bench" / "memory" / "bin" / "python"
ROUNDS = 12
DISK_SECONDS = 40  # at any scale, since a shorter run would be all burst
DISK_LIMIT = 50e6
MEMRAY = (
    "import memray; nowhere = memray.FileDestination('/dev/null', overwrite=True, "
    "compress_on_exit=False); tracker = memray.Tracker(destination=nowhere, {}).__enter__()"
)
TRACEMALLOC = "import tracemalloc; tracemalloc.start(25)"


def rows(bench: Bench, module: str, most: float, *slow_peers: Tool) -> Iterator[Row]:
    attach = partial(attached.pyweft, bench, "auto", ["--memory"])
    own = Tool("pyweft --memory", attach, ROUNDS, TURNS)
    memray = Tool("memray", partial(attached.statement, MEMRAY.format("")), FEW_ROUNDS, TURNS)
    for tool, result in compare(bench, PYTHON, module, [own, memray, *slow_peers]).items():
        yield slowdown_row(tool.name, result, most if tool is own else None)


def measure_allocating(bench: Bench) -> Iterator[Row]:
    everything = MEMRAY.format("native_traces=True, trace_python_allocators=True")
    slow_peers = [
        Tool(name, partial(attached.statement, statement), 1, 1)
        for name, statement in [
            ("memray, with objects and native frames", everything),
            ("tracemalloc, with 25 frames", TRACEMALLOC),
        ]
    ]
    yield from rows(bench, "allocating", 0.2, *slow_peers)


def measure_everyday(bench: Bench) -> Iterator[Row]:
    yield from rows(bench, "everyday", 0.05)


def measure_disk(bench: Bench) -> Iterator[Row]:
    """By the next to last capture of a watch, once the allowance for bursts has been used up."""
    if not PYTHON.exists():
        raise Unavailable(f"{PYTHON} is missing; make bench installs it")
    every = DISK_SECONDS / 4
    watch = [bench.pyweft, "watch", "-q", "--memory", "--every", every, "--dir", "memory"]
    bench.run(*watch, "--", PYTHON, PROGRAMS / "everyday.py", DISK_SECONDS / 8)
    with_stacks = sorted((bench.directory / "memory").glob("*.weft"))[-2]
    hourly = with_stacks.stat().st_size * 3600 / every
    yield Row(
        "an hour of watch --memory on one busy process",
        f"{hourly / 1e6:.0f} MB",
        target=f"< {DISK_LIMIT / 1e6:.0f} MB",
        met=hourly < DISK_LIMIT,
        note=f"in captures of {every:.0f} s",
    )
