"""What `heap` costs, beside a plain copy of the memory and a walk with gc.get_referents."""

from __future__ import annotations

import json
import subprocess
from typing import Iterator, NamedTuple

from bench.harness import PROGRAMS, Bench
from bench.measurements.reading import cost
from bench.table import Row

OBJECTS = 10_000_000
REPEATS = 3


class Figures(NamedTuple):
    objects: int
    heap_mb: float
    pause: float
    copy: float
    answer: float
    peak_mb: float
    walk: float


def measure_size(bench: Bench, objects: int) -> Figures:
    command = [str(bench.python), str(PROGRAMS / "big_heap.py"), str(objects)]
    plain_copy = bench.compile("plain_copy")
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as target:
        assert target.stdout and target.stdout.readline() == b"ready\n"
        heap = [bench.pyweft, "heap", "-p", target.pid]
        # Each counts at its best, as a machine only ever adds time.
        reports = [json.loads(bench.run(*heap, "--json")) for _ in range(REPEATS)]
        size = reports[0]["copied_bytes"]
        copy = min(float(bench.run(plain_copy, target.pid, size)) for _ in range(REPEATS))
        answer, peak_mb = min(cost(*heap) for _ in range(REPEATS))
        walk = float(target.communicate(b"\n")[0])
    pause = min(report["held_ns"] for report in reports) / 1e9
    return Figures(reports[0]["count"], size / 1e6, pause, copy, answer, peak_mb, walk)


def measure(bench: Bench) -> Iterator[Row]:
    objects = round(OBJECTS * bench.scale)
    small, large = measure_size(bench, objects // 10), measure_size(bench, objects)
    ratio = large.pause / large.copy
    note = f"{large.pause:.2f} s for {large.objects:,} objects in {large.heap_mb:.0f} MB"
    yield Row("pause, times a plain copy", f"{ratio:.2f}", "<= 2", ratio <= 2, note)
    ratio = large.walk / large.answer
    note = f"{large.answer:.2f} s; in Python {large.walk:.1f} s"
    yield Row("answer, times the speed of Python's walk", f"{ratio:.1f}", ">= 5", ratio >= 5, note)
    ratio = large.peak_mb / large.heap_mb
    yield Row("memory, of the heap's", f"{ratio:.2f}", "< 1", ratio < 1, f"{large.peak_mb:.0f} MB")
    for what, ratio in [
        ("pause", large.pause / small.pause),
        ("answer", large.answer / small.answer),
        ("memory", large.peak_mb / small.peak_mb),
    ]:
        yield Row(f"{what}, for 10 times the objects", f"{ratio:.1f}", "<= 13", ratio <= 13)
