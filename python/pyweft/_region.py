"""Records a region of this program, by attaching the command to it."""

from __future__ import annotations

import os
import re
import signal
from typing import Sequence

from pyweft import _marks
from pyweft._capture import Capture
from pyweft._command import DetachedRun, Error, StrPath, operand

_PR_SET_PTRACER = 0x59616D61
_CAPTURE_MAGIC = b"\x89WEFT"
_RENUMBERED = re.compile(r", so this capture is .*(\.\d+)(?:\.weft)?$")


def _allow_tracer(pid: int) -> None:
    """Where Yama is on, lets that process and its descendants attach. 0 takes the leave back."""
    try:
        import ctypes
    except ImportError:
        return
    ctypes.CDLL(None).prctl(_PR_SET_PTRACER, ctypes.c_ulong(pid), 0, 0, 0)


def _numbered(path: str, number: str) -> str:
    """Where the command puts a capture, or its export, when the name is in use."""
    stem, extension = os.path.splitext(path)
    inside = f"{stem}{number}{extension}"
    return inside if os.path.exists(inside) else path + number


class Region:
    """A context manager. All threads and child processes are recorded until it exits."""

    def __init__(self, command: str, path: StrPath, flags: Sequence[str]) -> None:
        #: Where the output is. It gets a number if another recording was writing to that name.
        self.path = self._asked_path = operand(path)
        self._arguments = [command, "--quiet", "--output", self.path.replace("%", "%%"), *flags]
        self._run: DetachedRun | None = None
        self._pid = 0

    def __enter__(self) -> Region:
        if self._run:
            raise Error("this region is being recorded already; make another one")
        self._pid = os.getpid()
        reading, writing = os.pipe()
        with open(reading, "rb", buffering=0) as ready:
            with open(writing, "wb"):
                attach = ["--pid", str(self._pid), "--ready-fd", str(writing)]
                run = DetachedRun([*self._arguments, *attach], pass_fds=(writing,))
            try:
                _allow_tracer(run.keeper)
                run.begin()
                is_ready = ready.read(1)
            except BaseException:
                run.abandon()
                raise
        if not is_ready:
            _allow_tracer(0)
            run.end(0)
            run.finish()
            raise Error("pyweft ended before it began to record")
        _marks.reconnect()
        self._run = run
        return self

    def __exit__(self, *exception: object) -> None:
        run, self._run = self._run, None
        if not run:
            return
        if os.getpid() != self._pid:
            run.disown()
            return
        run.end(signal.SIGINT)
        try:
            said = run.finish()
        finally:
            _allow_tracer(0)
            _marks.reconnect()
        self.path = self._asked_path
        for match in filter(None, map(_RENUMBERED.search, said)):
            self.path = _numbered(self._asked_path, match[1])

    def load(self, *flags: str) -> Capture:
        """The capture, once the region has ended. That of an export is beside it."""
        with open(self.path, "rb") as file:
            is_export = file.read(len(_CAPTURE_MAGIC)) != _CAPTURE_MAGIC
        return Capture(os.path.splitext(self.path)[0] + ".weft" if is_export else self.path, flags)


def record(
    path: StrPath = "profile.weft",
    *,
    rate: int | None = None,
    backend: str | None = None,
    memory: bool = False,
    flags: Sequence[str] = (),
) -> Region:
    """Samples the region, as `pyweft record` does. `flags` holds any more of its options."""
    chosen = [f"--{key}={value}" for key, value in [("rate", rate), ("backend", backend)] if value]
    return Region("record", path, [*chosen, *(["--memory"] if memory else []), *flags])


def trace(
    path: StrPath = "profile.weft", *, arguments: bool = False, flags: Sequence[str] = ()
) -> Region:
    """Records each call in the region, as `pyweft trace` does, with its `flags`."""
    return Region("trace", path, [*(["--auto-args"] if arguments else []), *flags])
