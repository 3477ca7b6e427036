"""Twenty naps of 7 ms. With "crowded", it loses its CPU 40 times before each of them."""

import os
import signal
import sys
import time


def nap():
    time.sleep(0.007)


def start_rival():
    os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
    parent, rival = os.getpid(), os.fork()
    while not rival:
        os.sched_yield()
        if os.getppid() != parent:
            os._exit(0)
    return rival


rival = start_rival() if "crowded" in sys.argv else None
time.sleep(0.3)  # start-up may wait for the disk so often that it uses up the ration of snapshots
for _ in range(20):
    for _ in range(40 if rival else 0):
        os.sched_yield()
    nap()
if rival:
    os.kill(rival, signal.SIGKILL)
    os.wait()
