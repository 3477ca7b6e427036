"""What waits are named, and report --waits."""

import gzip
import json
import os
import stat
from collections import Counter, defaultdict

import pytest

from support import ROOT, line_of, on_backends, on_pythons, workload
from support.interpreters import SPREAD
from support.processes import wait_until
from support.users import copy_for_all, ordinary_user

PEERS = workload("peers")
on_default_backends = on_backends("bpf", "in-process")


def named_time(capture, *flags):
    """Time by name, for each function of the workload that has waited."""
    times = defaultdict(Counter)
    export = capture.pyweft.output("export", capture.path, "-f", "jsonl", "--mode", "wall", *flags)
    for sample in map(json.loads, export.splitlines()):
        if sample["type"] == "sample" and sample.get("syscall", "futex") != "futex":
            for frame in sample["frames"]:
                times[frame.get("name")][sample.get("waits_on")] += sample["weight_ns"]
    return times


def assert_named(capture, expected):
    times = named_time(capture)
    assert {function: times[function].most_common(1)[0][0] for function in expected} == expected
    for function, name in expected.items():
        # A file system may keep it waiting too, and a connection has no peer at first.
        others = set(times[function]) - {name, None, "tcp"}
        assert all(other.startswith(("file ", "socket ")) for other in others), function


def test_each_kind_of_descriptor_is_named(record, pyweft, python):
    capture = record(python, PEERS, "kinds")
    expected = json.loads(capture.result.stdout)
    assert len(expected) == 13
    assert_named(capture, expected)

    report = capture.topic("--waits", "--limit", 0)
    rows = {row.get("waits_on"): row for row in report["waits"]}
    assert sum(row["wait_ns"] for row in report["waits"]) == report["wait_ns"]
    assert sum(line["wait_ns"] for line in report["lines"]) == report["wait_ns"]
    asking = line_of(PEERS, "client.recv(1)  # asking")
    assert rows[expected["on_tcp"]]["lines"][0]["line"] == asking
    (line,) = (line for line in report["lines"] if line.get("line") == asking)
    askers = ("on_tcp", "on_tcp_with_timeout", "on_unix", "on_abstract")
    assert {wait["waits_on"] for wait in line["waits"][:4]} == {expected[each] for each in askers}
    assert expected["on_listener"] in {row.get("waits_on") for row in report["idle"]}
    (holder,) = rows[expected["on_file_lock"]]["holders"]
    assert holder["pid"] == capture.info()["processes"][0]["pid"]
    assert "tid" not in holder  # of a process with several threads

    text = pyweft.output("report", "--waits", "--limit", 0)
    assert f"  {expected['on_unix']}\n" in text
    assert f"% at ask (peers.py:{asking})  client.recv(1)  # asking\n" in text


def test_an_ordinary_user_in_a_container_has_tcp_peers_too(pyweft_path, compiler, python):
    with ordinary_user(pyweft_path, PEERS, workload("common")) as pyweft:
        confine = copy_for_all(compiler.program("without_perf"), pyweft.directory)
        result = pyweft.processes.run(confine, pyweft.path, "record", python, "peers.py", "kinds")
        assert result.returncode == 0, result.stderr
        expected = json.loads(result.stdout)
        unnamed = ("on_unix", "on_abstract", "on_udp")
        assert_named(pyweft.capture(), {k: v for k, v in expected.items() if k not in unnamed})
        times = named_time(pyweft.capture())
        assert all(times[each].most_common(1)[0][0].startswith("socket ") for each in unnamed)


@on_default_backends
def test_two_servers_behind_one_line(record, pyweft, python, backend):
    environment = {**os.environ, "PYTHONPATH": str(ROOT / "python")}
    capture = record(python, PEERS, "split", 2, env=environment)
    truth = {name: peers.popitem() for name, peers in json.loads(capture.result.stdout).items()}
    lines = capture.topic("--waits")["lines"]
    (line,) = (line for line in lines if line.get("name") == "ask" and line["wait_ns"] > 0.2e9)
    found = {wait.get("waits_on"): wait["wait_ns"] for wait in line["waits"]}
    (fast, fast_ns), (slow, slow_ns) = truth["fast"], truth["slow"]
    assert found[slow] / (found[slow] + found[fast]) == pytest.approx(
        slow_ns / (slow_ns + fast_ns), abs=0.12 if backend == "bpf" else 0.2
    )
    for span, (peer, _) in truth.items():
        waits = Counter(named_time(capture, "--span", span)["ask"])
        assert waits[peer] > 0.95 * (waits[fast] + waits[slow])
        assert waits[peer] > 0.9 * found[peer]

    (finding,) = (
        each
        for each in json.loads(pyweft.output("explain", "--json", "--span", "slow"))["findings"]
        if each["kind"] == "slow_peer"
    )
    assert finding["waits_on"] == slow
    assert finding["text"].endswith(f"% of it was on {slow}")


@on_default_backends
def test_a_descriptor_that_is_reused_keeps_to_its_peer(record, python):
    capture = record(python, PEERS, "reuse", 1)
    times = named_time(capture)
    for function, peers in json.loads(capture.result.stdout).items():
        assert {name for name in times[function] if name and name.startswith("tcp ")} == set(peers)


@on_default_backends
@on_pythons(*SPREAD)
def test_a_descriptor_that_was_reused_before_the_attach_is_not_named(attach, processes, python):
    target = processes.start(python, PEERS, "orphaned")
    peer, pipe = target.stdout.readline().strip().split(",")
    assert target.stdout.readline() == "ready\n"
    times = named_time(attach(target.pid, 0.3))
    names = {name.rpartition(".")[2]: set(each) for name, each in times.items() if name}
    orphans = ("in_recv", "in_poll", "in_unix", "in_tls", "in_pipe", "in_file")
    orphans += ("in_renewed_pipe", "in_raw_socket", "in_select")
    assert {each: names[each] for each in orphans} == {each: {None} for each in orphans}
    assert names["intact"] == names["intact_raw"] == {peer}
    assert names["intact_pipe"] == {pipe}

    target = processes.start_ready(python, PEERS, "abandoned")
    wait_until(lambda: len(os.listdir(f"/proc/{target.pid}/task")) == 1, "one thread is left")
    assert set(named_time(attach(target.pid, 0.3))["abandoned"]) == {None}


@on_default_backends
def test_a_hung_process_names_its_peer_and_exports_keep_it(attach, pyweft, processes, python):
    target = processes.start(python, PEERS, "hung")
    peer = target.stdout.readline().strip()
    assert target.stdout.readline() == "ready\n"
    with open(f"/proc/{target.pid}/stat") as status:
        wait_until(lambda: ") S " in os.pread(status.fileno(), 99, 0).decode(), "it is blocked")
    summary = attach(target.pid, 0.5).result.stderr
    assert f"poll on {peer}; see pyweft report --waits\n" in summary
    assert f"; 100% of it was on {peer}\n" in summary

    def export(name, *flags):
        result = pyweft.run("export", "--mode", "wall", "-o", name, *flags, umask=0o022)
        path = pyweft.directory / name
        data = path.read_bytes()
        has_peer = peer.encode() in (gzip.decompress(data) if name.endswith(".gz") else data)
        assert has_peer == ("private because it holds the peers and paths" in result.stderr)
        assert has_peer == (stat.S_IMODE(path.stat().st_mode) == 0o600)
        return has_peer

    assert not any(export(name) for name in ("a.svg", "a.pb.gz", "a.folded"))
    assert export("b.jsonl")
    assert export("b.svg", "--by-label", "waits_on")
