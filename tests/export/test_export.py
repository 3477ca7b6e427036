"""The export formats."""

import json
import xml.etree.ElementTree as ET

import pytest

from support.synthetic import (
    EXTENSION,
    HOSTILE_NAMES,
    INLINED,
    MS,
    START_NS,
    Synthetic,
    gap,
    hostile_program,
    kernel,
    native,
    py,
    small_program,
)

SVG = "{http://www.w3.org/2000/svg}"


def test_folded(pyweft):
    small_program().save(pyweft)
    assert pyweft.output("export", "-f", "folded").splitlines() == [
        "main (app.py:21);parse (app.py:11) 15",
        "main (app.py:21);parse (app.py:11);PyOS_string_to_double (python3.13) 30",
        "main (app.py:21);parse (app.py:12);PyOS_string_to_double (python3.13) 20",
        "main (app.py:22);walk (app.py:31);PyOS_string_to_double (python3.13) 10",
        "main (app.py:22);walk (app.py:31);walk (app.py:31);crc (fast.so) 25",
    ]


def test_folded_merges_frames_that_read_the_same(pyweft):
    Synthetic().add([py("f", file="/a/m.py")]).add([py("f", 2, "/a/m.py", 2)]).save(pyweft)
    assert pyweft.output("export", "-f", "raw") == "f (m.py:2) 2\n"


def test_folded_rounding_keeps_the_total(pyweft):
    capture = Synthetic()
    for number in range(100):
        capture.add([py(f"f{number}")], 0.4)
    capture.save(pyweft)
    lines = pyweft.output("export", "-f", "folded").splitlines()
    assert [line.rpartition(" ")[2] for line in lines] == ["1"] * 40


def test_names_cannot_forge_a_folded_frame_or_line(pyweft):
    hostile_program().save(pyweft)
    lines = pyweft.output("export", "-f", "folded").splitlines()
    assert [len(line.split(";")) for line in lines] == [3] * len(HOSTILE_NAMES)
    assert r"main (app.py:2);a\x3bb\x3bc (a\x3bb\x3bc.py:2);spin (app.py:2) 10" in lines


def test_jsonl(pyweft):
    frames = [
        py("Parser.feed", 12, "/srv/parse.py"),
        native("helper", EXTENSION, file="fast.pyx", line=4, flags=INLINED),
        gap("[depth limit]"),
        kernel("schedule"),
    ]
    Synthetic().add(frames, 3, "gil_wait").save(pyweft)
    assert pyweft.output("export", "-f", "jsonl", "-i") == (
        f'{{"type":"sample","time_ns":{START_NS},"pid":100,"tid":100,"state":"gil_wait",'
        '"weight_ns":3000000,"frames":['
        '{"kind":"python","name":"Parser.feed","file":"/srv/parse.py","line":12},'
        '{"kind":"native","name":"helper","module":"fast.so","file":"fast.pyx","line":4,'
        '"inlined":true},{"kind":"gap","name":"[depth limit]"},'
        '{"kind":"kernel","name":"schedule"}]}\n'
    )


def test_jsonl_keeps_names_exact(pyweft):
    hostile_program().add([py("f"), py("g", file=b"/caf\xe9.py")]).save(pyweft)
    lines = pyweft.output("export", "-f", "jsonl").splitlines()
    frames = [json.loads(line.encode())["frames"][1] for line in lines]
    assert [frame["name"] for frame in frames] == [*HOSTILE_NAMES, "g"]
    assert frames[-1]["file"] == "/caf\udce9.py"


@pytest.mark.parametrize(
    ("name", "start"), [("a.SVG", "<?xml"), ("a.txt", "main ("), ("a.jsonl", '{"type"')]
)
def test_the_extension_chooses_the_format(pyweft, name, start):
    small_program().save(pyweft)
    assert pyweft.output("export", "-o", name) == ""
    assert (pyweft.directory / name).read_text().startswith(start)


def boxes(pyweft, *flags):
    """(class, title, depth, start, total) of each box, with times in milliseconds."""
    root = ET.fromstring(pyweft.output("export", "-f", "flamegraph", *flags).encode())
    assert len(list(root.iter(f"{SVG}script"))) == 1
    found = []
    for box in root.find(f"{SVG}svg"):
        depth, start, total, _ = map(int, box.get("data-box").split())
        found.append((box.get("class"), box.findtext(f"{SVG}title"), depth, start / MS, total / MS))
    return found


def test_flame_graph(pyweft):
    small_program().save(pyweft)
    assert boxes(pyweft, "--nolineno") == [
        ("root", "all (100 samples, 100.00%)", 0, 0, 100),
        ("python", "main (app.py) (100 samples, 100.00%)", 1, 0, 100),
        ("python", "parse (app.py) (65 samples, 65.00%)", 2, 0, 65),
        ("interpreter", "PyOS_string_to_double (python3.13) (50 samples, 50.00%)", 3, 0, 50),
        ("python", "walk (app.py) (35 samples, 35.00%)", 2, 65, 35),
        ("interpreter", "PyOS_string_to_double (python3.13) (10 samples, 10.00%)", 3, 65, 10),
        ("python", "walk (app.py) (25 samples, 25.00%)", 3, 75, 25),
        ("native", "crc (fast.so) (25 samples, 25.00%)", 4, 75, 25),
    ]


def test_flame_graph_keeps_names_as_text(pyweft):
    hostile_program().save(pyweft)
    titles = [title for _, title, depth, _, _ in boxes(pyweft, "-t") if depth == 3]
    assert len(titles) == len(HOSTILE_NAMES)
    assert "</script><b>&]]> (<script><b>&]]>.py:2) (10 samples, 12.50%)" in titles


def test_flame_graph_keeps_both_ends_of_a_deep_stack(pyweft):
    Synthetic().add([py("main"), *[py("down")] * 65_534, py("leaf")]).save(pyweft)
    names = [title.split(" (")[0] for _, title, _, _, _ in boxes(pyweft)]
    assert names == ["all", "main", *["down"] * 99, "[frames not drawn]", *["down"] * 99, "leaf"]


def test_flame_graph_leaves_out_the_narrowest_of_very_many(pyweft):
    capture = Synthetic().add([py("wide")], 1000)
    for line in range(1, 20_001):
        capture.add([py("narrow", line)])
    capture.save(pyweft)
    assert [box[2:] for box in boxes(pyweft)] == [(0, 0, 21_000), (1, 20_000, 1000)]
    assert "Not drawn or searched: 20,000 frames" in pyweft.output("export", "-f", "flamegraph")


def test_an_empty_flame_graph_says_why(pyweft):
    Synthetic().save(pyweft)
    assert boxes(pyweft) == []
    result = pyweft.run("export", "-f", "flamegraph")
    assert "the capture has no samples" in result.stdout
    assert "the capture has no samples" in result.stderr


def test_a_format_with_no_place_for_losses_warns_of_them(pyweft):
    capture = Synthetic().add([py("work")])
    capture.loss("ring_full", 7)
    capture.save(pyweft)
    for name in ("x.folded", "x.speedscope.json", "x.pstats"):
        assert "pyweft: 7 samples dropped" in pyweft.run("export", "-o", name).stderr
