"""40 threads wake 200 times each, and do next to nothing. Prints their CPU time in all.

`within` is up to their last line, and `around` includes what the kernel takes to end them.
"""

import os
import threading
import time

from common import tell

used = []


def doze():
    for _ in range(200):
        time.sleep(0.0025)
        sum(range(1000))
    used.append(time.thread_time_ns())


threads = [threading.Thread(target=doze) for _ in range(40)]
for thread in threads:
    thread.start()
for thread in threads:
    thread.join()
while len(os.listdir("/proc/self/task")) > 1:
    time.sleep(0.001)
tell(within=sum(used), around=time.process_time_ns() - time.thread_time_ns())
