"""Two threads hash without the GIL. On one CPU, each is ready while the other runs.

They never block, so it prints all their time off a CPU: in the queue, or in a stop of ptrace.
"""

import hashlib
import threading
import time

from common import tell

start, queued = threading.Barrier(2), []


def queued_ns():
    return time.monotonic_ns() - time.thread_time_ns()


def hasher():
    before = queued_ns()
    hashlib.pbkdf2_hmac("sha256", b"key", b"salt", 1000000)
    queued.append(queued_ns() - before)


def main():
    start.wait()
    hasher()


threads = [threading.Thread(target=main) for _ in range(2)]
for thread in threads:
    thread.start()
for thread in threads:
    thread.join()
tell(queued_ns=sum(queued))
