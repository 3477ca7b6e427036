"""What 10,000 suspended asyncio tasks add to pyweft's own CPU time, and to a dump."""

from __future__ import annotations

import resource
from typing import Iterator

from bench.harness import PROGRAMS, Bench
from bench.table import Row

TASKS = 10_000
SECONDS = 10


def cpu_seconds(bench: Bench, *command: object) -> float:
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    bench.run(*command)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def costs(bench: Bench, tasks: int, seconds: float) -> tuple[float, float]:
    record = [*bench.record_command("in-process", 997), "--no-symbolize", "-d", seconds]
    with bench.start(bench.python, PROGRAMS / "idle_tasks.py", tasks) as program:
        try:
            assert program.stdout
            program.stdout.readline()
            return (
                cpu_seconds(bench, *record, "-p", program.pid),
                cpu_seconds(bench, bench.pyweft, "dump", "--no-symbolize", "-p", program.pid),
            )
        finally:
            program.kill()


def measure(bench: Bench) -> Iterator[Row]:
    seconds = SECONDS * bench.scale
    few, many = costs(bench, 0, seconds), costs(bench, TASKS, seconds)
    share = (many[0] - few[0]) / seconds
    note = f"of a core, beyond the {few[0] / seconds:.1%} with none"
    yield Row("record, 10,000 suspended tasks", f"{share:.1%}", "< 3%", share < 0.03, note)
    yield Row(
        "dump, the same", f"{many[1]:.2f} s", "< 1 s", many[1] < 1, f"{few[1]:.2f} s with none"
    )
