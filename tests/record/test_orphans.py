"""What a launched command leaves running is recorded, or named; and pyweft stands in for init."""

import os
import signal
import socket

import pytest

from support import need_command, workload
from support.processes import finish, status, wait_until
from support.pyweft import told
from support.steady import STEADY

DAEMON = workload("daemon")


def assert_served(capture, seconds):
    samples = capture.samples().within("serve")
    assert samples.seconds == pytest.approx(seconds, rel=0.05)
    assert capture.info()["complete"]


def test_record_follows_a_daemon(record, python):
    capture = record(python, DAEMON, 0.5)
    assert_served(capture, 0.5)
    assert f"left process {capture.told('server')} running" in capture.result.stderr
    assert capture.info()["notes"] == []


def test_polling_follows_a_daemon(pyweft, python):
    options = ["--backend", "ptrace", "--nonblocking"]
    assert_served(pyweft.record(python, DAEMON, 0.5, options=options), 0.5)


def test_a_script_may_start_the_server_in_the_background(record, python):
    capture = record("sh", "-c", 'nohup "$@" &', "sh", python, STEADY, 0.5)
    assert capture.samples().within("spin").seconds == pytest.approx(0.5, rel=0.05)


def test_trace_follows_a_daemon(trace, python):
    assert trace(python, DAEMON, 0.01).counts()["serve"] == 1


def test_an_attached_trace_follows_a_daemon(pyweft, processes, python):
    program = "import common; common.await_profiler(); input(); import daemon"
    target = processes.start_ready(python, "-Bc", program, 0.01, cwd=DAEMON.parent)
    tracer = pyweft.start("trace", "-p", target.pid)
    wait_until(pyweft.capture().path.exists, "the trace has begun")
    finish(target, "\n")
    assert finish(tracer).returncode == 0
    assert "serve" in pyweft.capture().functions()


def test_watch_and_top_follow_a_daemon(pyweft, python):
    assert " spin " in pyweft.output("top", "--frames", "python", "--", python, DAEMON, 0.3)
    pyweft.output("watch", "--dir", "kept", "--", python, DAEMON, 0.5)
    kept = pyweft.directory.glob("kept/*.weft")
    assert any("serve" in pyweft.capture(path).functions() for path in kept)


def assert_named(pyweft, result, pid, name):
    try:
        note = f"left running, and not recorded further: process {pid} ({name})"
        assert f"pyweft: {note}\n" in result.stderr
        assert note in pyweft.capture().info()["notes"]
        assert status(pid)["State"][0] in "RS"
    finally:
        os.kill(pid, signal.SIGKILL)


@pytest.mark.parametrize("command", ["record", "trace"])
def test_a_helper_is_named_and_not_waited_for(pyweft, command):
    result = pyweft.run(command, "-q", "--", "sh", "-c", "sleep 1000 >&- 2>&- & echo helper=$!")
    assert result.returncode == 0
    assert_named(pyweft, result, told(result.stdout, "helper"), "sleep")


def test_ctrl_c_ends_the_recording_and_not_the_daemon(pyweft, python):
    recorder = pyweft.start("record", "--", "sh", "-c", 'exec "$@" 2>&-', "sh", python, DAEMON, 1e3)
    server = told(recorder.stdout.readline(), "server")
    name = status(server)["Name"]
    os.killpg(recorder.pid, signal.SIGINT)
    assert recorder.wait() == 0
    recorder.stdout.close()
    assert_named(pyweft, finish(recorder), server, name)


def test_the_first_process_of_a_container_reaps_orphans(pyweft, python, backend):
    program = """
import os, time
reading, writing = os.pipe()
if not os.fork():
    orphan = os.fork()
    if orphan:
        os.write(writing, b"%d" % orphan)
    os._exit(0)
orphan = int(os.read(reading, 16))
os.wait()
while os.path.exists(f"/proc/{orphan}"):
    time.sleep(0.01)
os.kill(os.getpid(), 15)
"""
    container = [need_command("unshare"), "--pid", "--fork", "--mount-proc"]
    container += ["--map-root-user"] if os.geteuid() else []
    command = [pyweft.path, "record", "-q", "--backend", backend, "--", python, "-c", program]
    assert pyweft.processes.run(*container, *command).returncode == 128 + signal.SIGTERM


@pytest.mark.parametrize("command", ["record", "trace"])
def test_the_sockets_of_systemd_are_the_command_s(pyweft, command):
    systemd = ["sh", "-c", 'LISTEN_PID=$$ WATCHDOG_PID=$$ SYSTEMD_EXEC_PID=7 exec "$@"', "sh"]
    server = ["sh", "-c", "echo $$ $LISTEN_PID $WATCHDOG_PID $SYSTEMD_EXEC_PID"]
    result = pyweft.processes.run(*systemd, pyweft.path, command, "--", *server)
    own, *named = result.stdout.split()
    assert named == [own, own, "7"]


def test_a_socket_closes_when_the_command_closes_it(pyweft, python):
    ours, theirs = socket.socketpair()
    program = f"import os; os.close({theirs.fileno()}); input()"
    with ours, theirs:
        recorder = pyweft.start("record", "--", python, "-c", program, pass_fds=[theirs.fileno()])
        theirs.close()
        ours.settimeout(60)
        assert ours.recv(1) == b""
    assert finish(recorder, "\n").returncode == 0


@pytest.mark.parametrize("command", ["record", "trace"])
def test_ctrl_c_stops_a_shell_loop(pyweft, python, command):
    loop = ["bash", "-c", 'for i in 1 2; do "$@"; done; echo went on', "bash"]
    program = "print('ready', flush=True); input()"
    shell = pyweft.processes.start_ready(*loop, pyweft.path, command, "--", python, "-c", program)
    os.killpg(shell.pid, signal.SIGINT)
    assert (finish(shell).stdout, shell.returncode) == ("", -signal.SIGINT)
