"""Reads the spans of a capture."""

import gzip
import json

import pytest

from support.servers import TOKEN, Server


def groups(capture, *flags):
    return {row["span"]: row for row in capture.topic("--by", "span", *flags)["groups"]}


def labels_by_function(capture, names, *flags):
    """For each of those functions, the labels of the samples that were taken in it."""
    found = {name: set() for name in names}
    for line in capture.pyweft.output("export", "-f", "jsonl", *flags).splitlines():
        sample = json.loads(line)
        if sample["type"] == "sample" and not sample.get("estimated"):
            for name in found.keys() & {frame["name"] for frame in sample["frames"]}:
                found[name].add(" ".join(sample.get("labels", {}).values()))
    return found


def assert_requests_get_their_own_time(pyweft, kind, rounds):
    """The server is recorded with no flags, and each handler measures its own CPU time."""
    server = Server(pyweft, kind, "shop", under=["record"], workers=2 if kind == "celery" else 1)
    counts = {server.span(name): rounds for name in ("heavy", "light")}
    if not kind.startswith("celery"):
        assert server.send("unknown").result() == 404
        counts["GET"] = 1
    server.call(*["heavy", "light"] * rounds)
    server.stop()

    capture = pyweft.capture()
    rows = groups(capture)
    assert {name: row["count"] for name, row in rows.items()} == {server.span("ready"): 1, **counts}
    expected = {f"{name}_work": {server.span(name)} for name in ("heavy", "light")}
    assert labels_by_function(capture, expected) == expected
    for name in ("heavy", "light"):
        truth = sum(map(float, (pyweft.directory / f"{name}.cpu").read_text().split())) * 1e9
        assert rows[server.span(name)]["cpu_ns"] == pytest.approx(truth, rel=0.1)
    pprof = pyweft.directory / "profile.pb.gz"
    pyweft.output("export", "-f", "pprof", "-o", pprof)
    text = gzip.decompress(pprof.read_bytes())
    assert server.span("heavy").encode() in text
    assert TOKEN.encode() not in text and b"pyweft.inside" not in text
