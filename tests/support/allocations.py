"""Reads sampled allocations, and drives workloads/allocating.py."""

import json
import signal
from math import sqrt
from typing import NamedTuple

from support import line_of, workload
from support.processes import finish, wait_until
from support.stacks import Sample

MIB = 1 << 20
ALLOCATING = workload("allocating")
SMALL_LINE = line_of(ALLOCATING, "# small")


class Block(NamedTuple):
    size: int
    weight: int
    is_live: bool
    is_carried: bool
    stack: Sample


def blocks_of(capture, *view_flags):
    flags = view_flags or ["--frames", "all"]
    lines = capture.pyweft.output("export", capture.path, "-f", "jsonl", *flags).splitlines()
    return [
        Block(
            each["size"],
            each["weight_bytes"],
            "freed_ns" not in each,
            each.get("carried", False),
            Sample.parse({**each, "state": "cpu", "weight_ns": 0}),
        )
        for each in map(json.loads, lines)
        if each["type"] == "allocation"
    ]


def within(blocks, name):
    return [block for block in blocks if name in block.stack.names]


def small_objects(blocks):
    line = ("small_objects", SMALL_LINE)
    return [each for each in blocks if each.size == 200 and each.stack.lines[-1:] == [line]]


def large_sizes(blocks, is_live):
    return sorted(each.size for each in blocks if each.size >= MIB and each.is_live == is_live)


def standard_errors(blocks, truth):
    """How far their estimate is from the truth."""
    variance = sum(block.weight * (block.weight - block.size) for block in blocks)
    return (sum(block.weight for block in blocks) - truth) / sqrt(variance)


def allocating(python, compiler, *scenarios):
    return [python, "-B", ALLOCATING, compiler.library("allocator", "-w"), *scenarios]


def ask(target, expression):
    target.stdin.write(expression + "\n")
    target.stdin.flush()
    answer = target.stdout.readline()
    assert answer, finish(target)
    return answer.strip()


def await_hooks(target, original):
    wait_until(lambda: ask(target, "hooks()") != original, "the hooks are in")


def await_no_hooks(target, original):
    wait_until(lambda: ask(target, "large_object() and hooks()") == original, "the hooks are out")


def stop(recorder):
    recorder.send_signal(signal.SIGINT)
    result = finish(recorder)
    assert result.returncode == 0, result.stderr
