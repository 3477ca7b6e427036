"""--mode allocated, live, peak and resident, on captures whose every block is known."""

import json
import re
from collections import defaultdict

import pytest

from support import ROOT
from support.blocks import LEAK, LOAD, MB, PARSE, Blocks, allocating_program, leaky_program
from support.readers import Firefox, perfetto_packets, pprof


@pytest.fixture
def leaky(pyweft):
    leaky_program().save(pyweft)
    return pyweft


def report(pyweft, mode, *flags):
    return json.loads(pyweft.output("report", "--json", "--mode", mode, *flags))


def megabytes(pyweft, mode, *flags):
    rows = report(pyweft, mode, *flags)["functions"]
    return {row["name"]: row["self_bytes"] / MB for row in rows if row["self_bytes"]}


def test_each_mode_and_time_range(leaky):
    assert megabytes(leaky, "allocated") == {"load": 100, "leak": 50, "parse": 20}
    assert megabytes(leaky, "live") == {"leak": 50}
    assert megabytes(leaky, "peak") == {"load": 100, "leak": 15.5}
    assert megabytes(leaky, "resident") == {"load": 90}
    assert megabytes(leaky, "allocated", "--time-range", "1~2") == {"leak": 5, "parse": 2}
    assert megabytes(leaky, "live", "--time-range", "~3") == {"load": 100, "leak": 15}
    assert megabytes(leaky, "live", "--time-range", "8~") == {"leak": 10}
    assert megabytes(leaky, "peak", "--time-range", "4~5") == {"leak": 25, "parse": 0.2}
    assert report(leaky, "live")["error_bytes"] == pytest.approx(5 * MB, rel=0.001)
    assert "standard error of that total is 5.00 MB" in leaky.output("report", "--mode", "live")


def test_bytes_go_to_the_function_that_asked_an_allocator(pyweft, processes):
    allocating_program().save(pyweft)
    askers = {"PyUnicode_New": 1, "load": 2, "grow": 4, "calloc": 8}
    for mode in ("allocated", "live", "peak"):
        assert megabytes(pyweft, mode) == askers
    allocators = {"_PyMem_RawMalloc": 1, "PyObject_Malloc": 2, "malloc": 4, "calloc": 8}
    assert megabytes(pyweft, "live", "--frames", "all") == allocators
    assert megabytes(pyweft, "live", "--show", "PyObject_Malloc")["PyObject_Malloc"] == 3
    assert megabytes(pyweft, "resident") == {"_PyMem_RawMalloc": 1}
    busy = {row["name"] for row in report(pyweft, "cpu")["functions"] if row["self_ns"]}
    assert busy == set(allocators)
    rows = report(pyweft, "live", "--diff", "profile.weft")["functions"]
    assert {row["name"] for row in rows} == {"main", *askers}
    pyweft.output("export", "--mode", "live", "-o", "heap.pb.gz")
    raw = pprof(processes, pyweft.directory / "heap.pb.gz", "-raw")
    assert "PyUnicode_New" in raw and "Malloc" not in raw


def test_a_diff_knows_noise_from_change(leaky):
    leaky_program(leaks=2).write(leaky.directory / "more.weft")
    rows = report(leaky, "allocated", "more.weft", "--diff", "profile.weft")["functions"]
    changes = {row["name"]: row["self_change_bytes"] / MB for row in rows}
    assert changes == {"main": 0, "leak": 50, "load": 0, "parse": 0}
    gate = "more.weft", "--diff", "profile.weft", "--mode", "live", "--fail-above"
    assert leaky.run("report", *gate, "90%").returncode == 3
    assert leaky.run("report", *gate, "110%").returncode == 0
    unsure = leaky.run("report", *gate, "10%", "--time-range", "9.8~")
    assert unsure.returncode == 0 and "--memory-interval" in unsure.stderr


def test_a_process_that_has_ended_is_no_part_of_a_later_peak(pyweft):
    capture = Blocks()
    child = capture.thread(200, capture.process(200, "python", parent=100))
    capture.block("allocated", LEAK, 1, 7, 30 * MB, thread=child)
    capture.block("exited", [], 2, 0, 0, thread=child)
    capture.block("allocated", LOAD, 3, 7, 40 * MB).save(pyweft)
    assert megabytes(pyweft, "peak") == {"load": 40}
    assert megabytes(pyweft, "live") == {"load": 40, "leak": 30}


def test_a_missing_free_is_no_leak(pyweft):
    """One address is used again. Another is not carried into the next capture of a series."""
    capture = Blocks().block("allocated", PARSE, 1, 1, MB).block("allocated", LEAK, 2, 1, 2 * MB)
    capture.block("allocated", PARSE, 3, 2, 4 * MB).block("carried", LEAK, 10, 1, 2 * MB)
    # What a partial munmap leaves is carried too, and begins no capture.
    capture.life(LOAD, 11, 12, 3, 8 * MB).block("carried", LOAD, 12, 4, 3 * MB).save(pyweft)
    assert megabytes(pyweft, "live") == {"leak": 2, "load": 3}
    assert megabytes(pyweft, "allocated") == {"parse": 5, "leak": 2, "load": 8}
    assert megabytes(pyweft, "peak") == {"leak": 2, "load": 8}


def test_the_memory_report(leaky):
    found = json.loads(leaky.output("report", "--memory", "--json"))

    def lines(table, key="total_bytes"):
        return [(row["line"], row[key] / MB) for row in found[table]["lines"]]

    assert lines("peak") == [(10, 100), (20, 15.5)]
    assert lines("growing", "bytes_per_second") == [(20, pytest.approx(5, rel=0.01))]
    assert lines("growing", "error_bytes_per_second") == [(20, pytest.approx(0.71, rel=0.02))]
    assert lines("brief") == [(30, 20)]
    assert lines("live") == [(20, 50)]
    assert lines("touched") == [(10, 90)]
    parts = [found["resident"][f"{part}_bytes"] / MB for part in ("total", "live", "held", "other")]
    assert parts == [125.5, 115.5, 0, 4]
    text = leaky.output("report", "--memory")
    assert "Resident memory peaked at 126 MB, and keeps growing by 5.0" in text
    assert re.search(r"What keeps growing: 5.0. MB a second\n +5.0. MB ±15% +\S*app.py:20", text)
    findings = json.loads(leaky.output("explain", "--json"))["findings"]
    assert [(each["kind"], each["line"]) for each in findings] == [
        ("memory_growth", 20),
        ("memory_peak", 10),
    ]


def test_what_allocators_hold(pyweft):
    capture = Blocks().life(LOAD, 1, 2, 1, 30 * MB, size=64).block("allocated", LEAK, 3, 2, 5 * MB)
    capture.resident(4, 40 * MB, 6 * MB).save(pyweft)
    found = json.loads(pyweft.output("report", "--memory", "--json"))
    parts = [found["resident"][f"{part}_bytes"] / MB for part in ("live", "held", "other", "file")]
    assert parts == [5, 25, 10, 6]
    assert found["growing"]["lines"] == []


@pytest.mark.parametrize(
    ("older_mb", "rise_mb", "grows"),
    [(100, 0, False), (100, 1, True), (5, 0, True)],
    ids=["a full cache", "a leak", "a leak that is never written to"],
)
def test_a_cache_that_replaces_older_blocks_is_no_leak(pyweft, older_mb, rise_mb, grows):
    capture = Blocks()
    for step in range(80):
        capture.block("allocated", LEAK, 50 * step, step + 1, MB)
        capture.resident(50 * step + 1, (older_mb + step * rise_mb) * MB)
    capture.save(pyweft)
    found = json.loads(pyweft.output("report", "--memory", "--json"))
    assert bool(found["growing"]["lines"]) == grows
    assert ("is allocated and not freed" in pyweft.output("explain")) == grows


def test_a_peak_that_was_never_resident_is_called_that(pyweft):
    Blocks().life(LOAD, 1, 9, 1, 300 * MB).resident(5, 20 * MB).save(pyweft)
    assert "; at most 20.0 MB of it was seen to be resident\n" in pyweft.output("explain")


def test_exports(leaky):
    lines = map(json.loads, leaky.output("export", "-f", "jsonl").splitlines())
    blocks = [line for line in lines if line["type"] == "allocation"]
    assert (len(blocks), sum("freed_ns" in block for block in blocks)) == (201, 101)
    assert blocks[0]["freed_ns"] - blocks[0]["time_ns"] == 10**9
    assert (blocks[-1]["size"], blocks[-1]["weight_bytes"]) == (100, 500_000)
    assert len(leaky.output("export", "-f", "jsonl", "--mode", "peak").splitlines()) == 32
    folded = leaky.output("export", "-f", "folded", "--mode", "live")
    assert re.fullmatch(r"main \(.*\);leak \(.*:20\) 50000000\n", folded)
    (profile,) = json.loads(leaky.output("export", "-f", "speedscope", "--mode", "peak"))[
        "profiles"
    ]
    assert (profile["unit"], sorted(profile["weights"])) == ("bytes", [15.5 * MB, 100 * MB])
    for name in "flamegraph", "graphviz":
        assert "116 MB of memory at the peak" in leaky.output(
            "export", "-f", name, "--mode", "peak"
        )


def test_chrome_and_perfetto_have_the_same_curves(leaky, processes):
    events = json.loads(leaky.output("export", "-f", "chrome"))["traceEvents"]
    curves = defaultdict(list)
    for event in (each for each in events if each["ph"] == "C"):
        curves[event["name"]].append((round(1000 * event["ts"]), event["args"]["bytes"]))
    highest = {name: max(level for _, level in points) / MB for name, points in curves.items()}
    assert highest == {
        "live_allocations": 115.5,
        "rss": 125.5,
        "rss_anonymous": 119.5,
        "rss_file": 6,
    }
    assert (len(curves["rss"]), curves["live_allocations"][-1][1]) == (100, 50 * MB)

    leaky.output("export", "-o", "out.pftrace")
    tracks, decoded = {}, defaultdict(list)
    for packet in perfetto_packets(processes, leaky.directory / "out.pftrace"):
        tracks.update((track["uuid"][0], track) for track in packet["track_descriptor"])
        for event in (each for each in packet["track_event"] if each["type"] == ["COUNTER"]):
            track = tracks[event["track_uuid"][0]]
            assert track["counter"][0]["unit"] == ["UNIT_SIZE_BYTES"]
            assert tracks[track["parent_uuid"][0]]["process"]
            decoded[track["name"][0]].append((*packet["timestamp"], *event["counter_value"]))
    assert decoded == curves


def test_firefox_has_the_modes_the_allocations_and_the_curves(leaky, processes):
    leaky.output("export", "-o", "peak.firefox.json", "--mode", "peak")
    with Firefox(processes, leaky.directory / "peak.firefox.json") as firefox:
        rows = firefox.query("thread", "functions")["functions"]
    totals = {row["name"]: row["totalSamples"] / MB for row in rows}
    assert totals == {"main": 115.5, "load": 100, "leak": 15.5}

    profile = json.loads(leaky.output("export", "-f", "firefox"))
    blocks = profile["threads"][0]["nativeAllocations"]
    assert (blocks["length"], sum(blocks["weight"])) == (201 + 101, 50 * MB)
    assert blocks["time"] == sorted(blocks["time"])
    ends = {each["name"]: sum(each["samples"]["count"]) for each in profile["counters"]}
    assert ends == {"live_allocations": 50 * MB, "rss": 60 * MB}


def test_pprof_has_the_types_of_a_heap_profile(leaky, processes):
    leaky.output("export", "--mode", "live", "-o", "heap.pb.gz")
    raw = pprof(processes, leaky.directory / "heap.pb.gz", "-raw")
    assert "PeriodType: space bytes" in raw
    assert (
        "alloc_objects/count alloc_space/bytes inuse_objects/count inuse_space/bytes[dflt]" in raw
    )
    samples = re.findall(r"(?m)^ +(\d+) +(\d+) +(\d+) +(\d+):", raw)
    assert sorted(tuple(map(int, sample)) for sample in samples) == [
        (1, 100 * MB, 0, 0),
        (100, 20 * MB, 0, 0),
        (500_000, 50 * MB, 500_000, 50 * MB),
    ]


def test_the_python_package(leaky, monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "python")
    monkeypatch.setenv("PYWEFT", str(leaky.path))
    import pyweft as package

    capture = package.load(leaky.directory / "profile.weft", mode="live")
    assert {(b.frames[-1].line, b.freed_ns) for b in capture.allocations()} == {(20, None)}
    assert max(reading.value for reading in capture.values("rss")) == 125.5 * MB
