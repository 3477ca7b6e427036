"""Runs CPython's regression tests plainly, recorded and traced, and compares every test's result.

The tests are those of the interpreter that runs this script.
"""

from __future__ import annotations

import argparse
import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from fnmatch import fnmatchcase
from pathlib import Path
from xml.etree import ElementTree

MODULES = """
    asyncio.test_futures asyncio.test_locks asyncio.test_queues asyncio.test_runners
    asyncio.test_taskgroups asyncio.test_subprocess asyncio.test_tasks asyncio.test_threads
    asyncio.test_unix_events asyncgen atexit audit call class context contextlib contextlib_async
    coroutines cprofile ctypes descr dict eintr epoll exceptions faulthandler fcntl finalization
    fork1 frame functools gc generators genexps grammar import inspect mmap os pdb poll posix
    profile pty queue raise resource sched select selectors signal subprocess super sys
    sys_setprofile sys_settrace thread threading threading_local threadsignals traceback
    tracemalloc types wait3 wait4 weakref with yield_from
""".split()  # noqa: SIM905

# The arguments of pyweft.
WAYS: dict[str, list[str]] = {
    "plain": [],
    "bpf": ["record", "--backend", "bpf"],
    "in-process": ["record", "--backend", "in-process"],
    "ptrace": ["record", "--backend", "ptrace"],
    "memory": ["record", "--backend", "in-process", "--memory"],
    "trace": ["trace"],
}

# Tests that see the hooks themselves, by way. docs/internals/development.md gives the reasons.
KNOWN_DIFFERENCES = {
    "trace": ["test.test_frame.*.test_sneaky_frame_object"],
}

MODULE_SECONDS = 1200

# As root, some of CPython's tests would change the machine. Only the BPF back end stays root.
NOBODY = 65534
AS_NOBODY = ["setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups"]


def command_for(way: str, pyweft: Path, capture: Path, test: list[str]) -> list[str]:
    drop = AS_NOBODY if os.geteuid() == 0 else []
    prefix = [str(pyweft), *WAYS[way], "--no-symbolize", "-o", str(capture), "--"]
    if way == "plain":
        return drop + test
    return prefix + drop + test if way == "bpf" else drop + prefix + test


def read_results(path: Path) -> dict[str, str]:
    """A name can occur several times, so each has the list of its outcomes."""
    outcomes: dict[str, list[str]] = {}
    for case in ElementTree.parse(path).iter("testcase") if path.exists() else ():
        tags = {child.tag for child in case} & {"error", "failure", "skipped"}
        outcomes.setdefault(case.get("name", ""), []).append("+".join(sorted(tags)) or "passed")
    return {name: ",".join(each) for name, each in outcomes.items()}


def run_module(pyweft: Path, logs: Path, module: str, way: str) -> tuple[dict[str, str], int]:
    """The outcome of each test, and how many samples or calls were recorded."""
    with tempfile.TemporaryDirectory() as directory:
        if os.geteuid() == 0:
            os.chown(directory, NOBODY, NOBODY)
        report, capture = Path(directory, "report.xml"), Path(directory, "run.weft")
        test = [sys.executable, "-m", "test", "-v", f"--timeout={MODULE_SECONDS}"]
        test += [f"--junit-xml={report}", f"test_{module}"]
        with open(logs / f"{module}.{way}.log", "w") as log:
            status = subprocess.call(
                command_for(way, pyweft, capture, test),
                cwd=directory,
                env={**os.environ, "HOME": directory},
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        results = read_results(report)
        if not results:
            sys.exit(f"test_{module} gave no results, with status {status}: see {log.name}")
        if not WAYS[way]:
            return results, 0
        info = json.loads(subprocess.check_output([str(pyweft), "info", "--json", str(capture)]))
        if not info["complete"] or not info["samples"] + info["calls"]:
            sys.exit(f"the capture of test_{module} is incomplete or empty: see {log.name}")
        return results, info["samples"] + info["calls"]


def compare(pyweft: Path, logs: Path, module: str) -> Counter[str]:
    expected, _ = run_module(pyweft, logs, module, "plain")
    totals = Counter(
        f"tests {outcome}" for each in expected.values() for outcome in each.split(",")
    )
    lines = [f"test_{module}: {sum(totals.values())} tests"]
    for way in list(WAYS)[1:]:
        if way == "bpf" and os.geteuid() != 0:
            continue
        results, totals[f"recorded under {way}"] = run_module(pyweft, logs, module, way)
        for name in sorted(expected.keys() | results.keys()):
            before, after = expected.get(name, "absent"), results.get(name, "absent")
            if before != after:
                is_known = any(fnmatchcase(name, glob) for glob in KNOWN_DIFFERENCES.get(way, []))
                kind = "known" if is_known else "unexpected"
                totals[f"{kind} differences"] += 1
                lines.append(f"  {kind}: {name}: {before}, but under {way} {after}")
    print("\n".join(lines), flush=True)
    return totals


def main() -> int:
    build = Path(__file__).resolve().parents[1] / "build"
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("modules", nargs="*", default=MODULES, help="such as gc, for test_gc")
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    arguments = parser.parse_args()
    # A shell's background job ignores these, and the tests would inherit that.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    signal.signal(signal.SIGQUIT, signal.SIG_DFL)
    logs = build / "cpython-tests"
    logs.mkdir(parents=True, exist_ok=True)

    totals: Counter[str] = Counter({"modules": len(arguments.modules), "unexpected differences": 0})
    with tempfile.TemporaryDirectory() as copy, ThreadPoolExecutor(arguments.jobs) as pool:
        os.chmod(copy, 0o755)  # the checkout may be closed to other users
        for library in build.glob("libpyweft-*.so"):
            shutil.copy(library, copy)
        pyweft = Path(shutil.copy(build / "pyweft", copy))
        for each in pool.map(lambda module: compare(pyweft, logs, module), arguments.modules):
            totals.update(each)
    for name, count in sorted(totals.items()):
        print(f"{count:>14,} {name}")
    print(f"The output of each run is in {logs}.")
    return 1 if totals["unexpected differences"] else 0


if __name__ == "__main__":
    sys.exit(main())
