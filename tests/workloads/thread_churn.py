"""That many threads, one after another, each spend 1 ms in worker;spin."""

import sys
import threading
import time

from common import spin, tell


def worker(spent):
    start = time.thread_time_ns()
    spin(0.001)
    spent.append(time.thread_time_ns() - start)


def main(threads):
    spent = []
    for _ in range(threads):
        thread = threading.Thread(target=worker, args=(spent,))
        thread.start()
        thread.join()
    tell(worker_ns=sum(spent), threads_ns=time.process_time_ns() - time.thread_time_ns())


main(int(sys.argv[1]))
