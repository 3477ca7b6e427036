"""Tracing changes neither a program's complexity nor its limits, and reports leave its cost out."""

import json

import pytest

from support import on_pythons
from support.traces import trees

# A copy of `text` needs twice its memory for a moment, so the peak tells whether one was made.
CONCATENATION = """
import sys, tracemalloc
SIZE = 1_000_000
def augmented():
    text = "a" * SIZE
    for _ in range(50):
        text += "b" * len("12")
    return text
def assigned():
    text = "a" * SIZE
    try:
        raise ValueError
    except ValueError:
        for _ in range(100):
            text = (
                text + "b"
            )
    return text
def generated():
    text = "a" * SIZE
    for _ in range(100):
        text += yield
    yield text
def sent():
    generator = generated()
    next(generator)
    return [generator.send("b") for _ in range(100)][-1]
for function in (augmented, assigned, sent):
    tracemalloc.start()
    text = function()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert text == "a" * SIZE + "b" * 100
    assert peak < 1.5 * SIZE, function

def shared():
    text = "a" * SIZE
    other = text
    text += "b"
    text += "\\u20ac"
    assert (len(other), text[-3:]) == (SIZE, "ab\\u20ac")
    assert not sys._getframe().f_trace_opcodes
shared()

def through_c():
    import numpy
    def wrap(text, more):
        return numpy.array([text], dtype=object)
    text, more = "a" * SIZE, "b"
    array = wrap(text, more)
    text = array + more
    assert (len(array[0]), len(text[0])) == (SIZE, SIZE + 1)
through_c()
"""


@pytest.mark.parametrize("options", [[], ["--lines"]])
def test_a_string_is_still_extended_in_place(trace, python, options):
    capture = trace(python, "-c", CONCATENATION, options=["-q", *options])
    assert capture.counts()["generated"] == 102  # the last is its closing


# Prints how many bytes of the C stack a recursion takes.
STACK_USE = """
import functools, sys
sys.setrecursionlimit(10**6)
def stack_pointer():
    with open("/proc/thread-self/syscall") as file:
        return int(file.read().split()[-2], 16)
@functools.lru_cache(None)
def descend(n):
    return descend(n - 1) if n else stack_pointer()
print(stack_pointer() - descend(9000))
"""


@on_pythons("3.8", "3.10", "system")
def test_a_deep_recursion_takes_no_more_stack(trace, processes, python):
    plain = int(processes.run(python, "-c", STACK_USE).stdout)
    capture = trace(python, "-c", STACK_USE, options=["-q"])
    assert 0 <= int(capture.result.stdout) - plain < 0.02 * (8 << 20)
    assert capture.counts()["descend"] == 9001


RANKING = """
import gc
def leaf(x): return x
def many_small():
    for i in range(100_000): len(()), leaf(i)
def collects():
    cycles = [[] for _ in range(20_000)]
    gc.collect()
many_small(), collects()
"""


@on_pythons("3.8", "system", "3.13", "3.14t")
def test_the_cost_of_each_call_is_measured_and_left_out(trace, pyweft, python):
    capture = trace(python, "-c", RANKING, options=["-F", "many_small", "-F", "collects"])
    assert "Tracing itself took about" in capture.result.stderr
    report = json.loads(pyweft.output("report", "--json"))
    rows = {row["name"]: row for row in report["functions"]}
    assert not {"python_loop", "c_loop", "f", "pyweft"} & set(
        rows
    )  # which the agent calls to measure
    assert report["overhead_ns"] > 200_000 * 10
    traced_ns = sum(call.duration_ns for call in trees(capture.export("-D", 1)))
    assert report["total_ns"] + report["overhead_ns"] == traced_ns
    (group,) = json.loads(pyweft.output("report", "--by", "process", "--json"))["groups"]
    assert group["work_ns"] == report["total_ns"]
    assert rows["gc.collect"]["self_ns"] < rows["gc.collect"]["total_ns"]
    assert rows["[garbage collection]"]["calls"] == sum(
        record["type"] == "event" and record["name"] == "gc"
        for record in capture.export("--filter", "collects")
    )


LINES = """
def count():
    for i in range(100_000):
        last = i
count()
"""


@on_pythons("3.8", "3.10", "system", "3.13", "3.14t")
def test_the_cost_of_each_line_is_measured_and_left_out(trace, pyweft, python):
    capture = trace(python, "-c", LINES, options=["-F", "count", "--lines"])
    report = json.loads(pyweft.output("report", "--lines", "--json"))
    assert {row["line"]: row["hits"] for row in report["lines"]} == {3: 100_001, 4: 100_000}
    assert report["overhead_ns"] > 200_000 * 5
    (call,) = trees(capture.export("-D", 1))
    assert report["total_ns"] + report["overhead_ns"] == call.duration_ns
    assert sum(row["self_ns"] for row in report["lines"]) <= report["total_ns"]
