"""`--paused` and `--toggle`: only what runs between two signals is in the capture."""

import signal

import pytest

from support import on_pythons, workload
from support.processes import finish
from support.pyweft import error_line


def run_phases(pyweft, python, number, seconds, *command):
    """Toggles before each phase but the first. Returns the capture."""
    target = [python, workload("phases"), seconds]
    recorder = pyweft.processes.start_ready(pyweft.path, *command, "--", *target)
    for phase in range(4):
        if phase:
            recorder.send_signal(number)
            answers = ("pyweft: paused\n", "pyweft: recording\n")
            assert any(line in answers for line in recorder.stderr)
        print(file=recorder.stdin, flush=True)
        assert recorder.stdout.readline() == "done\n"
    result = finish(recorder)
    assert result.returncode == 0, result.stderr  # the signal would have killed the command
    return pyweft.capture()


@pytest.mark.parametrize(
    ("options", "number", "recorded"),
    [
        (["--paused"], signal.SIGUSR2, {"second", "fourth"}),
        (["--toggle", "rtmin"], signal.SIGRTMIN, {"first", "third"}),
    ],
)
def test_record(pyweft, python, backend, options, number, recorded):
    capture = run_phases(pyweft, python, number, 0.5, "record", "--backend", backend, *options)
    spinning = capture.samples().within("spin")
    spinning.assert_stacks(lambda sample: sample.python[2] in recorded)
    for name in recorded:
        assert spinning.within(name).seconds == pytest.approx(0.5, rel=0.05)


@on_pythons("3.8", "system", "3.14")
def test_trace(pyweft, python):
    capture = run_phases(pyweft, python, signal.SIGUSR2, 0.05, "trace", "--paused")
    calls = {name: row["calls"] for name, row in capture.functions().items() if row["calls"]}
    assert (calls["second"], calls["fourth"], calls["spin"]) == (1, 1, 2)
    assert not calls.keys() & {"first", "third"}


def test_a_signal_with_another_meaning_is_refused(pyweft):
    result = pyweft.run("record", "--toggle", "INT", "--", "true")
    assert "USR1, USR2 or RTMIN" in error_line(result, 2)
