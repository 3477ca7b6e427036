"""Python, extension and kernel frames come in one stack, in their true order."""

import pytest

from support import line_of, on_backends, on_pythons, workload
from support.interpreters import SPREAD, VERSIONS
from support.processes import environment
from support.stacks import POOL_MARKER, Sample

WOVEN = workload("woven")
THROUGH_C = ["weave_call", "variable_frame", "large_frame"]


@pytest.fixture
def record_woven(record, python, compiler):
    def record_scenario(scenario, seconds):
        extension = compiler.library("weave", python.include_flag)
        variables = environment(PYTHONPATH=extension.parent)
        return record(python, WOVEN, seconds, scenario, env=variables)

    return record_scenario


@on_pythons("system", "system-dbg", *VERSIONS, "3.8-shared", "3.10-stripped", "3.14-stripped")
def test_python_calls_c_calls_python(record_woven):
    capture = record_woven("nested", 0.8)
    expected = [
        *["<module>", "nested", *THROUGH_C],
        *["callback", *THROUGH_C],
        *["innermost", "weave_burn", "burn"],
    ]
    lines = [
        ("<module>", line_of(WOVEN, "globals()")),
        ("nested", line_of(WOVEN, "weave.call(callback)")),
        ("callback", line_of(WOVEN, "weave.call(innermost)")),
        ("innermost", line_of(WOVEN, "weave.burn(")),
    ]
    capture.samples("--frames", "all").within("burn").assert_all(
        lambda s: s.reaches_root() and s.woven("weave.so") == expected and s.lines == lines
    )
    burning = capture.samples().within("burn")
    burning.assert_all(lambda sample: sample.woven("weave.so") == expected)
    assert burning.seconds == pytest.approx(0.8, rel=0.05)


@on_pythons(*SPREAD)
def test_a_native_thread_has_python_frames_only_while_it_runs_python(record_woven):
    samples = record_woven("foreign_thread", 0.8).samples("--frames", "all")
    in_thread = samples.where(lambda sample: sample.tid != sample.pid)

    def own_frames(sample):
        """The main thread waits for this one in the same library, so views put it below that."""
        if POOL_MARKER not in sample.names:
            return sample.reaches_root() and sample.woven("weave.so")
        return sample._replace(frames=sample.below(POOL_MARKER)).woven("weave.so")

    for phase in ("before_python", "after_python"):
        in_thread.within(phase).within("burn").assert_all(
            lambda sample, phase=phase: own_frames(sample) == ["thread_main", phase, "burn"]
        )
    guest = in_thread.within("spin")
    guest.assert_stacks(
        lambda s: s.reaches_root() and s.woven("weave.so") == ["thread_main", "guest", "spin"]
    )
    assert guest.seconds == pytest.approx(0.8, rel=0.05)


@on_backends("bpf")
@on_pythons("system", "3.15")
def test_kernel_frames_follow_the_system_call(record, python):
    samples = record(python, workload("read_zeros"), 0.3).samples("--frames", "all")
    reading = samples.within("read_zeros")
    reading.assert_share(0.8, lambda sample: "vfs_read" in sample.names)

    def is_ordered(sample):
        kernel = sample.of_kind("kernel")
        user = sample.frames[: -len(kernel)]
        return (
            list(sample.frames[len(user) :]) == kernel
            and user[-1].module.startswith("libc.so")
            and "syscall" in kernel[0].name.lower()
            and sample.python == ["<module>", "main", "read_zeros"]
        )

    reading.within("vfs_read").assert_stacks(is_ordered)
    reading.assert_stacks(Sample.reaches_root)


@on_backends("ptrace")
def test_without_bpf_kernel_time_goes_to_the_system_call(record, python):
    reading = record(python, workload("read_zeros"), 1.2).samples().within("read_zeros")
    reading.assert_all(lambda sample: not sample.of_kind("kernel"))
    reading.assert_share(0.8, lambda sample: sample.frames[-1].name.endswith("read"))
    assert reading.seconds == pytest.approx(1.2, rel=0.05)
