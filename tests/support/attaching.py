"""Attaches `trace -p`, and leaves again."""

import os
import signal

from support.processes import finish


def attach(pyweft, target, *options):
    """Returns once the target is being traced."""
    reader, writer = os.pipe()
    words = ["trace", "-q", "--no-symbolize", "-p", target.pid, "--ready-fd", writer, *options]
    tracer = pyweft.start(*words, pass_fds=[writer])
    os.close(writer)
    with open(reader) as ready:
        assert ready.readline() == "\n", finish(tracer).stderr
    return tracer


def leave(pyweft, tracer):
    tracer.send_signal(signal.SIGINT)
    result = finish(tracer)
    assert (result.returncode, result.stderr) == (0, "")
    capture = pyweft.capture()
    assert capture.lost() == {}
    return capture


def ask(target, word="ping"):
    target.stdin.write(f"{word}\n")
    target.stdin.flush()
    return target.stdout.readline()
