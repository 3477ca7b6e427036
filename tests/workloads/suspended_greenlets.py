"""Greenlets that are suspended in known places. It needs only the greenlet module.

Prints each one's stack as Python itself gives it. After a line of input, `endpoint` is suspended
for 321 ms, four times in a row, each time in a new greenlet and in a span.
"""

import gc
import json
import sys
import time

import greenlet

import pyweft

main = greenlet.getcurrent()


def wait():
    main.switch()


def idle():
    wait()


def through_c(table):
    sorted([table], key=lambda _: next(generate()))


def generate():
    yield wait()


def endpoint():
    with pyweft.span("request"):
        start_ns = time.monotonic_ns()
        main.switch()
        return time.monotonic_ns() - start_ns


def stack_of(frame):
    return [*stack_of(frame.f_back), [frame.f_code.co_name, frame.f_lineno]] if frame else []


def start(function, *arguments):
    started = greenlet.greenlet(function)
    started.switch(*arguments)
    return started


waiting = [start(idle) for _ in range(20)]
gc.freeze()
waiting.append(start(through_c, "orders"))
gc.collect()
waiting += [start(idle), start(int), greenlet.greenlet(idle)]
print(
    "ready", json.dumps([stack_of(each.gr_frame) for each in waiting if each]), sep="\n", flush=True
)
sys.stdin.readline()
awaited_ns = 0
for generation in (None, 0, 1, None):
    request = start(endpoint)
    if generation is not None:
        gc.disable()
        survivors = [[] for _ in range(4000)]
        gc.collect(generation)
        gc.enable()
    time.sleep(0.321)
    awaited_ns += request.switch()
print(f"awaited_ns={awaited_ns}", flush=True)
