"""Native calls in C and C++ programs: exact counts and nesting, and a target that is unharmed."""

import json
import os
import shutil
import signal
import subprocess

import pytest

from support import need_command
from support.native_traces import METHODS, build, calls, counts, paths, trace, unpatched
from support.processes import finish, wait_until
from support.pyweft import error_line, told

on_methods = pytest.mark.parametrize("method", METHODS)

# The count, and the path of every call of leaf.
MODES = {
    "steady": (50, "main;descend*3;leaf"),
    "deep": (2, "main;descend*5000;leaf"),
    "threads": (20, "worker;leaf"),
    "churn": (20, "worker;leaf"),
    "quit": (5, "quitter;leaf"),
    "fork": (3, "main;leaf"),
    "exec": (3, "main;leaf"),
    "vfork": (3, "main;leaf"),
    "epoll": (3, "main;leaf"),
    "longjmp": (50, "main;jumper*10;leaf"),
    "altstack": (20, "main;raiser;handler;leaf"),
    "siglongjmp": (20, "main;raiser;handler;leaf"),
}


@pytest.fixture
def make(compiler):
    """Returns a program, and the options that trace it."""

    def make_for_method(source, method="patched", *flags, command="gcc"):
        method_flags, options = METHODS[method]
        return build(compiler.directory, command, source, "-O2", *method_flags, *flags), options

    return make_for_method


@on_methods
@pytest.mark.parametrize("level", ["-O0", "-O2"])
@pytest.mark.parametrize("command", ["gcc", "clang"])
def test_counts_and_nesting_in_every_mode(pyweft, make, command, level, method):
    program, options = make("trace_modes.c", method, level, command=command)
    options = [option if option != "." else ".@trace_modes" for option in options]
    script = "".join(f"$0 {mode} {count} || exit; " for mode, (count, _) in MODES.items())
    capture = trace(pyweft, "sh", "-c", script, program, options=[*options, "--no-symbolize"])
    assert capture.result.stdout == "".join(f"leaves={count}\n" for count, _ in MODES.values())
    assert capture.result.stderr == ""

    processes = {process["pid"]: process for process in capture.info()["processes"]}

    def mode_of(pid):
        words = processes[pid]["command"].split()
        return mode_of(processes[pid]["parent_pid"]) if "child" in words else words[1]

    found = calls(capture)
    by_mode = {mode: [call for call in found if mode_of(call.pid) == mode] for mode in MODES}
    for mode, (count, path) in MODES.items():
        assert paths(by_mode[mode], "leaf") == {path: count}, mode
    assert counts(by_mode["deep"]) == {"main": 1, "descend": 10000, "leaf": 2}
    assert {call.ending for call in by_mode["deep"]} == {"returned"}
    assert [call.ending for call in by_mode["longjmp"] if call.name == "jumper"] == [
        "unwound"
    ] * 500
    assert paths(by_mode["altstack"], "other") == {"main;raiser;other": 20}
    assert paths(by_mode["vfork"], "spawner") == {"main;spawner": 3}
    assert not (pyweft.directory / "gmon.out").exists()


@on_methods
def test_flood(pyweft, make, method):
    program, options = make("trace_modes.c", method)
    capture = trace(pyweft, program, "flood", 3_000_000, options=options)
    assert capture.functions()["leaf"]["calls"] == 3_000_000


def test_a_call_just_below_the_freed_stack_of_another_coroutine(pyweft, make):
    program, options = make("trace_freed_stack.c", "patched", "-Wl,-z,now")
    assert counts(calls(trace(pyweft, program, options=options)))["leaf"] == 2


def test_mcount_calls_that_were_made_nops(pyweft, make):
    program, _ = make("trace_modes.c", "fentry", "-mnop-mcount", "-fno-pie", "-no-pie")
    assert paths(calls(trace(pyweft, program, "steady", 2)), "leaf") == {"main;descend*3;leaf": 2}


@pytest.mark.parametrize("method", ["patched", "pg", "instrumented"])
def test_signal_handlers_that_interrupt_a_hook(pyweft, make, method):
    program, options = make("trace_modes.c", method)
    capture = trace(pyweft, program, "timer", 1000, options=options)
    assert set(paths(calls(capture, "--caller-filter", "leaf"), "leaf")) <= {
        "main;handler;leaf",
        "main;other;handler;leaf",
    }
    functions = capture.functions()
    assert functions["leaf"]["calls"] == functions["handler"]["calls"] == 1000


@on_methods
def test_coroutines(pyweft, make, method):
    program, options = make("trace_modes.c", method)
    found = calls(trace(pyweft, program, "coroutine", 10, options=options))
    assert paths(found, "leaf") == {"main;resume;run_coroutine;leaf": 1, "main;resume;leaf": 9}
    assert paths(found, "resume") == {"main;resume": 10}


@pytest.mark.parametrize(
    "linking", [["-fPIE", "-pie"], ["-fno-PIE", "-no-pie"]], ids=["pie", "exec"]
)
def test_awkward_first_instructions(pyweft, processes, make, linking):
    program, options = make("trace_shapes.c", "patched", *linking)
    capture = trace(pyweft, program, options=options)
    assert capture.result.stdout == processes.run(program).stdout
    assert told(capture.result.stdout, "keeps_registers") == 16 * 77
    assert told(capture.result.stdout, "keeps_flags") == 3
    left = {
        "crowded": "too short for a jump, with no padding nearby",
        "loops_at_once": "a jump leads into its first bytes",
        "knows_caller": "reads its own return address",
    }
    assert unpatched(capture) == left

    found = calls(capture)
    callers = ["calls_at_once", "calls_pointer", "calls_pointer_early", "tail_calls"]
    once = ["main", "reads_global", "branches", "loops_early", "loops_to_start", "marked"]
    once += ["switches", "neighbour", "keeps_registers", "keeps_flags", *callers]
    more = {"tiny": 5, "touches_nothing": 2, "ping": 1000, "pong": 999}
    assert counts(found) == {**dict.fromkeys(once, 1), **more}
    assert set(paths(found, "tiny")) == {"main;tiny", *(f"main;{name};tiny" for name in callers)}
    assert paths(found, "pong") == {"main;ping;pong": 999}

    info = capture.info()
    assert info["patched"] == len(once) + len(more) == info["patchable"] - len(left)
    text = pyweft.output("info")
    assert all(name in text and reason in text for name, reason in left.items())


@on_methods
@pytest.mark.parametrize("command", ["gcc", "clang"])
def test_split_functions_and_vector_registers(pyweft, processes, make, command, method):
    program, options = make("trace_optimised.c", method, "-g", command=command)
    plain, _ = make("trace_optimised.c", "patched", "-g", command=command)
    values = [] if method == "instrumented" else ["-a"]
    capture = trace(pyweft, program, options=[*options, *values])
    assert capture.result.stdout == processes.run(plain).stdout
    found = calls(capture, "--notrace", "^(add_|halve|conjugate|turn|sum_of)")
    assert paths(found, "has_cold_part") == {"main;has_cold_part": 100}
    assert paths(found, "complain") == {"main;has_cold_part;complain": 20}
    assert paths(found, "is_split") == {"main;is_split": 100}
    assert paths(found, "fill") == {"main;realigns;fill": 2}
    assert {call.ending for call in found} == {"returned"}
    assert capture.functions()["conjugate"]["calls"] == 5000


def test_the_optimised_program_has_the_shapes_that_it_is_for(make):
    program, _ = make("trace_optimised.c", "patched", "-g")
    symbols = subprocess.check_output(["nm", program], text=True).split()
    assert {"has_cold_part.cold", "is_split.part.0"} <= set(symbols)


STATIC_RUNTIME = ["-static-libstdc++", "-static-libgcc", "-DSTATIC_RUNTIME"]


@pytest.mark.parametrize(
    ("command", "method", "flags"),
    [
        *(("g++", method, []) for method in METHODS),
        ("g++", "patched", ["-O0"]),
        ("g++", "patched", STATIC_RUNTIME),
        ("g++", "pg", STATIC_RUNTIME),
        ("clang++", "patched", []),
        ("clang++", "pg", STATIC_RUNTIME),
    ],
    ids=lambda value: value if isinstance(value, str) else "".join(value[:1]),
)
def test_exceptions_and_cancellation(pyweft, make, command, method, flags):
    program, options = make("trace_throw.cpp", method, *flags, command=command)
    capture = trace(pyweft, program, options=options)
    rest = "" if flags == STATIC_RUNTIME else "destroyed=102 reached=1\n"
    assert capture.result.stdout == "caught=40 destroyed=100\n" + rest

    found = calls(capture)
    chain = "main;shop::keeper;shop::rethrower;shop::tail_caller;shop::thrower"
    throwers = [chain, f"{chain}*2", f"{chain}*3", "main;shop::thrower", "main;shop::thrower*2"]
    assert paths(found, "shop::thrower") == dict.fromkeys(throwers, 20)
    assert paths(found, "shop::after") == {"main;shop::after": 20}
    destructors = paths(found, "shop::Guard::~Guard")
    assert all(destructors[f"{path};shop::Guard::~Guard"] == 20 for path in throwers)


def test_exceptions_with_the_whole_runtime_patched(pyweft, make):
    program, _ = make("trace_throw.cpp", command="g++")
    capture = trace(pyweft, program, options=["-P", "@*", "--no-symbolize"])
    assert capture.result.stdout == "caught=40 destroyed=100\ndestroyed=102 reached=1\n"
    assert capture.functions()["__cxa_throw"]["calls"] == 40
    assert unpatched(capture)["_Unwind_RaiseException"] == "unwinds or switches stacks"


@pytest.mark.parametrize(
    ("method", "mode"), [*((method, "0") for method in METHODS), ("patched", "RTLD_DEEPBIND")]
)
def test_libraries_that_come_and_go_by_their_own_search_paths(pyweft, make, method, mode):
    def place(path, search, *flags):
        linking = f"-Wl,--enable-new-dtags,-rpath,$ORIGIN/{search}"
        (pyweft.directory / path).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(make("trace_loader.c", method, linking, *flags)[0], pyweft.directory / path)

    place("program", "a", f"-DMODE=RTLD_NOW|{mode}")
    place("a/first.so", "b", "-shared", "-fPIC", "-DFIRST")
    place("a/b/second.so", "c", "-shared", "-fPIC", "-DSECOND")
    options = ["-P", ".;@first;@second"] if method == "patched" else []
    capture = trace(pyweft, "./program", 50, options=options)
    assert capture.result.stdout == "total=550 next=1\n"
    found = calls(capture)
    assert paths(found, "second") == {"main;first;second": 50}
    assert counts(found) == {
        "main": 1,
        "first": 50,
        "second": 50,
        "prepare": 50,
        "load": 100,
        "find": 102,
    }


def test_the_constructor_of_a_library_that_starts_before_the_agent(pyweft, make):
    library, _ = make("trace_loader.c", "pg", "-shared", "-fPIC", "-DSECOND")
    program, _ = make("trace_modes.c", "patched", "-Wl,--no-as-needed", str(library))
    assert counts(calls(trace(pyweft, program, "child", 1))) == {"prepare": 1}


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        (["-P", "leaf"], {"leaf": 2}),
        (["-P", "^(leaf|main)$"], {"main": 1, "leaf": 2}),
        (["--match", "glob", "-P", "*e*@trace_*"], {"descend": 6, "leaf": 2}),
        (["-P", ".", "-U", "descend"], {"main": 1, "leaf": 2}),
        (["-P", ".", "-U", ".", "-P", "descend"], {"descend": 6}),
        (["-P", "printf"], {"printf": 1}),
        (["-P", "^printf$@libc", "-P", "main"], {"main": 1, "printf": 1}),
        (["-P", ".", "-D", "3"], {"main": 1, "descend": 4}),
        (["-P", ".", "-F", "descend", "-N", "leaf"], {"descend": 6}),
        (["-P", ".", "-H", "descend", "-D", "2"], {"main": 1, "leaf": 2}),
        (["-P", ".", "-C", "descend"], {"main": 1, "descend": 6}),
        (["-P", ".", "-t", "100s"], {}),
    ],
    ids=lambda value: " ".join(value) if isinstance(value, list) else "",
)
def test_choosing_functions(pyweft, make, options, expected):
    program, _ = make("trace_modes.c")
    capture = trace(pyweft, program, "steady", 2, options=[*options, "--no-symbolize"])
    assert counts(calls(capture)) == expected
    assert "matched" not in capture.result.stderr


@pytest.mark.parametrize("method", ["pg", "fentry", "instrumented", "nops"])
def test_patching_and_unpatching_a_program_with_hooks(pyweft, make, method):
    program, _ = make("trace_modes.c", method)
    capture = trace(pyweft, program, "steady", 2, options=["-P", "leaf", "-U", "descend"])
    assert [call.path for call in calls(capture)] == ["main", "main;leaf", "main;leaf"]


@pytest.mark.parametrize("method", ["patched", "pg"])
def test_a_stripped_program_and_its_debug_file(pyweft, make, method):
    program, options = make("trace_modes.c", method, "-g")
    (pyweft.directory / "debug").mkdir()
    subprocess.run([need_command("strip"), "-o", pyweft.directory / "bare", program], check=True)
    capture = trace(pyweft, "./bare", "steady", 2, options=options)
    if method == "pg":
        assert sorted(counts(calls(capture)).values()) == [1, 2, 6]
        assert all(call.name.startswith("bare+0x") for call in calls(capture))
    else:
        assert "-P '.' matched no function" in capture.result.stderr

    shutil.copy(program, pyweft.directory / "debug" / "bare.debug")
    capture = trace(pyweft, "./bare", "steady", 1, options=[*options, "-a", "--debug-dir", "debug"])
    assert [str(call) for call in calls(capture)[1:]] == [
        "descend(3)",
        "descend(2)",
        "descend(1)",
        "leaf()",
    ]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["-P", "nowhere"], "-P 'nowhere' matched no function; it may have been inlined"),
        (["-P", "leaf@libnone"], "-P 'leaf@libnone' matched no function; check the module"),
        (["-P", "^print"], "-P '^print' matched no function of the program or of libpython; "),
        (["-P", "leaf", "-U", "nowhere"], "-U 'nowhere' matched no function"),
        (["-P", "leaf", "-A", "descend@arg1"], "matched no traced function; a native one needs -P"),
        (["-P", "leaf", "-P", ".@ld-linux"], "is not traced: it is the dynamic loader"),
        (["-P", "leaf", "-a"], "trace_modes has no debug information"),
    ],
    ids=lambda value: " ".join(value) if isinstance(value, list) else "",
)
def test_a_request_that_comes_to_nothing_is_told(pyweft, make, options, message):
    capture = trace(pyweft, make("trace_modes.c")[0], "steady", 1, options=options)
    assert capture.result.stdout == "leaves=1\n"
    assert message in capture.result.stderr
    assert capture.info()["patched"] == capture.info()["patchable"] == int("leaf" in options)


@pytest.mark.parametrize("pattern", ["(", "", "leaf@"])
def test_a_bad_pattern_is_refused(pyweft, pattern):
    assert f"-P '{pattern}'" in error_line(pyweft.run("trace", "-P", pattern, "--", "true"), 2)


def test_calls_beyond_the_last_thunk_are_counted_as_lost(pyweft, make):
    result = pyweft.run("trace", "-P", "leaf", "--", make("trace_limits.c")[0])
    assert (result.returncode, result.stdout) == (0, "leaf=1\n")
    assert "called from more places than the agent has room for" in result.stderr
    capture = pyweft.capture()
    assert capture.functions()["leaf"]["calls"] == 131_071
    assert capture.lost() == {"calls": 2 * (140_001 - 131_071)}  # entries and exits


def test_code_that_differs_from_its_file_is_left_alone(pyweft, make):
    capture = trace(pyweft, make("trace_limits.c")[0], "change", options=["-P", "leaf;main"])
    assert capture.result.stdout == "leaf=2\n"
    assert "its code in memory differs from its file" in capture.result.stderr
    info = capture.info()
    assert (info["calls"], info["patched"], info["patchable"]) == (0, 0, 2)


def test_a_patched_program_outlives_pyweft(pyweft, make):
    program, options = make("trace_busy.c")
    tracer = pyweft.start("trace", *options, "--", "sh", "-c", '$0 0.3; echo "status=$?"', program)

    def has_calls():
        result = pyweft.run("info", "--json")
        return result.returncode == 0 and '"patched"' in result.stdout

    wait_until(has_calls, "the program has been patched")
    os.kill(tracer.pid, signal.SIGKILL)
    assert finish(tracer).stdout == "status=0\n"


@pytest.mark.parametrize("method", ["patched", "pg"])
def test_samples_unwind_through_traced_frames(pyweft, make, backend, method):
    program, options = make("trace_busy.c", method)
    options = [*options, "--sample", "--backend", backend, "-t", "1ms"]
    samples = trace(pyweft, program, 0.25, options=options).samples("--frames", "all")
    chain = ["main", "outer", "middle", "spin", "tiny"]

    def is_right(sample):
        names = [name for name in sample.woven("trace_busy") if name in chain]
        return sample.reaches_root() and names == chain[: len(names)] and not sample.of_kind("jit")

    samples.assert_stacks(is_right)
    samples.assert_share(0.5, lambda sample: "spin" in sample.names)
    assert samples.where(lambda sample: "native_on_return" in sample.names)


def test_a_function_answers_to_each_of_its_names(pyweft):
    result = pyweft.run("trace", "-P", "open64", "-A", "open64@arg1/s", "--", "cat", "/dev/null")
    assert (result.returncode, "matched no" in result.stderr) == (0, False)
    assert '("/dev/null");' in pyweft.output("replay")
    (row,) = json.loads(pyweft.output("explain", "--json"))["other_lines"]
    assert row["calls"] == 1
