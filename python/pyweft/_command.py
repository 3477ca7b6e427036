"""Finds and runs the pyweft command."""

from __future__ import annotations

import _socket  # which gevent leaves unpatched
import contextlib
import os
import shutil
import signal
import struct
import subprocess
import tempfile
import warnings
from pathlib import Path
from typing import IO, Iterator, Union

StrPath = Union[str, "os.PathLike[str]"]

_NUMBER = struct.Struct("i")


class Error(Exception):
    """The command failed. The message has the cause and the cure."""


def executable() -> str:
    """The one that was installed or built along with this package, or else the one on PATH."""
    if os.environ.get("PYWEFT"):
        return os.environ["PYWEFT"]
    parents = Path(__file__).resolve().parents
    # Python's own schemes put a package at most four levels below their prefix.
    candidates = [*(each / "bin" for each in list(parents)[1:5]), parents[2] / "build"]
    found = shutil.which("pyweft", path=os.pathsep.join(map(str, candidates)))
    found = found or shutil.which("pyweft")
    if not found:
        raise Error("cannot find the pyweft command; put it on PATH, or name it in PYWEFT")
    return found


def operand(path: StrPath) -> str:
    """A path in a form that is neither an option nor standard input, and survives a chdir."""
    return os.path.abspath(path)


class Run:
    """One run of the command. What it says goes to a file, so that it never waits for a reader."""

    def __init__(
        self,
        arguments: list[str],
        *,
        has_output: bool = False,
        pass_fds: tuple[int, ...] = (),
        stdin: int = subprocess.DEVNULL,
    ) -> None:
        self._messages = tempfile.TemporaryFile()  # noqa: SIM115
        try:
            self.process = subprocess.Popen(
                [executable(), *arguments],
                stdin=stdin,
                stdout=subprocess.PIPE if has_output else subprocess.DEVNULL,
                stderr=self._messages,
                pass_fds=pass_fds,
                start_new_session=True,  # Ctrl-C is for the program to handle
            )
        except OSError as error:
            self._messages.close()
            raise Error(f"cannot run pyweft: {error}; check PYWEFT, or install it again") from error

    def _wait(self) -> int:
        return self.process.wait()

    def abandon(self) -> None:
        with self._messages, self.process:
            self.process.terminate()

    def finish(self) -> list[str]:
        """Waits for its end, and returns its warnings, which also become Python's.

        Its failure becomes an Error.
        """
        with self._messages, self.process:
            status = self._wait()
            self._messages.seek(0)
            text = self._messages.read().decode(errors="replace")
        lines = [line.replace("pyweft: ", "", 1) for line in text.splitlines()]
        if status != 0:
            raise Error(lines[-1] if lines else f"pyweft ended with status {status}")
        said = [line for line in lines if not line.startswith("wrote ")]
        for warning in said:
            warnings.warn(warning, RuntimeWarning, stacklevel=3)
        return said


class DetachedRun(Run):
    """A run that is no child of this process. src/cli/detach.h has the protocol."""

    def __init__(self, arguments: list[str], pass_fds: tuple[int, ...]) -> None:
        ours, theirs = _socket.socketpair()
        with contextlib.closing(theirs):
            ours.setblocking(True)  # whatever the default timeout
            theirs.setblocking(True)
            try:
                super().__init__(
                    ["--detached", *arguments], pass_fds=pass_fds, stdin=theirs.fileno()
                )
            except BaseException:
                ours.close()
                raise
        self._channel = ours
        self.process.wait()
        #: The command's parent, or 0 if there is none.
        self.keeper = self._hear() or 0

    def _hear(self) -> int | None:
        with contextlib.suppress(OSError, struct.error):
            return int(_NUMBER.unpack(self._channel.recv(_NUMBER.size))[0])
        return None

    def _tell(self, number: int) -> None:
        with contextlib.suppress(OSError):
            self._channel.send(_NUMBER.pack(number), _socket.MSG_NOSIGNAL)

    def begin(self) -> None:
        self._tell(0)

    def end(self, signal_number: int) -> None:
        """Must come before `finish`. With 0, the command is left to end by itself."""
        self._tell(signal_number)

    def _wait(self) -> int:
        with contextlib.closing(self._channel):
            status = self._hear()
        if self.keeper:
            with contextlib.suppress(ChildProcessError):  # only an init or a subreaper adopts it
                os.waitpid(self.keeper, 0)
        if status is None:
            return 1
        return -os.WTERMSIG(status) if os.WIFSIGNALED(status) else os.WEXITSTATUS(status)

    def disown(self) -> None:
        """In a forked child, whose parent sees to it."""
        self._messages.close()
        self._channel.close()

    def abandon(self) -> None:
        self.end(signal.SIGTERM)
        with self._messages:
            self._wait()


@contextlib.contextmanager
def output_of(*arguments: str) -> Iterator[IO[bytes]]:
    run = Run(list(arguments), has_output=True)
    assert run.process.stdout
    try:
        yield run.process.stdout
    except BaseException:
        run.abandon()
        raise
    run.finish()


def text_of(*arguments: str) -> str:
    with output_of(*arguments) as output:
        return output.read().decode()
