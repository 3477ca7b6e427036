"""40 threads wake 200 times each, and do next to nothing. Prints their CPU time in all."""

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
tell(cpu_ns=sum(used))
