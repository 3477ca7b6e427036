"""Leaks and copied pages of real processes are traced to their lines, also by top and watch."""

import re

import pytest

from support import line_of, on_backends, workload
from support.memory_lines import marked_line, record_source
from support.native import SOURCES
from support.processes import environment
from support.receiver import PATHS, Receiver, otlp_profiles, pprof_text
from support.watching import Watch

LEAKING = """
import leaky
for number in range(10_000):
    leaky.scale(number)  # here
    bytes(8000)
"""

FORKING = """
import os, time
rows = [str(number) * 10 for number in range(300_000)]
def private():
    with open("/proc/self/smaps_rollup") as file:
        return sum(1024 * int(line.split()[1]) for line in file if "Private_Dirty" in line)
for _ in range(3):
    if not os.fork():
        time.sleep(0.1)
        before = private()
        sum(map(len, rows))  # here
        os.write(1, b"copied=%d\\n" % (private() - before))
        os._exit(0)
    os.wait()
"""


def test_a_leak_in_a_c_extension(pyweft, python, compiler):
    library = compiler.library("leaky", "-g", python.include_flag)
    capture = record_source(
        pyweft, "auto", python, LEAKING, env=environment(PYTHONPATH=library.parent)
    )
    leak = capture.topic("--memory")["live"]["lines"][0]
    assert (leak["function"], leak["line"]) == ("scale", line_of(SOURCES / "leaky.c", "malloc("))
    assert [frame["line"] for frame in leak["frames"] if frame["kind"] == "python"] == [4]
    assert leak["total_bytes"] == pytest.approx(80e6, abs=4.5 * leak["error_bytes"])
    assert leak["error_bytes"] < 20e6


@on_backends("bpf", "in-process")
def test_workers_that_only_read_a_shared_list(pyweft, backend, python):
    capture = record_source(pyweft, backend, python, FORKING)
    copied = sum(map(int, re.findall(r"copied=(\d+)", capture.result.stdout)))
    assert marked_line(capture, "touched")["total_bytes"] == pytest.approx(copied, rel=0.22)


def test_top(pyweft, python):
    flags = "--memory", "--mode", "peak", "--frames", "python", "--delay", "200ms"
    program = "def hold():\n    return bytes(50_000_000)\nhold()\nimport time; time.sleep(0.5)"
    text = pyweft.output("top", *flags, "--", python, "-c", program)
    assert re.search(r"RSS \S+ MB\npeak mode", text)
    assert re.search(r"% +50.0 MB +50.0 MB +hold", text.rpartition("FUNCTION")[2])


def test_watch_pushes_heap_profiles(pyweft, python, processes):
    """What is in use includes what earlier intervals allocated."""
    program = (
        "import common, time\ncommon.await_profiler()\nkept = []\n"
        "def keep():\n    kept.append(bytes(10_000_000))\n"
        "while True:\n    keep()\n    time.sleep(0.2)"
    )
    target = processes.start_ready(
        python, "-c", program, env=environment(PYTHONPATH=workload("common").parent)
    )
    with Receiver() as receiver:
        urls = "--pyroscope", receiver.start().url, "--otlp", receiver.url
        watch = Watch(pyweft, python, "--memory", "--frames", "python", *urls, target=target)
        watch.await_captures(5)
        watch.wait_until(lambda: not watch.spooled(), "the spool is empty")
        watch.stop()
    sent = {name: [r for r in receiver.accepted if r.path == PATHS[name]] for name in PATHS}
    kept = {}
    for profile in otlp_profiles(processes, sent["otlp"]):
        amounts = [amount for stack, amount in profile["samples"] if stack[-1]["name"] == "keep"]
        kept.setdefault(profile["type"], []).append(sum(amounts))
    assert max(kept["inuse_objects/count"]) == sum(kept["alloc_objects/count"]) > 1
    assert max(kept["inuse_space/bytes"]) == sum(kept["alloc_space/bytes"])
    merged = watch.merged().functions("--mode", "live")
    assert merged["keep"]["total_bytes"] == max(kept["inuse_space/bytes"])
    raw = pprof_text(processes, sent["pyroscope"][-1:], "-raw")
    assert "PeriodType: space bytes" in raw and "inuse_space/bytes" in raw
