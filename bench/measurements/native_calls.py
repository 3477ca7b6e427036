"""What tracing adds to a native call, beside `uftrace record` on the same -pg build."""

from __future__ import annotations

from typing import Iterator

from bench.harness import Bench, Unavailable, find_tool
from bench.table import Row, not_measured

ROUNDS = 5
CALLS = ROUNDS * 635_621
REPEATS = 5
MOST = 0.3


def measure(bench: Bench) -> Iterator[Row]:
    try:
        uftrace = find_tool("uftrace")
    except Unavailable as reason:
        yield not_measured("native calls", str(reason))
        return
    # At -O2 the compiler turns half of the calls into loops.
    plain = bench.compile("native_calls.plain", "-O1")
    profiled = bench.compile("native_calls.pg", "-O1", "-pg")
    instrumented = bench.compile("native_calls.instrumented", "-O1", "-finstrument-functions")
    trace = [bench.pyweft, "trace", "-q", "-o", bench.capture]
    commands: dict[str, list[object]] = {
        "bare": [plain],
        "uftrace": [uftrace, "record", "-d", bench.directory / "uftrace.data", profiled],
        "-finstrument-functions": [*trace, "--", instrumented],
        "-P fib": [*trace, "-P", "fib", "--", plain],
        "-pg": [*trace, "--", profiled],
    }
    # The variants take turns, and each counts at its best, as a machine only ever adds time.
    best = dict.fromkeys(commands, float("inf"))
    for _ in range(bench.scaled(REPEATS)):
        for name, command in commands.items():
            best[name] = min(best[name], float(bench.run(*command, ROUNDS)))

    peer = best["uftrace"] - best["bare"]
    for name in ("-pg", "-P fib", "-finstrument-functions"):
        added = best[name] - best["bare"]
        note = f"adds {added:.0f} ns to {best['bare']:.0f}; uftrace {peer:.0f}"
        ratio = added / peer
        yield Row(f"{name}, over uftrace", f"{ratio:.2f}", f"<= {MOST}", ratio <= MOST, note)

    calls = bench.info()["calls"]
    missing = CALLS + 1 - calls  # and main
    size = bench.capture.stat().st_size / calls
    yield Row("-pg: calls missing", str(missing), "0", not missing, f"{calls:,} calls")
    yield Row("-pg: disk a call", f"{size:.2f} B", "<= 4 B", size <= 4)
