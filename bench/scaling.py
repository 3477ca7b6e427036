"""Measures pyweft's own CPU time and peak memory at a usual size and at ten times that.

It fails if either grows by more than the size does, with a margin for noise.
"""

from __future__ import annotations

import argparse
import contextlib
import json
import os
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

from bench.peak_memory import PeakMemory

ROOT = Path(__file__).resolve().parents[1]
SIZED = ROOT / "tests" / "workloads" / "sized.py"
WRITE_CHUNK = ROOT / "tests" / "write_chunk.py"
USUAL = {"depth": 500, "name": 1000, "threads": 200, "processes": 30, "rate": 1000, "seconds": 1}
USUAL_CHUNK_KILOBYTES = 260
WAYS = {
    "bpf": ["record", "--backend", "bpf"],
    "ptrace": ["record", "--backend", "ptrace"],
    "trace": ["trace"],
}
GROWTH_LIMIT = 15
LEAST_SECONDS = 0.02  # /proc counts hundredths

PAST = {"threads": 16_500, "processes": 8_300}  # the sizes of the BPF program's maps


class Cost(NamedTuple):
    seconds: float
    megabytes: float


def measure(*command: object) -> Cost:
    """Of that process alone: wait4 would add the target's, and the memory of this one."""
    process = subprocess.Popen([str(word) for word in command], stdout=subprocess.DEVNULL)
    proc, kilobytes = Path(f"/proc/{process.pid}"), 0
    while not os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOWAIT | os.WNOHANG):
        with contextlib.suppress(OSError):
            peak = re.search(r"VmHWM:\s*(\d+)", (proc / "status").read_text())
            kilobytes = max(kilobytes, int(peak[1])) if peak else kilobytes
        time.sleep(0.005)
    user, system = (proc / "stat").read_text().rpartition(")")[2].split()[11:13]
    if process.wait() != 0:
        sys.exit(f"{process.args!r} gave status {process.returncode}")
    return Cost((int(user) + int(system)) / os.sysconf("SC_CLK_TCK"), kilobytes / 1000)


def record(pyweft: Path, capture: Path, way: str, what: str, size: int) -> Cost:
    options = ["-r", size] if what == "rate" else []
    arguments = [what, size, 1] if what not in ("rate", "seconds") else ["depth", 20, 1]
    arguments[2] = size if what == "seconds" else 1
    target = [sys.executable, SIZED, *arguments]
    return measure(
        pyweft, *WAYS[way], "-q", "--no-symbolize", "-o", capture, *options, "--", *target
    )


def view(pyweft: Path, capture: Path) -> Cost:
    """This can be over before `measure` has looked. It has no child, so wait4's figures will do."""
    peak, before = PeakMemory(), os.times()
    export = [str(pyweft), "export", str(capture), "-f", "html", "--threads"]
    subprocess.check_call([*peak.prefix, *export], stdout=subprocess.DEVNULL)
    after = os.times()
    user = after.children_user - before.children_user
    return Cost(user + after.children_system - before.children_system, peak.megabytes())


def judge(row: str, *pairs: list[Cost]) -> bool:
    holds = True
    for small, large in pairs:
        row += f" | {small.seconds:5.2f} {large.seconds:5.2f} s"
        row += f" {small.megabytes:4.0f} {large.megabytes:4.0f} MB"
        holds &= large.seconds <= GROWTH_LIMIT * max(small.seconds, LEAST_SECONDS)
        holds &= large.megabytes <= GROWTH_LIMIT * small.megabytes
    print(row + ("" if holds else "  GROWS TOO FAST"), flush=True)
    return holds


def compare(pyweft: Path, capture: Path, what: str, way: str) -> bool:
    recording, viewing = [], []
    for size in (USUAL[what], 10 * USUAL[what]):
        recording.append(record(pyweft, capture, way, what, size))
        viewing.append(view(pyweft, capture))
    return judge(f"{what:<9} {USUAL[what]:>5} {way:<6}", recording, viewing)


def compare_chunks(pyweft: Path, capture: Path) -> bool:
    viewing = []
    for size in (USUAL_CHUNK_KILOBYTES, 10 * USUAL_CHUNK_KILOBYTES):
        subprocess.check_call([sys.executable, "-B", str(WRITE_CHUNK), str(capture), str(size)])
        viewing.append(view(pyweft, capture))
    return judge(f"{'chunk':<9} {USUAL_CHUNK_KILOBYTES:>5} {'kB':<6} | {'':<26}", viewing)


def go_past(pyweft: Path, capture: Path, what: str) -> bool:
    cost = record(pyweft, capture, "bpf", what, PAST[what])
    info = json.loads(subprocess.check_output([str(pyweft), "info", "--json", str(capture)]))
    lost = info["lost"].get("process", 0)
    notes = [note for note in info["notes"] if "no waits recorded" in note]
    print(f"{PAST[what]} {what}: {cost.seconds:.2f} s, {cost.megabytes:.0f} MB")
    print(f"  {lost} processes lost; notes: {notes}")
    return bool(info["complete"] and (notes if what == "threads" else lost))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    sizes = [*USUAL, "chunk"]
    parser.add_argument("sizes", nargs="*", default=sizes, help=", ".join(sizes))
    parser.add_argument("--past", action="store_true", help="overfill the BPF maps instead")
    parser.add_argument("--pyweft", type=Path, default=ROOT / "build" / "pyweft")
    arguments = parser.parse_args()
    if unknown := set(arguments.sizes) - set(sizes):
        parser.error(f"there is no size {min(unknown)!r}; choose among {', '.join(sizes)}")
    with tempfile.TemporaryDirectory() as directory:
        pyweft, capture = arguments.pyweft, Path(directory, "scaling.weft")
        if arguments.past:
            results = [go_past(pyweft, capture, what) for what in arguments.sizes if what in PAST]
        else:
            print(f"{'':<9} usual {'':<6} | {'recording, 1x and 10x':<26} | writing the page")
            cases = [(what, way) for what in arguments.sizes if what in USUAL for way in WAYS]
            results = [
                compare(pyweft, capture, *case) for case in cases if case != ("rate", "trace")
            ]
            if "chunk" in arguments.sizes:
                results.append(compare_chunks(pyweft, capture))
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
