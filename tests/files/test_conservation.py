"""`merge` and `symbolize` change nothing that any view shows, in any kind of capture."""

import json
import marshal
import shutil
from pathlib import Path

import pytest

from support import ROOT, workload

KEPT = sorted((ROOT / "tests" / "captures").glob("*.weft"))
FRESH = {
    "record": ["record"],
    "lines": ["trace", "--lines", "-a", "-F", "main"],
    "both": ["trace", "--sample"],
}
REPORTS = [
    *("", "--tree", "--lines", "--callers main", "--mode wall -t", "--mode gil", "--imports"),
    *("--gil", "--gc", "--tasks", "--by process", "--time-range 5ms~30ms"),
]
FORMATS = ["folded", "jsonl", "jsonl --mode wall", "speedscope", "chrome"]


def views(pyweft, directory, *flags, reports=REPORTS, formats=FORMATS):
    """What each view prints and returns, refusals included."""
    commands = [["report", "--json", *words.split(), *flags] for words in reports]
    commands += [["export", "-f", *words.split(), *flags] for words in formats]
    commands.append(["replay", "-f", "all", *flags])
    found = {}
    for command in commands:
        result = pyweft.run(*command, cwd=directory)
        found[" ".join(command)] = result.returncode, result.stdout
    # The whole call graph. Graphviz draws a part of it, and numbers nodes as the file defines them.
    pyweft.output("export", directory / "profile.weft", "-o", directory / "graph.pstats", *flags)
    found["pstats"] = marshal.loads((directory / "graph.pstats").read_bytes())
    assert json.loads(found[" ".join(commands[0])][1])["total_ns"] > 0
    return found


@pytest.fixture(params=[*KEPT, *FRESH], ids=lambda each: Path(each).name)
def before(request, pyweft, python):
    """A directory with the capture. Its copies get the same name, which some views show."""
    directory = pyweft.directory / "before"
    directory.mkdir()
    (pyweft.directory / "after").mkdir()
    path = directory / "profile.weft"
    if request.param in FRESH:
        pyweft.output(*FRESH[request.param], "-o", path, "--", python, workload("steady"), 0.03)
    else:
        shutil.copy(request.param, path)
    return directory


def test_merge_conserves_every_view(pyweft, before):
    pyweft.output("merge", before / "profile.weft", "-o", "after/profile.weft")
    assert views(pyweft, pyweft.directory / "after") == views(pyweft, before)


def test_symbolize_conserves_every_view_of_python(pyweft, before):
    """It may find more names of native frames. JSON Lines holds all that the other views add up."""
    pyweft.output("symbolize", before / "profile.weft", "-o", "after/profile.weft")
    old, new = (
        views(pyweft, path, "--frames", "python", reports=[""], formats=["jsonl --mode wall"])
        for path in (before, pyweft.directory / "after")
    )
    assert new == old
