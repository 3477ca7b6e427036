"""Makes core files."""

import os
import signal
from pathlib import Path

from support import unavailable


def by_kernel(processes, process):
    pattern = Path("/proc/sys/kernel/core_pattern").read_text()
    if "/" in pattern or pattern.startswith("|"):
        unavailable("a kernel that writes cores to the working directory")
    before = set(processes.directory.iterdir())
    os.kill(process.pid, signal.SIGABRT)
    process.wait()
    (core,) = set(processes.directory.iterdir()) - before
    return core
