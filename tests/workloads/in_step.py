"""Two functions each take half of every period of the given rate, so they weigh the same."""

import sys
import time

PERIOD_NS = 10**9 // int(sys.argv[1])


def first():
    while time.monotonic_ns() % PERIOD_NS < PERIOD_NS // 2:
        pass


def second():
    while time.monotonic_ns() % PERIOD_NS >= PERIOD_NS // 2:
        pass


while time.thread_time() < 1.5:
    first(), second()
