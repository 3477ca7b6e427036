"""The size of the page for a large capture, and what it takes to make, open and redraw it."""

from __future__ import annotations

from statistics import median
from typing import Iterator

from bench.browser import time_page
from bench.harness import MIXED_WORKLOAD, PROGRAMS, Bench, Unavailable
from bench.measurements.reading import cost
from bench.table import Row, not_measured

SAMPLES = 1_000_000
RATE = 40_000
CALLS = 10_000_000
LOADS = 5  # each in a new browser
MOST_MEGABYTES = 200  # ten times the largest page, however large the capture


def measure_page(bench: Bench, things: str) -> Iterator[Row]:
    page = bench.directory / "page.html"
    view = [bench.pyweft, "view", bench.capture, "-o", "-"]  # so it prints no message
    seconds, peak = cost("sh", "-c", 'exec "$@" >"$0"', page, *view)
    note = f"{bench.info()[things]:,} {things}, written in {seconds:.1f} s"
    size = page.stat().st_size / 1e6
    yield Row(f"{things}: size", f"{size:.1f} MB", "< 20 MB", size < 20, note)
    target = f"< {MOST_MEGABYTES} MB"
    yield Row(f"{things}: memory to make it", f"{peak:.0f} MB", target, peak < MOST_MEGABYTES)
    try:
        loads = [time_page(page) for _ in range(LOADS)]
        seconds = median(load.opening for load in loads)
        redraw = median(load.redraw for load in loads)
        yield Row(f"{things}: opens in", f"{seconds:.2f} s", "< 2 s", seconds < 2)
        if things == "samples":
            yield Row("samples: redraws in", f"{redraw * 1000:.0f} ms", "< 100 ms", redraw < 0.1)
    except Unavailable as reason:
        yield not_measured(f"{things}: opens in", str(reason))


def measure(bench: Bench) -> Iterator[Row]:
    try:
        bench.require_backend("bpf")
    except Unavailable as reason:
        yield not_measured("samples", str(reason))
    else:
        seconds = 1.1 * bench.scale * SAMPLES / RATE
        bench.run(*bench.record_command("bpf", RATE), "--", bench.python, MIXED_WORKLOAD, seconds)
        yield from measure_page(bench, "samples")
    workload = [bench.python, PROGRAMS / "library_work.py", round(CALLS * bench.scale)]
    bench.run(bench.pyweft, "trace", "-q", "-o", bench.capture, "--", *workload)
    yield from measure_page(bench, "calls")
