"""Frame pointers and unwind tables give the same stacks. See docs/reference/unwinding.md."""

import re
import signal

import pytest

from support import on_backends, on_pythons, workload
from support.processes import environment, finish, let_run

KEEPS = ("-fno-omit-frame-pointer",)
THROUGH_C = ["weave_call", "variable_frame", "large_frame"]
NESTED = ["<module>", "nested", *THROUGH_C, "callback", *THROUGH_C]
NESTED += ["innermost", "weave_burn", "burn"]
STEADY = ["<module>", "main", "outer", "inner", "spin"]


def walks(capture):
    """The numbers of stacks that the kernel walked, and of all that it took."""
    found = re.search(r"the kernel walked (\d+) of (\d+) native stacks", capture.result.stderr)
    return int(found[1]), int(found[2])


def check(record, *command, **keywords):
    capture = record(
        *command, options=["--unwind", "check", "--no-symbolize", "-r", 4999], **keywords
    )
    walked, stacks = walks(capture)
    assert walked > stacks / 10
    assert int(re.search(r"tables differ on (\d+)", capture.result.stderr)[1]) <= walked / 1000


@on_backends("bpf")
@on_pythons("3.15")
@pytest.mark.parametrize("flags", [(), KEEPS], ids=["omitted", "kept"])
def test_one_snapshot_both_ways_through_an_extension(record, python, compiler, flags):
    extension = compiler.library("weave", python.include_flag, *flags)
    variables = environment(PYTHONPATH=extension.parent)
    check(record, python, workload("woven"), 0.5, "nested", env=variables)


@on_backends("bpf")
@on_pythons("3.15")
@pytest.mark.parametrize("jit", [0, 1])
def test_one_snapshot_both_ways_in_the_interpreter(record, python, jit):
    check(record, python, workload("jitted"), 0.5, "mixed", env=environment(PYTHON_JIT=jit))


@on_backends("bpf")
@on_pythons("3.15")
def test_one_snapshot_both_ways_in_system_libraries(record, python):
    check(record, python, workload("libraries"), 1)


@on_pythons("3.15", "3.13")
def test_both_ways_at_every_instruction(pyweft_path, processes, python, compiler):
    extension = compiler.library("weave", python.include_flag)
    program = pyweft_path.parent / "tests/unit/test_frame_walk"
    result = processes.run(program, python, env=environment(PYTHONPATH=extension.parent))
    assert result.returncode == 0, result.stderr
    assert "through an extension" in result.stdout


@on_pythons("3.15", "3.10")
@pytest.mark.parametrize("method", ["auto", "fp", "dwarf"])
def test_no_method_loses_a_caller(record, backend, python, compiler, method):
    variables = environment(PYTHONPATH=compiler.library("weave", python.include_flag).parent)
    options = ["--unwind", method, "--verbose", "--no-symbolize"]
    capture = record(python, workload("woven"), 0.4, "nested", options=options, env=variables)
    capture.samples("--frames", "all").within("burn").assert_all(
        lambda s: s.reaches_root() and s.woven("weave.so") == NESTED
    )
    if backend == "bpf" and method == "dwarf":
        assert walks(capture)[0] == 0
    elif backend == "bpf" and python.name == "3.15":
        assert walks(capture)[0] > 0


@on_backends("bpf")
@on_pythons("3.15")
def test_two_processes_with_different_code_at_one_address(record, python, compiler):
    libraries = [compiler.library("relay", *flags) for flags in ((), KEEPS)]
    capture = record(python, workload("twin_libraries"), *libraries, options=["--no-symbolize"])
    samples = capture.samples("--frames", "all").within("spin")
    samples.assert_share(0.9, lambda s: s.reaches_root())
    assert all("relay_inner" in s.names for s in samples if s.whole)


@on_backends("bpf")
@on_pythons("3.12")
def test_fp_walks_an_interpreter_without_frame_pointers_too(record, python):
    options = ["--unwind", "fp", "--verbose", "--no-symbolize"]
    capture = record(python, workload("steady"), 0.5, options=options)
    walked, stacks = walks(capture)
    assert walked > stacks / 10
    spinning = capture.samples("--frames", "all").within("spin")
    spinning.assert_stacks(lambda s: s.reaches_root() and s.python == STEADY)


@on_backends("bpf")
@on_pythons("3.15")
def test_a_walked_stack_still_tells_the_running_task(pyweft, backend, processes, python):
    target = processes.start_ready(python, workload("two_tasks"))
    options = ["--backend", backend, "--verbose", "--no-symbolize"]
    recorder = pyweft.start("record", *options, "-p", target.pid)
    pyweft.capture().await_samples()
    let_run(target.pid, 0.4)
    recorder.send_signal(signal.SIGINT)
    capture = pyweft.capture(result=finish(recorder))

    walked, stacks = walks(capture)
    assert walked > stacks / 4
    steps = [event["fields"] for event in capture.events("task_step")]
    for function, task in [("first", "one"), ("second", "two")]:
        names = [step.get("task") for step in steps if step["function"] == function]
        assert set(names) <= {task, None}
        assert names.count(task) > 0.8 * len(names)


@pytest.mark.parametrize("method", ["auto", "fp"])
def test_code_without_tables_is_walked_on_a_guess(record, compiler, method):
    program = compiler.program("no_tables", *KEEPS, "-fno-asynchronous-unwind-tables")
    capture = record(program, options=["--unwind", method, "--no-symbolize"])
    samples = capture.samples("--frames", "all").within("burn")
    expected = ["_start", "main", *["ping", "pong"] * 100, "burn"]
    samples.assert_stacks(lambda s: s.reaches_root() and s.woven("no_tables") == expected)
    assert capture.info()["inferred_samples"] >= len(samples.where(lambda s: s.whole))


def test_an_unknown_method_is_refused(pyweft):
    result = pyweft.run("record", "--unwind", "lbr", "--", "true")
    assert result.returncode == 2
    assert "auto, fp, dwarf" in result.stderr
