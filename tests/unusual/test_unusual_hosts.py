"""A process without its main thread, and interpreters that dlsym does not find."""

import json
import shutil
import subprocess

import pytest

from support import workload
from support.attaching import attach, leave
from support.dumps import dump_threads
from support.processes import finish
from support.traces import read_trace
from support.users import need_root, ordinary_user

HEADLESS = workload("headless")


@pytest.fixture(params=["root", "ordinary"])
def user(request, pyweft):
    if request.param == "ordinary":
        with ordinary_user(pyweft.path, HEADLESS) as other:
            yield other
    else:
        need_root()
        shutil.copy(HEADLESS, pyweft.directory)
        yield pyweft


def test_every_command_copes_without_the_main_thread(user, python):
    target = user.processes.start_ready(python, HEADLESS.name)
    pid = target.pid
    assert f"CPython {python.release} in" in user.run("doctor", "-p", pid).stdout

    (thread,) = dump_threads(user, "-p", pid, "--frames", "python").values()
    work = thread["frames"][3]
    assert work["name"] == "work"
    assert work["source"] == HEADLESS.read_text().splitlines()[work["line"] - 1].strip()

    types = json.loads(user.output("heap", "-p", pid, "--json", "--why", "__main__.Kept"))
    assert "work" in json.dumps(types)

    capture = user.attach(pid, 0.5, options=["--no-symbolize", "--memory"])
    assert "read from outside" not in capture.result.stderr
    capture.samples("--frames", "all").within("step").assert_stacks(
        lambda s: s.reaches_root() and s.python == [*python.thread_root, "work", "step"]
    )
    assert "step" in capture.functions("--mode", "allocated")
    assert "sum(range(20_000))" in user.output("explain")

    result = user.run("trace", "-p", pid, "--duration", 0.3, "--no-symbolize")
    assert result.returncode == 0, result.stderr
    traced = read_trace(user)
    assert "step(builtins.len builtins.sum)" in traced.shapes("step")
    assert HEADLESS.name in traced.info()["processes"][0]["command"]
    assert finish(target).returncode == 0


CODE = """
import sys
def answer(): print("ready", flush=True)
answer()
for line in sys.stdin: answer()
"""


@pytest.fixture
def static_host(python, compiler):
    (archive,) = python.prefix.glob(
        f"lib/python3.*/config-3.{python.version[1]}-*/libpython*[0-9].a"
    )
    libraries = ["-lexpat", "-lz", "-lm"]
    return compiler.program(
        "static_python", "-no-pie", python.include_flag, str(archive), *libraries
    )


@pytest.mark.parametrize("kind", ["not exported", "private library"])
def test_a_hidden_interpreter_is_traced(pyweft, trace, python, compiler, request, kind):
    if kind == "not exported":
        command = [request.getfixturevalue("static_host")]
    else:
        library = shutil.copy(python.libpython, pyweft.directory / "libplugin.so")
        command = [compiler.program("load_privately"), library]
    assert trace(*command, CODE, input="\n\n").shapes("answer") == ["answer(builtins.print)"] * 3

    target = pyweft.processes.start_ready(*command, CODE)
    tracer = attach(pyweft, target)
    print(file=target.stdin, flush=True)
    assert target.stdout.readline() == "ready\n"
    leave(pyweft, tracer)
    assert read_trace(pyweft).counts()["answer"] == 1
    assert finish(target).returncode == 0


def test_one_without_any_symbols_is_named_as_the_cause(pyweft, static_host):
    subprocess.run(["strip", "-o", pyweft.directory / "host", static_host], check=True)
    result = pyweft.run("trace", "--", "./host", CODE)
    assert (result.returncode, result.stdout) == (0, "ready\n")
    assert "link it with --export-dynamic" in result.stderr
    assert "ran no CPython" not in result.stderr
