"""The interpreter is found and read wherever it lives, and an unknown one is never guessed at."""

import sys

import pytest

from support import ROOT, WORKLOADS, on_pythons, unavailable, workload
from support.interpreters import INSTALLED, SPREAD, UNSUPPORTED
from support.processes import environment
from support.steady import STEADY, in_spin


@on_pythons("system", "3.8", "3.14t")
@pytest.mark.parametrize("loading", ["linked", "dlopen"])
def test_embedded_interpreter(record, python, compiler, loading):
    code = "import steady; steady.main(0.8)"
    if loading == "linked":
        command = [compiler.program("embed", "-Wl,--no-as-needed", *python.link_flags), code]
    else:
        command = [compiler.program("embed"), code, python.libpython]
    capture = record(*command, env=environment(PYTHONHOME=python.prefix, PYTHONPATH=WORKLOADS))
    expected = ["_start", "main", "run_python", "<module>", "main", "outer", "inner", "spin"]
    samples = in_spin(capture)
    samples.assert_stacks(lambda sample: sample.woven("embed") == expected)
    assert samples.seconds == pytest.approx(0.8, rel=0.05)
    assert capture.info()["processes"][0]["python_version"] == python.release


@on_pythons(*SPREAD)
@pytest.mark.parametrize("thread", ["creator", "other"])
def test_subinterpreter_frames_follow_those_of_their_host(record, python, thread):
    capture = record(python, workload("subinterpreter"), 0.8, thread)
    callers = ["<module>", "main"] if thread == "creator" else python.thread_root
    samples = capture.samples("--mode", "wall").within("spin")
    samples.assert_all(lambda sample: sample.tid == capture.told("host"))
    samples.assert_stacks(lambda s: s.python == [*callers, "host", "<module>", "guest", "spin"])
    assert samples.where(lambda s: s.state == "cpu").seconds == pytest.approx(0.8, rel=0.05)


@on_pythons("system", "3.8-shared", "3.15")
def test_binary_mapped_again_after_launch(record, python):
    samples = in_spin(record(python, workload("mapped_twice"), 0.8))
    assert samples.seconds == pytest.approx(0.8, rel=0.05)


@on_pythons("system", "3.8-shared", "3.15")
def test_binary_mapped_again_before_attach(attach, python, processes):
    target = processes.start_ready(python, workload("mapped_twice"))
    assert {sample.pid for sample in in_spin(attach(target.pid, 0.3))} == {target.pid}


@on_pythons(UNSUPPORTED)
def test_an_old_version_is_named_and_keeps_its_native_frames(record, python):
    capture = record(python, STEADY, 0.3)
    assert "3.7" in capture.result.stderr
    samples = capture.samples("--frames", "all")
    samples.assert_all(lambda sample: not sample.python)
    samples.assert_share(
        0.8, lambda s: s.names[0] == "_start" and "_PyEval_EvalFrameDefault" in s.names
    )


def test_a_future_version_is_named_and_keeps_its_native_frames(record, compiler):
    capture = record(compiler.program("future_python", "-rdynamic"))
    assert "3.99" in capture.result.stderr
    expected = ["_start", "main", "_PyEval_EvalFrameDefault", "burn"]
    samples = capture.samples("--frames", "all").within("burn")
    samples.assert_all(lambda sample: sample.woven("future_python") == expected)


@on_pythons(*INSTALLED)
def test_layout_table_matches_the_headers(python, processes):
    if not (python.include / "Python.h").exists():
        unavailable(f"the headers of {python.name}")
    result = processes.run(sys.executable, ROOT / "tools" / "gen_layouts.py", "--check", python)
    assert result.returncode == 0, result.stdout + result.stderr


@on_pythons("3.14", "3.15")
def test_a_free_threaded_table_follows_from_the_ordinary_headers(python, processes):
    """3.14t's table is also checked against a real build, which shows that this way is sound."""
    generator = ROOT / "tools" / "gen_layouts.py"
    result = processes.run(sys.executable, generator, "--check", "--free-threaded", python)
    assert result.returncode == 0, result.stdout + result.stderr
