"""Native calls in real interpreters and their extensions, in one tree with Python's."""

import re
import shutil
from collections import Counter

import pytest

from support import need_command, on_pythons, unavailable, workload
from support.native_traces import METHODS, build, calls, counts, paths, trace, unpatched

# Those that exercise what patching could break. `make check-patched` runs far more.
REGRESSION_TESTS = "test_generators test_float test_call test_sys_setprofile test_thread"


@pytest.fixture
def extension(compiler, python, tmp_path):
    def place_extension(method="patched"):
        flags = ["-O2", "-g", "-shared", "-fPIC", python.include_flag, *METHODS[method][0]]
        library = build(compiler.directory, "gcc", "trace_extension.c", *flags)
        shutil.copy(library, tmp_path / "trace_extension.so")
        return tmp_path

    return place_extension


def need_module(processes, python, name):
    if processes.run(python, "-c", f"import {name}").returncode != 0:
        unavailable(f"the {name} module of {python.name}")


@on_pythons("3.13", "3.15", "3.12-shared")
def test_the_start_and_end_of_an_interpreter(pyweft, python):
    capture = trace(pyweft, python, "-c", 'print("Hello")', options=["-P", ".", "-D", 4, "-a"])
    assert (capture.result.stdout, capture.result.stderr) == ("Hello\n", "")
    replay = pyweft.output("replay")
    assert re.search(r"\| Py_BytesMain\(3, 0x7f\w+\) {\n", replay)
    assert re.search(r"s \[ *\d+\] \| +Py_InitializeFromConfig\(0x7f\w+\)", replay)
    assert re.search(r'\| +_?PyRun_SimpleString\w*\("print\(\\"Hello\\"\)\\n", ', replay)
    assert "| } = 0; /* Py_BytesMain */\n" in replay

    info = capture.info()
    assert info["patchable"] > 5000
    assert info["patched"] >= 0.95 * info["patchable"]
    assert "runs the interpreter's tracing hooks" in unpatched(capture).values()


@on_pythons("3.14-stripped")
def test_a_stripped_interpreter_is_said_to_be_patched_in_part(pyweft, python):
    capture = trace(pyweft, python, "-S", "-c", "pass", options=["-P", ".", "-D", 1])
    assert "python is stripped, so -P finds only what it exports; " in capture.result.stderr


@on_pythons(
    "3.8", "3.10-stripped", "system", "system-dbg", "3.12", "3.13", "3.14t", "3.14-stripped", "3.15"
)
def test_python_and_c_nest_in_a_patched_interpreter(pyweft, python, extension):
    command = [python, "-S", workload("relay"), extension()]
    options = ["-P", ".", "-P", "@trace_extension", "-F", "main@relay.py", "--no-symbolize"]
    found = calls(trace(pyweft, *command, options=options))
    own = {"main", "outer", "middle", "inner", "after", "relay_entry", "call_back"}

    def woven(name):
        chains = (call.path.split(";") for call in found if call.name == name)
        return Counter(";".join(step for step in chain if step in own) for chain in chains)

    hop = "relay_entry;call_back"
    assert woven("inner") == {f"main;outer;{hop};middle;{hop};inner": 20}
    assert woven("after") == {"main;after": 1}
    assert all(path.count("PyObject_CallFunctionObjArgs") == 2 for path in paths(found, "inner"))
    assert {call.ending for call in found if call.kind == "native" and call.name in own} == {
        "returned"
    }

    # Patching changes none of Python's calls, and the hooks for those add no native one.
    plain = calls(trace(pyweft, *command, options=["-F", "main@relay.py"]))
    assert not counts(plain) - counts(found)
    assert not [call for call in found if re.search("instrument|call_trace", call.path)]


@on_pythons("system", "3.13")
@pytest.mark.parametrize("method", ["pg", "instrumented", "nops"])
def test_an_extension_with_hooks_is_traced_as_it_is(pyweft, python, extension, method):
    command = [python, "-S", workload("relay"), extension(method)]
    found = calls(
        trace(pyweft, *command, options=["--no-libcall", "-F", "outer", "--no-symbolize"])
    )
    hop = "relay_entry;call_back"
    assert paths(found, "inner") == {f"outer;{hop};middle;{hop};inner": 20}


@on_pythons("system", "3.13")
@pytest.mark.parametrize("method", ["patched", "pg"])
def test_a_native_filter_lets_the_python_below_it_through(pyweft, python, extension, method):
    options = ["--no-libcall", "-F", "call_back", *(["-P", "call_back"] * (method == "patched"))]
    command = [python, "-S", workload("relay"), extension(method), 50_000]
    found = calls(trace(pyweft, *command, options=options))
    assert counts(found)["middle"] == counts(found)["inner"] == 20
    assert counts(found)["outer"] == 0


@on_pythons("3.8", "system", "3.14t", "3.15")
def test_python_objects_as_native_values(pyweft, python, extension):
    options = ["-P", "call_back", "-A", "call_back", "-R", "call_back", "-A", "inner"]
    found = calls(trace(pyweft, python, "-S", workload("relay"), extension(), options=options))
    shown = [str(call) for call in found if call.name in ("call_back", "inner")]
    assert re.fullmatch(r"call_back\(<function.*>, 0\) = \[0, 'done'\]", shown[0])
    assert shown[2] == "inner(0)"
    assert re.fullmatch(r"call_back\(<function.*>, 19\) = NULL", shown[-2])


@on_pythons("3.13")
def test_every_value_in_an_interpreter_can_be_copied(pyweft, python):
    """Its functions are handed objects that are half built, dying or freed."""
    capture = trace(
        pyweft,
        python,
        "-S",
        "-c",
        "print(6 * 7)",
        options=["-P", ".", "-a", "-F", "PyRun_SimpleString.*"],
    )
    assert capture.result.stdout == "42\n"
    assert "(6, 7) = 42;" in pyweft.output("replay", "-F", "long_mul")


def test_greenlets(pyweft, processes, python, extension):
    need_module(processes, python, "greenlet")
    options = ["-P", ".", "-P", "@trace_extension", "-P", "@_greenlet", "--no-symbolize"]
    capture = trace(pyweft, python, workload("relay_greenlets"), extension(), options=options)
    assert capture.result.stdout == "[550, 600, 650]\n"
    functions = capture.functions()
    assert functions["call_back"]["calls"] == 50 * (1 + 2 + 3)
    assert functions["descend"]["calls"] == 50 * (2 + 3 + 4)


@on_pythons("3.13")
def test_samples_weave_through_a_patched_interpreter(pyweft, python, backend):
    options = ["-P", ".", "-t", "10ms", "--sample", "--backend", backend, "--no-symbolize"]
    capture = trace(pyweft, python, workload("deep_python"), 0.3, 2, options=options)
    samples = capture.samples("--frames", "all").within("spin")
    stack = ["<module>", "main", "descend", "descend", "spin"]
    samples.assert_stacks(lambda s: s.reaches_root() and s.python == stack and not s.of_kind("jit"))


def test_cpython_passes_its_own_tests_while_patched(pyweft, processes, python):
    need_module(processes, python, "test.test_generators")
    need_command("python3-dbg")  # its package has the symbols of the ordinary interpreter too
    options = ["-P", ".", "-P", "@*/lib-dynload/*", "-t", "100ms", "--no-symbolize"]
    capture = trace(pyweft, python, "-m", "test", *REGRESSION_TESTS.split(), options=options)
    assert f"All {len(REGRESSION_TESTS.split())} tests OK." in capture.result.stdout
    info = capture.info()
    assert info["patched"] >= 0.95 * info["patchable"] > 5000
