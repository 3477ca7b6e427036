"""How soon there is an answer about a process of ten threads, beside `py-spy dump --native`."""

from __future__ import annotations

import time
from functools import partial
from statistics import median
from typing import Callable, Iterator

from bench.harness import PROGRAMS, Bench, Unavailable, find_tool
from bench.table import Row, not_measured

RATE = 997
ROUNDS = 9
PEER = "py-spy dump --native"
DUMP = "dump"
BPF = "attach to first sample, bpf"
MOST = {DUMP: 0.7, BPF: 1}


def time_to_end(bench: Bench, *command: object) -> int:
    start = time.monotonic_ns()
    bench.run(*command)
    return time.monotonic_ns() - start


def time_to_first_sample(bench: Bench, backend: str, pid: int) -> int:
    """Until the first one of the running thread that has Python frames."""
    bench.require_backend(backend)
    start = time.monotonic_ns()
    bench.run(*bench.record_command(backend, RATE), "-d", 0.2, "-p", pid)
    samples = bench.samples("--frames", "python")
    times = [s["time_ns"] for s in samples if any(f["name"] == "spin" for f in s["frames"])]
    return int(min(times)) - start


def measure(bench: Bench) -> Iterator[Row]:
    dump = [bench.pyweft, "dump", "-p"]
    ways: dict[str, Callable[[int], int]] = {
        PEER: lambda pid: time_to_end(bench, find_tool("py-spy"), "dump", "-n", "-p", pid),
        DUMP: partial(time_to_end, bench, *dump),
        "dump with no symbol cache": partial(
            time_to_end, bench, "env", "XDG_CACHE_HOME=/dev/null", *dump
        ),
        BPF: partial(time_to_first_sample, bench, "bpf"),
        "attach to first sample, in-process": partial(time_to_first_sample, bench, "in-process"),
    }
    times: dict[str, list[int]] = {name: [] for name in ways}
    for _ in range(bench.scaled(ROUNDS)):
        # A new one each time, since the in-process library stays in a process.
        with bench.start(bench.python, PROGRAMS / "sleepers.py", 9, 600) as target:
            try:
                assert target.stdout and target.stdout.readline() == "ready\n"
                time.sleep(0.3)
                for name in list(times):
                    try:
                        times[name].append(ways[name](target.pid))
                    except Unavailable as reason:
                        del times[name]
                        yield not_measured(name, str(reason))
            finally:
                target.kill()
    for name, own in times.items():
        taken = f"{median(own) / 1e6:.0f} ms"
        if name == PEER or PEER not in times:
            yield Row(name, taken)
            continue
        ratio = median(own) / median(times[PEER])
        row = Row(f"{name}, over py-spy", f"{ratio:.2f}", note=taken)
        if name in MOST:
            row = row._replace(target=f"<= {MOST[name]}", met=ratio <= MOST[name])
        yield row
