"""Measures pyweft against its targets. Exits with 1 if one is missed, or a measurement fails."""

from __future__ import annotations

import argparse
import sys
import tempfile
import time
import traceback
from pathlib import Path

from bench import markdown, table
from bench.harness import ROOT, Bench, Unavailable, default_python
from bench.measurements import MEASUREMENTS
from bench.table import Row, not_measured


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python3 -m bench", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(MEASUREMENTS))
    parser.add_argument("--pyweft", type=Path, default=ROOT / "build" / "pyweft")
    parser.add_argument("--python", type=Path, default=default_python(), help="the one to profile")
    parser.add_argument("--scale", type=float, default=1, help="multiplies every duration")
    parser.add_argument(
        "--write", type=Path, metavar="PAGE", help="replace the tables of docs/performance.md"
    )
    arguments = parser.parse_args()
    if arguments.write and not arguments.write.is_file():
        parser.error(f"{arguments.write} is not a file")
    for name in arguments.names or MEASUREMENTS:
        if name not in MEASUREMENTS:
            parser.error(f"no measurement is named {name}; there are {', '.join(MEASUREMENTS)}")
        if arguments.write and not markdown.has_place(arguments.write, name):
            parser.error(f"{arguments.write} has no <!-- bench: {name} --> and <!-- end -->")
    return arguments


def run(bench: Bench, name: str) -> list[Row]:
    """Prints the rows as they come. A failure becomes a row, so that the other measurements run."""
    rows: list[Row] = []

    def add(row: Row) -> None:
        rows.append(row)
        table.print_row(row)

    start = time.monotonic()
    table.print_heading(name)
    try:
        for row in MEASUREMENTS[name](bench):
            add(row)
    except Unavailable as reason:
        add(not_measured(name, str(reason)))
    except Exception:
        traceback.print_exc()
        add(Row(name, "failed", met=False))
    print(f"  ({time.monotonic() - start:.0f} s)", flush=True)
    return rows


def main() -> int:
    arguments = parse_arguments()
    missed = False
    with tempfile.TemporaryDirectory(prefix="pyweft-bench-") as directory:
        pyweft, python = arguments.pyweft.absolute(), arguments.python.absolute()
        bench = Bench(pyweft, python, Path(directory), arguments.scale)
        machine = bench.describe()
        print(machine)
        if arguments.write:
            markdown.replace(arguments.write, "machine", machine)
        for name in arguments.names or MEASUREMENTS:
            rows = run(bench, name)
            missed |= any(row.met is False for row in rows)
            if arguments.write:
                markdown.replace(arguments.write, name, markdown.table(name, rows))
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
