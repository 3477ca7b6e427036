"""The command keeps its terminal, with Ctrl-C and job control; progress shows only there."""

import re
import signal

import pytest

from support import workload
from support.processes import let_run, status, wait_until
from support.pyweft import told
from support.steady import STEADY, in_spin
from support.terminal import CTRL_C, CTRL_Z, Terminal

INTERACTIVE = workload("interactive")
REDRAW = re.compile(r"\r(?!\n)|\x1b")


@pytest.fixture
def terminal(processes):
    with Terminal(processes) as opened:
        yield opened


@pytest.fixture
def record_command(pyweft, backend):
    return [pyweft.path, "record", "--backend", backend]


def await_interactive(terminal):
    pid = int(terminal.expect(r"pid=(\d+)\s")[1])
    terminal.expect("ready")
    return pid


def dismiss_interactive(terminal):
    terminal.type("42\n")
    return terminal.expect(r"typed=.*\n")[0].strip()


def test_the_command_has_the_terminal(terminal, record_command, python):
    recorder = terminal.start(*record_command, "--", python, INTERACTIVE)
    await_interactive(terminal)
    assert dismiss_interactive(terminal) == "typed=42 terminals=3 foreground=1 interrupts=0"
    assert terminal.wait(recorder) == 0


def test_ctrl_c_reaches_the_command_once(terminal, record_command, python):
    recorder = terminal.start(*record_command, "--", python, INTERACTIVE)
    pid = await_interactive(terminal)
    terminal.type(CTRL_C)
    terminal.expect("interrupted")
    let_run(pid, 0.3)  # time for a second one, if pyweft were to pass its own on
    assert told(dismiss_interactive(terminal), "interrupts") == 1
    assert terminal.wait(recorder) == 0


def test_ctrl_c_that_ends_the_command_leaves_a_whole_capture(
    terminal, record_command, python, pyweft
):
    recorder = terminal.start(*record_command, "--", python, STEADY)
    terminal.expect("ready")
    pyweft.capture().await_samples()
    terminal.type(CTRL_C)
    terminal.expect("KeyboardInterrupt")
    assert terminal.wait(recorder) == -signal.SIGINT
    assert pyweft.capture().info()["complete"]
    assert "spin" in pyweft.capture().functions()


def test_ctrl_z_stops_the_job_and_fg_resumes_it(terminal, record_command, python, pyweft):
    script = '"$@"; echo "suspended=$?"; read -r; fg; echo "finished=$?"'
    terminal.start("bash", "-mc", script, "bash", *record_command, "--", python, INTERACTIVE)
    pid = await_interactive(terminal)
    terminal.type(CTRL_Z)
    assert terminal.expect(r"suspended=(\d+)\s")[1] == "148"
    wait_until(lambda: status(pid)["State"][0] in "Tt", "the command has stopped")
    terminal.type("\n")
    let_run(pid, 0.3)
    assert dismiss_interactive(terminal) == "typed=42 terminals=3 foreground=1 interrupts=0"
    assert terminal.expect(r"finished=(\d+)\s")[1] == "0"
    assert pyweft.capture().samples().within("spin").seconds > 0.15


def test_progress_shows_on_a_terminal(terminal, record_command, processes, python, pyweft):
    target = processes.start_ready(python, STEADY)
    recorder = terminal.start(*record_command, "-p", target.pid)
    terminal.expect(r"\d+ samples[^\n]*\D\d+ samples")  # redrawn on one line
    terminal.type(CTRL_C)
    assert terminal.wait(recorder) == 0
    in_spin(pyweft.capture())


def test_no_progress_shows_elsewhere(pyweft, record_command, python):
    result = pyweft.processes.run(
        *record_command, "--", python, STEADY, 1.2, encoding=None, errors=None
    )
    assert b"samples" in result.stderr
    assert not REDRAW.search(result.stderr.decode())
