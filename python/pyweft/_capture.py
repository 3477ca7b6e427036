"""Reads captures, through `pyweft export -f jsonl`."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any, Iterator, NamedTuple, Sequence, Union

from pyweft._command import StrPath, operand, output_of, text_of


class Frame(NamedTuple):
    kind: str  # python, native, jit, kernel or gap
    name: str
    module: str | None = None
    file: str | None = None
    line: int | None = None
    inlined: bool = False


class Sample(NamedTuple):
    time_ns: int
    pid: int
    tid: int
    state: str  # cpu, blocked or gil_wait
    weight_ns: int
    frames: tuple[Frame, ...]  # root first
    syscall: str | None = None


class Call(NamedTuple):
    start_ns: int
    duration_ns: int
    pid: int
    tid: int
    depth: int
    frame: Frame
    args: list[str] | None = None
    result: str | None = None
    unfinished: bool = False


class Event(NamedTuple):
    name: str
    time_ns: int
    pid: int
    tid: int
    fields: dict[str, Any]
    duration_ns: int = 0
    frames: tuple[Frame, ...] = ()


class Allocation(NamedTuple):
    time_ns: int
    pid: int
    tid: int
    size: int
    weight_bytes: int  # that the sampled block stands for
    frames: tuple[Frame, ...]  # root first
    freed_ns: int | None = None


class Value(NamedTuple):
    """A sampled page fault, which is named "resident", or the reading of a counter."""

    name: str
    time_ns: int
    pid: int
    tid: int
    value: int
    frames: tuple[Frame, ...] = ()


Record = Union[Sample, Call, Event]
_TYPES: dict[str, Any] = {"sample": Sample, "call": Call, "event": Event}


def _make(kind: Any, members: dict[str, Any]) -> Any:
    return kind(**{key: members[key] for key in kind._fields if key in members})


def _parse(line: bytes, types: dict[str, Any]) -> Any:
    members = json.loads(line)
    if members["type"] not in types:
        return None
    if "frames" in members:
        members["frames"] = tuple(_make(Frame, frame) for frame in members["frames"])
    if "frame" in members:
        members["frame"] = _make(Frame, members["frame"])
    return _make(types[members["type"]], members)


class Capture:
    """A capture under one choice of view flags. Each iteration streams it anew."""

    def __init__(self, path: StrPath, flags: Sequence[str] = ()) -> None:
        self.path = Path(operand(path))
        self._arguments = [str(self.path), *flags]
        #: What `pyweft info --json` prints.
        self.info: dict[str, Any] = json.loads(text_of("info", "--json", str(self.path)))

    def _read(self, types: dict[str, Any], *flags: str) -> Iterator[Any]:
        with output_of("export", "-f", "jsonl", *self._arguments, *flags) as output:
            yield from filter(None, (_parse(line, types) for line in output))

    def __iter__(self) -> Iterator[Record]:
        """The samples, then the traced calls, then the events."""
        return self._read(_TYPES)

    def samples(self) -> Iterator[Sample]:
        return (record for record in self if isinstance(record, Sample))

    def calls(self) -> Iterator[Call]:
        return (record for record in self if isinstance(record, Call))

    def events(self) -> Iterator[Event]:
        return (record for record in self if isinstance(record, Event))

    def allocations(self) -> Iterator[Allocation]:
        """All sampled blocks, or those of the mode "live" or "peak"."""
        return self._read({"allocation": Allocation})

    def values(self, name: str) -> Iterator[Value]:
        """Those of one measure: "resident" for page faults, or a counter such as "rss"."""
        values = self._read({"value": Value, "counter": Value}, "--mode=cpu")
        return (value for value in values if value.name == name)

    def report(self, *flags: str) -> str:
        """The text of `pyweft report`."""
        return text_of("report", *self._arguments, *flags)

    def export(self, path: StrPath, format: str | None = None) -> None:
        """Without a format, the path's extension chooses one."""
        choice = ["-f", format] if format else []
        text_of("export", *self._arguments, *choice, "-o", operand(path))


def load(
    path: StrPath = "profile.weft",
    *,
    frames: str | None = None,
    mode: str | None = None,
    flags: Sequence[str] = (),
) -> Capture:
    """Opens a capture. `frames` and `mode` are the view flags, and `flags` holds any others."""
    chosen = [f"--{name}={value}" for name, value in [("frames", frames), ("mode", mode)] if value]
    return Capture(path, [*chosen, *flags])
