"""Works on one CPU with a rival, and then sleeps. Prints how long each took.

With the argument `napping`, the work has waits that are too brief for most polls to find.
"""

import os
import sys
import time

from common import spin, tell


def work():
    for _ in range(50):
        spin(0.01)
        if sys.argv[1] == "napping":
            time.sleep(1e-6)


def rest():
    time.sleep(1)


os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
if not os.fork():
    spin(0.5)
    os._exit(0)
for phase in (work, rest):
    start = time.monotonic_ns()
    phase()
    tell(**{phase.__name__: time.monotonic_ns() - start})
os.wait()
