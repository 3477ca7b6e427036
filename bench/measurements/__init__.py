"""One module a measurement. Each has `measure(bench)`, which yields the rows of the table."""

from __future__ import annotations

from typing import Callable, Iterator

from bench.harness import Bench
from bench.measurements import (
    allocations,
    explain,
    footprint,
    frame_pointers,
    heap,
    high_rate,
    latency,
    native_calls,
    page,
    probes,
    python_calls,
    reading,
    sample_cost,
    slowdown,
    spans,
    suspended,
    symbols,
    threads,
    whole_host,
)
from bench.table import Row

MEASUREMENTS: dict[str, Callable[[Bench], Iterator[Row]]] = {
    "slowdown": slowdown.measure,
    "slowdown-peers": slowdown.measure_peers,
    "sample-cost": sample_cost.measure,
    "high-rate": high_rate.measure,
    "frame-pointers": frame_pointers.measure,
    "latency": latency.measure,
    "footprint": footprint.measure,
    "sleepers": threads.measure_sleepers,
    "many-threads": threads.measure_scaling,
    "ping-pong": threads.measure_ping_pong,
    "suspended": suspended.measure,
    "python-calls": python_calls.measure,
    "native-calls": native_calls.measure,
    "probes": probes.measure,
    "spans": spans.measure,
    "memory-allocating": allocations.measure_allocating,
    "memory-everyday": allocations.measure_everyday,
    "memory-disk": allocations.measure_disk,
    "heap": heap.measure,
    "whole-host": whole_host.measure,
    "symbols": symbols.measure,
    "reading": reading.measure,
    "explain": explain.measure,
    "page": page.measure,
}
