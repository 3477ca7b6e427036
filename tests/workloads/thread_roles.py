"""left and right compete for the GIL, packer computes without it, and sleeper waits for them.

Prints each one's thread id, packer's CPU time, and for how long sleeper waited.
"""

import os
import sys
import threading
import time
import zlib

from common import duration, repeat_for, spin, tell

NOISE = os.urandom(1 << 21)


def left():
    spin(duration())


def right():
    spin(duration())


def packer():
    start = time.thread_time_ns()
    for _ in repeat_for(duration()):
        zlib.compress(NOISE)
    tell(packer_ns=time.thread_time_ns() - start)


def sleeper(finished):
    start = time.monotonic_ns()
    finished.acquire()
    tell(sleeper_ns=time.monotonic_ns() - start)


def main():
    sys.setswitchinterval(0.025)  # a waiter wakes this often, and runs without the GIL
    finished = threading.Lock()
    finished.acquire()
    waiter = threading.Thread(name="sleeper", target=sleeper, args=(finished,))
    workers = [threading.Thread(name=role.__name__, target=role) for role in (left, right, packer)]
    for thread in (waiter, *workers):
        thread.start()
    for thread in workers:
        thread.join()
    finished.release()
    waiter.join()
    tell(**{thread.name: thread.native_id for thread in (waiter, *workers)})


main()
