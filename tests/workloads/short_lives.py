"""Half of the work is in a thread or a child for each request of 5 ms. Prints CPU times."""

import os
import resource
import sys
import threading
import time

from common import spin, tell

CLOCKS = os.pipe()  # each child's CPU time


def request():
    spin(0.005)


def housekeeping():
    spin(0.005)


def in_thread():
    thread = threading.Thread(target=request)
    thread.start()
    thread.join()


def in_child():
    if not os.fork():
        request()
        os.write(CLOCKS[1], b"%d " % time.thread_time_ns())
        os._exit(0)
    os.wait()


for _ in range(150):
    in_thread() if sys.argv[1] == "threads" else in_child()
    housekeeping()
os.close(CLOCKS[1])
children = sum(map(int, os.read(CLOCKS[0], 1 << 16).split()))
main = time.thread_time_ns()
tell(main=main, others=time.process_time_ns() - main + children)
reaped = resource.getrusage(resource.RUSAGE_CHILDREN)
tell(exits=max((reaped.ru_utime + reaped.ru_stime) * 1e9 - children, 0))
