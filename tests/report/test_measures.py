"""Views show a measure and labels that no code of pyweft knows."""

import json
import xml.etree.ElementTree as ET

import pytest

from support.pyweft import error_line
from support.readers import pprof
from support.synthetic import MS, Synthetic, measured_program, py

SHIPPED = ("--measure", "shipped")


@pytest.fixture
def measured(pyweft):
    measured_program().save(pyweft)
    return pyweft


def report(pyweft, *flags):
    return json.loads(pyweft.output("report", "--json", *flags))


def totals(pyweft, *flags, key="total_parcels"):
    return {row["name"]: row[key] for row in report(pyweft, *flags)["functions"]}


def lines(pyweft, *flags):
    return [
        json.loads(line) for line in pyweft.output("export", "-f", "jsonl", *flags).splitlines()
    ]


def test_tables_and_trees(measured):
    assert totals(measured, *SHIPPED) == {"main": 1534, "pack": 1234, "ship": 300}
    assert totals(measured, *SHIPPED, "--tid", 101) == {"main": 300, "ship": 300}
    assert totals(measured, *SHIPPED, "--time-range", "2ms~5ms") == {"main": 34, "pack": 34}
    assert totals(measured, "--measure", "sent", key="self_bytes") == {"main": 0, "ship": 1500}
    assert report(measured)["total_ns"] == 10 * MS
    tree = report(measured, *SHIPPED, "--tree", "--by-label", "shop")["tree"]
    assert [(row["depth"], row["name"], row["total_parcels"]) for row in tree] == [
        *((0, "shop=north", 1200), (1, "main", 1200), (2, "pack", 1200)),
        *((0, "shop=south", 300), (1, "main", 300), (2, "ship", 300)),
        *((0, "main", 34), (1, "pack", 34)),
    ]
    assert totals(measured, "--by-label", "shop", key="total_ns")["shop=north"] == 4 * MS
    text = measured.output("report", *SHIPPED)
    assert "Showing 1,534 of shipped (parcels) in 3 samples" in text
    assert " 80.4%    1,234   80.4%    1,234  python" in text
    assert "Showing 1.50 kB of sent in 1 sample" in measured.output("report", "--measure", "sent")


def test_diff(measured):
    measured_program(scale=3).write(measured.directory / "base.weft")
    flags = *SHIPPED, "--diff", "base.weft"
    changes = totals(measured, *flags, "--by-label", "shop", key="total_change_parcels")
    assert changes == {
        "main": -2400,
        "pack": -2400,
        "shop=north": -2400,
        "ship": 0,
        "shop=south": 0,
    }
    assert "-2,400 (-61.0%)\n" in measured.output("report", *flags)
    assert "80.44%; -2,400)" in measured.output("export", "-f", "flamegraph", *flags)


@pytest.mark.parametrize(("after", "is_noise"), [(110_000, True), (200_000, False)])
def test_a_sampled_measure_has_noise(pyweft, after, is_noise):
    for name, amount in (("base.weft", 100_000), ("profile.weft", after)):
        capture = Synthetic()
        capture.value(capture.measure("sent", "bytes", period=1000), amount, [py("main")])
        capture.write(pyweft.directory / name)
    found = report(pyweft, "--measure", "sent", "--diff", "base.weft")
    assert found["total_within_noise"] is is_noise


def test_flame_graph_and_folded_stacks(measured):
    flags = *SHIPPED, "--by-label", "day", "--nolineno"
    assert measured.output("export", "-f", "folded", *flags).splitlines() == [
        "day=mon;main (app.py);pack (app.py) 1200",
        "main (app.py);pack (app.py) 34",
        "main (app.py);ship (app.py) 300",
    ]
    graph = ET.fromstring(measured.output("export", "-f", "flamegraph", *flags).encode())
    boxes = graph.find("{http://www.w3.org/2000/svg}svg")
    assert [box[0].text for box in boxes[:2]] == ["all (1,534, 100.00%)", "day=mon (1,200, 78.23%)"]


def test_pprof(measured, processes):
    path = measured.directory / "out.pb.gz"
    measured.output("export", "-o", path, *SHIPPED)
    assert "samples/count shipped/parcels" in pprof(processes, path, "-raw")
    assert "for 300parcels, 19.56% of 1534" in pprof(
        processes, path, "-top", "-tagfocus=shop=south"
    )
    measured.output("export", "-o", path)
    assert "for 4ms, 40.00% of 10ms" in pprof(processes, path, "-top", "-tagfocus=shop=north")


def test_json_lines_and_info(measured):
    found = lines(measured)
    assert [line.get("labels") for line in found[:2]] == [{"shop": "north"}, None]
    assert [(line["type"], line["name"], line["value"]) for line in found[-3:]] == [
        *(("value", "shipped", 34), ("counter", "queue", 7), ("counter", "queue", 5)),
    ]
    (sent,) = lines(measured, "--measure", "sent")
    assert (sent["unit"], sent["object"], len(sent["frames"])) == ("bytes", 0xF00, 2)
    assert json.loads(measured.output("info", "--json"))["measures"] == [
        {"name": "shipped", "unit": "parcels", "values": 3, "total": 1534},
        {"name": "sent", "unit": "bytes", "values": 1, "total": 1500},
        {"name": "queue", "unit": "count", "values": 2, "highest": 7},
    ]
    assert "       3         1,534  shipped (parcels)\n" in measured.output("info")


def test_merge(measured):
    measured.output("merge", "profile.weft", "-o", "copy.weft")
    assert lines(measured, "copy.weft") == lines(measured)
    other = Synthetic(rank=1)
    other.value(other.measure("first", "count"), 1, [py("main")], only="here")
    other.value(other.measure("shipped", "parcels", period=5), 66, [py("main")], shop="south")
    other.write(measured.directory / "other.weft")
    measured.output("merge", "other.weft", "profile.weft", "-o", "all.weft")
    found = totals(measured, "all.weft", *SHIPPED, "--by-label", "shop")
    assert (found["main"], found["shop=north"], found["shop=south"]) == (1600, 1200, 366)


def test_what_cannot_be_shown_is_said(measured):
    for name in ("missing", "queue"):
        assert "no amounts of that measure" in measured.output("report", "--measure", name)
    for name in ("chrome", "perfetto", "pstats", "ctf"):
        result = measured.run("export", "-f", name, "-o", "out", *SHIPPED)
        assert "holds only time" in error_line(result, 1)
    assert not (measured.directory / "out").exists()
    assert measured.run("report", "--by", "process", *SHIPPED).returncode == 2
