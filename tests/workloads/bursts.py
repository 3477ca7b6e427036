"""CPU time is in `work`, in bursts of 100 us between sleeps.

An argument says how many children spin meanwhile.
"""

import os
import sys
import time


def work():
    end = time.perf_counter() + 0.0001
    while time.perf_counter() < end:
        pass


def nap():
    time.sleep(0.0005)


parent = os.getpid()
for _ in range(int(sys.argv[1]) if sys.argv[1:] else 0):
    if not os.fork():
        while os.getppid() == parent:
            pass
        os._exit(0)

for _ in range(3000):
    work()
    nap()
