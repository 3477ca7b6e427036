"""`trace` records each Python call once, in the right place, on every interpreter."""

import json
import shutil
from collections import Counter

import pytest

from support import need_command, on_pythons, unavailable, workload
from support.interpreters import CONDA, INSTALLED, SPREAD, UNSUPPORTED
from support.native import SOURCES
from support.processes import environment
from support.traces import trees

# The two ways of hooking an interpreter: a frame evaluator, and sys.monitoring.
BOTH = ["system", "3.13"]


def need_module(processes, python, name):
    if processes.run(python, "-c", f"import {name}").returncode != 0:
        unavailable(f"{name} for Python {python.name}")


def counts_under_work(capture):
    """Keyed as the workload keys cProfile's."""
    (work,) = trees(capture.export("--filter", "work@traced_library"))
    counts = Counter()
    for call in list(work.walk())[1:]:
        name = call.name.rpartition(".")[2]
        counts[f"{call.file}:{call.line}:{name}" if call.kind == "python" else name] += 1
    return counts


@on_pythons(*INSTALLED, "3.12-shared", "3.10-stripped")
def test_counts_equal_those_of_cprofile(trace, processes, python, tmp_path):
    command = [python, workload("traced_library")]
    seeded = environment(PYTHONHASHSEED=1)
    assert processes.run(*command, "bare.json", env=seeded).returncode == 0
    expected = Counter(json.loads((tmp_path / "bare.json").read_text()))
    assert sum(expected.values()) > 10_000

    capture = trace(*command, env=seeded, options=["-q"])
    assert counts_under_work(capture) == expected
    info = capture.info()
    assert [process["python_version"] for process in info["processes"]] == [python.release]
    assert not any(info["lost"].values())


@on_pythons("3.8", *BOTH)
def test_cprofile_and_the_agent_count_the_same_in_one_run(trace, python, tmp_path):
    capture = trace(python, workload("traced_library"), "both.json", options=["-q"])
    assert counts_under_work(capture) == json.loads((tmp_path / "both.json").read_text())


@on_pythons(*INSTALLED)
def test_calls_nest_as_they_were_made(trace, python):
    capture = trace(python, workload("traced_shapes"), 70)
    for line in capture.result.stdout.splitlines():
        name, shape = line.split(" ", 1)
        assert capture.shapes(name) == [shape] * (71 if name == "in_thread" else 70)
    assert len({call.tid for call in capture.named("in_thread")}) == 71
    for call in capture.calls:
        assert all(call.start_ns <= c.start_ns <= c.end_ns <= call.end_ns for c in call.callees)


@on_pythons("3.8", *BOTH)
def test_no_libcall_leaves_python_functions(trace, python):
    capture = trace(python, workload("traced_shapes"), 1, options=["--no-libcall"])
    assert {call.kind for call in capture.calls} == {"python"}
    assert capture.shapes("through_c") == ["through_c(key key)"]
    assert capture.shapes("in_thread") == ["in_thread(leaf)"] * 2


@on_pythons("3.8", "3.10", "system-dbg", "3.12", "3.13t", "3.14", "3.14t", "3.15")
def test_arguments_and_results(trace, python):
    capture = trace(python, workload("traced_values"), options=["-a"])
    printed = capture.result.stdout.splitlines()
    assert [(call.args, call.result) for call in capture.named("same")] == [
        ([text], text) for text in printed
    ]
    assert capture.only("every_kind").args == ["1", "2", "(3, 4)", "5", "{'more': 6}"]
    assert [(call.args, call.result) for call in capture.named("counter")] == [
        (["7"], "8"),
        (["7"], "None"),
    ]
    nothing = capture.only("nothing")
    assert (nothing.args, nothing.result, nothing.unwound) == ([], None, True)


@on_pythons(*SPREAD)
def test_profilers_and_debuggers_see_what_they_would_without_it(trace, processes, python):
    tools = ["setprofile", "settrace", "cprofile_in_a_thread", "profile", "pdb"]
    command = [python, workload("traced_tools"), *tools]
    capture = trace(*command)
    assert capture.result.stdout == processes.run(*command).stdout
    whole = "job(leaf(builtins.len) leaf(builtins.len) builtins.abs)"
    assert capture.shapes("job") == [whole] * (2 * len(tools) + 1)
    assert not any(call.callees for call in capture.named("_lsprof.Profiler.enable"))


@pytest.mark.parametrize(
    ("python", "core"), [("system", "ctrace"), ("3.13", "sysmon")], indirect=["python"]
)
def test_coverage_sees_what_it_would_without_it(trace, processes, python, core):
    need_module(processes, python, "coverage")
    command, variables = [python, workload("traced_tools"), "coverage"], {"COVERAGE_CORE": core}
    capture = trace(*command, env=environment(**variables), options=["-F", "job"])
    assert capture.result.stdout == processes.run(*command, env=environment(**variables)).stdout
    assert capture.shapes("job") == ["job(leaf(builtins.len) leaf(builtins.len) builtins.abs)"] * 3


@on_pythons(*BOTH)
@pytest.mark.parametrize("options", [[], ["--no-libcall"]])
def test_greenlets(trace, processes, python, options):
    need_module(processes, python, "greenlet")
    capture = trace(python, workload("traced_greenlets"), options=options)
    assert capture.result.stdout == "done\n"
    paths = Counter()
    for root in capture.roots:
        for step in root.callees:
            paths.update((root.name, step.name, leaf.name) for leaf in step.callees)
    assert {path: count for path, count in paths.items() if path[2].endswith("_leaf")} == {
        ("left", "step", "left_leaf"): 6,
        ("right", "step", "right_leaf"): 6,
    }
    counts = capture.counts()
    assert [counts[name] for name in ("left", "right", "step", "left_leaf")] == [1, 1, 6, 6]


@on_pythons("3.13")
def test_ufuncs(trace, python):
    code = "import numpy\ndef work(a): numpy.add(a, numpy.sin(a)).sum()\nwork(numpy.ones(3))"
    capture = trace(python, "-c", code, options=["-F", "work", "-D", 2])
    assert capture.shapes("work") == ["work(numpy.sin numpy.add numpy.ndarray.sum)"]


@on_pythons("system", "3.13")
def test_methods_of_ufuncs_and_shapes_of_arrays(trace, python):
    code = """if True:
        import numpy
        def work(a, b, c):
            numpy.add.reduce(a), numpy.maximum.reduce(a), numpy.add.accumulate(b)
        work(numpy.ones((3, 40)), numpy.ones(5, "int8"), numpy.ones((1,) * 7))"""
    capture = trace(python, "-c", code, options=["-F", "work", "-a"])
    names = "numpy.add.reduce numpy.maximum.reduce numpy.add.accumulate"
    assert capture.shapes("work") == [f"work({names})"]
    assert capture.only("work").args == [
        "<numpy.ndarray float64 (3, 40)>",
        "<numpy.ndarray int8 (5,)>",
        "<numpy.ndarray float64 (1, 1, 1, 1, 1, 1, ...)>",
    ]


@on_pythons("3.12")
def test_cython_and_pybind11_functions(trace, processes, python, tmp_path):
    cython = CONDA.parent / "tools" / "cython" / "bin" / "cython"
    if not cython.exists():
        unavailable("Cython 3; scripts/install-conda installs it")
    compiler = [need_command("g++"), "-shared", "-fPIC", "-w", python.include_flag]
    if processes.run(*compiler, "-E", "-o/dev/null", SOURCES / "bound.cpp").returncode != 0:
        unavailable("pybind11's headers")
    shutil.copy(SOURCES / "compiled.pyx", tmp_path)
    for command in (
        [cython, "-3", "--cplus", "compiled.pyx"],
        [*compiler, "compiled.cpp", "-o", "compiled.so"],
        [*compiler, SOURCES / "bound.cpp", "-o", "bound.so"],
    ):
        result = processes.run(*command)
        assert result.returncode == 0, result.stderr
    code = """
import bound, compiled
def leaf(): pass
def middle(): bound.call(leaf)
def work(box, counter, clock):
    compiled.call(middle), box.open(), counter.advance(), clock.advance(), clock.reset()
work(compiled.Box(), bound.Counter(), bound.Clock())
"""
    assert trace(python, "-c", code).shapes("work") == [
        "work(compiled.call(middle(bound.call(leaf))) compiled.Box.open"
        " bound.Counter.advance bound.Clock.advance bound.Clock.reset)"
    ]


def build_nanobind_module(processes, python):
    found = list((CONDA.parent / "tools" / "nanobind").glob("lib/*/site-packages/nanobind"))
    if not found:
        unavailable("nanobind; scripts/install-conda installs it")
    includes = [f"-I{found[0] / part}" for part in ("include", "ext/robin_map/include")]
    sources = [SOURCES / "nanobound.cpp", found[0] / "src" / "nb_combined.cpp"]
    flags = ["-std=c++17", "-shared", "-fPIC", "-w", python.include_flag, *includes]
    result = processes.run(need_command("g++"), *flags, *sources, "-o", "nanobound.so")
    assert result.returncode == 0, result.stderr


@on_pythons(*BOTH)
def test_nanobind_functions(trace, processes, python):
    code = """
import nanobound
def leaf(): pass
def work(counter, clock):
    advance = counter.advance
    results = nanobound.call(leaf), counter.advance(), advance(), clock.advance()
    assert results == (None, 1, 2, None)
    try: nanobound.call(None)
    except TypeError: pass
work(nanobound.Counter(), nanobound.Clock())
"""
    build_nanobind_module(processes, python)
    for options in ([], ["--no-event"]):
        capture = trace(python, "-c", code, options=options)
        assert capture.shapes("work") == [
            "work(nanobound.call(leaf) nanobound.Counter.advance nanobound.Counter.advance"
            " nanobound.Clock.advance nanobound.call!)"
        ]
        assert "leaked" not in capture.result.stderr


DEEP = """
import sys, threading
def descend(n):
    return descend(n - 1) if n else len("")
def work():
    descend(int(sys.argv[1]))
    descend(0)
sys.setrecursionlimit(10**6)
threading.stack_size(256 << 10)
thread = threading.Thread(target=work)
thread.start(), thread.join(), work()
"""


@on_pythons(*BOTH)
@pytest.mark.parametrize("options", [[], ["--no-libcall"]])
def test_a_recursion_that_the_c_stack_could_not_hold(trace, python, options):
    counts = trace(python, "-c", DEEP, 100_000, options=["-q", *options]).counts()
    assert (counts["work"], counts["descend"]) == (2, 2 * 100_002)


NEARLY_TOO_DEEP = """
import os, resource, sys, threading
def descend(n):
    if n: len(""), descend(n - 1)
def in_main(depth):
    descend(depth)
def in_thread(depth):
    threading.stack_size(1 << 20)
    thread = threading.Thread(target=descend, args=[depth])
    thread.start(), thread.join()
def with_raised_limit(depth):
    resource.setrlimit(resource.RLIMIT_STACK, (6 << 20, 6 << 20))
    descend(depth)
def run(depth):
    globals()[sys.argv[1]](depth)
def fits(depth):
    if not os.fork():
        run(depth)
        os._exit(0)
    return os.wait()[1] == 0
sys.setrecursionlimit(10**6)
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
if sys.argv[2:]:
    descend(100), run(int(sys.argv[2]))
else:
    depth = 0
    for step in (1000, 100, 10):
        while fits(depth + step): depth += step
    print(depth)
"""


@on_pythons("3.8", "3.10")
@pytest.mark.parametrize("where", ["in_main", "in_thread", "with_raised_limit"])
def test_a_recursion_that_just_fits_the_c_stack(trace, processes, python, where):
    limits = "2097152:" if where == "with_raised_limit" else "2097152:2097152"
    command = ["prlimit", f"--stack={limits}", python, "-c", NEARLY_TOO_DEEP, where]
    depth = int(processes.run(*command).stdout) - 30  # the stack's start is random
    counts = trace(*command, depth, options=["-q"]).counts()
    assert counts["descend"] == 101 + depth + 1
    assert counts["builtins.len"] >= 100 + depth


@on_pythons(*BOTH, "3.14t")
def test_code_that_is_freed_does_not_lend_its_name(trace, python):
    code = "for i in range(6000): exec(f'def made_{i}(): pass\\nmade_{i}()', {})"
    counts = trace(python, "-c", code, options=["-q"]).counts()
    made = {name: count for name, count in counts.items() if name.startswith("made_")}
    assert made == {f"made_{i}": 1 for i in range(6000)}


THREADS = """
import threading
def worker(gate):
    gate.wait()
    for function in functions * 20:
        function()
functions = []
for i in range(300):
    exec("\\n" * i + f"def shared(): abs({i})\\nfunctions.append(shared)")
gate = threading.Barrier(12)
threads = [threading.Thread(target=worker, args=(gate,)) for _ in range(12)]
[thread.start() for thread in threads], [thread.join() for thread in threads]
"""


@on_pythons("system", "3.13t", "3.14t")
def test_threads_that_meet_the_same_functions_at_once(trace, python):
    capture = trace(python, "-c", THREADS, options=["-q"])
    counts = capture.counts()
    assert (counts["shared"], counts["builtins.abs"]) == (12 * 6000, 12 * 6000)
    assert "[unknown function]" not in counts


@on_pythons("3.8", "system", "3.12", "3.15")
@pytest.mark.parametrize("flags", [["-I", "-S"], ["-X", "dev"], ["-X", "tracemalloc"]])
def test_interpreter_options_change_nothing(trace, python, flags):
    capture = trace(python, *flags, "-c", "def work(): abs(1)\nwork()", options=["-q"])
    assert capture.result.stderr == ""
    assert capture.shapes("work") == ["work(builtins.abs)"]


@pytest.mark.parametrize(
    ("python", "code"),
    [
        (
            "3.11",
            "import _xxsubinterpreters as s; s.run_string(i := s.create(), WORK); s.destroy(i)",
        ),
        ("3.14", "import concurrent.interpreters as s; (i := s.create()).exec(WORK); i.close()"),
    ],
    indirect=["python"],
)
def test_subinterpreters(trace, python, code):
    script = f"WORK = 'def work(): abs(1)\\nwork()'\n{code}\n{code}\nexec(WORK)"
    assert trace(python, "-c", script).shapes("work") == ["work(builtins.abs)"] * 3


@on_pythons("system", "3.12")
def test_a_libpython_that_is_loaded_later(trace, compiler, python):
    program, code = compiler.program("embed"), "def work(): abs(1)\nwork()"
    capture = trace(program, code, python.libpython, env=environment(PYTHONHOME=python.prefix))
    assert capture.shapes("work") == ["work(builtins.abs)"]


@on_pythons(UNSUPPORTED)
def test_an_unsupported_interpreter_runs_untraced(trace, python):
    result = trace(python, "-c", "print('ran')", options=["-q"]).result
    assert result.stdout == "ran\n"
    (line,) = result.stderr.splitlines()
    assert "Python calls are not traced" in line
    assert "3.8 to" in line


@on_pythons("3.8", "system", "3.12", "3.14t")
def test_an_interpreter_that_is_started_again(trace, compiler, python):
    program = compiler.program("restart", python.include_flag, *python.link_flags)
    variables = environment(PYTHONHOME=python.prefix)
    capture = trace(program, "def work(): abs(1)\nwork()", env=variables)
    assert capture.shapes("work") == ["work(builtins.abs)"] * 3
