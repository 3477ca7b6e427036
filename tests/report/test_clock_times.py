"""Several captures as one input, and choosing a time by the clock."""

import json

import pytest

from support import synthetic
from support.processes import environment
from support.pyweft import error_line
from support.synthetic import MS, Synthetic, py


@pytest.fixture
def report(pyweft, monkeypatch):
    """Three minutes from 23:58:25, local time, with a sample at 0 s and 30 s of each."""
    (pyweft.directory / "profiles").mkdir()
    offset_ns = synthetic.WALL_OFFSET_NS
    for minute in range(3):
        monkeypatch.setattr(synthetic, "WALL_OFFSET_NS", offset_ns + minute * 60_000 * MS)
        capture = Synthetic().add([py(f"early{minute}")]).add([py(f"late{minute}")], at_ms=30_000)
        capture.write(pyweft.directory / f"profiles/{minute}.weft")
    return lambda *words: pyweft.run("report", *words, env=environment(TZ="XXX-1:45"))


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        ("profiles", "early0 late0 early1 late1 early2 late2"),
        ("profiles/0.weft profiles/2.weft", "early0 late0 early2 late2"),
        ("profiles --from 23:59 --for 1m", "early1 late1"),
        ("profiles --from 23:59:30 --to 00:00:30", "late1 early2"),
        ("profiles --from 0:00", "early2 late2"),
        ("profiles --to 23:59", "early0 late0"),
        ("profiles --for 10s", "late2"),
        ("profiles --from 2023-11-14T22:14:55Z --for 1s", "late1"),
        ("profiles/1.weft --from 23:59:30", "late1"),
    ],
)
def test_a_time_chooses_samples(report, words, expected):
    rows = json.loads(report("--json", *words.split()).stdout)["functions"]
    assert {row["name"] for row in rows} == set(expected.split())


def test_headings_and_errors_give_the_clock(pyweft, report):
    heading = report("profiles", "--from", "23:59:30", "--for", "1m").stdout
    assert "1 process, 1 thread, from 2023-11-14 23:59:25\n" in heading
    assert ", from 2023-11-14 23:59:30, up to 2023-11-15 00:00:30\n" in heading
    line = error_line(report("profiles", "--from", "01:00"), 1)
    assert "between 2023-11-14 23:58:25 and 2023-11-15 00:00:55" in line
    assert "expected a time such as" in report("profiles", "--from", "noon").stderr
    assert len(pyweft.output("export", "profiles", "-f", "folded").splitlines()) == 6


def test_explain_speaks_only_of_the_chosen_time(pyweft):
    capture = Synthetic().add([py("compute")], 1000, at_ms=500)
    capture.add([py("nap")], 9000, "blocked", at_ms=1000, syscall="clock_nanosleep").save(pyweft)
    assert "Mostly sleep: in 10.0 s" in pyweft.output("explain")
    text = pyweft.output("explain", "--time-range", "~1s")
    assert "; showing 1.00 s of CPU time, up to 1.00 s\n" in text
    assert "Mostly CPU: in 1.00 s, threads ran for 1.00 s\n" in text


@pytest.mark.parametrize("view", ["report", "report --waits", "explain", "export -f flamegraph"])
def test_a_heading_names_the_chosen_process(pyweft, view):
    synthetic.small_program().save(pyweft)
    pid = pyweft.capture().info()["processes"][0]["pid"]
    assert f", process {pid}" in pyweft.output(*view.split(), "--pid", pid)


def test_merge_takes_the_captures_of_a_time(pyweft, report):
    words = ["merge", "profiles", "--from", "23:59:30", "--for", "1m"]
    assert pyweft.run(*words, env=environment(TZ="XXX-1:45")).returncode == 0
    rows = json.loads(report("--json", "merged.weft").stdout)["functions"]
    assert {row["name"] for row in rows} == {"early1", "late1", "early2", "late2"}
