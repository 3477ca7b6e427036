"""What is private in a capture does not reach a file that others can read."""

import gzip
import json
import re

import pytest

from support.pages import page_tables

EXTENSIONS = (
    "svg html folded jsonl speedscope.json chrome.json pftrace pb.gz firefox.json pstats dot"
)
SETTINGS = """\
KEY = "srcSECRET"
def login(password):
    def never():
        return "srcSECRET"
    for _ in range(2_000_000): pass
class Database:
    PASSWORD = "srcSECRET"
def unused():
    return "srcSECRET"
"""


def secrets_in(path):
    data = path.read_bytes()
    if path.suffix == ".gz":
        data = gzip.decompress(data)
    elif path.suffix == ".html":
        data = json.dumps(page_tables(data.decode())).encode()
    return {kind.decode() for kind in re.findall(rb"(cmd|src|arg)SECRET", data)}


@pytest.mark.parametrize("command", ["record", "trace -a"])
def test_only_private_files_hold_secrets(pyweft, python, tmp_path, command):
    (tmp_path / "settings.py").write_text(SETTINGS)
    (tmp_path / "app.py").write_text("import settings\nsettings.login('arg' + 'SECRET')")
    result = pyweft.run(*command.split(), "--", python, "app.py", "--db=u:cmdSECRET@db")
    assert result.returncode == 0
    assert "cmdSECRET" not in result.stderr + pyweft.output("report")
    assert "cmdSECRET" in pyweft.output("report", "--command-line")

    with_values = ["jsonl", "chrome.json", "pftrace"] if command != "record" else []
    for extension in EXTENSIONS.split():
        path = tmp_path / f"out.{extension}"
        said = pyweft.run("export", "-o", path, umask=0o022).stderr
        # The text of a module is an argument of `compile`.
        expected = {"arg", "src"} if extension in with_values else set()
        assert secrets_in(path) == expected, extension
        is_private = extension in [*with_values, "html"]
        assert path.stat().st_mode & 0o777 == (0o600 if is_private else 0o644), extension
        assert ("private because it holds" in said) == is_private, extension

    with open(tmp_path / "redirected", "w") as file:
        said = pyweft.run("export", "-f", "chrome", stdout=file).stderr
    assert ("private because it holds" in said) == bool(with_values)
    assert ((tmp_path / "redirected").stat().st_mode & 0o777 == 0o600) == bool(with_values)

    said = pyweft.run("export", "--command-line", "-o", "out.svg").stderr
    assert "private because it holds the command line" in said
    assert secrets_in(tmp_path / "out.svg") == {"cmd"}
    assert (tmp_path / "out.svg").stat().st_mode & 0o777 == 0o600
