"""Takes turns in `compute` and in `read`, which is all kernel time, and prints the time of each.

Takes the number of calls in a turn.
"""

from __future__ import annotations

import os
import sys
import time

TICKS_CLOCK = -4  # the thread's CPU time as the kernel's ticks count it


def compute() -> None:
    for _ in range(60000):
        pass


def read() -> None:
    os.urandom(1 << 19)


spent = {compute: 0, read: 0}
ticked = dict(spent)
while min(spent.values()) < 1e9:
    for function in spent:
        start, start_ticks = time.thread_time_ns(), time.clock_gettime_ns(TICKS_CLOCK)
        for _ in range(int(sys.argv[1])):
            function()
        spent[function] += time.thread_time_ns() - start
        ticked[function] += time.clock_gettime_ns(TICKS_CLOCK) - start_ticks
print(f"ticks_in_user_code={ticked[compute]}")
print(*(f"{function.__name__}={total}" for function, total in spent.items()))
