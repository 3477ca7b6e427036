"""A master with two workers and a `cat`. A line with a worker's number has it call `handle` once.

`fork` adds a worker, and `thread` has a new thread of the master call it.
"""

import os
import subprocess
import sys
import threading

workers = []
answers, answering = os.pipe()


def handle():
    sorted(())


def work(requests):
    os.write(answering, b".")
    while os.read(requests, 1):
        handle()
        os.write(answering, b".")
    os._exit(0)


def add_worker():
    requests, requesting = os.pipe()
    workers.append(requesting)
    if not os.fork():
        for fd in workers:
            os.close(fd)
        work(requests)


def help_out():
    handle()
    os.write(answering, b".")
    threading.Event().wait()


for _ in range(2):
    add_worker()
    os.read(answers, 1)
cat = subprocess.Popen(["cat"], stdin=subprocess.PIPE)
print("ready", flush=True)
for line in sys.stdin:
    if line == "fork\n":
        add_worker()
    elif line == "thread\n":
        threading.Thread(target=help_out, name="helper", daemon=True).start()
    else:
        os.write(workers[int(line)], b".")
    os.read(answers, 1)
    print("done", flush=True)
