"""No run of pyweft costs the user a capture or any other file."""

import os
import stat

import pytest

from support.processes import wait_until
from support.pyweft import error_line

EXTENSIONS = (
    "svg html folded jsonl speedscope.json chrome.json pftrace pb.gz firefox.json pstats dot"
)
WORK = "import time\nwhile time.process_time() < 0.1: pass\n"


def commands_in(pyweft, directory):
    """The last argument of the command in each capture, by the name of its file."""
    return {
        path.name: pyweft.capture(path.name).info()["processes"][0]["command"].split()[-1]
        for path in directory.glob("*.weft*")
    }


@pytest.mark.parametrize("command", ["record", "trace"])
def test_outputs_outlive_their_directory(pyweft, python, tmp_path, command):
    (tmp_path / "out").mkdir()
    script = WORK + "import shutil; shutil.rmtree('out')"
    result = pyweft.run(command, "-o", "out/p.svg", "--", python, "-c", script)
    assert result.returncode == 0
    assert "out/p.weft" in result.stderr
    assert sorted(os.listdir(tmp_path / "out")) == ["p.svg", "p.weft"]
    assert pyweft.capture("out/p.weft").info()["complete"]
    assert stat.S_IMODE((tmp_path / "out/p.weft").stat().st_mode) == 0o600
    assert "&lt;module&gt;" in (tmp_path / "out/p.svg").read_text()


def test_failed_runs_do_not_push_out_a_good_capture(pyweft, tmp_path):
    def run(status, name):
        result = pyweft.run("record", "-q", "--", "sh", "-c", f"exit {status}", name)
        assert result.returncode == status
        return commands_in(pyweft, tmp_path)

    run(0, "good")
    run(2, "a")
    run(2, "b")
    kept = {"profile.weft": "c", "profile.weft.old": "b", "profile.weft.older": "good"}
    assert run(2, "c") == kept
    run(0, "d")
    assert run(0, "e") == {"profile.weft": "e", "profile.weft.old": "d"}


def test_a_capture_that_is_being_written_stays(pyweft, tmp_path):
    first = pyweft.start("record", "--", "sh", "-c", "read line", "first")
    wait_until((tmp_path / "profile.weft").exists, "the first run has its file")
    second = pyweft.run("record", "--", "sh", "-c", "true", "second")
    assert "is in use by another run, so this capture is profile.2.weft" in second.stderr
    first.stdin.close()
    first.wait()
    assert commands_in(pyweft, tmp_path) == {"profile.weft": "first", "profile.2.weft": "second"}


def test_only_pywefts_own_files_are_replaced(pyweft, python, tmp_path):
    app = tmp_path / "app.py"
    app.write_text(WORK)
    pyweft.record(python, app)
    for command in ["record -o app.py -- true", "trace -o app.py -- true"]:
        assert "app.py is not a capture" in error_line(pyweft.run(*command.split()), 125)
    for command in ["merge -o", "symbolize -o", "view -o", "export -f folded -o"]:
        result = pyweft.run(*command.split(), "app.py", "profile.weft")
        assert "would be lost" in error_line(result, 1)
    assert app.read_text() == WORK
    for extension in EXTENSIONS.split() * 2:
        pyweft.output("export", "-o", f"x.{extension}")

    (tmp_path / "profile.weft.old").write_text("notes")
    assert "profile.2.weft" in pyweft.run("record", "--", "true").stderr
    assert (tmp_path / "profile.weft.old").read_text() == "notes"


def test_large_failed_runs_do_not_push_a_good_capture_out(pyweft, python, tmp_path):
    pyweft.record("true", "good")
    program = "import os\ndef f(x): pass\nfor _ in range(400_000): f(os.urandom(48))\nexit(1)"
    for _ in range(2):
        assert pyweft.run("trace", "-q", "-a", "--", python, "-c", program).returncode == 1
    assert (tmp_path / "profile.weft.old").stat().st_size > 16 << 20
    assert pyweft.capture("profile.weft.older").info()["processes"][0]["argv"] == ["true", "good"]


def test_settings_are_not_taken_for_folded_stacks(pyweft, tmp_path):
    pyweft.record("true")
    (tmp_path / "redis.conf").write_text("port 6379\ntimeout 0\n")
    for name in ("pprof", "folded"):
        assert "would be lost" in error_line(
            pyweft.run("export", "-f", name, "-o", "redis.conf"), 1
        )
    assert (tmp_path / "redis.conf").read_text() == "port 6379\ntimeout 0\n"


def test_a_capture_that_the_program_overwrites_is_called_that(pyweft):
    script = "until test -s profile.weft; do :; done; echo mine > profile.weft"
    result = pyweft.run("record", "--", "sh", "-c", script)
    assert (
        result.returncode == 125 and "was overwritten while it was being recorded" in result.stderr
    )
