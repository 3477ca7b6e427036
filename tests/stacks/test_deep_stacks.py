"""Deep stacks are kept whole up to the depth limit, and keep their root and leaf beyond it."""

import pytest

from support import line_of, on_pythons, workload
from support.interpreters import SPREAD

DEEP_PYTHON = workload("deep_python")
DEPTH_LIMIT = 8192  # Python frames
SLOWLY = ["-r", 30]  # a sample of these is a megabyte of JSON


def callers_of_spin(levels):
    return [
        ("<module>", line_of(DEEP_PYTHON, "main(duration()")),
        ("main", line_of(DEEP_PYTHON, "    descend(levels, seconds)")),
        *[("descend", line_of(DEEP_PYTHON, "descend(levels - 1"))] * (levels - 1),
        ("descend", line_of(DEEP_PYTHON, "spin(seconds)")),
    ]


@pytest.mark.parametrize(
    ("python", "levels"),
    [*((name, 5000) for name in SPREAD), ("3.10", DEPTH_LIMIT - 3), ("3.15", DEPTH_LIMIT - 3)],
    indirect=["python"],
)
def test_deep_recursion_is_whole(record, python, levels):
    capture = record(python, DEEP_PYTHON, 0.3, levels, options=SLOWLY)
    expected = callers_of_spin(levels)
    samples = capture.samples("--frames", "all").within("spin")
    samples.assert_all(lambda sample: sample.reaches_root() and sample.lines[:-1] == expected)
    assert "depth_limit" not in capture.lost()


@on_pythons("3.8", "3.10", "system", "3.15")
def test_past_the_limit_root_and_leaf_are_kept(record, python):
    capture = record(python, DEEP_PYTHON, 0.3, 10000, options=SLOWLY)
    expected = callers_of_spin(10000)

    def is_cut_in_the_middle(sample):
        if [frame.name for frame in sample.of_kind("gap")] != ["[depth limit]"]:
            return False
        inner = sum(frame.kind == "python" for frame in sample.below("[depth limit]"))
        outer = len(sample.python) - inner
        return (
            min(inner, outer) > 10
            and inner + outer <= DEPTH_LIMIT
            and sample.lines[:-1] == expected[:outer] + expected[1 - inner :]
        )

    samples = capture.samples().within("spin")
    samples.assert_all(is_cut_in_the_middle)
    assert capture.lost()["depth_limit"] >= len(samples.where(lambda s: not s.estimated))


def native_runs(sample):
    """For each Python frame, its name and the names of the native frames directly under it."""
    runs = []
    for frame in sample.frames:
        if frame.kind == "python":
            runs.append((frame.name, []))
        elif runs:
            runs[-1][1].append(frame.name)
    return runs


@on_pythons(*SPREAD, "3.14-stripped")
def test_300_mixed_levels_are_interleaved(record, python):
    samples = record(python, workload("deep_mixed"), 0.3, options=SLOWLY).samples("--frames", "all")
    expected = ["<module>", "main", *["via_map", "via_sorted"] * 150, "spin"]
    has_symbols = python.name != "system" and "stripped" not in python.name

    def is_interleaved(sample):
        levels = native_runs(sample)[2:-1]
        if sample.python != expected or not all(natives for _, natives in levels):
            return False
        return not has_symbols or all(
            any("sort" in native for native in natives) == (name == "via_sorted")
            for name, natives in levels
        )

    samples.within("spin").assert_all(lambda s: s.reaches_root() and is_interleaved(s))
