"""explain: own code, the lines, the findings, and narrowing."""

import json
import os
import sys

import pytest

from support import ROOT, line_of, on_backends, on_pythons
from support.processes import environment
from support.synthetic import (
    EVAL,
    EXTENSION,
    LIBC,
    MS,
    Module,
    Synthetic,
    hostile_program,
    kernel,
    measured_program,
    native,
    py,
    small_trace,
)

SITE = "/venv/lib/python3.13/site-packages"
STDLIB = "/usr/lib/python3.13"
APP = "/nonexistent/app.py"
PARSERS = Module(f"{SITE}/pandas/_libs/parsers.cpython-313-x86_64-linux-gnu.so")
IMPORT = py("_find_and_load", file="<frozen importlib._bootstrap>")
READY, IN_GC = 4, 32


def library(name, file):
    return py(name, file=f"{SITE}/{file}")


def standard(name, file):
    return py(name, file=f"{STDLIB}/{file}")


def explain(pyweft, *flags):
    return json.loads(pyweft.output("explain", "--json", *flags))


def places(lines):
    return [
        (os.path.basename(each["file"]), each["line"], each["total_ns"] // MS) for each in lines
    ]


@pytest.fixture
def etl(pyweft):
    main, read = py("main", 4), library("read_csv", "pandas/io/readers.py")
    wrapper = library("deprecate.<locals>.wrapper", "pandas/util.py")
    tokenize = native("tokenize", PARSERS, file="pandas/_libs/tokenizer.c", line=9)
    apply = [py("main", 8), library("apply", "pandas/frame.py"), py("main.<locals>.<lambda>", 8)]
    capture = Synthetic()
    capture.add([EVAL, main, wrapper, read, tokenize], 40)
    capture.add([EVAL, main, wrapper, read], 10)
    capture.add([EVAL, *apply, native("float_add", file="Objects/floatobject.c", line=7)], 20)
    capture.add([EVAL, *apply[:2]], 10)
    inlined = native("push_back", EXTENSION, file="/usr/include/c++/12/vector", line=1, flags=4)
    crc = native("crc", EXTENSION, file="/srv/fast.cpp", line=30)
    capture.add([EVAL, py("main", 9), crc, inlined], 15)
    capture.add([standard("main", "site.py")], 5)
    return capture.save(pyweft)


def test_time_belongs_to_the_innermost_own_line(pyweft, etl):
    found = explain(pyweft)
    assert (found["total_ns"], found["findings"]) == (100 * MS, [])
    assert places(found["lines"]) == [("app.py", 4, 50), ("app.py", 8, 30), ("fast.cpp", 30, 15)]
    assert places(found["other_lines"]) == [("site.py", 2, 5)]
    hot_spot = {"name": "tokenize", "total_ns": 40 * MS}
    assert found["lines"][0]["in"] == [
        {"name": "read_csv", "total_ns": 50 * MS, "hot_spot": hot_spot}
    ]
    assert found["lines"][1]["function"] == "main"
    assert pyweft.output("explain").splitlines()[3:6] == [
        "Your lines                                        spend it in",
        " 50%  50.0 ms  app.py:4     main                  read_csv > tokenize",
        " 30%  30.0 ms  app.py:8     main                  float_add",
    ]


@pytest.mark.parametrize("glob", ["pandas", "pandas.io", "pandas.io.readers", "*/io/read*.py"])
def test_own_adds_code(pyweft, etl, glob):
    lines = places(explain(pyweft, "--own", glob)["lines"])
    assert lines[0][0] in ("readers.py", "tokenizer.c") and ("app.py", 4, 50) not in lines


def test_the_level_of_own_frames(pyweft, etl):
    assert pyweft.output(
        "export", "-f", "folded", "--frames", "own", "--nolineno"
    ).splitlines() == [
        "[no visible frames] 5",
        "main (app.py);apply (pandas/frame.py) 10",
        "main (app.py);apply (pandas/frame.py);main.<locals>.<lambda> (app.py);"
        "float_add (floatobject.c) 20",
        "main (app.py);crc (fast.cpp) 15",
        "main (app.py);deprecate.<locals>.wrapper (pandas/util.py) 50",
    ]


def test_report_gives_the_runtimes_lines_to_python(pyweft, etl):
    rows = etl.topic("--lines")["lines"]
    assert {os.path.basename(row["file"]) for row in rows if row["self_ns"]} == {
        *("readers.py", "app.py", "frame.py", "fast.cpp", "site.py")
    }


def test_focus_and_patterns(pyweft, etl):
    assert pyweft.output("export", "-f", "folded", "--focus", "read_*", "--nolineno") == (
        "read_csv (pandas/io/readers.py) 10\n"
        "read_csv (pandas/io/readers.py);tokenize (tokenizer.c) 40\n"
    )
    assert list(etl.functions("--focus", "@tokenizer.c")) == ["tokenize"]
    for flag in ("--focus", "--show", "--hide", "--own"):
        result = pyweft.run("report", flag, "absent")
        assert result.returncode == 0 and f"{flag} 'absent' matches no " in result.stderr
    assert pyweft.run("report", "--hide", "crc", "--own", "pandas").stderr == ""


def test_totals_by_module_package_and_thread(pyweft, etl):
    def totals(key):
        groups = etl.topic("--by", key)["groups"]
        return {each[key]: (each["self_ns"] // MS, each["total_ns"] // MS) for each in groups}

    assert totals("package") == {"pandas": (60, 80), "app": (35, 95), "site": (5, 5)}
    modules = totals("module")
    assert (modules["pandas.io.readers"], modules["fast.so"]) == ((10, 50), (15, 15))
    assert totals("thread") == {"thread (100): MainThread": (100, 100)}
    assert " 60.0%  60.0 ms   80.0%  80.0 ms  pandas\n" in pyweft.output(
        "report", "--by", "package"
    )


def test_modules_of_one_name_stay_apart(pyweft):
    capture = Synthetic().add([py("step", file="/nonexistent/shop/views.py")], 20)
    capture = capture.add([py("step", file="/nonexistent/bill/views.py")], 60).save(pyweft)
    for key, names in ("module", ["bill.views", "shop.views"]), ("package", ["bill", "shop"]):
        assert [each[key] for each in capture.topic("--by", key)["groups"]] == names


def test_traces_and_other_measures(pyweft):
    capture = small_trace().save(pyweft)
    first = explain(pyweft)["lines"][0]
    assert (first["function"], first["calls"], first["total_ns"]) == ("parse", 2, 400_000)
    assert set(capture.functions("--focus", "sort")) == {"key", "PyObject_Vectorcall", "sort"}
    own = {"main", "parse", "walk", "key", "sort", "PyOS_string_to_double"}
    assert set(capture.functions("--frames", "own")) == own
    measured_program().save(pyweft)
    lines = explain(pyweft, "--measure", "shipped")["lines"]
    assert [(each["line"], each["total_parcels"]) for each in lines] == [(11, 1234), (21, 300)]


def test_a_long_recursion_is_explained_in_little_memory(pyweft, python, tmp_path):
    """No two of its calls have the same stack, so a whole tree would pass the limit."""
    body = "(n): return n if n < 2 else f(n - 1) + g(n - 2)\n"
    (tmp_path / "fib.py").write_text(f"def f{body}def g{body}f(27)\n")
    pyweft.output("trace", "-q", "--", python, "fib.py")
    limited = 'ulimit -d 30000; exec "$0" explain --json'
    lines = json.loads(pyweft.processes.run("sh", "-c", limited, pyweft.path).stdout)["lines"]
    calls = {each["function"]: each["calls"] for each in lines}
    assert calls == {"f": 317_811, "g": 317_810, "<module>": 1}


def test_hostile_names_stay_text(pyweft):
    hostile_program().save(pyweft)
    for flags in ([], ["--frames", "own", "-t"], ["--hide", "spin"]):
        assert all(line.isprintable() for line in pyweft.output("explain", *flags).split("\n"))


def test_captures_without_own_code_get_an_answer(pyweft):
    Synthetic().add([library("serve", "app/main.py"), native("crc", PARSERS)], 9).save(pyweft)
    text = pyweft.output("explain")
    assert "100%  9.00 ms  app/main.py:2  serve" in text and "--own PACKAGE" in text
    for path in (ROOT / "tests" / "captures").glob("*.weft"):
        found = explain(pyweft, path)
        lines = found["lines"] + found["other_lines"]
        assert sum(each["total_ns"] for each in lines) == found["total_ns"] > 0


FUTEX = {"state": "blocked", "flags": 0, "syscall": "futex"}
GOMP = Module("/usr/lib/libgomp.so.1")
CAUSES = {
    "gc": ([], {"flags": IN_GC}),
    "imports": ([IMPORT, library("<module>", "torch/__init__.py")], {"flags": IN_GC}),
    "page_faults": ([native("memset", LIBC), kernel("asm_exc_page_fault"), kernel("clear")], {}),
    "spinning": ([native("GOMP_parallel", GOMP), native("do_spin", GOMP)], {}),
    "jit": ([library("Dispatcher.compile", "numba/core/dispatcher.py"), IMPORT], {}),
    "exit": ([native("Py_FinalizeEx")], {}),
    "gil": ([], {"state": "gil_wait", "flags": 0}),
    "locks": ([native("PyThread_acquire_lock_timed"), native("sem_wait", LIBC)], FUTEX),
    "slow_peer": ([standard("readinto", "socket.py")], {**FUTEX, "syscall": "poll"}),
    "too_few_cpus": ([], {"state": "blocked", "flags": READY}),
}


@pytest.mark.parametrize("kind", CAUSES)
def test_a_finding_has_its_share_line_and_next_step(pyweft, kind):
    frames, sample = CAUSES[kind]
    Synthetic().add([py("main", 3)], 400).add([py("main", 7), *frames], 600, **sample).save(pyweft)
    (finding,) = explain(pyweft)["findings"]
    assert [finding[key] for key in ("kind", "share", "file", "line")] == [kind, 0.6, APP, 7]
    assert finding["text"].startswith("60% of ") and finding["text"].endswith(" at app.py:7")
    text = pyweft.output("explain")
    assert f"Found: {finding['text']}\n       Try: {finding['next']}" in text
    assert kind != "spinning" or "Mostly CPU" not in text


def test_idle_threads_and_working_pools_are_healthy(pyweft):
    capture = Synthetic()
    body = [native("GOMP_parallel", GOMP), native("fit._omp_fn.0", PARSERS)]
    capture.add([py("main", 3), *body], 900).add([py("main", 4)], 50, flags=IN_GC)
    capture.add([py("main", 5), standard("Thread.join", "threading.py")], 300, **FUTEX)
    capture.add([py("main", 6), native("collect", PARSERS)], 300, **FUTEX)
    for tid, (frames, syscall) in enumerate([
        ([native("gomp_thread_start", GOMP)], "futex"),
        ([standard("_worker", "concurrent/futures/thread.py")], "futex"),
        ([py("consume", 20), standard("Queue.get", "queue.py")], "futex"),
        ([py("serve", 30), standard("socket.accept", "socket.py")], "poll"),
        ([py("loop", 40), standard("select", "selectors.py")], "epoll_wait"),
    ], 101):  # fmt: skip
        thread = capture.thread(tid)
        capture.add(frames, 1500, "blocked", thread, flags=0, at_ms=0, syscall=syscall)
    capture.save(pyweft)
    found = explain(pyweft, "--mode", "active")
    assert (found["findings"], found["total_ns"]) == ([], 1550 * MS)
    assert [line for _, line, _ in places(found["lines"])] == [3, 5, 6, 4]


def test_a_busy_program_is_not_held_up_by_a_reader_nor_a_sleeper_by_the_load(pyweft):
    busy = Synthetic().add([py("main")], 1000)
    busy.add([py("listen")], 1000, "blocked", busy.thread(101), 0, at_ms=0, syscall="recvfrom")
    sleeper = Synthetic().add([py("main")], 100).add([py("main")], 600, "blocked", flags=READY)
    sleeper.add([py("main")], 9000, "blocked", flags=0, syscall="clock_nanosleep")
    for capture in (busy, sleeper):
        capture.save(pyweft)
        assert explain(pyweft)["findings"] == []
    assert "Your lines, with their waits" in pyweft.output("explain")


def test_imports_make_a_tree_from_samples(pyweft):
    pandas = [py("main"), IMPORT, library("<module>", "pandas/__init__.py")]
    capture = Synthetic().add(pandas, 10).add([*pandas, IMPORT, native("init", PARSERS)], 20)
    capture.add([*pandas, IMPORT, library("<module>", "numpy/core.py")], 30).add([py("main")], 9)
    tree = capture.save(pyweft).topic("--imports")["imports"]
    assert [(row["depth"], row["name"], row["total_ns"] // MS) for row in tree] == [
        (0, "pandas", 60),
        (1, "numpy.core", 30),
        (1, "pandas._libs.parsers", 20),
    ]
    assert explain(pyweft)["lines"][0]["in"][0]["name"] == "import pandas"


WORK = "import time\ndef main():\n    while time.thread_time() < 0.25: sum(range(9999))\n"
LAUNCHER = "#!/usr/bin/python3\nimport sys\nfrom tool.cli import main\nsys.exit(main())\n"


@pytest.mark.parametrize(
    ("directory", "command", "own"),
    [
        ("site-packages", ["app.py"], ("app.py", 2)),
        ("deps", ["python3", "app.py"], ("app.py", 2)),
        ("site-packages", ["python3", "-m", "tool"], ("cli.py", 3)),
        ("deps", ["python3", "bin/tool"], ("cli.py", 3)),
    ],
)
def test_who_owns_what_is_decided_while_recording(pyweft, tmp_path, directory, command, own):
    for name, text in {
        f"{directory}/tool/__init__.py": "",
        f"{directory}/tool/cli.py": WORK,
        f"{directory}/tool/__main__.py": "from tool.cli import main\nmain()\n",
        f"{directory}/tool-1.dist-info/RECORD": "tool/cli.py,,\n",
        "bin/tool": LAUNCHER,
        "app.py": "import tool.cli\ntool.cli.main()\n",
    }.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    path = f"{os.path.dirname(sys.executable)}:/bin"
    capture = pyweft.record(*command, env=environment(PYTHONPATH=tmp_path / directory, PATH=path))
    first = explain(pyweft)["lines"][0]
    assert places([first])[0][:2] == own
    assert first["source"][:16] in capture.result.stderr.partition("Your lines")[2].split("\n")[1]
    (tmp_path / directory).rename(tmp_path / "gone")
    assert places(explain(pyweft)["lines"])[0][:2] == own


SERIES = """double series(long count) {
    volatile double sum = 1;
    for (long i = 0; i < count; i++) sum += 1 / sum;
    return sum;
}
"""
MIXED = """import ctypes, gc, sys, time
series = ctypes.CDLL(sys.argv[1]).series
while time.thread_time() < 0.3: series(ctypes.c_long(100000))
rows = [[] for _ in range(100000)]
while time.thread_time() < 0.45: gc.collect()
"""


def test_the_users_c_has_lines_and_a_real_collection_is_found(pyweft, processes, python, tmp_path):
    (tmp_path / "series.c").write_text(SERIES)
    (tmp_path / "mixed.py").write_text(MIXED)
    assert processes.run("cc", "-g", "-shared", "series.c", "-o", "series.so").returncode == 0
    pyweft.record(python, "mixed.py", tmp_path / "series.so")
    found = explain(pyweft)
    assert [row[:2] for row in places(found["lines"][:2])] == [("series.c", 3), ("mixed.py", 5)]
    assert [each["line"] for each in found["findings"] if each["kind"] == "gc"] == [5]


FAULTS = """
import mmap, os, time
def for_a_while(work):
    end = time.thread_time() + 0.4
    while time.thread_time() < end: work()
def touch():
    pages = mmap.mmap(-1, 8 << 20, mmap.MAP_PRIVATE)
    pages.madvise(mmap.MADV_NOHUGEPAGE)
    pages[::4096] = bytes(2048)
def call(): os.urandom(1 << 16)
def compute(): sum(range(10000))
for work in (touch, call, compute): for_a_while(work)
"""


@on_backends("bpf", "in-process")
@on_pythons("system")
def test_real_page_faults_are_told_from_system_calls(pyweft, record, python):
    record(python, "-c", FAULTS, options=["--no-symbolize"])
    (finding,) = (each for each in explain(pyweft)["findings"] if each["kind"] == "page_faults")
    assert finding["line"] == 9 and finding["share"] < 0.36


WAITS = """
import socket, threading, time
from concurrent.futures import ThreadPoolExecutor
pool = ThreadPoolExecutor(2)
pool.submit(int).result()
ours, theirs = socket.socketpair()
lock = threading.Lock()
lock.acquire()
threading.Timer(0.6, theirs.send, [b"x"]).start()
threading.Timer(1.2, lock.release).start()
ours.recv(1)
with lock: pass
"""


@on_pythons("3.8", "3.14")
def test_real_waits_are_told_apart(pyweft, python, tmp_path):
    script = tmp_path / "waits.py"
    script.write_text(WAITS)
    pyweft.record(python, script)
    found = explain(pyweft, "--mode", "active", "--focus", "<module>@waits.py")
    lines = {line_of(script, "ours.recv"), line_of(script, "with lock")}
    assert {each["line"] for each in found["lines"][:2]} == lines
    assert "_worker" in pyweft.capture().functions("--mode", "wall")
    worker = pyweft.capture().functions("--mode", "active").get("_worker", {"total_ns": 0})
    assert worker["total_ns"] < 600 * MS
