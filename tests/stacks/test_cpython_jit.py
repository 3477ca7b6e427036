"""Stacks pass through CPython's JIT code and its perf trampolines."""

import re
import runpy
import struct
import subprocess
from pathlib import Path

import pytest

from support import on_pythons, workload
from support.processes import environment

JITTED = workload("jitted")
POSSIBLE = runpy.run_path(str(JITTED))["POSSIBLE"]
JIT_ON = environment(PYTHON_JIT=1)
EVAL = "_PyEval_EvalFrameDefault"


def is_right(sample, scenario):
    chains = (["<module>", "main", scenario, *chain.split(";")] for chain in POSSIBLE[scenario])
    return sample.reaches_root() and any(
        sample.python == chain[: len(sample.python)] for chain in chains
    )


def jit_is_under_its_function(sample):
    frames = [frame for frame in sample.frames if frame.name != "_PyJIT_Entry"]
    return all(
        (above.name.startswith(EVAL) and frame.name == "[jit]")
        or (above.kind, f"{above.name} [jit]", above.file, above.line)
        == ("python", frame.name, frame.file, frame.line)
        for above, frame in zip(frames, frames[1:])
        if frame.kind == "jit"
    )


def options_for(scenario):
    """Reading a deep stack takes the test far longer than it takes pyweft."""
    return ["--no-symbolize", "-r", 997 if scenario == "mixed" else 299]


@on_pythons("3.13", "3.14", "3.15")
@pytest.mark.parametrize("scenario", POSSIBLE)
def test_the_jit_is_left_on(record, python, scenario):
    capture = record(python, JITTED, 0.5, scenario, options=options_for(scenario), env=JIT_ON)
    samples = capture.samples("--frames", "all").within("main").within(scenario)
    samples.assert_stacks(lambda s: is_right(s, scenario), whole=0.99)
    samples.assert_all(jit_is_under_its_function)
    samples.assert_share(0.15, lambda sample: sample.of_kind("jit"))
    assert "JIT code without a perf map" not in capture.result.stderr


def copy_with_new_name(source, old, new, copy):
    """The exported name stays for the loader, but as that of data, so it names no frame."""
    changes = [f"--redefine-sym={old}={new}", "--wildcard", f"--strip-symbol={old}.local*"]
    subprocess.run(["objcopy", "-g", *changes, source, copy], check=True)
    exported = subprocess.check_output(["nm", "--dynamic", "--print-size", copy], text=True)
    extent = re.search(rf"(\w+) (\w+) T {old}\n", exported).groups()
    contents = bytearray(copy.read_bytes())
    st_info = contents.index(struct.pack("QQ", *(int(word, 16) for word in extent))) - 4
    contents[st_info] = 0x11  # STB_GLOBAL, STT_OBJECT
    copy.write_bytes(contents)


@on_pythons("3.14-stripped")
def test_jit_code_under_the_handler_of_a_tail_call_interpreter(pyweft, python, interpreters):
    """No such build is to be had, so a function that stands where a handler would gets its name."""
    handler = "_TAIL_CALL_ENTER_EXECUTOR"
    renamed = python.path.with_name("renamed")
    copy_with_new_name(interpreters.get("3.14"), "PyObject_RichCompare", handler, renamed)
    capture = pyweft.record(renamed, workload("jit_under_handler"), options=["--no-symbolize"])
    samples = capture.samples("--frames", "all").within("hot").where(lambda s: s.of_kind("jit"))
    below = [handler, "hot [jit]"]
    samples.assert_stacks(
        lambda s: s.reaches_root() and s.names[s.names.index("hot") + 1 :][:2] == below
    )


@on_pythons("3.15")
def test_report_gives_each_functions_share(pyweft, python):
    capture = pyweft.record(python, JITTED, 0.3, "mixed", options=["--no-symbolize"], env=JIT_ON)
    in_hot = capture.samples().where(lambda sample: sample.python[-1:] == ["hot"])
    in_jit = in_hot.where(lambda sample: "hot [jit]" in sample.names)
    assert in_jit.weight_ns > in_hot.weight_ns / 2
    for flags, name in [((), "hot"), ((), "hot [jit]"), (("--frames", "python"), "hot")]:
        row = capture.functions(*flags)[name]
        assert (row["own_ns"], row["jit_ns"]) == (in_hot.weight_ns, in_jit.weight_ns)
    assert capture.functions()["hot [jit]"]["kind"] == "jit"

    table = pyweft.output("report", "--frames", "python")
    share = re.search(r"([\d.]+)% +python +hot ", table)
    assert "IN JIT" in table
    assert float(share[1]) == pytest.approx(100 * in_jit.weight_ns / in_hot.weight_ns, abs=0.051)


@on_pythons("3.15")
def test_no_share_is_shown_with_the_jit_off(pyweft, python):
    capture = pyweft.record(
        python, JITTED, 0.1, "mixed", options=["--no-symbolize"], env=environment(PYTHON_JIT=0)
    )
    assert "IN JIT" not in pyweft.output("report")
    assert "jit_ns" not in capture.functions()["hot"]


def trampolines_lead_to_eval(sample):
    """Each calls the eval function, and nothing else does. The last may be between calls."""
    frames = [frame for frame in sample.frames if frame.kind != "kernel"]
    return all(
        (frame.kind == "jit") == below.name.startswith(EVAL)
        for frame, below in zip(frames, frames[1:])
    )


@on_pythons("3.12", "3.13", "3.14", "3.15")
@pytest.mark.parametrize("scenario", POSSIBLE)
def test_perf_trampolines(record, python, scenario):
    capture = record(python, "-X", "perf", JITTED, 0.3, scenario, options=options_for(scenario))
    samples = capture.samples("--frames", "all").within("main").within(scenario)
    Path(f"/tmp/perf-{samples[0].pid}.map").unlink()
    samples.assert_stacks(lambda s: is_right(s, scenario), whole=0.99)
    samples.where(lambda sample: sample.whole).assert_all(trampolines_lead_to_eval)
