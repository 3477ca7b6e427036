"""For each line of input, prints the time of one call in a short round. Keeps to one CPU."""

import os
import sys
import time

CALLS_A_ROUND = 57_313


def fib(n: int) -> int:
    return n if n < 2 else fib(n - 1) + fib(n - 2)


os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
for _ in sys.stdin:
    start = time.perf_counter()
    fib(22)
    print((time.perf_counter() - start) / CALLS_A_ROUND * 1e9, flush=True)
