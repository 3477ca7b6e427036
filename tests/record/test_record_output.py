"""The files that `record` writes, its summary, and its refusals: no earlier capture is lost."""

import os
import re
from xml.etree import ElementTree

import pytest

from support import ROOT
from support.pyweft import error_line
from support.steady import STEADY, in_spin

EARLIER = {
    "profile.weft": (ROOT / "tests/captures/bpf.weft").read_bytes(),
    "profile.weft.old": (ROOT / "tests/captures/watch.weft").read_bytes(),
}


def files_in(directory):
    return {path.name: path.read_bytes() for path in directory.iterdir()}


@pytest.fixture
def earlier_files(tmp_path):
    for name, content in EARLIER.items():
        (tmp_path / name).write_bytes(content)


def test_summary_names_the_slowest_line_and_what_to_run_next(record, python):
    capture = record(python, STEADY, 0.3)
    summary = capture.result.stderr
    assert re.search(rf"\b{capture.info()['samples']:,} samples", summary)
    assert " common.py:" in summary.partition("Your lines")[2].split("\n")[1]
    assert "Next: pyweft explain" in summary
    assert re.fullmatch(r"pid=\d+ stops=\d+\n", capture.result.stdout)


@pytest.mark.parametrize(("rate", "seconds"), [(100, 1.2), (2000, 0.6)])
def test_weights_add_up_to_the_time_at_any_rate(record, python, rate, seconds):
    samples = in_spin(record(python, STEADY, seconds, options=["-r", rate]))
    assert samples.seconds == pytest.approx(seconds, rel=0.05)
    assert rate * seconds / 4 < len(samples) < rate * seconds * 4


def test_the_earlier_capture_is_kept_as_old(record, earlier_files, tmp_path):
    assert record("true").info()["complete"]
    assert set(os.listdir(tmp_path)) == set(EARLIER)
    assert (tmp_path / "profile.weft.old").read_bytes() == EARLIER["profile.weft"]


def test_an_output_with_a_formats_extension_is_exported_at_once(pyweft, python, tmp_path):
    pyweft.record(python, STEADY, 0.2, options=["-o", "x.svg"])
    assert set(os.listdir(tmp_path)) == {"x.svg", "x.weft"}
    assert ElementTree.parse(tmp_path / "x.svg").getroot().tag.endswith("svg")
    assert "spin" in (tmp_path / "x.svg").read_text()
    in_spin(pyweft.capture("x.weft"))


def test_a_py_spy_command_line_runs_unchanged(pyweft, python, tmp_path):
    options = ["-f", "raw", "-o", "x.txt", "-r", 200, "-n", "-s", "--nolineno"]
    pyweft.record(python, STEADY, 0.2, options=options)
    folded = (tmp_path / "x.txt").read_text()
    assert re.search(r"^<module>[^;]*;main[^;]*;outer[^;]*;inner[^;]*;spin.* \d+$", folded, re.M)


def test_no_such_process(pyweft, backend, processes, earlier_files, tmp_path):
    gone = processes.start("true")
    gone.wait()
    line = error_line(pyweft.run("record", "--backend", backend, "-p", gone.pid), 1)
    assert f"no such process: {gone.pid}" in line
    assert files_in(tmp_path) == EARLIER


def test_a_command_that_cannot_run_loses_no_capture(pyweft, backend, earlier_files, tmp_path):
    error_line(pyweft.run("record", "--backend", backend, "--", "no-such-command"), 127)
    assert files_in(tmp_path) == EARLIER


@pytest.mark.parametrize("output", ["missing/x.weft", "missing/x.svg", "."])
def test_an_unwritable_output_is_refused_before_the_command_runs(pyweft, output, tmp_path):
    line = error_line(pyweft.run("record", "-o", output, "--", "touch", "ran"), 125)
    assert "-o" in line
    assert files_in(tmp_path) == {}


def test_an_unwritable_output_is_refused_on_attach(pyweft, processes, python):
    target = processes.start_ready(python, STEADY)
    result = pyweft.run("record", "-o", "missing/x.weft", "-p", target.pid)
    assert "missing/x.weft" in error_line(result, 1)


@pytest.mark.parametrize("command", [["report"], ["info"], ["export", "-f", "jsonl"]], ids=" ".join)
def test_a_file_that_is_not_a_capture(pyweft, tmp_path, command):
    (tmp_path / "profile.weft").write_text("notes on the last run")
    assert "profile.weft is not a pyweft capture" in error_line(pyweft.run(*command), 1)
    assert files_in(tmp_path) == {"profile.weft": b"notes on the last run"}


@pytest.mark.parametrize(
    "arguments",
    [
        "",
        "-p 0x",
        "-p -5",
        "-r 0 -- true",
        "-r fast -- true",
        "-d -1 -- true",
        "--backend dtrace -- true",
        "-f nonsense -- true",
        "--no-such-flag -- true",
    ],
)
def test_wrong_usage(pyweft, earlier_files, tmp_path, arguments):
    result = pyweft.run("record", *arguments.split())
    assert (result.returncode, result.stdout) == (2, "")
    assert result.stderr.startswith("pyweft: ")
    assert files_in(tmp_path) == EARLIER
