"""One of two threads keeps the GIL while it takes turns on a CPU with another process."""

import ctypes
import os
import threading
import time

from common import tell

give_way = ctypes.PyDLL(None).sched_yield  # which keeps the GIL


def take_turns(end):
    while time.monotonic() < end:
        for _ in range(500):
            pass
        give_way()


def holder():
    start = time.monotonic_ns()
    take_turns(end)
    tell(holder=threading.get_native_id(), held_ns=time.monotonic_ns() - start)


os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
end = time.monotonic() + 1
if not os.fork():
    take_turns(end)
    os._exit(0)
thread = threading.Thread(target=holder)
thread.start()
thread.join()
os.wait()
