"""`dump` of live processes agrees with CPython and gdb, and leaves its target as it was."""

import json
import os
import re
import signal
import subprocess
from pathlib import Path

import pytest

from support import line_of, need_command, on_pythons, unavailable, workload
from support.dumps import (
    NAMES,
    STANDING,
    await_rest,
    dump_json,
    dump_threads,
    names,
    python_frames,
    schedules,
    start_standing,
)
from support.interpreters import INSTALLED, SPREAD
from support.processes import (
    assert_left_alone,
    children,
    environment,
    finish,
    let_run,
    wait_until,
)
from support.pyweft import error_line

QUICK = "--no-symbolize"


def places(thread):
    return [
        [frame["file"], frame["line"], frame["name"].rpartition(".")[2], frame["source"]]
        for frame in python_frames(thread)
    ]


def faulthandler_stacks(process):
    os.kill(process.pid, signal.SIGUSR1)
    await_rest(process.pid)
    blocks = re.split(r"^(?:Thread|Current thread|Stack) .*\n", finish(process).stderr, flags=re.M)
    found = (re.findall(r'File "(.*)", line (\d+) in (.*)', block)[::-1] for block in blocks)
    return [[[file, int(line), name] for file, line, name in stack] for stack in found if stack]


@on_pythons(*INSTALLED, "3.12-shared", "3.14-stripped")
def test_stacks_agree_with_traceback_and_faulthandler(pyweft, processes, python):
    process = start_standing(processes, python)
    before = schedules(process.pid)
    threads = dump_threads(pyweft, "-p", process.pid, QUICK)
    assert schedules(process.pid) == before  # not one was woken
    assert set(threads) == NAMES
    assert {thread["tid"] for thread in threads.values()} == set(before)
    assert threads["MainThread"]["tid"] == process.pid
    for thread in threads.values():
        assert all(frame["kind"] != "gap" for frame in thread["frames"])
        assert (thread["state"], thread["stopped"]) == ("blocked", False)
        assert thread["attached" if python.release.endswith("t") else "holds_gil"] is False
    assert threads["MainThread"]["syscall"] == "read"
    assert threads["poller"]["syscall"] in ("epoll_wait", "epoll_pwait")
    assert threads["first"]["lock"] == threads["second"]["lock"] != threads["alone"]["lock"]

    process.stdin.write("\n")
    process.stdin.flush()
    others = {name: places(thread) for name, thread in threads.items() if name != "MainThread"}
    assert others == json.loads(process.stdout.readline())

    await_rest(process.pid)
    ours = [[place[:3] for place in places(thread)] for thread in threads.values()]
    assert sorted(ours) == sorted(faulthandler_stacks(process))


def gdb_functions(processes, pid):
    """By thread id, from the root, without inlined ones."""
    script = """
for thread in gdb.selected_inferior().threads():
    thread.switch()
    frame, found = gdb.newest_frame(), []
    while frame:
        if frame.type() == gdb.NORMAL_FRAME:
            found.append(gdb.execute(f"info symbol {frame.pc() - 1}", to_string=True).split()[0])
        frame = frame.older()
    print("stack", thread.ptid[1], *found[::-1])
"""
    (processes.directory / "stacks.py").write_text(script)
    settings = ["-iex", "set auto-load off", "-ex", "set backtrace past-main on"]
    result = processes.run(need_command("gdb"), "-batch", *settings, "-p", pid, "-x", "stacks.py")
    rows = [line.split()[1:] for line in result.stdout.splitlines() if line.startswith("stack ")]
    assert rows, result.stderr
    return {int(tid): [name.partition(".")[0] for name in stack] for tid, *stack in rows}


@on_pythons("3.8", "3.12-shared", "3.15")
def test_native_frames_agree_with_gdb(pyweft, processes, python):
    process = start_standing(processes, python)
    threads = dump_threads(pyweft, "-p", process.pid, "--frames", "all")
    theirs = gdb_functions(processes, process.pid)
    for thread in threads.values():
        ours = [f for f in thread["frames"] if f["kind"] == "native" and not f.get("inlined")]
        assert len(ours) == len(theirs[thread["tid"]]), thread["name"]
        for frame, name in zip(ours, theirs[thread["tid"]]):
            if frame["module"].startswith("libc.so"):  # each picks another of its aliases
                continue
            assert frame["name"] == name


@on_pythons(*SPREAD, "3.9", "3.13", "3.13t", "system-dbg")
def test_locals(pyweft, processes, python):
    process = start_standing(processes, python)
    threads = dump_threads(pyweft, "-p", process.pid, "-l", QUICK, "--hide", "*run")
    variables = python_frames(threads["values"])[-1]["locals"]
    found = {each["name"]: re.sub("0x[0-9a-f]+", "0x", each["value"]) for each in variables}
    assert re.fullmatch(r"\[0, 1, 2, (\d+, )+\.\.\.\]", found.pop("long"))
    texts = ["it's", 'a "b"', "größe", "\U0001f600\n", b"\x00\xff"]
    assert re.fullmatch(re.escape(repr(texts)[:-1]) + r", 'x{10,128}'\.\.\.\]", found.pop("texts"))
    numbers = [0, -1, 2**30, -(10**40), 1.5, 1e16, 1e-5, 100.0, -0.0, float("inf"), True, None]
    assert found == {
        "first": "'one'",
        "rest": "(2, 3)",
        "keyword": "4",
        "more": "{'five': 5}",
        "closure": "<function at 0x>",
        "captured": "'cell'",
        "numbers": repr(numbers),
        "nested": "{'key': (1,), 2: {3}, (): set()}",
        "cycle": "[1, [...]]",
        "point": "Point((1, 2))",
        "kind": "<class 'int'>",
        "worker": "<Worker at 0x>",
    }
    arguments = {each["name"] for each in variables if each["argument"]}
    assert arguments == {"first", "rest", "keyword", "more"}

    descents = [frame for frame in python_frames(threads["größe"]) if frame["name"] == "descend"]
    assert [frame["locals"][0]["value"] for frame in descents] == [str(n) for n in range(11)][::-1]
    longer = dump_threads(pyweft, "-p", process.pid, "-lll", QUICK)["values"]
    assert repr(list(range(1000))) in [
        each["value"] for each in python_frames(longer)[-1]["locals"]
    ]


def start_busy(processes, python):
    process = processes.start_ready(python, STANDING, "busy")
    let_run(process.pid, 0.2)
    return process


@on_pythons("3.8", "system", "3.14")
def test_the_holder_of_the_gil_and_who_waits_for_it(pyweft, processes, python):
    process = start_busy(processes, python)
    threads = dump_threads(pyweft, "-p", process.pid, "--frames", "all", QUICK)
    assert [name for name, thread in threads.items() if thread["holds_gil"]] == ["hog"]
    hog = threads["hog"]
    assert hog["state"] == "cpu"
    assert [frame["name"] for frame in python_frames(hog)] == [*python.thread_root, "hog", "match"]
    assert all(frame["kind"] != "gap" for frame in hog["frames"])
    assert hog["frames"][-1]["kind"] == "native"
    assert_left_alone(process.pid)
    assert list(dump_threads(pyweft, "-p", process.pid, "--gil", QUICK)) == ["hog"]

    # The rival wakes every 5 ms to ask for the GIL, so only a stop catches it asleep for certain.
    def rival_waits():
        os.kill(process.pid, signal.SIGCONT)
        os.kill(process.pid, signal.SIGSTOP)
        await_rest(process.pid, "T")
        rival = dump_threads(pyweft, "-p", process.pid, QUICK)["rival"]
        return rival if rival["state"] != "cpu" else None

    rival = wait_until(rival_waits, "the rival is stopped in a call")
    assert (rival["state"], rival["syscall"], "lock" in rival) == ("gil_wait", "futex", False)


def test_a_stopped_process_stays_stopped(pyweft, processes, python):
    process = start_standing(processes, python)
    running = dump_threads(pyweft, "-p", process.pid, QUICK)
    os.kill(process.pid, signal.SIGSTOP)
    await_rest(process.pid, "T")
    stopped = dump_threads(pyweft, "-p", process.pid, QUICK)
    assert stopped == {name: {**thread, "stopped": True} for name, thread in running.items()}
    await_rest(process.pid, "T")
    os.kill(process.pid, signal.SIGCONT)
    assert finish(process).returncode == 0


@pytest.mark.parametrize("obstacle", ["--nonblocking", "a tracer"])
def test_a_thread_that_is_not_stopped_has_python_frames(pyweft, processes, python, obstacle):
    process = start_busy(processes, python)
    options = [obstacle]
    if obstacle == "a tracer":
        options, tracer = (
            [],
            pyweft.start("record", "--backend", "ptrace", "-r", 1, "-p", process.pid),
        )
        pyweft.capture().await_samples()
    result = pyweft.run("dump", "-p", process.pid, "--json", QUICK, "--frames", "all", *options)
    (hog,) = (t for t in json.loads(result.stdout)["processes"][0]["threads"] if t["holds_gil"])
    assert names(hog) == [*python.thread_root, "hog", "match"]
    if options:
        assert result.stderr == ""
    else:
        assert f"process {process.pid} is traced by process" in result.stderr
        assert tracer.poll() is None


@on_pythons("3.14")
def test_text(pyweft, processes, python):
    process = start_standing(processes, python)
    threads = dump_threads(pyweft, "-p", process.pid, QUICK)
    first, second, deep = (threads[name]["tid"] for name in ("first", "second", "größe"))
    lock, nested = threads["first"]["lock"], threads["nested"]
    text = pyweft.output("dump", "-p", process.pid, "--frames", "python", QUICK)
    assert text.startswith(
        f"Process {process.pid}: {python.path} {STANDING} (Python {python.release})\n\n"
        f'Thread {process.pid} "MainThread": blocked in read\n'
        f"    main  standing.py:{line_of(STANDING, 'while os.read')}\n"
        "        > while os.read(0, 100):\n"
    )
    assert f'Thread {first} "first": waiting on lock {lock}\n' in text
    alone = threads["alone"]["tid"]
    assert f'    [2 more threads have this stack: {second} "second" and {alone} "alone"]\n' in text
    assert f"Thread {second}" not in text
    assert f"waiting on lock {nested['lock']}, which thread {process.pid} holds\n" in text
    assert f'Thread {deep} "größe": blocked in clock_nanosleep\n' in text
    assert "> return descend(levels - 1)\n    [and 7 more of the same]\n" in text
    assert text.endswith(f"\nThreads {first} and {second} wait on the same lock, {lock}\n")
    assert "          keyword = 4\n" in pyweft.output("dump", "-p", process.pid, "-l", QUICK)


def test_a_native_deadlock(pyweft, processes, compiler):
    process = processes.start_ready(compiler.program("deadlock"))
    await_rest(process.pid)
    first, second = dump_threads(pyweft, "-p", process.pid).values()
    assert (first["lock_owner"], second["lock_owner"]) == (second["tid"], first["tid"])
    assert first["lock"] != second["lock"]
    assert "take_both" in names(second)
    assert first["deadlock"] == second["deadlock"] == 1


@on_pythons(*INSTALLED)
@pytest.mark.parametrize("kind", ["RLock", "Lock"])
def test_a_deadlock_comes_first_and_an_idle_pool_is_folded(pyweft, processes, python, kind):
    process = processes.start_ready(python, workload("deadlocked"), kind)
    await_rest(process.pid)
    threads = dump_threads(pyweft, "-p", process.pid, QUICK)
    name_of = {thread["tid"]: name for name, thread in threads.items()}
    owners = {name: name_of[t["lock_owner"]] for name, t in threads.items() if "lock_owner" in t}
    assert owners == {
        "pay": "refund",
        "refund": "pay",
        "behind": "pay",
        "patient": "stubborn",
        "stubborn": "patient",
    }
    assert {name for name, thread in threads.items() if "deadlock" in thread} == {"pay", "refund"}

    text = pyweft.output("dump", "-p", process.pid, "--frames", "python", QUICK)
    pay, refund = (f'{threads[name]["tid"]} "{name}"' for name in ("pay", "refund"))
    assert text.split("\n\n")[1].splitlines() == [
        "Found a deadlock of 2 threads:",
        f"    {pay} waits on lock {threads['pay']['lock']}, held by {refund}",
        f"    {refund} waits on lock {threads['refund']['lock']}, held by {pay}",
    ]
    shown = re.findall(r'^Thread \d+ "(.*)":', text, re.M)
    assert shown == ["pay", "refund", "MainThread", "patient", "stubborn", "behind", "idle"]
    assert "[11 more threads have this stack: " in text


def test_children(pyweft, processes, python):
    shell = processes.start_ready("sh", "-c", '"$@"; true', "sh", python, STANDING)
    (child,) = children(shell.pid)
    await_rest(child)
    assert [each["pid"] for each in dump_json(pyweft, "-p", shell.pid, QUICK)] == [shell.pid]
    assert f"has 1 child: {child}. Add -s " in pyweft.output("dump", "-p", shell.pid, QUICK)
    parent, found = dump_json(pyweft, "-p", shell.pid, "-s", QUICK)
    assert (parent["python_version"], found["python_version"]) == (None, python.release)
    assert (found["pid"], found["parent_pid"]) == (child, shell.pid)
    assert {thread["name"] for thread in found["threads"]} == NAMES


def test_a_stop_neither_shortens_a_write_nor_interrupts_a_wait(pyweft, processes, python):
    process = processes.start_ready(python, workload("restless"))
    for _ in range(30):
        assert len(dump_threads(pyweft, "-p", process.pid, QUICK)) == 4
    assert finish(process).stdout == "short=0 eintr=0\n"


@pytest.mark.parametrize("read", [0, 3])
def test_a_process_that_exits_meanwhile(pyweft, processes, python, compiler, read):
    process = start_standing(processes, python)
    shim = compiler.library("kill_on_read")
    variables = environment(LD_PRELOAD=shim, KILL_PID=process.pid, KILL_AT=read + 1)
    result = pyweft.run("dump", "-p", process.pid, "--json", QUICK, env=variables)
    if not read:
        assert "exited or called exec before any thread was read" in error_line(result, 1)
        return
    assert result.returncode == 0
    assert "exited or called exec during the dump; 3 of its 8 threads were read" in result.stderr
    document = json.loads(result.stdout)
    assert not document["complete"]
    (found,) = document["processes"]
    assert len(found["threads"]) == 3
    for thread in found["threads"]:
        assert python_frames(thread)[0]["name"] in ("<module>", python.thread_root[0])


def test_source_that_the_target_could_not_read_is_not_shown(pyweft, processes, python, tmp_path):
    if os.geteuid() != 0:
        unavailable("root")
    secret = tmp_path / "secret"
    secret.write_text("not for the target\n")
    secret.chmod(0o600)
    program = f"""
import os, time
os.setgid(65534); os.setuid(65534)
print("ready", flush=True)
exec(compile("time.sleep(1000)", {str(secret)!r}, "exec"))
"""
    process = processes.start_ready(python, "-c", program)
    await_rest(process.pid)
    (thread,) = dump_threads(pyweft, "-p", process.pid, QUICK).values()
    frame = python_frames(thread)[-1]
    assert (frame["file"], frame["line"], frame.get("source")) == (str(secret), 1, None)


def test_mistakes_get_one_line(pyweft):
    gone = subprocess.Popen(["true"])
    gone.wait()
    assert not Path(f"/proc/{gone.pid}").exists()
    assert str(gone.pid) in error_line(pyweft.run("dump", "-p", gone.pid), 1)
    assert "name a target" in error_line(pyweft.run("dump"), 2)
    assert "not both" in error_line(pyweft.run("dump", "-p", 1, "-c", "core"), 2)
