"""Python frames have the right names, order and lines, however they came to be on the stack."""

import json
import re
from xml.etree import ElementTree

import pytest

from support import WORKLOADS, line_of, on_pythons, workload
from support.interpreters import SPREAD, VERSIONS
from support.processes import environment


@on_pythons("system-dbg", *VERSIONS)
def test_stacks_are_those_that_python_sees(record, python):
    """Among the shapes are throw() through `yield from`, and specialised constructor calls."""
    capture = record(python, workload("call_shapes"), 0.03)
    expected = {tuple(map(tuple, json.loads(line))) for line in capture.result.stdout.splitlines()}
    samples = capture.samples().within("spin")
    assert expected <= {tuple(sample.lines[:-2]) for sample in samples}

    # 3.9 itself loses the callers of a throw() through two delegates. That has to show as a gap.
    rootless = {stack for stack in expected if stack[0][0] != "<module>"}
    assert not rootless or python.version == (3, 9)
    samples.where(lambda s: s.whole or tuple(s.lines[:-2]) not in rootless).assert_stacks(
        lambda s: s.python[-2:] == ["probe", "spin"] and tuple(s.lines[:-2]) in expected - rootless
    )


@on_pythons("3.9", "3.11", "3.13", *SPREAD)
def test_lines_of_a_function_of_10000_lines(record, python, tmp_path):
    marks = [2, 3, 140, 141, 700, 4000, 5001, 9990, 10000]
    body = {number: f"mark_{number}()" for number in marks}
    body.update(dict.fromkeys(range(4001, 5001), "# a step too long for one entry of the table"))
    # The else branch of a try is compiled before its handler, so lines also run backwards.
    body.update({8000: "try: x += 1", 8001: "except TypeError:", 9989: "else: x += 1"})
    body.update(dict.fromkeys(range(8002, 9989), "    x += 1"))
    lines = [
        "def long(x):",
        *(f"    {body.get(number, 'x += 1')}" for number in range(2, 10001)),
        "from common import spin",
        *(f"def mark_{number}(): spin(0.03)" for number in marks),
        "long(0)",
    ]
    (tmp_path / "long.py").write_text("\n".join(lines))

    capture = record(python, "long.py", env=environment(PYTHONPATH=WORKLOADS))
    samples = capture.samples().within("spin")
    expected = {
        (("<module>", len(lines)), ("long", number), (f"mark_{number}", 10002 + index))
        for index, number in enumerate(marks)
    }
    assert {tuple(sample.lines[:-1]) for sample in samples if sample.whole} == expected


@on_pythons(*SPREAD)
def test_reused_code_addresses_give_no_stale_name(record, python):
    capture = record(python, workload("code_churn"), 0.6, options=["-r", 2000])
    samples = capture.samples().within("spin")

    def is_consistent(sample):
        match = re.fullmatch(r"<module>;main;call_(\d);dyn_\1_(\d+);spin", ";".join(sample.python))
        if not match:
            return False
        number, frame = int(match[2]), sample.of_kind("python")[3]
        return (frame.file, frame.line) == (f"<dyn {number}>", number % 5 + 2)

    samples.assert_stacks(is_consistent)
    in_order = sorted(samples.where(lambda sample: sample.whole), key=lambda s: s.time_ns)
    numbers = [int(sample.python[3][-6:]) for sample in in_order]
    assert numbers == sorted(numbers)
    assert len(set(numbers)) > capture.told("functions") / 4


def is_possible_generator_stack(sample):
    stack = ";".join(sample.python)
    chain = r"(?P<x>[{}])0(;(?P=x)1(;(?P=x)2(;sleep(;__sleep0)?)?)?)?"
    possible = [
        "<module>;main;drive;" + chain.format("ab"),
        r"<module>;main;[\w.]*run_until_complete;[\w.]*run_forever;[\w.]*_run_once;[\w.]*_run;"
        + chain.format("cd"),
        r"<module>;main(;[ab]0|;.*;tasks;[cd]0)",  # the call that creates one
    ]
    return any(re.fullmatch(pattern, stack) for pattern in possible)


@on_pythons(*SPREAD)
def test_generators_and_coroutines_give_no_impossible_stack(record, python):
    samples = record(python, workload("generators"), 0.6, options=["-r", 4000]).samples()
    chained = samples.where(lambda s: any(re.fullmatch("[a-d][0-2]", name) for name in s.python))
    chained.assert_stacks(is_possible_generator_stack, whole=0.9)
    assert {"a2", "b2", "c1", "d1"} <= {name for sample in chained for name in sample.python}


@on_pythons(*SPREAD)
def test_hostile_names_stay_intact(record, python, pyweft, processes):
    program = "import hostile_names, json; print(json.dumps(hostile_names.FILES))"
    files = json.loads(processes.run(python, "-B", "-c", program, cwd=WORKLOADS).stdout)
    script = workload("hostile_names")
    samples = record(python, script, 0.6).samples().within("spin")

    def is_intact(sample):
        _, _, frame, _ = sample.of_kind("python")
        return (frame.file, frame.line) == (files.get(frame.name), line_of(script, "spin(seconds)"))

    samples.assert_stacks(is_intact)
    for name in files:
        assert samples.within(name).weight_ns / samples.weight_ns == pytest.approx(0.1, abs=0.05)

    folded = pyweft.output("export", "-f", "folded", "--frames", "python").rstrip("\n").split("\n")
    spinning = [line for line in folded if ";spin" in line]
    assert all(re.fullmatch(r"<module>.* \d+", line) for line in spinning)
    assert {line.count(";") for line in spinning} == {3}
    assert ElementTree.fromstring(pyweft.output("export", "-f", "flamegraph")).tag.endswith("svg")


@on_pythons("3.8", "system", "3.14t")
def test_threads_have_their_python_names(record, python):
    program = """
import threading, time
def spin():
    while time.thread_time() < 0.4: pass
for name, work in [("a name too long for the kernel", spin), ("größe", lambda: time.sleep(0.6))]:
    threading.Thread(name=name, target=work).start()
"""
    _, *others = record(python, "-c", program).info()["threads"]
    assert {thread["name"] for thread in others} == {"a name too long for the kernel", "größe"}
