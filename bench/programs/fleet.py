"""A host's worth of Python: services with prefork workers, most of them idle most of the time.

Prints `ready` once there are COUNT processes. Each has a timer that fires every second. One request
in all takes 10 ms of CPU time in a span every 100 ms, and one worker is replaced every two seconds.
"""

from __future__ import annotations

import json
import os
import random
import select
import subprocess
import sys
import time

import pyweft

SERVICES = 10


@pyweft.span("GET /orders")
def handle_request() -> None:
    end = time.thread_time() + 0.01
    while time.thread_time() < end:
        json.loads(json.dumps([{"id": row, "name": str(row)} for row in range(200)]))


def work(count: int) -> None:
    while random.random() > 0.5 / count:
        select.select([], [], [], random.uniform(0.5, 1.5))
        if random.random() < 10 / count:
            handle_request()


def start_worker(count: int) -> None:
    if not os.fork():
        work(count)
        os._exit(0)


def serve(count: int) -> None:
    for _ in range(count // SERVICES - 1):
        start_worker(count)
    print(flush=True)
    while os.wait():
        start_worker(count)


def main(count: int) -> None:
    for _ in range(SERVICES):
        command = [sys.executable, "-S", __file__, str(count), "service"]
        service = subprocess.Popen(command, stdout=subprocess.PIPE)
        assert service.stdout
        service.stdout.readline()
    print("ready", flush=True)


(serve if sys.argv[2:] else main)(int(sys.argv[1]))
