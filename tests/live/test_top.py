"""`top`, in a real terminal that tmux draws, and through a pipe."""

import re
import shlex

import pytest

from support import need_command, workload
from support.native import FLAGS, SOURCES
from support.processes import assert_left_alone, environment, finish, wait_until
from support.pyweft import error_line
from support.symbols import tool
from support.terminal import Terminal

ROW = re.compile(r" *([\d.]+)% +([\d.]+)% +([\d.]+ \w+) +([\d.]+ \w+)  (\S+)  (\S+)")
SECONDS = {"ns": 1e-9, "us": 1e-6, "ms": 1e-3, "s": 1}


class Tmux:
    def __init__(self, processes):
        self._processes = processes
        self._command = [need_command("tmux"), "-u", "-f", "/dev/null", "-S", "tmux.socket"]
        # In the foreground, so that the server ends with the test.
        processes.start(*self._command, "-D", env=environment(LC_ALL="C.UTF-8", PS1="$ "))
        wait_until((processes.directory / "tmux.socket").exists, "tmux has started")
        self.run("new-session", "-d", "-x", 120, "-y", 30, "exec sh")

    def run(self, *arguments):
        result = self._processes.run(*self._command, *arguments)
        assert result.returncode == 0, result.stderr
        return result.stdout

    def enter(self, text):
        self.run("send-keys", "-l", f"{text}\n")

    def press(self, key):
        self.run("send-keys", key)

    def expect(self, pattern):
        """The screen, once the pattern shows on it."""

        def screen_with_it():
            screen = self.run("capture-pane", "-p")
            return screen if re.search(pattern, screen, re.M | re.S) else None

        return wait_until(screen_with_it, f"{pattern!r} is on the screen")


@pytest.fixture
def tmux(processes):
    return Tmux(processes)


def seconds(text):
    number, unit = text.split()
    return float(number) * SECONDS[unit]


def rows(page):
    """The two shares and the two times by name, of the workload's own functions and native ones."""
    found = filter(None, map(ROW.fullmatch, page.splitlines()))
    own = (m for m in found if ":" not in m[6] or m[6].startswith(("steady.py", "common.py")))
    return {m[5]: (float(m[1]), float(m[2]), seconds(m[3]), seconds(m[4])) for m in own}


def test_keys_a_resize_and_the_terminal_afterwards(pyweft, processes, python, backend, tmux):
    target = processes.start_ready(python, workload("steady"))
    command = [pyweft.path, "top", "-p", target.pid, "--backend", backend, "--delay", "100ms"]
    tmux.enter(f"stty -g >before; {shlex.join(map(str, command))}; echo status=$?; stty -g >after")
    screen = tmux.expect(r"%SELF\*.* spin  common.py:\d+.*q quit")
    assert f"(Python {python.release})" in screen
    assert re.search(r"1 thread, CPU \d+%, GIL held \d+%, GIL awaited 0%, GC 0%", screen)
    assert "cpu mode, mixed frames, " in screen

    for key, shown in [
        ("m", "wall mode"),
        ("m", "gil mode"),
        ("m", "active mode"),
        ("m", "cpu mode"),
        ("f", r"all frames"),
        ("4", r"TOTAL\* FUNCTION.* _start "),
        *[("f", f"{level} frames") for level in ("extensions", "leaf", "python")],
    ]:
        tmux.press(key)
        tmux.expect(shown)
    table = rows(tmux.expect(r"python frames.* spin .*q quit"))
    assert set(table) >= {"<module>", "main", "outer", "inner", "spin"}
    totals = [row[3] for row in table.values()]
    assert totals == sorted(totals, reverse=True)
    assert max(table, key=lambda name: table[name][2]) == "spin"
    tmux.press("l")
    tmux.expect(r"( spin  common.py:\d+.*){2}")
    tmux.press("t")
    tmux.expect(rf"%AWAITED.*THREAD.* {target.pid} python3  spin \(common.py:\d+\)")

    for width, height in [(40, 8), (2, 2), (150, 40)]:
        tmux.run("resize-window", "-x", width, "-y", height)
        tmux.expect(rf"\A([^\n]{{0,{width}}}\n){{{height - 1}}}q[^\n]*\n\Z")
    tmux.expect(rf" {target.pid} python3  spin")

    tmux.press("q")
    assert "%AWAITED" not in tmux.expect("^status=0$")
    assert_restored(tmux, processes.directory)
    assert_left_alone(target.pid)


def assert_restored(tmux, directory):
    after = directory / "after"
    wait_until(lambda: after.exists() and after.read_text(), "stty has run")
    assert after.read_text() == (directory / "before").read_text()
    assert tmux.run("display", "-p", "#{alternate_on} #{cursor_flag}") == "0 1\n"


@pytest.mark.parametrize("ending", ["Ctrl-C", "the target's exit"])
def test_other_endings_leave_the_last_page(pyweft, processes, python, tmux, ending):
    target = processes.start_ready(python, workload("steady"))
    tmux.enter("trap : INT; stty -g >before")
    tmux.enter(f"{pyweft.path} top -p {target.pid} -F; echo status=$?; stty -g >after")
    tmux.expect(" spin .*q quit")
    tmux.press("C-z")  # which must not suspend it
    if ending == "Ctrl-C":
        tmux.press("C-c")
    else:
        finish(target)
    assert "spin" in rows(tmux.expect("^status=0$"))
    assert_restored(tmux, processes.directory)


def test_a_pipe_gets_plain_pages(pyweft, python, backend):
    options = ["--backend", backend, "--delay", "200ms", "--frames", "python"]
    text = pyweft.output("top", *options, "--", python, workload("steady"), 1)
    assert "\x1b" not in text
    pages = text.split(f"(Python {python.release})\n")[1:]
    assert len(pages) >= 3
    assert rows(pages[-1])["spin"][2] == pytest.approx(1, rel=0.05)
    # A page that comes after the work has no room for callers, which have no time of their own.
    last = [page for page in map(rows, pages) if "spin" in page and page["spin"][0]][-1]
    assert last["inner"][2] < 0.01 < last["spin"][3] <= last["inner"][3] <= last["main"][3]


def test_the_shares_of_the_gil_and_the_collector(pyweft, python, backend):
    program = """
import gc, threading, time
junk = [[] for _ in range(300000)]
def collect():
    while time.process_time() < 1.2:
        gc.collect()
other = threading.Thread(target=collect)
other.start(); collect(); other.join()
"""
    text = pyweft.output(
        "top", "--backend", backend, "--delay", "300ms", "--", python, "-c", program
    )
    pattern = r"2 threads, CPU (\d+)%, GIL held (\d+)%, GIL awaited (\d+)%, GC (\d+)%"
    pages = re.findall(pattern, text)
    cpu, held, awaited, gc = (sum(map(int, each)) for each in zip(*pages))
    # The holder may also be waiting for a CPU, but there is only ever one.
    assert 0.9 * cpu < held < 110 * len(pages)
    assert awaited > 0.5 * cpu
    assert gc > 0.6 * cpu


def test_it_ends_when_its_reader_has_had_enough(pyweft, processes, python):
    target = processes.start_ready(python, workload("steady"))
    top = pyweft.start("top", "-p", target.pid, "--delay", "50ms")
    top.stdout.readline()
    top.stdout.close()
    assert top.wait(timeout=60) == 0


def test_cxx_names_are_demangled(pyweft, processes, tmp_path):
    tool("g++", *FLAGS, SOURCES / "mangled.cpp", "-o", tmp_path / "mangled")
    assert "geometry::Grid<double>::run" in rows(pyweft.output("top", "--", tmp_path / "mangled"))


def test_exit_statuses(pyweft):
    assert pyweft.run("top", "--", "sh", "-c", "exit 7").returncode == 7
    assert "absent" in error_line(pyweft.run("top", "--", "./absent"), 127)
    assert "name a target" in error_line(pyweft.run("top"), 2)
    assert "50ms" in error_line(pyweft.run("top", "--delay", "1ms", "-p", 1), 2)


def test_a_command_that_reads_a_line_gets_it(pyweft, python, tmux):
    program = "import pathlib; pathlib.Path('line').write_text(input())"
    command = shlex.join(map(str, [pyweft.path, "top", "--", python.path, "-c", program]))
    tmux.enter(f"{command}; echo status=$?")
    tmux.expect("it gets the keys")
    for key in ["q", "m", "Enter"]:
        tmux.press(key)
    tmux.expect("^status=0$")
    assert (pyweft.directory / "line").read_text() == "qm"


def test_it_ends_with_a_command_that_takes_the_line_it_was_woken_for(pyweft, processes, python):
    for _ in range(3):  # the two raced for the line
        with Terminal(processes) as terminal:
            top = terminal.start(
                "env", "TERM=xterm", pyweft.path, "top", "--", python, "-Sc", "input()"
            )
            terminal.expect("keys")
            terminal.type("hello\n")
            assert terminal.wait(top) == 0
