"""Unwinding without frame pointers, in a program that has no Python in it."""

import subprocess

import pytest

from support import on_backends


@pytest.fixture
def run_scenario(record, compiler):
    def samples_of(scenario, *flags):
        return record(compiler.program("scenarios", *flags), scenario).samples("--frames", "all")

    return samples_of


@pytest.mark.parametrize(
    ("scenario", "callers"),
    [
        ("plain", ["_start", "main", "run_plain", "inner"]),
        ("thread", ["thread_main", "inner"]),
        ("signal", ["_start", "main", "run_signal", "interrupted", "on_signal"]),
        ("altstack", ["_start", "main", "run_altstack", "interrupted", "on_signal"]),
        ("trap", ["_start", "main", "run_trap", "trap", "on_signal"]),
    ],
)
def test_whole_stack(run_scenario, scenario, callers):
    samples = run_scenario(scenario).within("burn")
    samples.assert_all(lambda s: s.reaches_root() and s.woven("scenarios") == [*callers, "burn"])
    assert samples.seconds == pytest.approx(0.3, rel=0.05)


@pytest.mark.parametrize(
    "flags", [["-no-pie"], ["-static"], ["-O0", "-fno-omit-frame-pointer"]], ids=" ".join
)
def test_other_ways_to_build(run_scenario, backend, flags):
    if backend == "in-process" and "-static" in flags:
        pytest.skip("it is read from outside, as tests/record/test_in_process.py shows")

    def is_right(sample):
        callers = sample.names[: sample.names.index("burn")]
        return (
            sample.whole
            and callers[0] == "_start"
            and callers[-3:] == ["main", "run_plain", "inner"]
        )

    run_scenario("plain", *flags).within("burn").assert_all(is_right)


def test_vdso(run_scenario):
    samples = run_scenario("vdso")
    inside = samples.where(lambda sample: any(f.module == "[vdso]" for f in sample.frames))
    assert inside.seconds > 0.1
    inside.assert_all(
        lambda s: s.reaches_root() and s.woven("scenarios") == ["_start", "main", "run_vdso"]
    )


def test_plt_stubs(record, compiler):
    program = compiler.program("in_stub", "-fplt", "-fno-pie", "-no-pie", "-Wl,-z,lazy")
    samples = record(program).samples("--frames", "all")
    in_stub = samples.within("labs@plt")
    in_stub.assert_all(
        lambda s: s.reaches_root() and s.woven("in_stub")[:3] == ["_start", "main", "labs@plt"]
    )
    assert in_stub.seconds > 0.9 * samples.seconds


def test_an_address_without_a_symbol_never_takes_a_neighbours_name(record, compiler, tmp_path):
    program = compiler.program("scenarios")
    subprocess.run(["strip", "-N", "inner", "-o", tmp_path / "scenarios", program], check=True)
    samples = record("./scenarios", "plain").samples("--frames", "all").within("burn")

    def is_left_unnamed(sample):
        *callers, unknown, leaf = sample.woven("scenarios")
        return (callers, leaf) == (["_start", "main", "run_plain"], "burn") and unknown.startswith(
            "scenarios+0x"
        )

    samples.assert_all(is_left_unnamed)


def test_code_without_unwind_tables_is_never_given_false_callers(record, compiler):
    capture = record(compiler.program("scenarios", "-fno-asynchronous-unwind-tables"), "plain")
    samples = capture.samples("--frames", "all").within("burn")
    truth = ["_start", "main", "run_plain", "inner", "burn"]

    def is_true(sample):
        names = sample.woven("scenarios")
        if sample.whole:
            return names == truth
        known = [name for name in names if name != "[native frames missing]"]
        return known == [name for name in truth if name in known]

    samples.assert_all(is_true)
    assert sum(capture.lost().values()) >= len(
        samples.where(lambda s: not s.whole and not s.estimated)
    )


@on_backends("in-process")
def test_a_library_that_first_runs_at_the_exit_is_known(record, compiler, python):
    program = f"import ctypes; ctypes.CDLL('{compiler.library('destructor')}'); sum(range(10**7))"
    capture = record(python, "-c", program, options=["-r", 3000])
    assert "unknown_code" not in capture.lost()
