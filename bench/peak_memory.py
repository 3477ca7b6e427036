"""The peak memory of a command, or of its largest child.

The kernel's figure for a process is at least the size of the one that started it. So GNU time,
which is small, starts the command.
"""

from __future__ import annotations

import tempfile


class PeakMemory:
    def __init__(self) -> None:
        self._report = tempfile.NamedTemporaryFile("r")  # noqa: SIM115
        self.prefix = ["time", "-o", self._report.name, "-f", "%M"]

    def megabytes(self) -> float:
        """Call it once, when the command that was run after `prefix` has succeeded."""
        with self._report:
            return int(self._report.read()) * 1024 / 1e6
