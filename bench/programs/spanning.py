"""Prints the CPU time in ns of a span and of an empty context manager, and the number of spans."""

from __future__ import annotations

import sys
import time
from statistics import median
from typing import Any, Callable

import pyweft

GROUPS, BURST, PAUSE_SECONDS = int(sys.argv[1]), int(sys.argv[2]), float(sys.argv[3])


class Empty:
    def __init__(self, label: str, **labels: object) -> None:
        pass

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: object, traceback: object) -> None:
        pass


def burst(manager: Callable[[str], Any]) -> int:
    start = time.thread_time_ns()
    for _ in range(BURST):
        with manager("GET /orders"):
            pass
    return time.thread_time_ns() - start


def group() -> tuple[float, float]:
    """Means over enough bursts to include the changes of buffer and the searches for recorders."""
    spans = empties = 0
    for _ in range(20):
        spans += burst(pyweft.span)
        empties += burst(Empty)
        time.sleep(PAUSE_SECONDS)
    return spans / (20 * BURST), empties / (20 * BURST)


pyweft.mark("a recorder answers the first message with its buffers")
time.sleep(0.1)
groups = [group() for _ in range(GROUPS)]
print(*map(median, zip(*groups)), len(groups) * 20 * BURST)
