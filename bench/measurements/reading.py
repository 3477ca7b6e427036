"""How fast a trace is read, beside uftrace on the same calls, and in how much memory."""

from __future__ import annotations

import subprocess
import time
from typing import Iterator

from bench.harness import Bench, Failure, Unavailable, find_tool
from bench.peak_memory import PeakMemory
from bench.table import Row, not_measured

ROUNDS = 5
LONG_ROUNDS = 32  # 20 million calls
STREAMED = ["chrome", "perfetto", "speedscope", "firefox", "pprof"]


def cost(*command: object) -> tuple[float, float]:
    """Seconds, and peak megabytes. The output is thrown away."""
    peak, start = PeakMemory(), time.monotonic()
    if subprocess.call([*peak.prefix, *map(str, command)], stdout=subprocess.DEVNULL) != 0:
        raise Failure(f"{command} failed")
    return time.monotonic() - start, peak.megabytes()


def beside_uftrace(bench: Bench, uftrace: str) -> Iterator[Row]:
    calls = bench.info()["calls"]
    data = bench.directory / "uftrace.data"
    for ours, theirs, least, repeats in [
        (["export", "-f", "chrome"], ["dump", "--chrome"], 3, 2),
        (["report"], ["report"], 10, 7),
        (["replay"], ["replay"], 1, 1),
    ]:
        # The two take turns, and each counts at its best, as a machine only ever adds time.
        seconds = peer = float("inf")
        for _ in range(repeats):
            seconds = min(seconds, cost(bench.pyweft, *ours, bench.capture)[0])
            peer = min(peer, cost(uftrace, *theirs, "-d", data)[0])
        note = (
            f"{calls / seconds / 1e6:.1f} million calls a second; uftrace {calls / peer / 1e6:.2f}"
        )
        ratio = peer / seconds
        yield Row(
            f"{' '.join(ours)}, times uftrace's speed",
            f"{ratio:.1f}",
            f">= {least}",
            ratio >= least,
            note,
        )


def measure(bench: Bench) -> Iterator[Row]:
    program = bench.compile("native_calls.pg", "-O1", "-pg")
    trace = [bench.pyweft, "trace", "-q", "-o", bench.capture, "--", program]
    try:
        uftrace = find_tool("uftrace")
    except Unavailable as reason:
        yield not_measured("speed", str(reason))
    else:
        rounds = bench.scaled(ROUNDS)
        bench.run(uftrace, "record", "--no-libcall", "-d", "uftrace.data", program, rounds)
        bench.run(*trace, rounds)
        yield from beside_uftrace(bench, uftrace)

    bench.run(*trace, bench.scaled(LONG_ROUNDS))
    peak, name = max((cost(bench.pyweft, "export", "-f", f, bench.capture)[1], f) for f in STREAMED)
    note = f"{name}, of {bench.info()['calls']:,} calls"
    yield Row("the most memory of an export", f"{peak:.0f} MB", "< 100 MB", peak < 100, note)
