"""Spans label what happens inside them: in threads, tasks, pools, traces and tests."""

import importlib.util
import json
import os
import re
from pathlib import Path

import pytest

from support import ROOT, WORKLOADS, on_backends, on_pythons, unavailable
from support.processes import environment, finish, wait_until
from support.pyweft import error_line
from support.readers import TOOLS
from support.spans import groups, labels_by_function

QUICK = "--no-symbolize"


@pytest.fixture
def variables(pyweft_path):
    return environment(PYTHONPATH=f"{ROOT / 'python'}:{WORKLOADS}", PYWEFT=pyweft_path)


TASKS = """
import asyncio, time, pyweft

def burn(seconds=0.02):
    end = time.thread_time() + seconds
    while time.thread_time() < end: sum(range(2000))

def usual(): burn(0.005)
def rare(): burn()
def in_child(): burn()
def outside(): burn()
def produce(): burn()
def nap(): time.sleep(0.1)

async def child():
    with pyweft.span("query", table="t"): in_child()

async def request(number):
    with pyweft.span("request", user=7):
        await asyncio.sleep(0)
        usual()
        if number == 2:
            await asyncio.create_task(child())
            await asyncio.sleep(0.3)
            rare()

async def bystander():
    outside()

@pyweft.span("producer")
def producer():
    for _ in range(2): yield produce()

async def main():
    await asyncio.gather(*map(request, range(4)), bystander())

asyncio.run(main())
for _ in producer(): outside()
with pyweft.span("nap"): nap()
"""


@on_pythons("3.8", "3.14")
@on_backends("bpf", "in-process")
def test_tasks_generators_waits_and_the_slowest(pyweft, record, python, variables):
    capture = record(python, "-W", "error", "-c", TASKS, options=[QUICK], env=variables)
    names = ["usual", "rare", "in_child", "outside", "produce", "nap"]
    assert labels_by_function(capture, names, "--mode", "wall") == {
        "usual": {"request 7"},
        "rare": {"request 7"},
        "in_child": {"query 7 t"},
        "outside": {""},
        "produce": {"producer"},
        "nap": {"nap"},
    }
    rows = groups(capture)
    assert rows["request"]["count"] == 4
    assert rows["request"]["p50_ns"] < rows["request"]["p99_ns"] >= 300e6

    inside = capture.functions("--span", "req*")
    assert inside.keys() & set(names) == {"usual", "rare", "in_child"}
    slowest = capture.functions("--span", "request", "--slowest", "1%")
    assert slowest["rare"]["total_ns"] == inside["rare"]["total_ns"]
    assert slowest["usual"]["total_ns"] < inside["usual"]["total_ns"]
    (tail,) = groups(capture, "--span", "request", "--slowest", "1%").values()
    assert (tail["count"], tail["wall_ns"]) == (1, rows["request"]["p99_ns"])
    assert "--by span' lists" in error_line(pyweft.run("report", "--span", "other"), 1)


POOLED = """
import concurrent.futures, threading, time, pyweft
from common import spin

def mapped(_): spin(0.02)
def nested(): spin(0.02)
def unlabelled(): spin(0.02)
def before_the_end(): spin(0.02)
def after_the_end(): spin(0.02)

def query():
    with pyweft.span("query"): nested()

def outlive():
    before_the_end()
    barrier.wait()
    barrier.wait()
    after_the_end()

barrier = threading.Barrier(2)
with pyweft.span("request", user=7):
    pool = concurrent.futures.ThreadPoolExecutor(2)
    list(pool.map(mapped, range(2)))
    pool.submit(query).result()
    assert pool.submit(dict, fn=1, self=2).result() == {"fn": 1, "self": 2}
    assert isinstance(pool.submit(int, "x").exception(), ValueError)
    if hasattr(concurrent.futures, "InterpreterPoolExecutor"):
        with concurrent.futures.InterpreterPoolExecutor(1) as interpreters:
            loaded = interpreters.submit(eval, "list(__import__('sys').modules)", {}).result()
        assert "pyweft" not in loaded
    outliving = pool.submit(outlive)
    barrier.wait()
barrier.wait()
outliving.result()
pool.submit(unlabelled).result()
"""


@on_pythons("3.9", "3.14t")
@on_backends("bpf", "in-process")
def test_a_span_follows_work_into_a_thread_pool(record, python, variables):
    capture = record(python, "-W", "error", "-c", POOLED, options=[QUICK], env=variables)
    expected = {
        "mapped": {"request 7"},
        "nested": {"query 7"},
        "before_the_end": {"request 7"},
        "after_the_end": {""},
        "unlabelled": {""},
    }
    assert labels_by_function(capture, expected) == expected


TRACED = """
import asyncio, threading, pyweft
from common import spin
from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider

provider = TracerProvider()
provider.add_span_processor(pyweft.span_processor())
tracer = provider.get_tracer("shop")

def first(): spin(0.02)
def second(): spin(0.02)
def outside(): spin(0.02)

async def request(work, parent):
    with tracer.start_as_current_span("GET /orders", parent) as span:
        for _ in range(2):
            await asyncio.sleep(0)
            with tracer.start_as_current_span("child"): work()
    print(work.__name__, "GET /orders %032x %016x" % span.get_span_context()[:2])

async def main():
    remote = trace.SpanContext(0xABC, 0xDEF, is_remote=True, trace_flags=trace.TraceFlags(1))
    parent = trace.set_span_in_context(trace.NonRecordingSpan(remote))
    await asyncio.gather(request(first, None), request(second, parent))

asyncio.run(main())
ending = threading.Thread(target=tracer.start_span("handed over").end)
ending.start()
ending.join()
outside()
provider.shutdown()
"""


def test_opentelemetry_spans_carry_their_trace_ids(pyweft, variables):
    python = TOOLS / "otlp" / "bin" / "python"
    if not python.exists():
        unavailable("opentelemetry-sdk; run scripts/install-conda otlp")
    capture = pyweft.record(python, "-c", TRACED, options=[QUICK], env=variables)
    told = dict(line.split(" ", 1) for line in capture.result.stdout.splitlines())
    expected = {"first": {told["first"]}, "second": {told["second"]}, "outside": {""}}
    assert labels_by_function(capture, expected) == expected
    assert f" {0xABC:032x} " in told["second"]
    counts = {name: row["count"] for name, row in groups(capture).items()}
    assert counts == {"GET /orders": 2, "handed over": 1}


ALLOCATING = """
import pyweft
def make(): return bytes(8 << 20)
with pyweft.span("kept"): kept = make()
with pyweft.span("freed"): make()
outside = make()
"""


@on_backends("bpf", "in-process")
def test_allocations_belong_to_their_span(record, python, variables):
    capture = record(python, "-c", ALLOCATING, options=[QUICK, "--memory"], env=variables)

    def megabytes(mode, *flags):
        return capture.functions("--mode", mode, *flags).get("make", {}).get("total_bytes", 0) >> 20

    assert (megabytes("allocated"), megabytes("allocated", "--span", "freed")) == (24, 8)
    assert (megabytes("live", "--span", "kept"), megabytes("live", "--span", "freed")) == (8, 0)


@on_pythons("system")
def test_pytest_makes_a_span_of_each_test(pyweft, processes, python, variables):
    (pyweft.directory / "test_two.py").write_text(
        "import pytest\n"
        "def add(n): return sum(range(n))\n"
        "@pytest.mark.parametrize('n', [1, 3000000])\n"
        "def test_add(n): add(n)\n"
    )
    variables["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
    result = processes.run(
        python, "-m", "pytest", "-p", "pyweft._pytest", "--pyweft", env=variables
    )
    assert result.returncode == 0 and "profile.weft --by span" in result.stdout
    small, large = "test_two.py::test_add[1]", "test_two.py::test_add[3000000]"
    assert groups(pyweft.capture()).keys() == {small, large}
    assert "add" in pyweft.capture().functions("--span", large)


TRIO = """
import trio, pyweft
from common import spin

def left(): spin(0.01)
def right(): spin(0.01)
def neither(): spin(0.01)

async def steps(work):
    for _ in range(4):
        work()
        await trio.sleep(0)

async def request(work):
    with pyweft.span(work.__name__): await steps(work)

async def main():
    async with trio.open_nursery() as nursery:
        for pair in (request, left), (request, right), (steps, neither): nursery.start_soon(*pair)

trio.run(main)
neither()
"""


@on_pythons("system")
def test_trios_tasks_keep_their_spans_apart(pyweft, python, variables):
    if not importlib.util.find_spec("trio"):
        unavailable("trio")
    capture = pyweft.record(python, "-c", TRIO, options=[QUICK], env=variables)
    expected = {"left": {"left"}, "right": {"right"}, "neither": {""}}
    assert labels_by_function(capture, expected) == expected


MIXED = """
import asyncio, gc, time, pyweft
from common import spin

kept = [[] for _ in range(500_000)]

async def polite():
    with pyweft.span("polite"):
        spin(0.01)
        await asyncio.sleep(0.2)

async def rude():
    with pyweft.span("rude"):
        time.sleep(0.05)
        for _ in range(3): gc.collect()

async def main():
    gc.disable()
    for _ in range(2):
        await asyncio.create_task(polite())
        await asyncio.create_task(rude())

asyncio.run(main())
"""


@on_pythons("3.12")
@on_backends("bpf", "in-process")
def test_a_span_is_not_blamed_for_the_stalls_and_collections_of_another(record, python, variables):
    capture = record(python, "-c", MIXED, options=[QUICK], env=variables)

    def topic(name, span, *flags):
        return capture.topic(name, "--span", span, *flags)

    def steps(span):
        return {row["function"] for row in topic("--tasks", span, "--stall", "5ms")["stalls"]}

    assert (steps("polite"), steps("rude")) == ({"polite"}, {"rude"})
    assert topic("--gc", "polite")["count"] == 0 < topic("--gc", "rude")["count"]
    (line,) = topic("--waits", "polite")["awaits"]
    assert line["line"] == 10
    assert line["wait_ns"] == pytest.approx(0.4e9, rel=0.2)
    assert topic("--waits", "rude")["awaits"] == []


BESIDE_A_THREAD = """
import os, sys, threading, time, pyweft

def has_buffer():
    pyweft.mark("asks for one")
    with open("/proc/self/maps") as maps:
        return "pyweft-spans" in maps.read()

def count_turns():
    global turns
    while True:
        turns += 1
        time.sleep(0.0001)

if sys.argv[1] == "forked" and os.fork():
    sys.exit(os.wait()[1])
while sys.argv[1] == "recorded" and not has_buffer():
    time.sleep(0.01)
turns = 0
sys.setswitchinterval(1000)
threading.Thread(target=count_turns, daemon=True).start()
time.sleep(0.01)
before = turns
for _ in range(60):
    with pyweft.span("request"):
        end = time.monotonic() + 0.005
        while time.monotonic() < end: pass
print(turns - before, flush=True)
os._exit(0)
"""


@on_pythons("3.8", "3.13")
def test_a_span_keeps_the_gil_while_it_looks_for_recorders(pyweft, processes, python, variables):
    for way in ("alone", "forked"):
        target = processes.start(python, "-c", BESIDE_A_THREAD, way, env=variables)
        assert target.stdout.readline() == "0\n"
    capture = pyweft.record(python, "-c", BESIDE_A_THREAD, "recorded", env=variables)
    assert capture.result.stdout == "0\n"
    assert groups(capture)["request"]["count"] == 60


def test_spans_arrive_without_ctypes(pyweft, python, variables):
    program = "import sys; sys.modules['ctypes'] = None; import pyweft\nwith pyweft.span('a'): pass"
    assert groups(pyweft.record(python, "-c", program, env=variables))["a"]["count"] == 1


IN_BATCHES = """
import sys, time, pyweft
def send(name):
    with pyweft.span(name): pass
while "pyweft-spans" not in open("/proc/self/maps").read():
    send("first"); time.sleep(0.01)
for line in sys.stdin:
    for _ in range(600): send("batch")
    print(flush=True)
"""


def test_spans_that_were_read_do_not_stay_resident_in_pyweft(pyweft, python, variables):
    recorder = pyweft.start("record", QUICK, "--", python, "-c", IN_BATCHES, env=variables)
    capture = pyweft.capture()

    def resident_kilobytes():
        mappings = Path(f"/proc/{recorder.pid}/smaps").read_text()
        return sum(map(int, re.findall(r"pyweft-spans.*?\nRss: +(\d+)", mappings, re.DOTALL)))

    def batches():
        result = pyweft.run("report", "--json", "--by", "span")
        return result.returncode == 0 and {
            row["span"]: row["count"] for row in json.loads(result.stdout)["groups"]
        }.get("batch")

    for count in (600, 1200):
        print(file=recorder.stdin, flush=True)
        recorder.stdout.readline()
        wait_until(lambda count=count: batches() == count, "the spans are in the capture")
        assert resident_kilobytes() == os.sysconf("SC_PAGE_SIZE") // 1024
    finish(recorder)
    assert groups(capture)["batch"]["count"] == 1200
