"""A real CPython on musl, which scripts/build-musl-python builds. `make check-musl` runs this."""

import json

import pytest

from support import on_backends, on_pythons, workload
from support.processes import assert_left_alone, wait_until
from support.steady import STEADY, in_spin

MUSL = "3.13-musl"
THREADS = """
import threading, time
def key(number):
    return float(f"{number}.5")
def work():
    while time.thread_time() < 1:
        sorted(range(1000), key=key)
    print(time.thread_time())
    time.sleep(0.5)
thread = threading.Thread(target=work, name="worker")
thread.start()
thread.join()
"""


@on_pythons(MUSL)
def test_stacks_are_those_that_python_sees(record, python):
    capture = record(python, workload("call_shapes"), 0.03)
    expected = {tuple(map(tuple, json.loads(line))) for line in capture.result.stdout.splitlines()}
    samples = capture.samples().within("spin")
    assert expected <= {tuple(sample.lines[:-2]) for sample in samples}
    samples.assert_stacks(lambda sample: tuple(sample.lines[:-2]) in expected)


@on_backends("bpf", "ptrace")
@on_pythons(MUSL)
def test_running_and_waiting_threads_have_whole_stacks(record, python):
    capture = record(python, "-c", THREADS)
    running = capture.samples("--frames", "all", "--mode", "cpu").within("work")
    assert running.seconds == pytest.approx(float(capture.result.stdout), rel=0.05)
    chain = [*python.thread_root, "work", "key"]
    running.within("key").assert_stacks(
        lambda s: s.reaches_root() and s.python == chain and "builtin_sorted" in s.names
    )
    everything = capture.samples("--frames", "all", "--mode", "wall")
    for wait in ("time_sleep", "ThreadHandle_join"):
        everything.within(wait).assert_stacks(lambda sample: sample.reaches_root())


@on_backends("bpf", "ptrace")
@on_pythons(MUSL)
def test_attach_and_dump(attach, pyweft, processes, python):
    target = processes.start(python, STEADY, 1000)  # without a duration it would need ctypes
    wait_until(lambda: "spin" in pyweft.run("dump", "-p", target.pid).stdout, "it spins")
    in_spin(attach(target.pid, 0.5))
    dump = pyweft.output("dump", "--json", "--frames", "python", "-p", target.pid)
    (process,) = json.loads(dump)["processes"]
    names = [frame["name"] for frame in process["threads"][0]["frames"]]
    assert names == ["<module>", "main", "outer", "inner", "spin"]
    assert_left_alone(target.pid)
