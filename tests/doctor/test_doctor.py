"""`doctor` tells what works here, and what pyweft makes of an interpreter."""

import json

from support import on_pythons
from support.interpreters import EVERY, UNSUPPORTED
from support.steady import STEADY


def targets(pyweft, *arguments):
    return json.loads(pyweft.run("doctor", "--json", *arguments).stdout)["targets"]


def test_auto_chooses_the_best_back_end_that_doctor_finds(pyweft, backend_states):
    assert set(backend_states) == {"bpf", "in-process", "ptrace"}
    best = "bpf" if backend_states["bpf"]["available"] else "in-process"
    assert pyweft.record("true").info()["backend"] == best


def test_text_covers_the_back_ends_and_the_interpreter(pyweft, python):
    text = pyweft.output("doctor", python)
    assert "bpf" in text.lower()
    assert "ptrace" in text
    assert python.release in text


@on_pythons(*EVERY)
def test_a_process(pyweft, python, processes):
    pid = processes.start_ready(python, STEADY).pid
    (target,) = targets(pyweft, "-p", pid)
    assert (target["pid"], target["python_version"], target["supported"]) == (
        pid,
        python.release,
        True,
    )


@on_pythons("system")
def test_a_healthy_process_takes_a_few_lines(pyweft, python, processes):
    program = "import bz2, lzma, sqlite3, ssl; print('ready', flush=True); input()"
    pid = processes.start_ready(python, "-c", program).pid
    brief, whole = (
        pyweft.output("doctor", "-p", pid, *flags).partition(f"Process {pid}\n")[2].splitlines()
        for flags in ([], ["-v"])
    )
    assert len(brief) == 2
    assert f"{len(whole) - 1} files lack symbols" in brief[1]


@on_pythons("system", "3.8", "3.10-stripped", "3.13t", "3.15")
def test_a_binary(pyweft, python):
    (target,) = targets(pyweft, python)
    assert (target["python_version"], target["supported"]) == (python.release, True)


@on_pythons("3.12")
def test_several_binaries(pyweft, python, compiler):
    library, other = targets(pyweft, python.libpython, compiler.program("scenarios"))
    assert (library["path"], library["python_version"]) == (str(python.libpython), python.release)
    assert not other.get("python_version")


@on_pythons(UNSUPPORTED)
def test_an_unsupported_version(pyweft, python):
    (target,) = targets(pyweft, python)
    assert target["python_version"].startswith("3.7")
    assert target["supported"] is False


def test_no_such_process(pyweft, processes):
    gone = processes.start("true")
    gone.wait()
    result = pyweft.run("doctor", "-p", gone.pid)
    assert result.returncode == 1
    assert f"no such process: {gone.pid}" in result.stdout + result.stderr
