"""What sleeping threads cost, and threads that switch all the time."""

from __future__ import annotations

import os
import re
import time
from statistics import median
from typing import Callable, Iterator, Sequence

from bench.harness import PROGRAMS, Bench, Unavailable, find_tool
from bench.table import Row, not_measured

RATE = 1000
ROUNDS = 5
PING_PONG_ROUNDS = 15  # the time to wake another CPU varies widely in a virtual machine
SECONDS = 1.0
BACKENDS = ("bpf", "in-process")
PY_SPY = "py-spy"


def prefixes(bench: Bench) -> tuple[dict[str, list[object]], list[Row]]:
    """What to put before a command to profile it with each tool, and rows for missing tools."""
    found: dict[str, list[object]] = {}
    missing = []
    for name in (*BACKENDS, PY_SPY):
        try:
            if name == PY_SPY:
                flags = ["-i", "-r", RATE, "-f", "raw", "-o", bench.directory / "py-spy.txt"]
                found[name] = [find_tool(name), "record", *flags]
            else:
                bench.require_backend(name)
                found[name] = bench.record_command(name, RATE)
        except Unavailable as reason:
            missing.append(not_measured(name, str(reason)))
    return found, missing


def slowdowns(
    bench: Bench,
    tools: dict[str, list[object]],
    command: Sequence[object],
    count: int,
    after_run: Callable[[str], None] = lambda name: None,
) -> dict[str, list[float]]:
    """Each tool's slowdown in each round, against the bare runs around it."""

    def rate(*prefix: object) -> float:
        # py-spy may report a failure after a good run, when it finds its child already reaped.
        match = re.search(r"rate=([\d.]+)", bench.run(*prefix, *command, check=False))
        if not match:
            raise Unavailable(f"{command[1]} did not run to its end")
        return float(match[1])

    bare = [rate()]
    rounds: dict[str, list[float]] = {name: [] for name in tools}
    for turn in range(bench.scaled(count)):
        rates = {}
        for name, prefix in tools.items():
            if name != PY_SPY or turn == 0:  # its figure is far from any noise
                rates[name] = rate(*prefix, "--")
                after_run(name)
        bare.append(rate())
        for name, profiled in rates.items():
            rounds[name].append((bare[-2] + bare[-1]) / 2 / profiled - 1)
    return rounds


def slowdown_row(what: str, rounds: list[float], limit: float | None) -> Row:
    slowdown = median(rounds)
    if limit is None:
        return Row(what, f"{slowdown:+.1%}")
    note = f"rounds {min(rounds):+.1%} to {max(rounds):+.1%}"
    return Row(what, f"{slowdown:+.1%}", f"< {limit:.0%}", slowdown < limit, note)


def measure_sleepers(bench: Bench) -> Iterator[Row]:
    tools, missing = prefixes(bench)
    yield from missing
    seen: dict[str, list[int]] = {name: [] for name in BACKENDS}

    def count_sleepers(name: str) -> None:
        if name in seen:
            samples = bench.samples("--mode", "wall", "--frames", "python")
            asleep = (s for s in samples if any(f["name"] == "sleeper" for f in s["frames"]))
            seen[name].append(len({s["tid"] for s in asleep if s["state"] == "blocked"}))

    command = [bench.python, PROGRAMS / "sleepers.py", 200, SECONDS]
    rounds = slowdowns(bench, tools, command, ROUNDS, count_sleepers)
    limits = {"bpf": 0.03, "in-process": 0.06}
    for name in tools:
        yield slowdown_row(f"{name}: busy thread among 200", rounds[name], limits.get(name))
        if name in seen:
            fewest = min(seen[name])
            yield Row(f"{name}: sleepers seen", str(fewest), "200", fewest == 200)


def own_cpu_seconds(bench: Bench, backend: str, threads: int, seconds: float) -> float:
    """pyweft's alone, since the target is not its child."""
    with bench.start(bench.python, PROGRAMS / "sleepers.py", threads, seconds + 60) as target:
        try:
            assert target.stdout and target.stdout.readline() == "ready\n"
            time.sleep(0.2)
            record = [*bench.record_command(backend, RATE), "-d", seconds, "-p", target.pid]
            with bench.start(*record) as recorder:
                _, status, usage = os.wait4(recorder.pid, 0)
        finally:
            target.kill()
    if status != 0:
        raise Unavailable(f"pyweft record --backend {backend} failed")
    return float(usage.ru_utime + usage.ru_stime)


def measure_scaling(bench: Bench) -> Iterator[Row]:
    seconds = max(1.0, 3 * bench.scale)
    for backend in BACKENDS:
        try:
            bench.require_backend(backend)
            few, many = (own_cpu_seconds(bench, backend, count, seconds) for count in (200, 2000))
        except Unavailable as reason:
            yield not_measured(backend, str(reason))
            continue
        note = f"{few:.2f} s and {many:.2f} s of CPU in {seconds:.0f} s"
        what = f"{backend}: own CPU, 2,000 threads over 200"
        yield Row(what, f"{many / few:.1f}", "<= 10", many / few <= 10, note)
        samples = bench.samples("--mode", "wall", "--frames", "python")
        asleep = {s["tid"] for s in samples if any(f["name"] == "sleeper" for f in s["frames"])}
        yield Row(f"{backend}: sleepers seen", f"{len(asleep):,}", "2,000", len(asleep) == 2000)


def measure_ping_pong(bench: Bench) -> Iterator[Row]:
    tools, missing = prefixes(bench)
    yield from missing
    for cpus, where in ((1, "one CPU"), (2, "two CPUs")):
        command = [bench.python, PROGRAMS / "ping_pong.py", cpus, SECONDS / 2]
        rounds = slowdowns(bench, tools, command, PING_PONG_ROUNDS)
        trips = float(bench.run(*command).split("trips=")[1])
        yield Row(f"switches a second on {where}", f"{2 * trips:,.0f}")
        for name in tools:
            yield slowdown_row(
                f"{name}: slowdown on {where}", rounds[name], None if name == PY_SPY else 0.15
            )
