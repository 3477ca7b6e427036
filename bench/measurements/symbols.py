"""How fast addresses become chains of frames, and how long a recording waits for its names.

Each tool starts as a new process with nothing cached but the file's pages. pyweft's time is that of
a whole `import`, which also reads the profile and writes the capture.
"""

from __future__ import annotations

import os
import subprocess
import time
from pathlib import Path
from typing import Iterator

from bench.addresses import libraries, profile_of_addresses, seeded_addresses
from bench.harness import PROGRAMS, Bench, Unavailable, find_tool
from bench.table import Row, not_measured

RUNS = 3


def best_seconds(bench: Bench, command: list[object], text: str = "", runs: int = RUNS) -> float:
    def seconds() -> float:
        start = time.monotonic()
        subprocess.run(
            [str(word) for word in command],
            input=text.encode(),
            stdout=subprocess.DEVNULL,
            cwd=bench.directory,
            check=True,
        )
        return time.monotonic() - start

    return min(seconds() for _ in range(bench.scaled(runs)))


def time_each_tool(bench: Bench, binary: Path) -> tuple[float, float, float]:
    addresses = seeded_addresses(binary)
    (bench.directory / "cpu.prof").write_bytes(profile_of_addresses(binary, addresses))
    text = "".join(f"{address:#x}\n" for address in addresses)
    without_cache = ["env", "XDG_CACHE_HOME=/dev/null", bench.pyweft]
    return (
        best_seconds(bench, [*without_cache, "import", "-q", "cpu.prof", "-o", bench.capture]),
        best_seconds(bench, [find_tool("llvm-symbolizer"), f"--obj={binary}"], text),
        best_seconds(bench, [find_tool("addr2line"), "-fi", "-e", binary], text, runs=1),
    )


def resolving(bench: Bench) -> Iterator[Row]:
    all_ours = all_addr2line = 0.0
    for name, binary in libraries(bench.python.resolve().parents[1]).items():
        ours, llvm, addr2line = time_each_tool(bench, binary)
        all_ours, all_addr2line = all_ours + ours, all_addr2line + addr2line
        note = f"{ours * 1000:.0f} ms; {addr2line / ours:.1f} times addr2line's speed"
        what = f"{name}: times llvm-symbolizer's speed"
        yield Row(what, f"{llvm / ours:.1f}", ">= 1", llvm >= ours, note)
    if all_ours:
        ratio = all_addr2line / all_ours
        yield Row("together: times addr2line's speed", f"{ratio:.1f}", ">= 5", ratio >= 5)


def reporting(bench: Bench, backend: str) -> Iterator[Row]:
    bench.require_backend(backend)
    if not bench.run(bench.python, "-c", "import numpy; print(1)", check=False):
        raise Unavailable(f"{bench.python} has no NumPy")
    record = [bench.pyweft, "record", "--backend", backend, "-o", bench.capture]
    finished = float(bench.run(*record, "--", bench.python, PROGRAMS / "numpy_second.py"))
    delay = time.monotonic() - finished
    dropped = bench.info()["lost"].get("ring_full", 0)
    yield Row(f"{backend}: NumPy's exit to the summary", f"{delay:.2f} s", "< 1 s", delay < 1)
    if backend == "bpf":
        yield Row("bpf: samples dropped as libraries load", str(dropped), "0", dropped == 0)


def measure(bench: Bench) -> Iterator[Row]:
    os.environ.pop("DEBUGINFOD_URLS", None)
    parts = {
        "addresses": resolving(bench),
        **{b: reporting(bench, b) for b in ("bpf", "in-process")},
    }
    for what, rows in parts.items():
        try:
            yield from rows
        except Unavailable as reason:
            yield not_measured(what, str(reason))
