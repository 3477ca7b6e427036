"""A process and its descendants, as /proc shows them."""

from __future__ import annotations

import os
from pathlib import Path


def stat_fields(pid: int) -> list[str]:
    return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()


def cpu_seconds(pid: int, with_children: bool = True) -> float:
    """The children are those that it has waited for."""
    return sum(map(int, stat_fields(pid)[11 : 15 if with_children else 13])) / os.sysconf(
        "SC_CLK_TCK"
    )


def read_parents() -> dict[int, int]:
    parents = {}
    for entry in map(int, filter(str.isdigit, os.listdir("/proc"))):
        try:
            parents[entry] = int(stat_fields(entry)[1])
        except OSError:
            continue
    return parents


def children_of(pid: int) -> list[int]:
    return [child for child, parent in read_parents().items() if parent == pid]


def family(pid: int) -> list[int]:
    members, parents = [pid], read_parents()
    for member in members:
        members += [child for child, parent in parents.items() if parent == member]
    return members


def resident_megabytes(pid: int) -> float:
    return int(stat_fields(pid)[21]) * os.sysconf("SC_PAGE_SIZE") / 1e6
