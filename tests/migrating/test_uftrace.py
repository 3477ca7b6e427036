"""The command lines of uftrace that the manual calls the same."""

import json

from support import need_command, on_pythons
from support.pyweft import error_line

PROGRAM = """
import gc, json, threading
def loads(): pass
def work():
    loads(), len(""), json.loads("1")
for _ in range(2):
    thread = threading.Thread(target=work)
    thread.start(), thread.join()
    print(thread.native_id)
def tidy(): gc.collect()
work(), tidy()
"""


def rows(pyweft, *flags):
    report = json.loads(pyweft.output("report", "--json", *flags))
    return [(row["name"], row["calls"]) for row in report["functions"]]


def test_command_lines_run_on_both(pyweft, processes, compiler):
    def uftrace(*arguments):
        result = processes.run(need_command("uftrace"), *arguments)
        assert result.returncode == 0, result.stderr
        return result.stdout

    program = compiler.program("call_tree", "-pg", "-O0", "-fno-omit-frame-pointer")
    recording = ["--force", "--srcline", "--no-pager", "--no-libcall", "--no-sched"]
    uftrace("record", "-d", "theirs", *recording, program)
    pyweft.output("trace", "-d", "ours", *recording, program)

    quiet = ["--no-pager", "--color=false", "--no-sched", "--no-event", "--no-libcall"]
    for order in ["-s func", "--sort call,func", "--sort=call,func --srcline"]:
        table = uftrace("report", "-d", "theirs", *quiet, *order.split()).splitlines()[2:]
        expected = [(words[5], int(words[4])) for words in map(str.split, table)]
        assert len(expected) > 5
        assert rows(pyweft, "-d", "ours", *quiet, *order.split()) == expected, order
    for line in [
        "report -s total-max,self",
        "report --avg-total -s avg",
        "report -N c -C d",
        "info",
    ]:
        for run, data in [(uftrace, "theirs"), (pyweft.output, "ours")]:
            assert run(*line.split(), "--data", data, "--no-pager", "--color", "no")
    for command in ["report", "info", "replay"]:
        assert "\033[" in pyweft.output(command, "-d", "ours", "--color=on")
    folded = pyweft.output("export", "-d", "ours", "-f", "folded", "--no-pager")
    assert folded == pyweft.output("export", "ours", "-f", "folded")
    assert "expected self, total" in error_line(pyweft.run("report", "ours", "-s", "call,"), 2)


def test_threads_library_calls_and_events_are_left_out(pyweft, trace, python):
    tids = trace(python, "-c", PROGRAM).result.stdout.split()
    every = dict(rows(pyweft))
    assert (every["work"], every["gc.collect"]) == (3, 1)
    assert dict(rows(pyweft, "--tid", ",".join(tids)))["work"] == 2
    assert pyweft.output("replay", "--tid", ",".join(tids)).count(" work() {") == 2

    assert rows(pyweft, "--filter", "tidy", "-s", "name", "--no-libcall", "--no-event") == [
        ("tidy", 1)
    ]
    assert "[garbage collection]" in dict(rows(pyweft, "--filter", "tidy", "--no-libcall"))
    whole, less = (
        pyweft.output("replay", *flags) for flags in [[], ["--no-sched", "--no-libcall"]]
    )
    for text, is_kept in [("linux:schedule", False), ("builtins.len(", False), (" work(", True)]:
        assert (text in whole, text in less) == (True, is_kept), text


@on_pythons("3.10", "3.13")
def test_a_dotted_name_is_matched_when_tracing(trace, python):
    traced = trace(python, "-c", PROGRAM, options=["-F", "json.loads", "-D", 1])
    assert [(call.name, call.file[-16:]) for call in traced.calls] == [
        ("loads", "json/__init__.py")
    ] * 3


@on_pythons("3.13")
def test_dotted_names_in_views(pyweft, trace, python):
    trace(python, "-c", PROGRAM)
    for flags, expected in {
        "--filter json.loads": ["loads"],
        r"--filter ^json\.decoder\..*raw": ["JSONDecoder.raw_decode"],
        "--filter json.decoder.JSONDecoder.d* --match glob": ["JSONDecoder.decode"],
        "--filter ^posixpath.normcase$;json.loads$": ["loads", "normcase"],
        "--filter son.loads": [],
        "--filter threading.*join": [],  # as a regular expression, that does not name a module
    }.items():
        assert [
            name for name, _ in rows(pyweft, "-D", 1, "-s", "name", *flags.split())
        ] == expected, flags
