"""`trace -p`: getting into a running interpreter safely, and leaving it as it was."""

import contextlib
import os
import re
import signal
from pathlib import Path
from types import SimpleNamespace

import pytest

from support import on_pythons, workload
from support.attaching import ask, attach, leave
from support.interpreters import VERSIONS
from support.native_traces import calls, counts, paths
from support.processes import assert_left_alone, environment, finish, status, wait_until
from support.pyweft import error_line, told

# docs/internals/development.md shows how to run 200.
CYCLES = int(os.environ.get("PYWEFT_ATTACH_CYCLES", "6"))


@pytest.fixture
def start(processes, python):
    return lambda mode: processes.start_ready(python, "-S", workload("attached"), mode)


def assert_ends_well(target):
    assert_left_alone(target.pid)
    result = finish(target)
    assert (result.returncode, result.stdout, result.stderr) == (0, "right\n", "")


def differs_from_file(pid, path):
    for line in Path(f"/proc/{pid}/maps").read_text().splitlines():
        span, rights, offset, *rest = line.split()
        if "x" in rights and rest[-1] == os.path.realpath(path):
            start, end = (int(number, 16) for number in span.split("-"))
            with open(f"/proc/{pid}/mem", "rb") as memory, open(path, "rb") as file:
                held = os.pread(memory.fileno(), end - start, start)
                return held != os.pread(file.fileno(), end - start, int(offset, 16))
    raise AssertionError(f"{path} is not mapped")


@on_pythons("system", *VERSIONS, "3.12-shared")
def test_an_idle_interpreter_twice(pyweft, start):
    target = start("idle")
    for options, hidden in [(["-N", "digest"], 0), ([], 3)]:
        tracer = attach(pyweft, target, *options)
        for _ in range(3):
            ask(target)
        capture = leave(pyweft, tracer)
        found = calls(capture)
        assert paths(found, "step") == {"<module>;main;serve;answer;step": 3}
        assert counts(found)["digest"] == hidden
        assert counts(found)["builtins.any"] == 3
        assert counts(found)["serve"] == 0  # it began before, and is only a parent
        assert re.search(r"} /\* serve, .*unfinished", pyweft.output("replay"))
        assert "attached.py" in capture.info()["processes"][0]["command"]
    wait_until(lambda: ask(target).endswith(" tools=0\n"), "the hooks are gone")
    assert status(target.pid)["Threads"] == "1"
    assert_ends_well(target)


@on_pythons("3.8", "system", "3.13", "3.15")
def test_a_thread_that_never_waits(pyweft, start):
    target = start("spin")
    result = pyweft.run("trace", "-q", "-p", target.pid, "--duration", "0.2", "-D", 4)
    assert (result.returncode, result.stderr) == (0, "")
    assert set(paths(calls(pyweft.capture()), "step")) == {"<module>;main;spin;step"}
    assert_left_alone(target.pid)
    assert target.poll() is None


@pytest.mark.parametrize("wait", ["sleep", "epoll", "poll", "lock"])
def test_a_wait_is_not_cut_short_and_the_end_of_the_target_ends_the_trace(pyweft, start, wait):
    target = start(wait)
    tracer = attach(pyweft, target)
    result = finish(target)
    assert result.stdout.endswith("right\n")
    assert told(result.stdout, "ms") >= 1000
    assert finish(tracer).returncode == 0


@on_pythons("3.9", "3.14t")
def test_patching_with_threads_running(pyweft, start, python):
    target = start("busy")
    for ending in [signal.SIGKILL, signal.SIGINT]:
        tracer = attach(pyweft, target, "-P", ".", "-F", "answer")
        assert differs_from_file(target.pid, python.path)
        ask(target)
        if ending == signal.SIGKILL:
            tracer.kill()
            finish(tracer)
            ask(target)
    capture = leave(pyweft, tracer)
    found = calls(capture)
    assert counts(found)["answer"] == counts(found)["step"] == 1
    assert any(
        ";digest;" in call.path and call.kind == "native" and "." not in call.name for call in found
    )
    assert capture.info()["patched"] > 4000
    assert not differs_from_file(target.pid, python.path)
    assert_ends_well(target)


@on_pythons("3.14t")
def test_nothing_is_patched_once_a_kill_has_let_the_threads_go(pyweft, python, compiler, tmp_path):
    os.mkfifo(tmp_path / "gate")
    variables = environment(LD_PRELOAD=compiler.library("slow_unprotect"))
    target = pyweft.processes.start_ready(python, "-S", workload("attached"), "idle", env=variables)
    threads = status(target.pid)["Threads"]
    tracer = pyweft.start("trace", "-P", "PyObject_Repr", "-p", target.pid)

    def open_gate():
        with contextlib.suppress(OSError):
            return os.open(tmp_path / "gate", os.O_WRONLY | os.O_NONBLOCK)

    gate = wait_until(open_gate, "the agent is about to patch")
    tracer.kill()
    tracer.wait()
    os.unlink(tmp_path / "gate")
    os.close(gate)
    wait_until(lambda: status(target.pid)["Threads"] == threads, "the agent's thread has ended")
    assert not differs_from_file(target.pid, python.path)
    assert_ends_well(target)


def test_an_exec_while_pyweft_waits_for_a_safe_point(pyweft, processes, compiler):
    target = processes.start_ready(compiler.program("exec_from_handler"))
    switches = status(target.pid)["voluntary_ctxt_switches"]
    tracer = pyweft.start("trace", "--no-symbolize", "--duration", "10ms", "-p", target.pid)
    wait_until(
        lambda: int(status(target.pid)["voluntary_ctxt_switches"]) > int(switches) + 1,
        "pyweft has stopped it",
    )
    assert ask(target, "\nping") == "ping\n"
    result = finish(tracer)
    assert result.returncode == 0, result.stderr
    assert_left_alone(target.pid)
    result = finish(target, "right\n")
    assert (result.returncode, result.stdout) == (0, "right\n")


def test_a_refusal_is_named_however_long_each_try_takes(pyweft, processes, compiler):
    target = processes.start_ready(compiler.program("exec_from_handler"))
    library = compiler.library("refuse_ptrace")
    variables = environment(LD_PRELOAD=library, ASAN_OPTIONS="verify_asan_link_order=0")
    assert "no permission" in error_line(pyweft.run("trace", "-p", target.pid, env=variables), 1)


@on_pythons("system", "3.13")
def test_many_cycles_leave_a_busy_program_as_it_was(pyweft, start):
    target = start("busy")

    def footprint():
        return len(os.listdir(f"/proc/{target.pid}/fd")), int(
            status(target.pid)["RssAnon"].split()[0]
        )

    for cycle in range(CYCLES):
        options = ["-P", "^PyByteArray|^PyObject_Repr$"] if cycle % 2 else ["-a", "-F", "^step$"]
        tracer = attach(pyweft, target, *options)
        ask(target)
        assert leave(pyweft, tracer).functions()["step"]["calls"] >= 1
        if cycle == 1:
            descriptors, kilobytes = footprint()
    assert footprint()[0] == descriptors
    assert footprint()[1] <= kilobytes + 1024
    # The newest trace's, and the last one's, in which a thread may still be looking.
    assert Path(f"/proc/{target.pid}/maps").read_text().count("memfd:pyweft") <= 2 * (1 + 5)
    assert_ends_well(target)


def test_the_agent_is_not_loaded_from_inside_the_loader(pyweft, processes, python, compiler):
    script = "import ctypes, sys; ctypes.CDLL(sys.argv[1]); sys.stdin.read(); print('right')"
    target = processes.start_ready(python, "-c", script, compiler.library("trace_loading"))
    tracer = pyweft.start("trace", "-q", "-p", target.pid, "--duration", "0.05")

    def stops():
        return int(status(target.pid)["voluntary_ctxt_switches"])

    before = stops()
    wait_until(lambda: stops() >= before + 6, "pyweft has looked at it several times")
    assert "pyweft-agent" not in Path(f"/proc/{target.pid}/maps").read_text()
    target.stdin.write("\n")
    target.stdin.flush()
    assert finish(tracer).returncode == 0
    assert_ends_well(target)


@on_pythons("3.14", "3.15")
def test_remote_debugging_may_be_switched_off(pyweft, processes, python):
    options = ["-S", "-X", "disable-remote-debug"]
    target = processes.start_ready(python, *options, workload("attached"), "idle")
    tracer = attach(pyweft, target)
    ask(target)
    assert leave(pyweft, tracer).functions()["answer"]["calls"] == 1
    assert_ends_well(target)


@on_pythons("system", "3.13")
def test_a_fork_is_traced_and_can_be_attached_to_later(pyweft, start):
    target = start("idle")
    tracer = attach(pyweft, target)
    child = told(ask(target, "fork"), "pid")
    found = calls(leave(pyweft, tracer))
    assert [call.pid for call in found if call.name == "step"] == [child]
    tracer = attach(pyweft, SimpleNamespace(pid=child))
    ask(target)
    assert paths(calls(leave(pyweft, tracer)), "step") == {"<module>;main;serve;answer;step": 1}
    assert_ends_well(target)


def test_with_samples(pyweft, start, backend):
    target = start("busy")
    options = ["--duration", "0.3", "--sample", "--backend", backend, "-t", "1ms"]
    assert pyweft.run("trace", "-p", target.pid, *options).returncode == 0
    assert pyweft.capture().samples().within("step")
    assert_ends_well(target)


def test_what_cannot_be_attached_to_is_told_and_left_alone(pyweft, processes, start, compiler):
    target = start("idle")
    tracer = attach(pyweft, target)
    second = pyweft.run("trace", "-p", target.pid, "-o", "second.weft")
    assert "is being traced by another pyweft" in error_line(second, 1)
    ask(target)
    assert leave(pyweft, tracer).functions()["answer"]["calls"] == 1

    target.send_signal(signal.SIGSTOP)
    wait_until(lambda: status(target.pid)["State"][0] == "T", "it has stopped")
    assert "is stopped" in error_line(pyweft.run("trace", "-p", target.pid), 1)
    target.send_signal(signal.SIGCONT)
    ask(target)
    assert_ends_well(target)

    static = processes.start(compiler.program("trace_busy", "-static"), 60)
    assert "shared glibc" in error_line(pyweft.run("trace", "-p", static.pid), 1)
    assert "not both" in error_line(pyweft.run("trace", "-p", static.pid, "--", "true"), 2)


@pytest.mark.parametrize("time", ["1", "0.5", "30s", "2m", "1m30s", "00:30"])
def test_a_time_is_not_taken_for_the_name_of_a_capture(pyweft, time):
    assert f"--duration {time}" in error_line(pyweft.run("trace", "-d", time, "--", "true"), 2)
    assert not list(pyweft.directory.iterdir())
