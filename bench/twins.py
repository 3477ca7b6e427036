"""Measures a slowdown with two forks of one process, which take short turns on one CPU.

A profiler is attached to one of them. Switching it on and off within one process would miss part
of the cost: a pause stops neither the in-process timers nor the hooks on the allocator.
"""

from __future__ import annotations

import contextlib
import os
import random
import socket
from pathlib import Path
from typing import Callable, ContextManager, Iterator, NamedTuple, Sequence

from bench.estimate import Estimate, Round, estimate
from bench.harness import PROGRAMS, Bench, Failure, Unavailable

TURN_NS = 25_000_000  # longer than pyweft sleeps, so that its own work falls into the turns


class Twin:
    """A fork of programs/twin_server.py. It exits when the connection is closed."""

    def __init__(self, address: Path) -> None:
        with socket.socket(socket.AF_UNIX) as connection:
            connection.connect(str(address))
            self.stream = connection.makefile("rw")
        self.pid = self.read()

    def read(self) -> int:
        line = self.stream.readline()
        if not line:
            raise Failure("a twin has exited")
        return int(line)

    def ask(self, request: str, argument: object) -> int:
        print(request, argument, file=self.stream, flush=True)
        return self.read()

    def close(self) -> None:
        self.stream.close()


# It is called with True before each turn of the profiled twin, and with False after it.
Switch = Callable[[bool], None]


class Tool(NamedTuple):
    name: str
    attach: Callable[[Twin], ContextManager[Switch]]
    rounds: int  # each has new twins
    turns: int  # of each twin at each job, in a round


def padding(seed: int) -> str:
    """A statement that gives a round its own layout of blocks and holes in malloc's heap.

    The layout decides whether glibc returns a job's arrays to the kernel after each step, which
    doubles NumPy's time. Any allocation can tip that either way, and loading an agent makes some.
    """
    chance = random.Random(seed)
    sizes = [int(2 ** chance.uniform(9, 16)) for _ in range(chance.randrange(1, 64))]
    return f"padding = [bytearray(size) for size in {sizes}][::2]"


def run_round(address: Path, jobs: Sequence[str], tool: Tool, number: int) -> Round:
    """Which twin is forked first, and which takes the first turn, changes from round to round."""
    with contextlib.closing(Twin(address)) as older, contextlib.closing(Twin(address)) as younger:
        profiled, bare = (older, younger) if number % 2 else (younger, older)
        order = (profiled, bare) if number // 2 % 2 else (bare, profiled)
        for twin in order:
            twin.ask("exec", padding(number))
        counts = {
            job: max(1, round(TURN_NS / min(twin.ask(job, 1) for twin in order))) for job in jobs
        }
        with tool.attach(profiled) as switch:

            def take_turns(job: str, count: int) -> float:
                times = {}
                for twin in order:
                    switch(twin is profiled)
                    times[twin] = twin.ask(job, count)
                return times[profiled] / times[bare]

            for job in jobs:  # the profiler meets each thread and library
                take_turns(job, counts[job] // 2)
            return {job: [take_turns(job, counts[job]) for _ in range(tool.turns)] for job in jobs}


@contextlib.contextmanager
def serve(bench: Bench, python: Path, module: str) -> Iterator[tuple[Path, list[str]]]:
    """Gives the server's address and its jobs.

    Meanwhile this process and the profilers that it starts keep off the twins' CPU, because a twin
    cannot move out of their way as an ordinary program would.
    """
    cpus = os.sched_getaffinity(0)
    if len(cpus) < 2:
        raise Unavailable("it needs two CPUs")
    if not python.exists():
        raise Unavailable(f"{python} is missing; make bench installs it")
    address = bench.directory / "twins.socket"
    address.unlink(missing_ok=True)
    command = [python, "-B", PROGRAMS / "twin_server.py", module, address]
    with bench.start("env", "OPENBLAS_NUM_THREADS=1", *command) as server:
        try:
            assert server.stdout
            jobs = server.stdout.readline().split()
            if not jobs:
                raise Failure(f"the jobs of {module}.py could not be set up")
            os.sched_setaffinity(0, cpus - {max(cpus)})
            yield address, jobs
        finally:
            os.sched_setaffinity(0, cpus)
            server.kill()


def compare(
    bench: Bench, python: Path, module: str, tools: Sequence[Tool]
) -> dict[Tool, Estimate | Unavailable]:
    """Runs the jobs of a module in programs/. The tools' rounds are interleaved."""
    rounds: dict[Tool, list[Round]] = {tool: [] for tool in tools}
    missing: dict[Tool, Unavailable] = {}
    with serve(bench, python, module) as (address, jobs):
        for number in range(bench.scaled(max(tool.rounds for tool in tools))):
            for tool in tools:
                if tool not in missing and number < bench.scaled(tool.rounds):
                    try:
                        rounds[tool].append(run_round(address, jobs, tool, number))
                    except Unavailable as reason:
                        missing[tool] = reason
    return {tool: missing.get(tool) or estimate(rounds[tool]) for tool in tools}
