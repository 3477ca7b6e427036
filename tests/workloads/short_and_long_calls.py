"""Takes turns in system calls that are shorter and longer than a tick, and prints their times."""

import os
import random
import time

from common import spin, tell


def short_call() -> None:
    os.urandom(1 << 19)


def long_call() -> None:
    os.urandom(3 << 20)


spent = {short_call: 0, long_call: 0}
while spent[short_call] < 1e9:
    function = long_call if random.random() < 0.1 else short_call
    start = time.thread_time_ns()
    function()
    spent[function] += time.thread_time_ns() - start
    spin(random.uniform(0, 0.002))
tell(**{function.__name__: total for function, total in spent.items()})
