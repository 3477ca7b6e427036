"""Usage: twin_server.py MODULE SOCKET

Sets up those of the module's JOBS whose libraries are installed, and prints their names. Then it
forks a twin for each connection. A twin keeps to one CPU, sends its pid, and answers each line:

    JOB COUNT        runs one step to warm the caches, and sends the nanoseconds of COUNT more
    exec STATEMENT   runs the statement, and sends 0
"""

from __future__ import annotations

import contextlib
import importlib
import os
import socketserver
import sys
import time
from typing import Callable

STEPS: dict[str, Callable[[], object]] = {}


def time_steps(step: Callable[[], object], count: int) -> int:
    step()
    start = time.perf_counter_ns()
    for _ in range(count):
        step()
    return time.perf_counter_ns() - start


class Twin(socketserver.StreamRequestHandler):
    def handle(self) -> None:
        os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
        self.wfile.write(b"%d\n" % os.getpid())
        variables: dict[str, object] = {}
        for line in self.rfile:
            name, _, argument = line.decode().partition(" ")
            if name == "exec":
                exec(argument, variables)
            self.wfile.write(
                b"%d\n" % (0 if name == "exec" else time_steps(STEPS[name], int(argument)))
            )


class Server(socketserver.ForkingMixIn, socketserver.UnixStreamServer):
    pass


for job, set_up in importlib.import_module(sys.argv[1]).JOBS.items():
    with contextlib.suppress(ImportError):
        STEPS[job] = set_up()
with Server(sys.argv[2], Twin) as server:
    print(*STEPS, flush=True)
    server.serve_forever()
