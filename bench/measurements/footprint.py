"""pyweft's own CPU time, memory and disk space at 1 kHz."""

from __future__ import annotations

import os
import time
from pathlib import Path
from typing import Iterator, NamedTuple

from bench.family import children_of
from bench.harness import MIXED_WORKLOAD, Bench, Failure, Unavailable
from bench.peak_memory import PeakMemory
from bench.table import Row, not_measured

RATE = 1000
SECONDS = 15
START_SECONDS, END_SECONDS = 1.5, 0.5  # of the recording, which the share leaves out
SHARE_LIMITS = {"bpf": 0.015, "in-process": 0.02, "ptrace": None}


class Usage(NamedTuple):
    """pyweft's alone, since the target is not its child."""

    share: float  # of a core, while it samples
    cpu_seconds: float  # of the whole run
    megabytes: float  # at its peak


def share_of_a_core(pid: int, seconds: float) -> float:
    def cpu_ns() -> int:
        threads = Path(f"/proc/{pid}/task").iterdir()
        return sum(int((thread / "schedstat").read_text().split()[0]) for thread in threads)

    start, before = time.monotonic_ns(), cpu_ns()
    time.sleep(seconds)
    return (cpu_ns() - before) / (time.monotonic_ns() - start)


def record_by_attaching(bench: Bench, backend: str, seconds: float) -> Usage:
    peak = PeakMemory()
    with bench.start(bench.python, MIXED_WORKLOAD, seconds + 60) as target:
        try:
            time.sleep(0.5)  # past its start-up
            record = [*bench.record_command(backend, RATE), "-d", seconds, "-p", target.pid]
            with bench.start(*peak.prefix, *record) as parent:
                time.sleep(START_SECONDS)
                recorders = children_of(parent.pid)
                if not recorders:
                    raise Failure(f"pyweft record --backend {backend} has ended early")
                share = share_of_a_core(recorders[0], seconds - START_SECONDS - END_SECONDS)
                _, status, usage = os.wait4(parent.pid, 0)
        finally:
            target.kill()
    if status != 0:
        raise Failure(f"pyweft record --backend {backend} failed")
    return Usage(share, usage.ru_utime + usage.ru_stime, peak.megabytes())


def measure(bench: Bench) -> Iterator[Row]:
    seconds = max(SECONDS * bench.scale, 2 * (START_SECONDS + END_SECONDS))
    for backend, limit in SHARE_LIMITS.items():
        try:
            bench.require_backend(backend)
        except Unavailable as reason:
            yield not_measured(backend, str(reason))
            continue
        cpu, cpu_seconds, megabytes = record_by_attaching(bench, backend, seconds)
        samples = bench.info()["samples"]
        size = bench.capture.stat().st_size / samples
        row = Row(f"{backend}: share of a core", f"{cpu:.2%}")
        yield row._replace(target=f"<= {limit:.1%}", met=cpu <= limit) if limit else row
        yield Row(f"{backend}: CPU to start and to name", f"{cpu_seconds - cpu * seconds:.2f} s")
        yield Row(f"{backend}: peak memory", f"{megabytes:.0f} MB", "< 64 MB", megabytes < 64)
        yield Row(
            f"{backend}: disk a sample", f"{size:.1f} B", "< 16 B", size < 16, f"{samples} samples"
        )
