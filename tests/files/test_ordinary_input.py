"""Odd paths, locales, encodings and spellings that people really have."""

import json
import os
import socket

import pytest

from support import WORKLOADS, need_command, unavailable
from support.dumps import await_rest, dump_json, python_frames
from support.pages import page_tables
from support.processes import environment
from support.synthetic import Synthetic, py, small_program, small_trace

SPINNER = "import common\ndef größe():\n    common.spin(0.1)\ngröße()\n"
FORMATS = (
    "flamegraph html folded raw jsonl speedscope chrome perfetto pprof firefox pstats graphviz"
)
ODD_NAMES = ["my profiles/été 函数 'q' $x", os.fsdecode(b"latin \xe9t\xe9/-a b")]


@pytest.fixture(params=ODD_NAMES, ids=["utf-8", "latin-1"])
def odd_script(request, pyweft):
    script = pyweft.directory / f"{request.param}.py"
    script.parent.mkdir()
    script.write_text(SPINNER, encoding="utf-8")
    return script


def check_odd_capture(pyweft, script, capture):
    (row,) = [
        row
        for row in json.loads(pyweft.output("report", capture, "--json"))["functions"]
        if row["name"] == "größe"
    ]
    assert row["file"] == str(script)
    pyweft.output("view", capture)
    sources = page_tables(capture.with_suffix(".html").read_text())["sources"]
    text = {each["path"]: each["text"] for each in sources}[str(script)]
    assert text.splitlines()[1:3] == SPINNER.splitlines()[1:3]
    pyweft.output("export", capture, "-o", script.with_suffix(".svg"))
    assert "größe" in script.with_suffix(".svg").read_text(encoding="utf-8")
    pyweft.output("merge", capture, "-o", script.with_suffix(".all.weft"))
    pyweft.output("symbolize", script.with_suffix(".all.weft"))


def test_odd_paths_in_a_recording(record, pyweft, python, odd_script):
    capture = odd_script.with_suffix(".weft")
    record(python, odd_script, options=["-o", capture], env=environment(PYTHONPATH=WORKLOADS))
    check_odd_capture(pyweft, odd_script, capture)


def test_odd_paths_in_a_trace_and_of_pyweft_itself(processes, pyweft, python, odd_script):
    for built in (pyweft.path, pyweft.path.with_name("libpyweft-agent.so")):
        (odd_script.parent / built.name).write_bytes(built.read_bytes())
        (odd_script.parent / built.name).chmod(0o755)
    capture = odd_script.with_suffix(".weft")
    command = [odd_script.parent / "pyweft", "trace", "-o", capture, "--", python, odd_script]
    result = processes.run(*command, env=environment(PYTHONPATH=WORKLOADS))
    assert result.returncode == 0, result.stderr
    check_odd_capture(pyweft, odd_script, capture)


@pytest.fixture(scope="module")
def locales(tmp_path_factory):
    """A directory for LOCPATH. Turkish has a decimal comma, and its capital I is not that of i."""
    if not os.path.exists("/usr/share/i18n/locales/tr_TR"):
        unavailable("the sources of locales")
    directory = tmp_path_factory.mktemp("locales")
    command = [need_command("localedef"), "-i", "tr_TR", "-f", "ISO-8859-9", directory / "tr_TR"]
    assert os.spawnv(os.P_WAIT, command[0], command) == 0
    return directory


@pytest.mark.parametrize("locale", ["C", "C.UTF-8", "tr_TR", "xx_YY.missing"])
def test_the_locale_changes_nothing(pyweft, locales, locale):
    small_program().add([py("größe")], 1.5).save(pyweft)
    small_trace().write(pyweft.directory / "trace.weft")
    for command in [
        "report --time-range 0.0015s~ --min-percent 0.5",
        "export -f GRAPHVIZ",
        "export -f speedscope",
        "replay trace.weft -t 0.015ms",
    ]:
        result = pyweft.run(*command.split(), env=environment(LC_ALL=locale, LOCPATH=locales))
        assert (result.stdout, result.stderr) == (pyweft.output(*command.split()), "")


@pytest.mark.parametrize(
    ("text", "ms"),
    [("1.5s", 1500), ("1.5", 1500), (".5s", 500), ("500ms", 500), ("2m", 120_000), ("2500us", 2.5)],
)
def test_times(pyweft, text, ms):
    capture = Synthetic().add([py("wait")], 200_000, "blocked").save(pyweft)
    functions = capture.functions("--mode", "wall", "--time-range", f"~{text}")
    assert functions["wait"]["total_ns"] == ms * 1_000_000


@pytest.mark.parametrize("option", ["record -d 1.5s", "record -d 500ms", "trace --duration 2m"])
def test_times_of_a_recording(pyweft, python, option):
    assert pyweft.output(*option.split(), "--", python, "-c", "print(6 * 7)") == "42\n"


def test_either_letter_case(pyweft):
    small_program().save(pyweft)
    for name in FORMATS.split():
        expected = pyweft.output("export", "-f", name, "--mode", "wall")
        assert pyweft.output("export", "-f", name.upper(), "--mode", "Wall") == expected
    pyweft.output("export", "-o", "A.SVG")
    assert (pyweft.directory / "A.SVG").read_text() == pyweft.output("export", "-f", "flamegraph")


ENCODED = {
    "crlf": ("", "utf-8", "\r\n", "café"),
    "cr": ("", "utf-8", "\r", "café"),
    "bom": ("", "utf-8-sig", "\r\n", "café"),
    "latin-1": ("# -*- coding: latin-1 -*-", "latin-1", "\r\n", "café Ã©"),
    "cp1252": ("# vim: set fileencoding=cp1252 :", "cp1252", "\n", "5 €"),
    "cp437": ("# coding: cp437", "cp437", "\n", "café ½"),
    "shift_jis": ("# coding=shift_jis", "shift_jis", "\n", "関数"),
}


@pytest.mark.parametrize("kind", ENCODED)
def test_source_files_in_a_dump_and_a_page(processes, pyweft, python, kind):
    comment, encoding, newline, word = ENCODED[kind]
    line = f"sys.stdin.read()  # {word}"
    lines = [comment, "import sys, common", "common.await_profiler()", line, ""]
    script = pyweft.directory / "encoded.py"
    script.write_bytes(newline.join(lines).encode(encoding))

    os.utime(script, (0, 0))
    Synthetic(host=os.uname().nodename).add([py("<module>", 4, file=str(script))]).save(pyweft)
    (source,) = page_tables(pyweft.output("view", "-o", "-"))["sources"]
    assert source["text"] == f"\n\n\n{line}\n"

    if newline != "\r":  # not every version of CPython runs such a file
        target = processes.start_ready(python, script, env=environment(PYTHONPATH=WORKLOADS))
        await_rest(target.pid)
        (process,) = dump_json(pyweft, "-p", target.pid)
        (frame,) = python_frames(process["threads"][0])
        assert (frame["line"], frame["source"]) == (4, line)


@pytest.mark.parametrize("way", ["file", "pipe", "socket"])
@pytest.mark.parametrize(
    "command", ["report", "replay", "export -f folded", "view -o -", "info --json"]
)
def test_a_capture_on_standard_input(pyweft, command, way):
    path = small_trace().save(pyweft).path
    expected = pyweft.output(*command.split())
    if way == "file":
        source = os.open(path, os.O_RDONLY)
    else:  # Node.js gives a child a socket
        source, sender = os.pipe() if way == "pipe" else [s.detach() for s in socket.socketpair()]
        os.write(sender, path.read_bytes())
        os.close(sender)
    result = pyweft.run(*command.split(), "-", stdin=source)
    os.close(source)
    assert (result.returncode, result.stderr) == (0, "")
    if not command.startswith("view"):  # which has the name in its packed data
        assert result.stdout.replace("/dev/stdin", "profile.weft") == expected
    else:
        assert page_tables(result.stdout)["stackCount"] == page_tables(expected)["stackCount"]
