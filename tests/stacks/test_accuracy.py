"""Real programs: the interpreter's own work shows, at its true share, and stacks reach the root."""

import pytest

from support import ROOT, line_of, on_pythons, unavailable, workload
from support.interpreters import EVERY
from support.perf import perf_share, under_perf
from support.processes import environment
from support.stacks import Sample

PARSE_FLOATS = workload("parse_floats")
PARSER = "PyOS_string_to_double"
# Over 3,000 samples on each side put the noise of a difference in shares near one point.
SECONDS, RATE = 1.5, 3000


def is_in_the_interpreter(sample):
    """Or in the kernel on its behalf."""
    leaf = next(frame for frame in reversed(sample.frames) if frame.kind != "kernel")
    return leaf.kind == "python" or (leaf.module or "").startswith(("python", "libpython"))


@on_pythons(*EVERY)
def test_float_parser_shows_under_its_python_line(pyweft, backend, python, processes):
    record = [pyweft.path, "record", "--backend", backend, "-r", RATE]
    result = processes.run(*under_perf(*record, "--", python, PARSE_FLOATS, SECONDS))
    assert result.returncode == 0, result.stderr
    capture = pyweft.capture()
    (process,) = capture.info()["processes"]
    assert process["python_version"] == python.release
    every = capture.samples("--frames", "all")
    every.assert_share(0.999, Sample.reaches_root)

    comprehension = line_of(PARSE_FLOATS, "float(text)")
    expected = [
        ("<module>", line_of(PARSE_FLOATS, "main(duration())")),
        ("main", line_of(PARSE_FLOATS, "    parse()")),
        ("parse", comprehension),
    ]
    if python.version < (3, 12):
        expected.append((python.qualified("parse.<locals>.<listcomp>"), comprehension))
    samples = capture.samples()
    parsing = samples.within(PARSER).within("main")
    parsing.assert_stacks(
        lambda sample: (
            sample.lines == expected
            and {frame.file for frame in sample.of_kind("python")} == {str(PARSE_FLOATS)}
            and PARSER in [frame.name for frame in sample.below(expected[-1][0])]
        )
    )
    assert capture.functions()[PARSER]["total_ns"] == samples.within(PARSER).weight_ns

    share = every.where(is_in_the_interpreter).share(lambda sample: PARSER in sample.names)
    assert share == pytest.approx(perf_share(processes, process["pid"], PARSER), abs=0.05)


@on_pythons("system", "3.13")
def test_numpy_stacks_reach_the_root(record, python, processes):
    if processes.run(python, "-c", "import numpy").returncode != 0:
        unavailable(f"NumPy for Python {python.name}")
    capture = record(
        python,
        workload("numpy_mix"),
        SECONDS,
        options=["-r", RATE],
        env=environment(OPENBLAS_NUM_THREADS=2),
    )
    samples = capture.samples("--frames", "all")
    samples.assert_share(0.999, Sample.reaches_root)

    for stage in ("transform", "order", "multiply"):
        staged = samples.within(stage)
        staged.assert_stacks(
            lambda sample, name=stage: sample.python[:3] == ["<module>", "main", name]
        )
        staged.where(lambda sample: sample.tid == sample.pid).assert_share(
            0.8,
            lambda sample: any("_multiarray_umath" in (f.module or "") for f in sample.frames),
        )

    if python.name != "system":  # whose BLAS may be the reference one, without threads
        workers = samples.where(lambda sample: sample.tid != sample.pid)
        workers.assert_all(lambda s: not s.python or "[pool thread, inferred]" in s.names)
        workers.assert_share(0.9, lambda s: any("openblas" in (f.module or "") for f in s.frames))


def test_demo_shows_the_native_work_of_each_stage(record, python):
    samples = record(python, ROOT / "examples" / "orders.py", 1).samples()
    for stage, function in [
        ("pack", "deflate"),
        ("parse", PARSER),
        ("revenue_by_city", "sqlite3_step"),
    ]:
        assert (
            samples.within(stage).share(lambda sample, name=function: name in sample.names) > 0.05
        )
