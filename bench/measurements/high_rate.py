"""Whether the BPF back end holds 25 kHz without losing a sample."""

from __future__ import annotations

from typing import Iterator, Sequence

from bench.harness import MIXED_WORKLOAD, Bench, Unavailable, find_tool
from bench.table import Row, not_measured

RATE = 25000
SECONDS = 6
RUN_AND_TELL_CPU_TIME = f"""
import runpy, time
runpy.run_path({str(MIXED_WORKLOAD)!r}, run_name="__main__")
print(time.process_time())
"""

PERF_WAYS = {"without stacks": "", "copying 4 kB of stack": "--call-graph dwarf,4096"}


def perf_share(bench: Bench, command: Sequence[object], options: str) -> float:
    """The ring is large, so that what perf lacks are ticks that the kernel never gave."""
    perf, data = find_tool("perf"), bench.directory / "perf.data"
    record = [perf, "record", "--no-buildid", "--no-bpf-event", "-e", "cpu-clock", "-m", "64M"]
    output = bench.run(*record, "-c", 10**9 // RATE, *options.split(), "-o", data, *command)
    samples = bench.run(perf, "script", "-i", data, "--hide-call-graph", "-F", "time").split()
    data.unlink()
    return len(samples) / (float(output.split()[-1]) * RATE)


def measure(bench: Bench) -> Iterator[Row]:
    try:
        bench.require_backend("bpf")
    except Unavailable as reason:
        yield not_measured("BPF at 25 kHz", str(reason))
        return
    command = [bench.python, "-c", RUN_AND_TELL_CPU_TIME, SECONDS * bench.scale]
    output = bench.run(*bench.record_command("bpf", RATE), "--", *command)
    expected = float(output.split()[-1]) * RATE
    achieved = sum(1 for _ in bench.samples("--frames", "python"))
    lost = bench.info()["lost"]

    share = achieved / expected
    note = f"{achieved} of {expected:.0f}"
    yield Row("BPF at 25 kHz: samples per CPU time", f"{share:.1%}", ">= 98%", share >= 0.98, note)
    dropped = lost.get("ring_full", 0)
    note = ", ".join(f"{cause} {count}" for cause, count in lost.items() if count)
    yield Row("BPF at 25 kHz: samples dropped", str(dropped), "0", dropped == 0, note)
    try:
        for way, options in PERF_WAYS.items():
            yield Row(f"perf at 25 kHz, {way}", f"{perf_share(bench, command, options):.1%}")
    except Unavailable as reason:
        yield not_measured("perf at 25 kHz", str(reason))
