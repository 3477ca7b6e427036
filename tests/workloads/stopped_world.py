"""On a free-threaded build, `collector` stops the world ten times, and `worker` has to wait.

`sleeper` is asleep anyway. Prints how long `worker` was stopped, by its own clock. The collections
take longer, since `worker` runs in the middle of each and may keep `collector` from its CPU.
"""

import functools
import gc
import operator
import resource
import threading
import time

from common import tell

KEPT = [[number] for number in range(400000)]
finished = threading.Event()
collections, sleeps = [], []  # when each began and ended


def worker():
    """Notes the rounds in which it slept. It cannot be stopped between the readings of one map."""
    readers = (time.monotonic_ns, functools.partial(resource.getrusage, resource.RUSAGE_THREAD))
    start, before = map(operator.call, readers)
    is_last = False
    while not is_last:
        is_last = len(collections) == 10
        for _ in range(5000):
            pass
        end, after = map(operator.call, readers)
        if after.ru_nvcsw > before.ru_nvcsw:
            sleeps.append((start, end))
        start, before = end, after


def sleeper():
    finished.wait()


def collector():
    for _ in range(10):
        time.sleep(0.02)
        start = time.monotonic_ns()
        gc.collect()
        collections.append((start, time.monotonic_ns()))
    finished.set()


gc.disable()
threads = [threading.Thread(target=role) for role in (worker, sleeper, collector)]
for thread in threads:
    thread.start()
for thread in threads:
    thread.join()
# A stop by ptrace counts as a sleep too, so only those that overlap a collection are taken.
tell(
    stopped_ns=sum(
        end - start
        for start, end in sleeps
        if any(start < ended and began < end for began, ended in collections)
    )
)
