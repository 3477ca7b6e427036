"""`starved` loses its CPU to a real-time child just before it sleeps. `spared` runs next.

Prints how long each has waited for a CPU.
"""

import os
import time

from common import spin, tell


def off_cpu_ns():
    return time.monotonic_ns() - time.thread_time_ns()


def starved():
    spin(0.01)
    os.write(writer, b"x")


def spared():
    spin(0.01)


reader, writer = os.pipe()
os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
if not (child := os.fork()):
    os.close(writer)
    while os.read(reader, 1):
        spin(0.03)
    os._exit(0)
os.sched_setscheduler(child, os.SCHED_FIFO, os.sched_param(1))
totals = {"starved": 0, "spared": 0}
for function in [starved, spared] * 8:
    before = off_cpu_ns()
    function()
    totals[function.__name__] += off_cpu_ns() - before
    time.sleep(0.05)
os.close(writer)
os.wait()
tell(**totals)
