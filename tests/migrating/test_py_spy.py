"""Through a link named py-spy, pyweft answers as the real one does."""

import json
import re
import shutil
from xml.etree import ElementTree

import pytest

from support import on_pythons, unavailable, workload
from support.dumps import await_rest
from support.processes import children, let_run
from support.pyweft import error_line
from support.readers import TOOLS
from support.users import ordinary_user

SPIED = workload("spied")


@pytest.fixture
def link(pyweft_path, tmp_path_factory):
    path = tmp_path_factory.mktemp("bin") / "py-spy"
    path.symlink_to(pyweft_path)
    return path


@pytest.fixture
def both(processes, link):
    """Gives what the link and the real py-spy print, or write to `file`."""
    real = shutil.which("py-spy", path=TOOLS / "py-spy" / "bin") or unavailable("py-spy")

    def output(program, arguments, file):
        result = processes.run(program, *arguments)
        assert result.returncode == 0, result.stderr
        return (processes.directory / file).read_text() if file else result.stdout

    return lambda *arguments, file=None: [output(each, arguments, file) for each in (link, real)]


def await_family(parent):
    for pid in [parent, *children(parent)]:
        await_rest(pid)


def start_at_rest(processes, *command):
    process = processes.start_ready(*command)
    await_family(process.pid)
    return process


def start_spinning(processes, *command):
    process = start_at_rest(processes, *command)
    print(file=process.stdin, flush=True)
    let_run(process.pid, 0.03)
    return process


@on_pythons("3.8", "system", "3.13")
def test_dumps_are_the_same_byte_for_byte(both, processes, python):
    pid = start_at_rest(processes, python, SPIED, "with child").pid
    for flags in ["", "-l", "-j", "-jl", "-s", "--full-filenames", "-j --full-filenames"]:
        ours, real = both("dump", "--pid", hex(pid), *flags.split())
        assert ours == real, flags
        assert ours.count("by_key") == (4 if flags == "-s" else 2)
        await_family(pid)  # the real one has woken every thread


def test_a_running_thread_and_native_frames(both, processes, python):
    pid = start_spinning(processes, python, SPIED).pid
    ours, real = both("dump", "-p", pid, "--nonblocking")
    assert ours == real
    assert f'Thread {pid} (active+gil): "MainThread"\n    main (spied.py:' in ours

    ours, real = (json.loads(text)[0]["frames"] for text in both("dump", "-p", pid, "-nj"))
    assert [f for f in ours if not f["module"]] == [f for f in real if not f["module"]]
    assert (list(ours[0]), ours[0]["module"]) == (list(real[0]), real[0]["module"])
    assert "sleep" in ours[0]["name"]


@pytest.mark.parametrize("flags", ["", "-i -t -F", "-i -s --nolineno"])
def test_recordings_have_the_same_stacks(both, processes, python, flags, tmp_path):
    pid = start_spinning(processes, python, SPIED, "child").pid
    command = ["record", "-p", pid, "-d", 1, "-f", "raw", "-o", "out", *flags.split()]
    ours, real = (
        {line.rpartition(" ")[0] for line in text.splitlines()}
        for text in both(*command, file="out")
    )
    # py-spy also counts the thread that has no frames, and sleepers that its own stops have woken.
    assert ours <= real
    assert len(ours) == {"": 1, "-i -t -F": 3, "-i -s --nolineno": 6}[flags]
    assert [path.name for path in tmp_path.iterdir()] == ["out"]


SCRIPT = """
import sys, time
print("out", flush=True), print("err", file=sys.stderr)
while time.process_time() < 0.2: pass
sys.exit(int(sys.argv[1]))
"""


def test_an_ordinary_user_gets_a_flame_graph_under_any_name(pyweft_path):
    with ordinary_user(pyweft_path) as user:
        (link := user.directory / "py-spy").symlink_to(user.path)
        command = ["-o", "100%.json", "/usr/bin/python3", "-c", SCRIPT, 3]
        result = user.processes.run(link, "record", *command)
        assert (result.returncode, result.stderr) == (0, "err\n")
        *earlier, last = result.stdout.splitlines()
        assert "out" in earlier
        wrote = r"py-spy> Wrote flamegraph data to '100%.json'. Samples: [1-9]\d* Errors: \d+"
        assert re.fullmatch(wrote, last)
        graph = ElementTree.parse(user.directory / "100%.json").getroot()
        assert graph.tag.endswith("svg")
        assert "<module> (<string>:4)" in "".join(graph.itertext())
        assert list(user.directory.glob("*.weft")) == []


@pytest.mark.parametrize(("status", "shown"), [(0, ""), (3, "out\nerr\n")])
def test_captured_output_shows_only_on_failure(processes, link, python, tmp_path, status, shown):
    command = ["--capture", "-f", "speedscope", "--", python, "-c", SCRIPT, status]
    result = processes.run(link, "record", *command)
    assert (result.returncode, result.stderr) == (0, shown)
    (file,) = tmp_path.iterdir()
    assert re.fullmatch(r"python3-\d{4}-\d\d-\d\dT[\d:]{8}Z\.json", file.name)
    assert result.stdout.splitlines()[1].startswith(f"Wrote speedscope file to '{file.name}'.")
    assert len(result.stdout.splitlines()) == 2
    assert json.loads(file.read_text())["profiles"]


def test_a_command_ends_with_the_duration(processes, link, python):
    deaf = "import signal, time; signal.signal(15, signal.SIG_IGN); time.sleep(600)"
    # This returns only once nothing holds the pipes any more.
    result = processes.run(link, "record", "-d", 0.3, "-i", "-o", "x", "--", python, "-c", deaf)
    assert result.returncode == 0, result.stderr


def test_top_has_py_spys_defaults(processes, link, python):
    result = processes.run(link, "top", "--delay", 0.1, "--", python, "-c", SCRIPT, 0)
    assert result.returncode == 0, result.stderr
    assert "<module>" in result.stdout
    assert "clock_gettime" not in result.stdout


def test_refusals(processes, link):
    sleeper = processes.start_ready("sh", "-c", "echo ready; read line")
    assert "runs no CPython" in error_line(processes.run(link, "dump", "-p", sleeper.pid), 1)
    for words in ["", "dump", "dump -p 0xfg", "dump -p 1 -o x", "record -f pprof -p 1"]:
        assert "pyweft help py-spy" in error_line(processes.run(link, *words.split()), 2)
    assert processes.run(link, "--version").stdout.split()[:2] == ["py-spy", "0.4.2"]
