"""What every measurement needs: the programs under test, a directory, and ways to read captures."""

from __future__ import annotations

import json
import os
import platform
import re
import shlex
import shutil
import subprocess
import sys
from functools import cached_property
from pathlib import Path
from typing import Any, Iterator

ROOT = Path(__file__).resolve().parents[1]
PROGRAMS = ROOT / "bench" / "programs"
MIXED_WORKLOAD = ROOT / "examples" / "orders.py"
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "pyweft"


class Unavailable(Exception):
    """This machine or user lacks something; the rest of the run can go on."""


class Failure(Exception):
    """A program under test has failed."""


def default_python() -> Path:
    preferred = CACHE / "pythons" / "3.13" / "bin" / "python"
    return preferred if preferred.exists() else Path(sys.executable)


def find_tool(name: str) -> str:
    found = shutil.which(name, path=CACHE / "tools" / name / "bin") or shutil.which(name)
    if not found:
        raise Unavailable(f"{name} is not installed")
    return found


class Bench:
    def __init__(self, pyweft: Path, python: Path, directory: Path, scale: float) -> None:
        self.pyweft = pyweft
        self.python = python
        self.directory = directory
        self.scale = scale
        self.capture = directory / "bench.weft"

    def describe(self) -> str:
        model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
        return (
            f"{self.run(self.python, '-V').strip()} on Linux {platform.release()}, "
            f"{os.cpu_count()} x {model[1] if model else platform.machine()}, "
            f"with a load of {os.getloadavg()[0]:.2f} at the start."
        )

    def scaled(self, count: int) -> int:
        return max(1, round(count * self.scale))

    def start(self, *command: object) -> subprocess.Popen[str]:
        words = [str(word) for word in command]
        return subprocess.Popen(words, cwd=self.directory, stdout=subprocess.PIPE, text=True)

    def run(self, *command: object, check: bool = True) -> str:
        """Returns the standard output."""
        words = [str(word) for word in command]
        result = subprocess.run(words, cwd=self.directory, capture_output=True, text=True)
        if check and result.returncode != 0:
            raise Failure(f"{shlex.join(words)} gave status {result.returncode}:\n{result.stderr}")
        return result.stdout

    def compile(self, name: str, *flags: str) -> Path:
        output = self.directory / name
        if not output.exists():
            source = PROGRAMS / f"{output.stem}.c"
            self.run("cc", "-O2", "-D_GNU_SOURCE", source, "-o", output, *flags)
        return output

    @cached_property
    def backends(self) -> Any:
        return json.loads(self.run(self.pyweft, "doctor", "--json", check=False))["backends"]

    def require_backend(self, backend: str) -> None:
        state = self.backends[backend]
        if not state["available"]:
            raise Unavailable(state["reason"])

    def record_command(self, backend: str, rate: int) -> list[object]:
        return [self.pyweft, "record", "-q", "--backend", backend, "-r", rate, "-o", self.capture]

    def info(self) -> Any:
        return json.loads(self.run(self.pyweft, "info", self.capture, "--json"))

    def samples(self, *view_flags: str) -> Iterator[Any]:
        with self.start(self.pyweft, "export", self.capture, "-f", "jsonl", *view_flags) as export:
            assert export.stdout
            records = map(json.loads, export.stdout)
            yield from (record for record in records if record["type"] == "sample")
