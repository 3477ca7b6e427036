"""Samples as `export -f jsonl` gives them, and the questions that tests ask of them."""

from __future__ import annotations

import re
from collections import Counter
from functools import lru_cache
from itertools import groupby
from typing import NamedTuple

POOL_MARKER = "[pool thread, inferred]"  # a gap frame, but no loss


class Frame(NamedTuple):
    kind: str
    name: str
    module: str | None = None
    file: str | None = None
    line: int | None = None
    inlined: bool = False

    @classmethod
    def parse(cls, record):
        return cls._of(tuple(record.items()))

    @classmethod
    @lru_cache(maxsize=65536)
    def _of(cls, items):
        return cls(**{key: value for key, value in items if key in cls._fields})

    @property
    def unnamed(self):
        return self.kind == "native" and re.fullmatch(r".+\+0x[0-9a-f]+", self.name) is not None


class Sample(NamedTuple):
    time_ns: int
    pid: int
    tid: int
    state: str
    weight_ns: int
    frames: tuple[Frame, ...]  # root first
    syscall: str | None = None
    ready: bool = False  # blocked only for want of a CPU
    estimated: bool = False

    @classmethod
    def parse(cls, record):
        fields = {key: record[key] for key in cls._fields if key in record}
        return cls(**{**fields, "frames": tuple(map(Frame.parse, record["frames"]))})

    @property
    def names(self):
        return [frame.name for frame in self.frames]

    @property
    def python(self):
        """The names of the Python frames."""
        return [frame.name for frame in self.of_kind("python")]

    @property
    def lines(self):
        """The Python frames, as (name, line)."""
        return [(frame.name, frame.line) for frame in self.of_kind("python")]

    @property
    def whole(self):
        return all(frame.name == POOL_MARKER for frame in self.of_kind("gap"))

    def of_kind(self, *kinds):
        return [frame for frame in self.frames if frame.kind in kinds]

    def woven(self, *modules):
        """The names of Python frames, gaps and the native frames of `modules`, in their order."""
        return [
            frame.name
            for frame in self.frames
            if frame.kind in ("python", "gap") or (frame.module in modules and not frame.inlined)
        ]

    def below(self, name):
        """The frames under the innermost frame of that name."""
        return self.frames[len(self.frames) - self.names[::-1].index(name) :]

    def reaches_root(self, forked_by_thread=False):
        """With `--frames all`: nothing is missing, and it starts at a process or thread entry."""
        if not self.whole or not self.frames or self.frames[0].kind != "native":
            return False
        root = self.frames[0]
        if root.module == "libc.so":  # musl, where the caller of main or of a thread is the root
            return root.unnamed
        if root.module.startswith("ld-linux"):
            return root.unnamed or root.name in ("_start", "_dl_start_user")
        if root.module.startswith("libc.so") and (self.tid != self.pid or forked_by_thread):
            return root.unnamed or "clone" in root.name
        return root.name == "_start" or (root.unnamed and self._starts_libc())

    def _starts_libc(self):
        return len(self.frames) > 1 and self.frames[1].name.startswith("__libc_start_main")

    def __str__(self):
        labels = (
            f"{frame.name[:60]}:{frame.line}" if frame.kind == "python" else frame.name
            for frame in self.frames
        )
        runs = [(label, len(list(run))) for label, run in groupby(labels)]
        parts = [label if count == 1 else f"{label} x{count}" for label, count in runs]
        return ";".join(parts if len(parts) <= 80 else [*parts[:40], "...", *parts[-40:]])


class Samples(list):
    @property
    def weight_ns(self):
        return sum(sample.weight_ns for sample in self)

    @property
    def seconds(self):
        return self.weight_ns / 1e9

    def where(self, condition):
        return Samples(filter(condition, self))

    def within(self, name):
        """Those with a frame of that name, of which there have to be some."""
        found = self.where(lambda sample: name in sample.names)
        assert found, f"no sample is in {name}; there are\n{self.describe()}"
        return found

    def share(self, condition):
        assert self, "there are no samples"
        return self.where(condition).weight_ns / self.weight_ns

    def assert_all(self, condition):
        assert self, "there are no samples"
        wrong = self.where(lambda sample: not condition(sample))
        assert not wrong, f"{len(wrong)} of {len(self)} samples are wrong:\n{wrong.describe()}"

    def assert_share(self, minimum, condition):
        share = self.share(condition)
        others = self.where(lambda sample: not condition(sample))
        assert share >= minimum, f"of {len(self)} samples, the others are\n{others.describe()}"

    def assert_stacks(self, condition, whole=0.98):
        """A stack may admit to a gap now and then, but one that admits to none has to be right."""
        self.assert_share(whole, lambda sample: sample.whole)
        self.where(lambda sample: sample.whole).assert_all(condition)

    def describe(self, limit=6):
        stacks = Counter(map(str, self)).most_common(limit)
        return "\n".join(f"{count:6} {stack}" for stack, count in stacks)

    def __repr__(self):
        return f"<{len(self)} samples, {self.seconds:.3f} s>"
