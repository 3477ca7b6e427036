"""Suspended asyncio tasks and greenlets, in dumps and in views of wall time."""

import json
from collections import Counter

import pytest

from support import ROOT, line_of, on_backends, on_pythons, workload
from support.dumps import await_rest, dump_json
from support.interpreters import VERSIONS
from support.processes import environment, finish
from support.pyweft import told

TASKS = workload("suspended_tasks")
GREENLETS = workload("suspended_greenlets")
QUICK = "--no-symbolize"


def places(frames):
    return [[each["name"].split(".")[-1], each["line"]] for each in frames]


def start_standing(processes, *command, **keywords):
    process = processes.start_ready(*command, **keywords)
    truth = json.loads(process.stdout.readline())
    await_rest(process.pid)
    return process, truth


def local_values(found, function):
    frames = (frame for each in found["suspended"] for frame in each["frames"])
    (frame,) = (each for each in frames if each["name"] == function)
    return {each["name"]: each["value"] for each in frame["locals"]}


def suspended_values(pyweft):
    records = map(json.loads, pyweft.output("export", "-f", "jsonl").splitlines())
    return [each for each in records if each.get("name") == "suspended"]


def time_by_line(pyweft, *flags):
    lines = json.loads(pyweft.output("explain", "--json", *flags))["lines"]
    return {each["line"]: each["total_ns"] for each in lines}


def total_ns(pyweft, *flags):
    return json.loads(pyweft.output("report", "--json", *flags))["total_ns"]


@on_pythons(*VERSIONS)
def test_a_dump_has_each_task_as_python_sees_it(pyweft, processes, python):
    process, truth = start_standing(processes, python, TASKS, "stand")
    (found,) = dump_json(pyweft, "-p", process.pid, QUICK, "--locals")
    assert len(found["suspended"]) == 104
    assert {each["name"]: places(each["frames"]) for each in found["suspended"]} == truth
    assert {(each["kind"], each["tid"]) for each in found["suspended"]} == {("task", process.pid)}
    assert local_values(found, "querying")["table"] == "'orders'"


def test_a_dump_takes_equal_tasks_together(pyweft, processes, python):
    process, _ = start_standing(processes, python, TASKS, "stand")
    paragraphs = pyweft.output("dump", "-p", process.pid, QUICK, "--no-source").split("\n\n")[2:]
    crowd = paragraphs[0].split("\n")
    assert crowd[0].startswith('100 tasks ("Task-')
    assert crowd[2:] == [f"    idle  suspended_tasks.py:{line_of(TASKS, 'def idle') + 1}"]
    assert {each.split("\n")[0] for each in paragraphs[1:]} == {
        f'Task "{name}": suspended' for name in ("streaming", "querying", "in Python", "Task-1")
    }


@on_backends("bpf", "in-process")
@on_pythons("3.8", "3.15")
def test_an_await_gets_its_wall_time_and_the_thread_keeps_its_own(pyweft, record, python):
    capture = record(python, TASKS, "serve", 3, options=[QUICK])
    awaiting, idling = line_of(TASKS, "sleep(0.321)"), line_of(TASKS, "def idle") + 1
    wall = time_by_line(pyweft, "--mode", "wall")
    assert wall[awaiting] == pytest.approx(capture.told("awaited_ns"), rel=0.2)
    assert wall[idling] == pytest.approx(capture.told("idle_ns"), rel=0.2)
    assert time_by_line(pyweft, "--mode", "active")[awaiting] == wall[awaiting]
    assert time_by_line(pyweft, "--mode", "active").get(idling, 0) < wall[idling] / 50

    samples = capture.samples("--mode", "wall")
    own_ns = samples.weight_ns
    assert total_ns(pyweft, "--mode", "wall", "--threads") == own_ns
    assert total_ns(pyweft, "--mode", "wall", "--tid", samples[0].tid) == own_ns
    suspended_ns = sum(each["value"] for each in suspended_values(pyweft))
    assert total_ns(pyweft, "--mode", "wall") == own_ns + suspended_ns
    assert "\n[suspended];endpoint " in "\n" + pyweft.output(
        "export", "-f", "folded", "--mode", "wall"
    )


@on_backends("in-process")
@on_pythons("3.10", "3.14t")
def test_a_task_that_moves_never_gets_a_wrong_frame(pyweft, record, python):
    record(python, TASKS, "churn", options=[QUICK])
    stacks = {tuple(map(tuple, places(each["frames"])[:3])) for each in suspended_values(pyweft)}
    assert {each for each in stacks if each[0][0] == "alternate"} == {
        (
            ("alternate", line_of(TASKS, f"await {side}()")),
            (side, line_of(TASKS, f"await {side}_leaf()")),
            (f"{side}_leaf", line_of(TASKS, f"def {side}_leaf") + 1),
        )
        for side in ("left", "right")
    }


@on_backends("bpf", "in-process")
@on_pythons("system", "3.13")
def test_greenlets_in_a_dump_and_in_wall_time(pyweft, processes, python, backend):
    variables = environment(PYTHONPATH=str(ROOT / "python"))
    process, truth = start_standing(processes, python, GREENLETS, env=variables)
    (found,) = dump_json(pyweft, "-p", process.pid, QUICK, "--locals")
    assert sorted(places(each["frames"]) for each in found["suspended"]) == sorted(truth)
    assert Counter(each["kind"] for each in found["suspended"]) == {"greenlet": 22}
    assert local_values(found, "through_c") == {"table": "'orders'"}

    recorder = pyweft.start("record", QUICK, "--backend", backend, "-p", process.pid)
    pyweft.capture().await_samples()
    awaited_ns = told(finish(process, "\n").stdout, "awaited_ns")
    assert finish(recorder).returncode == 0
    awaiting = line_of(GREENLETS, "        main.switch()")
    wall = time_by_line(pyweft, "--mode", "wall", "--span", "request")
    assert wall[awaiting] == pytest.approx(awaited_ns, rel=0.2)
    stacks = {json.dumps(places(each["frames"])) for each in suspended_values(pyweft)}
    assert stacks >= {json.dumps(each) for each in truth}
