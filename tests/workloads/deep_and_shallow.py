"""Two functions take turns, one of which makes 900 calls through C. Prints each one's CPU time."""

import random
import sys
import time

from common import spin, tell

sys.setrecursionlimit(10000)
used = {"deep": 0, "shallow": 0}


def work():
    spin(random.uniform(0.0003, 0.008))  # a fixed time could run in step with the timer


class Layer:
    def __call__(self, depth):
        return self(depth - 1) if depth else work()


def deep():
    Layer()(900)


def shallow():
    work()


def timed(function):
    start = time.thread_time_ns()
    function()
    used[function.__name__] += time.thread_time_ns() - start


for _ in range(400):
    timed(deep)
    timed(shallow)
tell(**used)
