"""A launched command behaves as it does without pyweft."""

import os
import signal

import pytest

from support.processes import assert_left_alone, finish, let_run
from support.pyweft import error_line, told
from support.steady import STEADY, in_spin


@pytest.fixture
def launch(pyweft, backend):
    def run_quietly(*command, **keywords):
        return pyweft.run("record", "--backend", backend, "-q", "--", *command, **keywords)

    return run_quietly


@pytest.mark.parametrize(
    ("script", "status"),
    [
        ("exit 0", 0),
        ("exit 3", 3),
        ("exit 255", 255),
        ("kill -TERM $$", -signal.SIGTERM),
        ("kill -KILL $$", -signal.SIGKILL),
        ("ulimit -c 0; kill -SEGV $$", -signal.SIGSEGV),
    ],
)
def test_exit_status(launch, pyweft, script, status):
    assert launch("sh", "-c", script).returncode == status
    assert pyweft.capture().info()["complete"]


def test_a_missing_command_gives_127(launch):
    assert "no-such-command" in error_line(launch("no-such-command"), 127)


def test_a_command_that_cannot_run_gives_126(launch, tmp_path):
    (tmp_path / "script").write_text("#!/bin/sh\n")
    assert "script" in error_line(launch("./script"), 126)


def test_streams_pass_untouched(launch):
    data = "caf\u00e9 \udcff\0\n" * 50000
    result = launch("sh", "-c", "cat; printf oops >&2", input=data)
    assert (result.returncode, result.stderr) == (0, "oops")
    assert result.stdout.encode(errors="surrogateescape") == data.encode(errors="surrogateescape")


def test_arguments_pass_untouched(launch):
    assert launch("printf", "[%s]", "-o", "", "a b", "--", "-p").stdout == "[-o][][a b][--][-p]"


def disturb_signals():
    for number in (signal.SIGHUP, signal.SIGINT, signal.SIGPIPE, signal.SIGCHLD):
        signal.signal(number, signal.SIG_IGN)
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1, signal.SIGTERM])


def close_standard_input():
    os.close(0)


@pytest.mark.parametrize(
    ("command", "prepare"),
    [
        pytest.param(["grep", "-E", "^Sig(Blk|Ign)", "/proc/self/status"], None, id="signals"),
        pytest.param(
            ["grep", "-E", "^Sig(Blk|Ign)", "/proc/self/status"], disturb_signals, id="odd signals"
        ),
        pytest.param(["ls", "/proc/self/fd"], None, id="descriptors"),
        pytest.param(["ls", "/proc/self/fd"], close_standard_input, id="closed input"),
        pytest.param(["cat", "/proc/self/limits"], None, id="limits"),
        pytest.param(
            ["grep", "-E", "^(Umask|Cpus_allowed:|NoNewPrivs)", "/proc/self/status"],
            None,
            id="attributes",
        ),
        pytest.param(["nice"], None, id="priority"),
        pytest.param(["env"], None, id="environment"),
    ],
)
def test_what_the_command_inherits(launch, processes, command, prepare):
    with open(os.devnull) as extra:
        keywords = {
            "preexec_fn": prepare,
            "pass_fds": [extra.fileno()],
            "env": {"PATH": os.defpath, "ANSWER": "42"},
        }
        bare, launched = processes.run(*command, **keywords), launch(*command, **keywords)
    assert (launched.returncode, launched.stderr, launched.stdout) == (0, "", bare.stdout)


def test_every_signal_reaches_the_command(launch, python):
    program = """
import signal
count = 0
def handler(*_):
    global count
    count += 1
signal.signal(signal.SIGUSR1, handler)
signal.signal(signal.SIGTRAP, handler)
for _ in range(1000):
    signal.raise_signal(signal.SIGUSR1)
    signal.raise_signal(signal.SIGTRAP)
print(count)
"""
    assert launch(python, "-c", program).stdout == "2000\n"


def test_duration_ends_the_recording_and_not_the_command(record, python):
    capture = record(python, STEADY, 1.5, options=["-d", 0.6])
    assert capture.told("pid") == capture.info()["processes"][0]["pid"]
    assert in_spin(capture).seconds < 1.2


def test_killing_pyweft_leaves_the_command_running(pyweft, backend, python):
    recorder = pyweft.processes.start_ready(
        pyweft.path, "record", "--backend", backend, "--", python, STEADY
    )
    pyweft.capture().await_samples()
    command = pyweft.capture().info()["processes"][0]["pid"]
    recorder.kill()
    recorder.wait()
    let_run(command, 0.05)
    assert_left_alone(command)
    assert told(finish(recorder).stdout, "pid") == command
    assert pyweft.capture().info()["complete"] is False
