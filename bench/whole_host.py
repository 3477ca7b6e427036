"""Runs `watch --all` over 200 Python processes, in namespaces where there are no others."""

from __future__ import annotations

import contextlib
import os
import signal
import subprocess
import time
from pathlib import Path
from typing import Iterator, Sequence

from bench.family import children_of
from bench.harness import PROGRAMS, ROOT, Failure

PROCESSES = 200
FLEET = PROGRAMS / "fleet.py"
# The shell stays as the first process, which adopts the services. Its end ends all the others.
SCRIPT = '"$1" -S "$2" "$3" || exit; shift 3; "$@"; exit $?'


def find_watch(first: int) -> int:
    while True:
        for pid in children_of(first):
            with contextlib.suppress(OSError):
                if Path(f"/proc/{pid}/cmdline").read_bytes().split(b"\0")[1:2] == [b"watch"]:
                    return pid
        time.sleep(0.05)


@contextlib.contextmanager
def watch_all(pyweft: Path, python: Path, options: Sequence[object]) -> Iterator[int]:
    """Gives the pid of the watch, which has to end well. Needs root."""
    command = ["unshare", "--pid", "--fork", "--kill-child", "--mount-proc", "sh", "-c", SCRIPT]
    command += map(str, ["sh", python, FLEET, PROCESSES, pyweft, "watch", "--all", *options])
    variables = {"PATH": os.environ["PATH"], "no_proxy": "*", "PYTHONPATH": str(ROOT / "python")}
    with subprocess.Popen(command, stdout=subprocess.PIPE, env=variables) as outer:
        try:
            assert outer.stdout
            if outer.stdout.readline() != b"ready\n":
                raise Failure("the services did not start")
            (first,) = children_of(outer.pid)
            watch = find_watch(first)
            yield watch
            os.kill(watch, signal.SIGTERM)
            if outer.wait() != 0:
                raise Failure("pyweft watch --all failed")
        finally:
            outer.kill()
