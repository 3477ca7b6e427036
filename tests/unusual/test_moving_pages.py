"""The kernel unmaps a page while it moves it, and BPF cannot wait for it to come back."""

import re

import pytest

from support import on_backends

PROGRAM = """
import ctypes, sys, time
from ctypes import c_double, c_void_p
ctypes.pythonapi.PyThreadState_Get.restype = c_void_p
state = c_void_p(ctypes.pythonapi.PyThreadState_Get())
flicker = ctypes.PyDLL(sys.argv[1]).flicker
def caller():
    flicker(state, c_double(float(sys.argv[2])), int(sys.argv[3]))
start = time.thread_time_ns()
caller()
print(f"used_ns={time.thread_time_ns() - start}")
"""


@on_backends("bpf")
def test_a_page_that_is_away_for_a_moment_leaves_no_gap(record, python, compiler):
    capture = record(python, "-c", PROGRAM, compiler.library("hide_page"), 0.0005, 150)
    samples = capture.samples().within("flicker")
    # The kernel's own work can hold the thread up with the page away, and then a gap is right.
    told = re.findall(r"away (\d+) (\d+)", capture.result.stdout)
    absences = [range(int(start), int(end)) for start, end in told]
    long_ones = [absence for absence in absences if len(absence) > 2_000_000]
    assert len(absences) == 150 and len(long_ones) < 120
    samples.assert_all(
        lambda sample: (
            sample.python == ["<module>", "caller"]
            if sample.whole
            else any(sample.time_ns in absence for absence in long_ones)
        )
    )
    assert samples.weight_ns == pytest.approx(capture.told("used_ns"), rel=0.05)


@on_backends("bpf")
def test_a_page_that_stays_away_is_a_loss(record, python, compiler):
    capture = record(python, "-c", PROGRAM, compiler.library("hide_page"), 0.3, 1)
    capture.samples().within("flicker").assert_share(0.9, lambda sample: not sample.whole)
    assert capture.lost()["python_not_found"] > 100


@on_backends("bpf")
def test_a_gap_does_not_split_a_stall(record, python, compiler):
    program = PROGRAM.replace(
        "\ncaller()\n", "\nimport asyncio\nasync def step(): caller()\nasyncio.run(step())\n"
    )
    capture = record(python, "-c", program, compiler.library("hide_page"), 0.02, 12)
    assert capture.lost()["python_not_found"] > 100
    stalls = capture.topic("--tasks")["stalls"]
    assert [row["count"] for row in stalls if row["function"] == "step"] == [1]
