"""Cython's functions have their Python names, and lines in the .pyx file."""

import os
import shutil
from functools import lru_cache
from pathlib import Path

import pytest

from support import line_of, need_command, unavailable, workload
from support.interpreters import CONDA
from support.native import SOURCES
from support.processes import environment
from support.symbols import at, described, missing, tool

LIBPROFILER = Path("/usr/lib/x86_64-linux-gnu/libprofiler.so.0")
CYTHON_3 = CONDA.parent / "tools" / "cython" / "bin" / "cython"

each_cython = pytest.mark.parametrize("version", ["0.29", "3"])


def cython(version):
    if version == "3" and not CYTHON_3.exists():
        unavailable("Cython 3; scripts/install-conda installs it")
    return CYTHON_3 if version == "3" else need_command("cython3")


@pytest.fixture(scope="module")
def build(interpreters, tmp_path_factory):
    """Builds modules for the system's interpreter, and returns their directory."""

    @lru_cache(maxsize=None)
    def build_modules(version, names, option=None, level="-O2"):
        directory = tmp_path_factory.mktemp("cython")
        cc, extension = ("g++", "cpp") if option == "--cplus" else ("gcc", "c")
        flags = [level, "-g", "-w", "-shared", "-fPIC", "-fopenmp"]
        flags += [interpreters.get("system").include_flag]
        for name in names.split():
            shutil.copy(SOURCES / f"{name}.pyx", directory)
            tool(cython(version), *filter(None, [option]), f"{name}.pyx", cwd=directory)
            tool(cc, *flags, f"{name}.{extension}", "-o", f"{name}.so", cwd=directory)
        return directory

    return build_modules


def cython_frames(sample):
    return [
        frame for frame in sample.frames if frame.module in ("left.so", "right.so", "shapes.so")
    ]


def assert_helpers(samples, directory):
    for name in ("left", "right"):
        source = directory / f"{name}.pyx"
        chain = [
            at(f"{name}.Solver.solve", source, "x = helper(x)"),
            at(f"{name}.helper", source, "(x * x +", inlined=True),
        ]
        helping = samples.within(f"{name}.helper")
        assert helping.weight_ns > 0.15 * samples.weight_ns
        helping.assert_stacks(lambda sample, chain=chain: described(cython_frames(sample)) == chain)


@each_cython
@pytest.mark.parametrize("option", [None, "--line-directives"])
def test_helpers_of_the_same_name_when_recorded(record, python, build, version, option):
    directory = build(version, "left right", option)
    capture = record(python, workload("cython_twins"), 0.4, env=environment(PYTHONPATH=directory))
    assert_helpers(capture.samples(), directory)
    capture.samples().within("left.helper").assert_stacks(
        lambda sample: sample.names[:4] == ["<module>", "main", "left.Solver.solve", "left.helper"]
    )
    assert missing(capture, "left.so") is None


@each_cython
def test_helpers_of_the_same_name_from_libprofiler(pyweft, processes, python, build, version):
    if not LIBPROFILER.exists():
        unavailable("libprofiler, from libgoogle-perftools4")
    directory = build(version, "left right", None)
    variables = environment(
        PYTHONPATH=directory,
        LD_PRELOAD=LIBPROFILER,
        CPUPROFILE="cpu.prof",
        CPUPROFILE_FREQUENCY=250,
    )
    result = processes.run(python, workload("cython_twins"), 1, env=variables)
    pyweft.output("import", "cpu.prof")
    capture = pyweft.capture()
    assert f"= {capture.info()['samples']}/" in result.stderr  # libprofiler's own count
    assert_helpers(capture.samples(), directory)
    assert capture.samples("--frames", "all").within("left.helper")[0].names[0] == "_start"
    # With no Python frames, the eval loop is not plumbing.
    capture.samples().within("left.helper").assert_all(
        lambda sample: "_PyEval_EvalFrameDefault" in sample.names
    )


def test_compiled_as_cxx(pyweft, python, build):
    directory = build("3", "left right", "--cplus")
    variables = environment(PYTHONPATH=directory)
    assert_helpers(
        pyweft.record(python, workload("cython_twins"), 0.4, env=variables).samples(), directory
    )


CHAINS = {
    "load_data": [("load_data", "load_data")],
    "both": [("both", "both")],
    "outer": [("outer", "outer"), ("outer.inner", "inner")],
    "anonymous": [("anonymous", "anonymous"), ("anonymous.lambda", "lambda")],
    "produce": [("produce", "produce")],
    "express": [("express", "express"), ("express.genexpr", "express")],
    "fused": [("fused", "fused")],
    "step": [("Grid.step", "step"), ("Grid.cell", "cell")],
    "area": [("Grid.area.__get__", "area")],
    "method": [("Plain.method", "method")],
    "go": [("lower.go", "go")],
}


@each_cython
@pytest.mark.parametrize("level", ["-O0", "-O2"])
def test_each_kind_of_function_shows_once_and_without_plumbing(
    pyweft, python, build, version, level
):
    directory = build(version, "shapes", None, level)
    variables = environment(PYTHONPATH=directory)
    capture = pyweft.record(python, workload("cython_shapes"), 0.03, env=variables)
    samples, source = capture.samples().within("work"), directory / "shapes.pyx"
    for case, steps in CHAINS.items():
        chain = [at(f"shapes.{name}", source, f"  # {mark}")[:3] for name, mark in steps]
        samples.within(f"case_{case}").assert_stacks(
            lambda s, chain=chain: [f[:3] for f in described(cython_frames(s))] == chain, whole=0.9
        )
    everything = capture.samples("--frames", "all").within("work")
    assert everything.where(lambda s: any(name.startswith("__Pyx_") for name in s.names))


@each_cython
def test_a_parallel_loop(pyweft, python, build, version):
    directory = build(version, "parallel", None)
    program = "import parallel; parallel.total(500_000)"
    capture = pyweft.record(python, "-c", program, env=environment(PYTHONPATH=directory))
    source = directory / "parallel.pyx"
    chain = [("parallel.total", str(source)), ("parallel.helper", str(source))]
    helping = capture.samples("--hide", "@kernel").within("parallel.helper")
    helping.assert_stacks(lambda sample: [(f.name, f.file) for f in sample.frames[-2:]] == chain)
    helping.assert_share(0.9, lambda s: s.frames[-2].line == line_of(source, "+= helper"))
    assert missing(capture, "parallel.so") is None


@pytest.fixture
def without_c_file(build, version, tmp_path):
    """A build whose left.c has moved to kept/, for the length of the test."""
    directory = build(version, "left right", None)
    (tmp_path / "kept").mkdir()
    shutil.move(directory / "left.c", tmp_path / "kept" / "left.c")
    yield directory
    shutil.move(tmp_path / "kept" / "left.c", directory / "left.c")


@each_cython
@pytest.mark.parametrize("change", ["removed", "functions moved", "only source lines moved"])
def test_without_the_c_file_its_lines_are_shown(pyweft, python, without_c_file, change, tmp_path):
    generated, text = without_c_file / "left.c", (tmp_path / "kept" / "left.c").read_text()
    reason = "is missing" if change == "removed" else "has changed since the build"
    built = (without_c_file / "left.so").stat().st_mtime
    if change == "functions moved":
        generated.write_text("\n" * 7 + text)
        os.utime(generated, (built, built))
    elif change != "removed":
        generated.write_text(text.replace('"left.pyx":', '"left.pyx":1'))
        os.utime(generated, (built + 2, built + 2))
    variables = environment(PYTHONPATH=without_c_file)
    capture = pyweft.record(python, workload("cython_twins"), 0.3, env=variables)

    def place_of_helper():
        helping = capture.samples().within("left.helper")
        (place,) = {sample.below("left.Solver.solve")[0][3:5] for sample in helping}
        return place

    file, line = place_of_helper()
    assert file == str(generated)
    assert "__pyx_v_x * __pyx_v_x" in text.split("\n")[line - 1]
    assert f"left.so shows lines of Cython's C, since left.c {reason}" in capture.result.stderr

    pyweft.output("symbolize", "--debug-dir", "kept")
    assert place_of_helper() == ("left.pyx", line_of(SOURCES / "left.pyx", "(x * x +"))
    assert missing(capture, "left.so") is None
