"""Cgroups of a test's own."""

import contextlib
import os
from pathlib import Path

import pytest


@contextlib.contextmanager
def small_memory_cgroup():
    """A memory cgroup of 48 MB, inside the one that the tests run in."""
    groups = dict(line.split(":", 2)[1:] for line in Path("/proc/self/cgroup").read_text().split())
    is_old = "memory" in groups
    parent = f"memory{groups['memory']}" if is_old else f".{groups['']}"
    group = Path("/sys/fs/cgroup", parent, f"pyweft-test-{os.getpid()}")
    try:
        group.mkdir()
        (group / ("memory.limit_in_bytes" if is_old else "memory.max")).write_text("48M")
        (group / ("memory.swappiness" if is_old else "memory.swap.max")).write_text("0")
    except OSError as error:
        if group.exists():
            group.rmdir()
        pytest.skip(f"no memory cgroup can be made here: {error}")
    try:
        yield group
    finally:
        group.rmdir()
