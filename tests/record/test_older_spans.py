"""Spans that were already open when pyweft attached."""

import json
import os
import signal

import pytest

from support import ROOT, WORKLOADS, on_backends, on_pythons
from support.attaching import ask
from support.processes import environment, finish
from support.spans import groups, labels_by_function

QUICK = "--no-symbolize"


@pytest.fixture
def start(processes, python):
    variables = environment(PYTHONPATH=f"{ROOT / 'python'}:{WORKLOADS}")
    return lambda text: processes.start_ready(python, "-W", "error", "-c", text, env=variables)


def record_while(pyweft, target, backend, *words):
    """Gives the target each of those words, and waits for its answer."""
    reader, writer = os.pipe()
    flags = ["--backend", backend, "--ready-fd", writer, QUICK]
    recorder = pyweft.start("record", "-p", target.pid, *flags, pass_fds=[writer])
    os.close(writer)
    with open(reader) as ready:
        assert ready.readline() == "\n", finish(recorder).stderr
    for word in words:
        assert ask(target, word) == "done\n"
    recorder.send_signal(signal.SIGINT)
    assert finish(recorder).returncode == 0
    return pyweft.capture()


THREADS = """
import sys, threading, time, pyweft
from common import spin

def hang(): time.sleep(3600)
def idle(): time.sleep(3600)
def consume(): time.sleep(3600)
def first(): spin(0.1)
def second(): spin(0.1)
def third(): spin(0.1)
def fourth(): spin(0.1)

def hung():
    with pyweft.span("request", user=7): started.release(); hang()
def finished():
    with pyweft.span("over"): pass
    started.release(); idle()
@pyweft.span("producer")
def produce(): yield
def consumer():
    for _ in produce(): started.release(); consume()

def step(work):
    sys.stdin.readline()
    work()
    print("done", flush=True)

started = threading.Semaphore(0)
for target in (hung, finished, consumer):
    threading.Thread(target=target, name=target.__name__, daemon=True).start()
    started.acquire()
with pyweft.span("job"):
    for _ in range(1000):
        with pyweft.span("frequent"): pass
    with pyweft.span("stage", number=1):
        print("ready", flush=True)
        step(first)
    step(second)
    with pyweft.span("newer"): step(third)
step(fourth)
sys.stdin.readline()
"""


UNREADABLE = """
import sys, pyweft
from common import spin

def before(): spin(0.3)
def meanwhile(): spin(0.1)
def after(): spin(0.1)

with pyweft.span("job"):
    print("ready", flush=True)
    entered = pyweft._spans._current.get()
    for work, entered.end_ns in (before, 0), (meanwhile, None), (after, 0):
        sys.stdin.readline()
        work()
        print("done", flush=True)
    sys.stdin.readline()
"""


@on_backends("bpf", "in-process")
def test_a_span_that_cannot_be_read_for_a_while_keeps_its_labels(pyweft, start, backend):
    capture = record_while(pyweft, start(UNREADABLE), backend, *"123")
    expected = {name: {"job"} for name in ("before", "meanwhile", "after")}
    assert labels_by_function(capture, expected) == expected


@on_pythons("3.8", "3.12", "3.14t")
@on_backends("bpf", "in-process")
def test_threads(pyweft, start, backend):
    target = start(THREADS)
    (process,) = json.loads(pyweft.output("dump", "-p", target.pid, "--json", QUICK))["processes"]
    assert {thread["name"]: thread.get("span") for thread in process["threads"]} == {
        "MainThread": "stage",
        "hung": "request",
        "finished": None,
        "consumer": None,
    }
    assert ', in span "request"\n' in pyweft.output("dump", "-p", target.pid, QUICK)

    capture = record_while(pyweft, target, backend, *"1234")
    expected = {
        "hang": {"request 7"},
        "idle": {""},
        "consume": {""},
        "first": {"stage 1"},
        "second": {"job"},
        "third": {"newer"},
        "fourth": {""},
    }
    assert labels_by_function(capture, expected, "--mode", "wall") == expected
    assert capture.functions("--span", "job").keys() & expected.keys() == {
        *("first", "second", "third")
    }
    counts = {name: (row["count"], row.get("unfinished")) for name, row in groups(capture).items()}
    assert counts == {"job": (1, None), "stage": (1, None), "newer": (1, None), "request": (0, 1)}
    assert "  request  (1 unfinished)\n" in pyweft.output("report", "--by", "span")


TASKS = """
import asyncio, sys, pyweft
from common import spin

def left(): spin(0.004)
def right(): spin(0.004)
def neither(): spin(0.004)
def hog(): spin(0.2)
async def hang(): await asyncio.sleep(3600)

async def steps(work):
    await go.wait()
    for _ in range(40):
        work()
        await asyncio.sleep(0)

async def request(name, body):
    with pyweft.span(name):
        await body
        finished.release()
        await asyncio.sleep(3600)

async def block():
    await go.wait()
    hog()

async def main():
    global go, finished
    go, finished = asyncio.Event(), asyncio.Semaphore(0)
    bodies = {"left": steps(left), "right": steps(right), "hog": block(), "hang": hang()}
    tasks = [asyncio.create_task(request(*pair)) for pair in bodies.items()]
    bystander = asyncio.create_task(steps(neither))
    await asyncio.sleep(0.01)
    print("ready", flush=True)
    sys.stdin.readline()
    go.set()
    for _ in range(3): await finished.acquire()
    await bystander
    print("done", flush=True)
    await asyncio.sleep(3600)

asyncio.run(main())
"""


@on_pythons("3.9", "3.13")
@on_backends("bpf", "in-process")
def test_tasks_with_no_span_entered_or_left_since(pyweft, start, backend):
    capture = record_while(pyweft, start(TASKS), backend, "go")
    found = labels_by_function(capture, ["left", "right", "neither", "hog"])
    # The first steps of a task may be read too late to be sure of whose they were.
    assert found["left"] - {""} == {"left"} and found["right"] - {""} == {"right"}
    assert found["hog"] - {""} == {"hog"} and found["neither"] == {""}
    for name in ("left", "right", "hog"):
        labelled, whole = (capture.functions(*flags)[name] for flags in (["--span", name], []))
        assert labelled["total_ns"] > 0.8 * whole["total_ns"]
    assert "hang" in capture.functions("--mode", "wall", "--span", "hang")
    unfinished = {name: row["unfinished"] for name, row in groups(capture).items()}
    assert unfinished == {"left": 1, "right": 1, "hog": 1, "hang": 1}


FORKED = """
import os, sys, pyweft
with pyweft.span("start-up"):
    if not os.fork():
        print("ready", flush=True)
        sys.stdin.readline()
        os._exit(0)
    os.wait()
"""


@on_pythons("system")
def test_a_forked_worker_is_not_in_its_parents_span(pyweft, start):
    dump = json.loads(pyweft.output("dump", "-s", "-p", start(FORKED).pid, "--json", QUICK))
    assert [each["threads"][0].get("span") for each in dump["processes"]] == ["start-up", None]


UNHEARD = """
import asyncio, contextvars, dataclasses, gc, sys, threading, tracemalloc, pyweft

class Lazy:
    def __str__(self): sys.exit("a keyword was made text")

async def relay(left, done):
    with pyweft.span(f"leg {left % 100}", user=Lazy()):
        if left: tasks[left % 4] = asyncio.create_task(relay(left - 1, done))
        else: done.set()
        # Turns of the loop, since a timer would make the number of open spans vary with the load.
        for _ in range(3): await asyncio.sleep(0)

async def race(legs):
    done = asyncio.Event()
    await relay(legs, done)
    await done.wait()

def nested():
    with pyweft.span("nested"): pass

app = pyweft.wsgi(lambda environ, start_response: iter([b"never closed"]))
tasks = {}

def work(rounds):
    asyncio.run(race(rounds))
    for _ in range(rounds):
        list(app({"REQUEST_METHOD": "GET"}, None))
        thread = threading.Thread(target=contextvars.copy_context().run, args=[nested])
        thread.start()
        thread.join()
    gc.collect()
    package = tracemalloc.Filter(True, "*/pyweft/_spans.py")
    return len(tracemalloc.take_snapshot().filter_traces([package]).traces)

@dataclasses.dataclass(frozen=True)
class Frozen(Exception): pass
@pyweft.span("generator")
def fail(): raise Frozen; yield
try: list(fail())
except Frozen: pass

def stream(environ, start_response):
    yield b""
    yield str(pyweft._spans._innermost(pyweft._spans._current.get()).name, "ascii").encode()
assert list(iter(pyweft.wsgi(stream)({"REQUEST_METHOD": "PUT"}, None))) == [b"", b"PUT"]

tracemalloc.start()
with pyweft.span("job"):
    before = work(100)
    assert work(400) < before + 50
    print("ready", flush=True)
    sys.stdin.readline()
"""


@on_pythons("3.8", "3.14t")
def test_spans_that_nobody_hears_run_no_code_and_leave_nothing_behind(pyweft, start):
    dump = json.loads(pyweft.output("dump", "-p", start(UNHEARD).pid, "--json", QUICK))
    assert dump["processes"][0]["threads"][0]["span"] == "job"
