"""A crash has its stack, and the program dies just as it does unrecorded."""

import re
import signal
from pathlib import Path

from support import line_of, on_backends, on_pythons, unavailable, workload
from support.dumps import dump_json, names
from support.processes import finish
from support.users import ordinary_user

CRASHES = workload("crashes")
# The signal, the innermost Python function, and the library's functions below that.
WAYS = {
    "plainly": ("SIGSEGV", "plainly", ["poke"]),
    "in_thread": ("SIGSEGV", "plainly", ["poke"]),
    "with_faulthandler": ("SIGSEGV", "with_faulthandler", ["poke"]),
    "after_own_handler": ("SIGSEGV", "after_own_handler", ["handle_once", "poke"]),
    "after_recovery": ("SIGSEGV", "after_recovery", ["poke"]),
    "aborted": ("SIGABRT", "aborted", []),
    "overflowed": ("SIGSEGV", "overflowed", ["descend"]),
    "recovered": None,
    "ignored": None,
}


def without_addresses(result):
    return re.sub("0x[0-9a-f]{10,}", "", result.stdout)


def story(process):
    if "crash" not in process:
        return None
    frames = process["crash"]["frames"]
    python = [each["name"] for each in frames if each["kind"] == "python"]
    native = [each["name"] for each in frames if each.get("module") == "crashing.so"]
    return process["signal"], python[-1], list(dict.fromkeys(native))


@on_pythons("3.8", "system", "3.14t")
def test_each_way_to_crash(record, processes, compiler, python):
    limits = ["prlimit", "--core=0", "--stack=1048576"]
    command = [*limits, python, CRASHES, compiler.library("crashing"), *WAYS]
    capture = record(*command, options=["--no-symbolize"])
    assert without_addresses(capture.result) == without_addresses(processes.run(*command))
    by_pid = {each["pid"]: each for each in capture.info()["processes"]}
    pids = dict(re.findall(r"^pid (\w+) (\d+)$", capture.result.stderr, re.M))
    ends = {way: by_pid[int(pid)] for way, pid in pids.items()}
    assert {way: story(end) for way, end in ends.items()} == WAYS
    assert ends["in_thread"]["crash"]["tid"] != ends["in_thread"]["pid"]
    summary = capture.result.stderr.split(f"Process {pids['plainly']} ")[1].split("\n  on ")[0]
    lines = summary.split("\n")
    assert " was killed by SIGSEGV at " in lines[0]
    assert lines[1] == "  in poke (crashing.so)"
    assert lines[-1] == f"  from plainly (crashes.py:{line_of(CRASHES, 'def plainly') + 1})"


@on_backends("in-process")
def test_the_core_is_that_of_the_crash(pyweft_path, compiler, python, backend):
    if Path("/proc/sys/kernel/core_pattern").read_text()[0] in "|/":
        unavailable("a kernel that writes cores to the working directory")
    with ordinary_user(pyweft_path, CRASHES, compiler.library("crashing")) as user:
        command = ["prlimit", "--core=unlimited", python, CRASHES.name, "./crashing.so", "plainly"]

        def take_core(result):
            assert result.stdout == f"plainly {signal.SIGSEGV | 0x80}\n"
            (core,) = user.directory.glob("core*")
            (found,) = dump_json(user, "-c", core, "--no-symbolize", "--frames", "all")
            # The note of type NT_SIGINFO holds the signal, its code and the address.
            note = core.read_bytes().split(b"IGISCORE\0\0\0\0", 1)[1][:24]
            core.unlink()
            return names(found["threads"][0]), note

        plain = take_core(user.processes.run(*command))
        capture = user.record(*command, options=["--backend", backend, "--no-symbolize"])
        assert take_core(capture.result) == plain
        assert plain[0][-1] == "poke"
        assert "\n  in poke (crashing.so)\n" in capture.result.stderr


@on_backends("in-process")
def test_a_process_that_had_faulthandler_before_the_attach(pyweft, processes, python, backend):
    program = "import ctypes; print('ready', flush=True); input()\nctypes.string_at(8)"
    command = ["prlimit", "--core=0", python, "-X", "faulthandler", "-c", program]
    target = processes.start_ready(*command)
    recorder = pyweft.start("record", "--no-symbolize", "--backend", backend, "-p", target.pid)
    pyweft.capture().await_samples()
    result = finish(target, "\n")
    assert result.returncode == -signal.SIGSEGV
    assert result.stderr.count("Fatal Python error: Segmentation fault") == 1
    assert "\n  from <module> (<string>:2)\n" in finish(recorder).stderr


@on_pythons("system")
def test_explain_and_a_trace_tell_of_a_crash_too(pyweft, python):
    command = ["prlimit", "--core=0", python, "-c", "import ctypes; ctypes.string_at(8)"]
    for recorder in ("record", "trace"):
        result = pyweft.run(recorder, "--no-symbolize", "--", *command)
        assert " was killed by SIGSEGV at " in result.stderr
        assert " was killed by SIGSEGV at " in pyweft.output("explain")
        assert pyweft.capture().info()["processes"][-1]["signal"] == "SIGSEGV"
