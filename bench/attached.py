"""The ways to put a profiler on a twin. Each gives the switch that bench.twins calls."""

from __future__ import annotations

import contextlib
import os
import signal
import subprocess
import time
from typing import Iterator, Sequence

from bench.harness import Bench, Failure, Unavailable, find_tool
from bench.twins import Switch, Twin

PEER_START_SECONDS = 1


def no_switch(is_on: bool) -> None:
    pass


@contextlib.contextmanager
def nothing(twin: Twin) -> Iterator[Switch]:
    yield no_switch


@contextlib.contextmanager
def statement(text: str, twin: Twin) -> Iterator[Switch]:
    """For a profiler that runs inside the program."""
    twin.ask("exec", text)
    yield no_switch


@contextlib.contextmanager
def peer(bench: Bench, program: str, arguments: Sequence[object], twin: Twin) -> Iterator[Switch]:
    """The pid is its last argument. It cannot be paused, which if anything slows the bare twin."""
    words = [find_tool(program), *map(str, arguments), str(twin.pid)]
    quiet = subprocess.DEVNULL
    with subprocess.Popen(words, cwd=bench.directory, stdout=quiet, stderr=quiet) as process:
        try:
            time.sleep(PEER_START_SECONDS)
            yield no_switch
            if process.poll() is not None:
                raise Unavailable(f"it ended early, with status {process.returncode}")
        finally:
            process.kill()


@contextlib.contextmanager
def pyweft(bench: Bench, backend: str, options: Sequence[str], twin: Twin) -> Iterator[Switch]:
    """It is paused for the bare twin's turns, since BPF's timers run on every CPU."""
    if backend != "auto":
        bench.require_backend(backend)
    ready, ready_end = os.pipe()
    command = [bench.pyweft, "record", "--backend", backend, *options, "--no-symbolize"]
    command += ["--toggle", "USR2", "--ready-fd", ready_end, "-o", bench.capture, "-p", twin.pid]
    words = [str(word) for word in command]
    with subprocess.Popen(words, stderr=subprocess.PIPE, text=True, pass_fds=[ready_end]) as record:
        os.close(ready_end)
        is_recording = True

        def switch(is_on: bool) -> None:
            """Returns when pyweft says that it has switched, so that no turn includes that."""
            nonlocal is_recording
            if is_on != is_recording:
                record.send_signal(signal.SIGUSR2)
                answer = ": recording\n" if is_on else ": paused\n"
                if not any(line.endswith(answer) for line in record.stderr or ()):
                    raise Failure("pyweft record ended early")
                is_recording = is_on

        try:
            with open(ready, "rb") as announcement:
                announcement.readline()
            yield switch
        finally:
            record.terminate()
            messages = record.communicate()[1]
            if record.returncode != 0:
                raise Failure(f"pyweft record gave status {record.returncode}:\n{messages}")
