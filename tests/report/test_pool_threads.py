"""The time of pool threads goes below the Python lines that they work for."""

import json
from collections import Counter

import pytest

from support.stacks import POOL_MARKER as MARKER
from support.synthetic import EVAL, LIBC, Module, Synthetic, native, py

RAYON, ARROW, SOLVER, GOMP, QUEUE = (
    Module(f"/lib/{name}", flags=2)
    for name in ("polars.so", "libarrow.so", "solver.so", "libgomp-a34b.so.1", "libzmq.so")
)
START = [native("clone3", LIBC), native("start_thread", LIBC)]


def calling(line, *frames):
    return [native("Py_BytesMain"), EVAL, py("main", line), *frames]


def folded(pyweft, *flags):
    rows = pyweft.output("export", "-f", "folded", *flags).splitlines()
    return {row.rpartition(" ")[0]: int(row.rpartition(" ")[2]) for row in rows}


def test_each_line_gets_its_own_workers(pyweft):
    capture = Synthetic()
    other, rayon, arrow, loner = (capture.thread(tid) for tid in range(101, 105))
    capture.add(calling(5, native("collect", RAYON)), 40, "blocked", at_ms=0)
    capture.add(calling(6, native("collect", RAYON)), 20, "blocked", at_ms=41)
    capture.add(calling(9, native("read_csv", ARROW)), 60, "blocked", other, at_ms=0)
    capture.add(calling(10, native("send", QUEUE)), 10, "blocked", other, at_ms=60)
    for ms in range(1, 61):
        capture.add([*START, native("sort", RAYON)], thread=rayon, at_ms=ms)
        capture.add([*START, native("parse", ARROW)], thread=arrow, at_ms=ms)
    for ms in range(100):
        capture.add([*START, native("pump", QUEUE)], thread=loner, at_ms=ms)
    capture.add([*START, native("idle", RAYON)], 30, "blocked", rayon, at_ms=61)
    capture.save(pyweft)

    assert folded(pyweft) == {
        f"main (app.py:5);{MARKER} (polars.so);sort (polars.so)": 40,
        f"main (app.py:6);{MARKER} (polars.so);sort (polars.so)": 20,
        f"main (app.py:9);{MARKER} (libarrow.so);parse (libarrow.so)": 60,
        "pump (libzmq.so)": 100,
    }
    assert folded(pyweft, "--mode", "wall")["idle (polars.so)"] == 30
    assert folded(pyweft, "--frames", "python")["main (app.py:9)"] == 60
    assert "55% of this time is on pool threads" in pyweft.output("report")
    assert json.loads(pyweft.output("report", "--json"))["pool_ns"] == 120_000_000


def test_spinning_goes_to_the_line_that_caused_it(pyweft):
    capture = Synthetic()
    worker = capture.thread(101)
    capture.add(calling(5, native("solve", SOLVER), native("barrier", GOMP)), at_ms=0)
    for ms in (100, 200, 900):
        capture.add(calling(6), at_ms=ms)
        capture.add([*START, native("do_spin", GOMP)], thread=worker, at_ms=ms)
    capture.save(pyweft)
    stacks = folded(pyweft, "--tid", "101", "--frames", "python")
    assert stacks == {"main (app.py:5)": 2, "[no visible frames]": 1}


def test_threads_that_feed_one_pool_share_it(pyweft):
    capture = Synthetic()
    other, worker = capture.thread(101), capture.thread(102)
    capture.add(calling(5, native("collect", RAYON)), 50, "blocked", at_ms=0)
    capture.add(calling(6, native("collect", RAYON)), 50, "blocked", other, at_ms=0)
    for ms in range(50):
        capture.add([*START, native("sort", RAYON)], thread=worker, at_ms=ms)
    capture.save(pyweft)
    assert folded(pyweft, "--frames", "python") == {"main (app.py:5)": 25, "main (app.py:6)": 25}


def test_a_servers_own_threads_are_no_pool(pyweft):
    server = Module("/usr/bin/uwsgi")
    capture = Synthetic()
    first, second = capture.thread(101), capture.thread(102)
    request = [*START, native("serve", server), EVAL, py("view"), native("write", server)]
    capture.add(request, 10, "blocked", first, at_ms=0)
    capture.add([*START, native("serve", server)], thread=second, at_ms=5)
    capture.save(pyweft)
    assert folded(pyweft) == {"serve (uwsgi)": 1}


FEEDERS = """\
import ctypes, sys, threading
team, waited, lone = map(ctypes.CDLL, sys.argv[1:])
def feed_team():
    team.run_team(200)
def feed_job():
    waited.run_job(300)
lone.start_job.restype = ctypes.c_void_p
loner = lone.start_job(250)
threads = [threading.Thread(target=feed) for feed in (feed_team, feed_job)]
for thread in threads: thread.start()
for thread in threads: thread.join()
ctypes.CDLL(None).pthread_join(ctypes.c_void_p(loner), None)
"""


def test_two_real_pools_and_a_background_thread(record, python, compiler):
    libraries = [compiler.library("pool", flag) for flag in ("-fopenmp", "-DWAITED", "-DLONE")]
    capture = record(python, "-c", FEEDERS, *libraries, options=["-r", "500"])
    seconds = Counter()
    for sample in capture.samples().within("job"):
        lines = [frame.line for frame in sample.frames if frame.kind == "python"]
        is_grafted = any(frame.name == MARKER for frame in sample.frames)
        seconds[lines[-1] if lines else None, is_grafted] += sample.weight_ns / 1e9
    truth = {(4, False): 0.2, (4, True): 0.2, (6, True): 0.3, (None, False): 0.25}
    assert seconds == pytest.approx(truth, rel=0.1)
