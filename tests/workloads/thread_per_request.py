"""Each of many threads spends about 2 ms in `read`, in the kernel, and then 5 ms in `compute`."""

import os
import threading
import time

from common import tell

spent = {"read": 0, "threads": 0}


def read() -> None:
    end = time.thread_time() + 0.002
    while time.thread_time() < end:
        os.urandom(1 << 15)


def compute() -> None:
    end = time.thread_time() + 0.005
    while time.thread_time() < end:
        for _ in range(20000):
            pass


def request() -> None:
    start = time.thread_time_ns()
    read()
    spent["read"] += time.thread_time_ns() - start
    compute()
    spent["threads"] += time.thread_time_ns()


for _ in range(500):
    thread = threading.Thread(target=request)
    thread.start()
    thread.join()
tell(**spent)
