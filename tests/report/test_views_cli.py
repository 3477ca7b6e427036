"""Usage, help, and what goes wrong with input and output files."""

import json
import os
import re
import resource

import pytest

from support.pyweft import error_line
from support.synthetic import small_program

READERS = ["report", "info", "export -f jsonl"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("reprot", "unknown command 'reprot' (did you mean 'report'?); see 'pyweft help'"),
        ("help zzz", "unknown command 'zzz'; see"),
        ("report --calers f", "unknown option --calers (did you mean --callers?)"),
        ("report -Z", "unknown option -Z; see 'pyweft help report'"),
        ("report --sort", "--sort needs a value, KEY"),
        ("report --tree=1", "--tree takes no value"),
        (
            "report --mode idle",
            "bad --mode 'idle': expected cpu, wall, gil, active, allocated",
        ),
        ("report --pid 0", "expected a whole number, 1 or more"),
        ("report --pid -1", "expected a whole number, 1 or more"),
        ("report --pid 99999999999999999999999", "expected a whole number from 1 to 4294967295"),
        ("report --min-percent nan", "expected a percentage"),
        ("report --time-range 5", "expected two times around a ~"),
        ("report --time-range 2~1", "the end must come after the start"),
        ("report --hide a,,b", "expected NAME or NAME@MODULE"),
        ("report --tree --callers f", "choose one of --tree and --callers"),
        ("info a b", "unexpected argument 'b'"),
        ("export", "choose a format: -f takes flamegraph, html, folded, raw, jsonl, speedscope"),
        ("export -f callgrind", "there is no format 'callgrind': -f takes flamegraph"),
        ("export -o out.json", "no format goes with the name out.json"),
    ],
)
def test_wrong_usage(pyweft, arguments, message):
    assert message in error_line(pyweft.run(*arguments.split()), 2)


def test_help_and_version(pyweft):
    assert re.fullmatch(r"pyweft \d+\.\d+\.\d+\n", pyweft.output("--version"))
    commands = re.findall(r"^  (\w+)  ", pyweft.output("--help"), re.MULTILINE)
    assert {"report", "export", "info"} <= set(commands)
    for command in commands:
        text = pyweft.output("help", command)
        assert text == pyweft.output(command, "--help") == pyweft.output(command, "-h")
        assert text.startswith(f"Usage: pyweft {command} ")
        assert max(map(len, text.splitlines())) <= 80
        options = re.findall(r"^  (?:(-\w), |    )(--[\w-]+)", text, re.MULTILINE)
        names = [name for pair in options for name in pair if name]
        assert len(names) == len(set(names))


def test_ways_to_write_options(pyweft):
    small_program().write(pyweft.directory / "-odd")
    expected = pyweft.output("export", "./-odd", "--format", "folded", "--idle")
    for arguments in ("-if folded -- -odd", "-iffolded ./-odd", "-f=raw -i -o - ./-odd"):
        assert pyweft.output("export", *arguments.split()) == expected


@pytest.mark.parametrize("command", READERS)
def test_bad_input(pyweft, command):
    line = error_line(pyweft.run(*command.split()), 1)
    assert "cannot read profile.weft: No such file or directory; " in line
    assert "Is a directory" in error_line(pyweft.run(*command.split(), "."), 1)
    for contents in ("", "print('not a capture')"):
        (pyweft.directory / "other").write_text(contents)
        assert "is not a pyweft capture" in error_line(pyweft.run(*command.split(), "other"), 1)


def test_a_cut_capture_reads_with_a_warning(pyweft):
    path = small_program().save(pyweft).path
    path.write_bytes(path.read_bytes()[:-1])
    result = pyweft.run("info", "--json")
    info = json.loads(result.stdout)
    assert (result.returncode, info["complete"], info["samples"]) == (0, False, 6)
    assert result.stderr.startswith("pyweft: profile.weft is incomplete")

    path.write_bytes(path.read_bytes()[:20])
    for command in [*READERS, "report --tree", "export -f flamegraph", "export -f folded"]:
        assert pyweft.run(*command.split()).returncode == 0


def test_a_capture_on_standard_input(pyweft):
    data = small_program().save(pyweft).path.read_bytes().decode("utf-8", "surrogateescape")
    assert json.loads(pyweft.run("info", "--json", "-", input=data).stdout)["samples"] == 6


@pytest.mark.parametrize("command", [*READERS, "--help"])
def test_bad_standard_output(pyweft, command):
    small_program().save(pyweft)
    with open("/dev/full", "w") as full:
        result = pyweft.run(*command.split(), stdout=full)
    assert result.returncode == 1
    assert result.stderr.startswith("pyweft: cannot write standard output: No space left")

    reader, writer = os.pipe()
    os.close(reader)
    result = pyweft.run(*command.split(), stdout=writer)
    os.close(writer)
    assert (result.returncode, result.stderr) == (0, "")


def test_a_failed_export_keeps_the_older_file(pyweft):
    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))

    small_program().save(pyweft)
    (pyweft.directory / "out.svg").write_text("<?xml older")
    result = pyweft.run("export", "-o", "out.svg", preexec_fn=limit_file_size)
    assert "cannot write out.svg: File too large" in error_line(result, 1)
    assert (pyweft.directory / "out.svg").read_text() == "<?xml older"
    assert sorted(os.listdir(pyweft.directory)) == ["out.svg", "profile.weft"]


def test_export_never_overwrites_its_input(pyweft):
    path = small_program().save(pyweft).path
    before = path.read_bytes()
    result = pyweft.run("export", "-f", "folded", "-o", "./profile.weft")
    assert "is a capture, which this would overwrite" in error_line(result, 1)
    assert path.read_bytes() == before
