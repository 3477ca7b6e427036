"""Children that sleep for long between brief runs. Prints each one's CPU time and lifetime."""

import os
import time

from common import spin, tell


def long_sleep():
    time.sleep(0.11)


def live(index):
    start = time.monotonic_ns()
    for _ in range(6):
        for _ in range(index % 5):
            time.sleep(0.0001)
            os.sched_yield()
        long_sleep()
    spin(0.1)
    tell(
        **{
            f"pid{index}": os.getpid(),
            f"cpu{index}": time.thread_time_ns(),
            f"life{index}": time.monotonic_ns() - start,
        }
    )
    os._exit(0)


for index in range(10):
    if not os.fork():
        live(index)
for _ in range(10):
    os.wait()
