"""Stacks pass through musl, which has no unwind tables. `make check-musl` tries a CPython on it."""

import subprocess

from support import need_command, on_backends
from support.native import FLAGS, SOURCES

PRINTING = ["snprintf", "vsnprintf", "vfprintf"]


def is_right(sample):
    frames = [frame for frame in sample.frames if frame.kind != "kernel"]
    own = [frame.name for frame in frames if frame.module == "callers"]
    first = "main" if sample.tid == sample.pid else "run"
    chains = ([first, "work", *rest] for rest in (["sort", "compare"], ["format"], ["allocate"]))
    if not sample.reaches_root() or not any(own == chain[: len(own)] for chain in chains):
        return False
    names = [frame.name for frame in frames]
    return own[-1] != "format" or "vfprintf" not in names or names[4:7] == PRINTING


@on_backends("bpf", "ptrace")
def test_stacks_through_musl(record, tmp_path):
    program = tmp_path / "callers"
    build = [need_command("musl-gcc"), *FLAGS, SOURCES / "musl_callers.c", "-o", program]
    subprocess.run(build, check=True)
    samples = record(program).samples("--frames", "all", "--mode", "cpu")
    samples.assert_stacks(lambda s: "work" not in s.names or is_right(s), whole=0.95)
    samples.assert_share(0.9, lambda sample: "work" in sample.names)
    assert {"main", "run", "compare", "vfprintf"} <= {name for s in samples for name in s.names}
