"""Inlined calls are frames of their own, at the lines of their calls, however DWARF is stored."""

import os

import pytest

from support import line_of, on_pythons, workload
from support.native import FLAGS, SOURCES
from support.symbols import (
    ACROSS,
    INLINED,
    assert_chain,
    at,
    build_inlined,
    described,
    missing,
    tool,
    usual_chain,
    warnings,
)
from support.synthetic import EXTENSION, Synthetic, native

COLD_CHAIN = [
    at("main", INLINED, "outer(argc"),
    at("outer", INLINED, "the cold call"),
    at("rescue", INLINED, "rescue's call", inlined=True),
    at("complain", INLINED, "complain's call"),
]


@pytest.mark.parametrize("cc", ["gcc", "clang"])
@pytest.mark.parametrize("version", ["-gdwarf-4", "-gdwarf-5"])
@pytest.mark.parametrize("form", ["-g", "-flto", "-gsplit-dwarf", "-gz"])
def test_whole_chains(pyweft, tmp_path, cc, version, form):
    program = build_inlined(tmp_path, version, form, cc=cc)
    capture = pyweft.record(program)
    assert_chain(capture, usual_chain(across_is_inlined=form == "-flto"))
    assert missing(capture, "inlined") is None
    assert_chain(pyweft.record(program, "cold"), COLD_CHAIN)


def test_both_back_ends_and_a_real_cold_part(record, tmp_path):
    program = build_inlined(tmp_path)
    assert ".cold" in tool("nm", program)
    assert_chain(record(program), usual_chain())
    assert_chain(record(program, "cold"), COLD_CHAIN)


@pytest.mark.parametrize("method", ["zlib-gnu", "zlib-gabi", "zstd"])
def test_compressed_sections(pyweft, tmp_path, method):
    program = build_inlined(tmp_path)
    tool("objcopy", f"--compress-debug-sections={method}", program)
    assert_chain(pyweft.record(program), usual_chain())


def test_units_of_two_compilers_in_one_file(pyweft, tmp_path):
    """Only gcc's are listed in .debug_aranges."""
    tool("clang", *FLAGS, "-g", "-c", INLINED, cwd=tmp_path)
    tool("gcc", *FLAGS, "-g", "inlined.o", ACROSS, "-o", "inlined", cwd=tmp_path)
    assert_chain(pyweft.record(tmp_path / "inlined"), usual_chain())


@pytest.mark.parametrize("stand_in", [None, os.mkfifo])
def test_a_missing_dwo_file_is_named(pyweft, tmp_path, stand_in):
    program = build_inlined(tmp_path, "-gsplit-dwarf")
    (split,) = (path for path in tmp_path.glob("*.dwo") if "across" not in path.name)
    split.unlink()
    if stand_in:
        stand_in(split)
    capture = pyweft.record(program)
    (warning,) = warnings(capture.result)
    assert f"needs {split.name}" in warning
    main, _, _, inner, across = usual_chain()
    assert_chain(capture, [main, ("outer", *inner[1:3], False), across])


@pytest.fixture
def shrunk_by_dwz(tmp_path):
    program, twin = build_inlined(tmp_path), build_inlined(tmp_path, name="twin")
    tool("dwz", "--multifile", "common.debug", program, twin, cwd=tmp_path)
    assert ".gnu_debugaltlink" in tool("readelf", "--wide", "--sections", program)
    return program


def test_dwz(pyweft, shrunk_by_dwz, tmp_path):
    assert_chain(pyweft.record(shrunk_by_dwz), usual_chain())
    (tmp_path / "debug").mkdir()
    (tmp_path / "common.debug").rename(tmp_path / "debug" / "common.debug")
    assert_chain(pyweft.record(shrunk_by_dwz, options=["--debug-dir", "debug"]), usual_chain())


def test_the_dwz_file_of_another_build_is_not_used(pyweft, shrunk_by_dwz, tmp_path):
    others = [build_inlined(tmp_path, "-Dinner=impostor", name=name) for name in "ab"]
    tool("dwz", "--multifile", "common.debug", *others, cwd=tmp_path)
    capture = pyweft.record(shrunk_by_dwz)
    assert "common.debug is not from the build that was recorded" in warnings(capture.result)[0]
    samples = capture.samples("--frames", "all").within("burn")
    samples.assert_all(lambda sample: "impostor" not in sample.names and "outer" in sample.names)
    assert "dwz" in missing(capture, "inlined")["cure"]


@pytest.mark.parametrize("cxx", ["g++", "clang++"])
def test_cxx_names(pyweft, tmp_path, cxx):
    source = SOURCES / "mangled.cpp"
    tool(cxx, *FLAGS, "-g", source, "-o", tmp_path / "mangled")
    chain = [
        at("main", source, "describe(0.08)"),
        at("geometry::describe", source, ".run(seconds)"),
        at("geometry::Grid<double>::run", source, "  step(seconds)"),
        at("geometry::Grid<double>::step", source, "burn(seconds)", inlined=True),
    ]
    assert_chain(pyweft.record(tmp_path / "mangled"), chain)


@pytest.mark.parametrize("flags", [[], ["-flto"], ["-gsplit-dwarf"]])
def test_namesakes_with_internal_linkage_keep_their_scopes(pyweft, tmp_path, flags):
    source = SOURCES / "internal.cpp"
    tool("g++", *FLAGS, "-g", *flags, source, "-o", "internal", cwd=tmp_path)
    samples = pyweft.record(tmp_path / "internal").samples().within("burn")
    closures = [line_of(source, f"{which} closure") for which in ("first", "second")]
    assert {sample.below("main")[0].name for sample in samples if sample.whole} == {
        "(anonymous namespace)::Left::step",
        "(anonymous namespace)::Right::step",
        "geometry::step",
        *(f"main::{{unnamed type at line {line}}}::operator()" for line in closures),
    }


def test_code_without_lines_in_a_module_with_some_is_reported(pyweft, tmp_path):
    tool("gcc", *FLAGS, "-c", INLINED, cwd=tmp_path)
    tool("gcc", *FLAGS, "-g", "inlined.o", ACROSS, "-o", "partly", cwd=tmp_path)
    capture = pyweft.record(tmp_path / "partly")
    assert "partly has debug information for only a part of its code" in capture.result.stderr
    own = capture.samples("--frames", "all").where(
        lambda s: s.frames[-1].module == "partly" and s.names[-1] == "burn"
    )
    assert missing(capture, "partly")["hidden_ns"] == pytest.approx(own.weight_ns, rel=0.05)


@pytest.mark.parametrize(("ms", "is_reported"), [(1, False), (6, True)])
def test_a_stray_sample_without_lines_in_a_short_run_is_not(pyweft, ms, is_reported):
    capture = Synthetic().add([native("work", EXTENSION, file="fast.c", line=3)], 20)
    capture.add([native("frame_dummy", EXTENSION)], ms).with_lines(EXTENSION).save(pyweft)
    assert bool(missing(pyweft.capture(), "fast.so")) == is_reported


@on_pythons("3.8", "3.13", "3.15")
def test_what_is_inlined_into_the_eval_loop_follows_its_python_frames(pyweft, python):
    samples = pyweft.record(python, workload("parse_floats"), 0.4).samples("--frames", "all")

    def before_python(sample):
        pairs = zip(sample.frames, sample.frames[1:])
        return {a.name for a, b in pairs if a.kind == "native" and b.kind == "python"}

    parsing = samples.within("parse")
    parsing.assert_stacks(lambda sample: before_python(sample) == {"_PyEval_EvalFrameDefault"})
    assert parsing.where(lambda sample: any(f.inlined for f in sample.below("parse")[:1]))


@on_pythons("3.8", "3.10", "system", "3.12", "3.13", "3.14", "3.15")
def test_the_default_view_keeps_inlined_work_and_hides_inlined_plumbing(pyweft, python):
    samples = pyweft.record(python, workload("parse_floats"), 0.4).samples()
    parsing = samples.within("main").within("PyOS_string_to_double")  # its argument is a float too
    parsing.assert_stacks(lambda s: s.names[:3] == ["<module>", "main", "parse"])
    steps = {name for sample in parsing for name, *_ in described(sample.below("parse"))}
    assert not [name for name in steps if "ectorcall" in name and not name.startswith("float")]
    assert not [name for name in steps if name.startswith(("_PyEval", "PyStackRef", "Py_TYPE"))]
    assert parsing.where(lambda sample: sample.frames[-1].inlined and sample.frames[-1].line)
