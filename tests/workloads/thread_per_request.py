"""Each of many threads spends 2 ms in `read`, in the kernel, in the midst of 6 ms of `compute`.

When it reads is random, since on a busy CPU a thread tends to start just after a tick.
"""

import os
import random
import threading
import time

from common import tell

spent = {"read": 0, "threads": 0}


def read() -> None:
    end = time.thread_time() + 0.002
    while time.thread_time() < end:
        os.urandom(1 << 15)


def compute(seconds: float) -> None:
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        for _ in range(20000):
            pass


def request() -> None:
    lead = random.uniform(0, 0.004)
    compute(lead)
    start = time.thread_time_ns()
    read()
    spent["read"] += time.thread_time_ns() - start
    compute(0.006 - lead)
    spent["threads"] += time.thread_time_ns()


for _ in range(500):
    thread = threading.Thread(target=request)
    thread.start()
    thread.join()
tell(**spent)
