"""The table of results."""

from __future__ import annotations

from typing import NamedTuple

COLUMNS = "{:<52} {:>14}  {:<12} {:<7} {}"


class Row(NamedTuple):
    what: str
    value: str
    target: str = ""
    met: bool | None = None
    note: str = ""


def not_measured(what: str, reason: str) -> Row:
    return Row(what, "-", note=f"not measured: {reason}")


def print_heading(name: str) -> None:
    print("\n" + COLUMNS.format(name, "measured", "target", "", "").rstrip(), flush=True)


def print_row(row: Row) -> None:
    verdict = {True: "met", False: "MISSED", None: ""}[row.met]
    line = COLUMNS.format(f"  {row.what}", row.value, row.target, verdict, row.note)
    print(line.rstrip(), flush=True)
