"""JIT code is named from perf maps, jitdump files and GDB's interface."""

import re
from pathlib import Path

import pytest

from support import need_command, on_backends, on_pythons, unavailable, workload
from support.interpreters import CONDA
from support.processes import environment
from support.symbols import ACROSS, INLINED, described, missing, tool, warnings

FIRST, SECOND = "JS:*first app.js:3", "__main__::second"


@pytest.fixture
def run_jit(record, compiler):
    maps = []

    def run(mode, *options):
        capture = record(compiler.program("jit"), mode, options=options)
        maps.append(Path(f"/tmp/perf-{capture.told('pid')}.map"))
        return capture

    yield run
    for path in maps:
        path.unlink(missing_ok=True)


def jit_frames(capture):
    """The one between main and burn, in the order of their first samples."""
    samples = capture.samples("--frames", "all").within("burn")
    samples.assert_stacks(lambda sample: sample.below("main")[1].name == "burn")
    frames = [sample.below("main")[0] for sample in samples if sample.whole]
    assert {frame.kind for frame in frames} == {"jit"}
    return list(dict.fromkeys(frames))


def jit_names(capture):
    return [re.sub(r"\[jit:\d+\]\+0x\w+", "?", frame.name) for frame in jit_frames(capture)]


def problem(capture):
    return missing(capture, f"[jit:{capture.told('pid')}]")["problem"]


@pytest.mark.parametrize("options", [[], ["--no-symbolize"]])
def test_a_perf_map(run_jit, pyweft, options):
    capture = run_jit("map", *options)
    assert jit_names(capture) == [FIRST, SECOND]
    pyweft.output("symbolize")
    assert jit_names(capture) == [FIRST, SECOND]


def test_a_jitdump_file_gives_lines_too(run_jit):
    frames = jit_frames(run_jit("dump"))
    assert described(frames) == [(FIRST, "app.js", 11, False), (SECOND, "app.js", 11, False)]


def test_no_map(run_jit):
    capture = run_jit("none")
    assert jit_names(capture) == ["?", "?"]
    assert problem(capture) == "is JIT code without a perf map or jitdump file"


def test_an_address_that_held_two_functions_gets_neither_name(run_jit):
    capture = run_jit("reuse")
    assert jit_names(capture) == ["?"]
    assert problem(capture) == "put different functions at one address"


def test_a_cut_map_serves_up_to_the_cut(run_jit):
    capture = run_jit("cut")
    assert f"/tmp/perf-{capture.told('pid')}.map is cut short" in warnings(capture.result)[0]
    assert jit_names(capture) == [FIRST, "?"]


def test_an_old_map_is_used_only_when_it_is_vouched_for(run_jit, pyweft):
    capture = run_jit("stale")
    assert "is older than its process" in warnings(capture.result)[0]
    assert jit_names(capture) == ["?", "?"]
    pyweft.output("symbolize", "--debug-dir", "/tmp")
    assert jit_names(capture) == [FIRST, SECOND]


@pytest.fixture
def in_container(processes):
    """The start of a command that runs with process ids and a /tmp of its own."""
    command = [need_command("unshare"), "--pid", "--fork", "--mount-proc"]
    if processes.run(*command, "true").returncode != 0:
        unavailable("the right to create namespaces")
    return [*command, "sh", "-c", 'mount -t tmpfs none /tmp && exec "$@"', "sh"]


@on_backends("bpf", "ptrace")  # the in-process library stays out of other PID namespaces
def test_a_map_in_a_container(record, compiler, in_container, tmp_path):
    (tmp_path / "jit").write_bytes(compiler.program("jit").read_bytes())
    (tmp_path / "jit").chmod(0o755)
    assert jit_names(record(*in_container, "./jit", "map")) == [FIRST, SECOND]


def test_llvms_jit(pyweft, tmp_path):
    flags = ["-g", "-O0", "-c", "-emit-llvm"]
    tool("clang", *flags, INLINED, ACROSS, cwd=tmp_path)
    tool("llvm-link", "inlined.bc", "inlined_across.bc", "-o", "all.bc", cwd=tmp_path)
    command = [need_command("lli"), "--jit-kind=mcjit", "all.bc"]
    samples = pyweft.record(*command, env=environment(JITDUMPDIR=tmp_path)).samples().within("burn")
    samples.assert_stacks(
        lambda s: [f.name for f in s.of_kind("jit")] == ["main", "outer", "across", "burn"]
    )


@pytest.mark.parametrize("arguments", [[], ["fork"]])
def test_numba_needs_no_setting(record, arguments):
    python = CONDA.parent / "tools" / "numba" / "bin" / "python"
    if not python.exists():
        unavailable("Numba; scripts/install-conda installs it")
    samples = record(python, workload("numba_loop"), *arguments).samples().within("main")
    compiled = samples.where(lambda sample: sample.frames[-1].kind == "jit")
    assert compiled.weight_ns > 0.8 * samples.weight_ns
    compiled.assert_stacks(lambda s: s.python == ["<module>", "main"])
    compiled.assert_all(lambda s: s.names[-1] in ("__main__::hot", "cpython::__main__::hot"))


@on_pythons("3.13")
@pytest.mark.parametrize("option", ["perf", "perf_jit"])
def test_cpythons_trampolines_are_named_and_hidden(pyweft, python, option):
    capture = pyweft.record(python, "-X", option, workload("steady"), 0.2)
    (pid,) = {sample.pid for sample in capture.samples()}
    for name in (f"perf-{pid}.map", f"jit-{pid}.dump"):
        Path("/tmp", name).unlink(missing_ok=True)

    def trampolines(sample):
        return [frame.name.split(":")[2] for frame in sample.of_kind("jit")]

    spinning = capture.samples("--frames", "all").within("spin")
    spinning.assert_stacks(lambda sample: trampolines(sample) == sample.python)
    capture.samples().within("spin").assert_all(lambda sample: not sample.of_kind("jit"))
