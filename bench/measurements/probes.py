"""What probes cost a Python call: while nobody listens, and with LTTng beside a C tracepoint."""

from __future__ import annotations

import os
import time
from statistics import median
from subprocess import PIPE, Popen
from typing import Iterator

from bench.harness import PROGRAMS, ROOT, Bench, Unavailable, find_tool
from bench.table import Row, not_measured

PROGRAM = PROGRAMS / "calls.py"
PAIRS, TURNS = 15, 100
# Root's session daemon is the machine's, whatever LTTNG_HOME says, so it gets a /run of its own.
OWN_RUN = 'mount -t tmpfs none /run && mount -t tmpfs none /dev/shm && echo && exec "$@"'


def enabled_times(bench: Bench, probed: list[object]) -> tuple[float, float]:
    """Of a Python call and of two C tracepoints, into a ring that nobody writes to disk."""
    home: list[object] = ["env", f"LTTNG_HOME={bench.directory}"]
    daemon = [*home, find_tool("lttng-sessiond"), "--no-kernel", "--quiet"]
    is_root = os.geteuid() == 0
    if is_root:
        daemon = ["unshare", "--mount", "sh", "-c", OWN_RUN, "sh", *daemon]
    plain = bench.compile("tracepoint", f"-I{ROOT / 'src'}", "-llttng-ust", "-ldl")
    with bench.start(*daemon) as process:
        try:
            if is_root and process.stdout and process.stdout.readline():
                home += ["nsenter", f"--target={process.pid}", "--mount"]
            lttng = [*home, "lttng", "--no-sessiond"]
            for _ in range(100):
                if "created" in bench.run(*lttng, "create", "bench", "--snapshot", check=False):
                    break
                time.sleep(0.1)
            bench.run(*lttng, "enable-event", "-u", "cpython:function__*")
            bench.run(*lttng, "start")
            return float(bench.run(*home, *probed)), float(bench.run(*home, plain, PROGRAM))
        finally:
            process.terminate()


def start_turns(command: list[object]) -> Popen[str]:
    return Popen([str(word) for word in command], stdin=PIPE, stdout=PIPE, text=True)


def take_turn(process: Popen[str]) -> float:
    assert process.stdin and process.stdout
    print(file=process.stdin, flush=True)
    return float(process.stdout.readline())


def idle_cost(bench: Bench, probes: list[object]) -> float:
    """A machine's speed drifts by far more than 1%, so two processes take turns of milliseconds."""
    program: list[object] = [bench.python, PROGRAMS / "turns.py"]
    with start_turns(program) as bare, start_turns([*probes, *program]) as idle:
        return median(take_turn(idle) / take_turn(bare) for _ in range(TURNS)) - 1


def measure(bench: Bench) -> Iterator[Row]:
    probes: list[object] = [bench.pyweft, "probes", "-q", "--lttng", "--usdt", "--"]
    costs = [idle_cost(bench, probes) for _ in range(bench.scaled(PAIRS))]
    added, spread = median(costs), f"pairs {min(costs):+.1%} to {max(costs):+.1%}"
    yield Row("none enabled: time added", f"{added:.1%}", "< 1%", added < 0.01, spread)

    program: list[object] = [bench.python, PROGRAM, 8]
    probed = [*probes, *program]
    bare = float(bench.run(*program))
    try:
        if not bench.pyweft.with_name("libpyweft-lttng.so").exists():
            raise Unavailable("pyweft was built without liblttng-ust")
        python, plain = enabled_times(bench, probed)
    except Unavailable as reason:
        yield not_measured("LTTng enabled", str(reason))
        return
    note = f"two plain C tracepoints take {plain:.0f} ns"
    yield Row("LTTng entry and return: added to a call", f"{python - bare:.0f} ns", note=note)
