"""What `watch --all` takes to follow 200 Python processes."""

from __future__ import annotations

import json
import os
import time
from typing import Iterator

from bench.family import cpu_seconds, family, resident_megabytes
from bench.harness import Bench, Unavailable
from bench.table import Row
from bench.whole_host import PROCESSES, watch_all

SECONDS = 60  # that a capture covers by default
START_SECONDS = 10  # which are left out
# Debug information is read by short-lived children. They have a first second, and then this share.
NAMING_SHARE = 0.00125


def measure(bench: Bench) -> Iterator[Row]:
    if os.geteuid() != 0:
        raise Unavailable("a PID namespace needs root")
    directory = bench.directory / "whole-host"

    def read_after(seconds: float) -> tuple[float, float]:
        time.sleep(seconds)
        return time.monotonic(), sum(cpu_seconds(pid, False) for pid in family(watch))

    # The measurement lasts as long as a capture, so it includes the saving of exactly one.
    every = SECONDS * bench.scale
    with watch_all(
        bench.pyweft, bench.python, ["-q", "--dir", directory, "--every", every]
    ) as watch:
        start, at_start = read_after(START_SECONDS)
        end, at_end = read_after(every)
        megabytes = sum(map(resident_megabytes, family(watch)))
    info = json.loads(bench.run(bench.pyweft, "info", "--json", min(directory.glob("*.weft"))))
    share, count = (at_end - at_start) / (end - start), len(info["processes"])
    note = f"{info['backend']}; {count} processes in a capture"
    is_met = share + NAMING_SHARE < 0.01 and count >= PROCESSES
    yield Row("share of a core, without naming's 0.125%", f"{share:.2%}", "< 0.875%", is_met, note)
    yield Row("resident memory", f"{megabytes:.0f} MB", "< 150 MB", megabytes < 150)
    yield Row(f"CPU time in the first {START_SECONDS} s", f"{at_start:.2f} s")
