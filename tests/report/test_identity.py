"""Functions that look alike stay apart, and the same function is found again in another run."""

import json
import pstats
import xml.etree.ElementTree as ET

import pytest

from support import unavailable
from support.synthetic import MS, Frame, Module, Synthetic, native, py

SHOP, BILLING = "/nonexistent/src/shop/views.py", "/nonexistent/src/billing/views.py"


def spending(*pairs):
    """Each pair is a frame and its number of samples, of 1 ms each."""
    capture = Synthetic()
    for frame, count in pairs:
        stack = capture.stack([frame])
        for _ in range(count):
            capture.add(stack)
    return capture


def at(name, file, line=1):
    return py(name, line + 1, file, line)


def folded(pyweft, *flags):
    lines = pyweft.output("export", "-f", "folded", *flags).splitlines()
    return {label: int(count) for label, count in (line.rsplit(" ", 1) for line in lines)}


def test_paths_are_as_long_as_it_takes_to_tell_them_apart(pyweft):
    deep = "/".join("d" * 40)
    files = [SHOP, BILLING, "views.py", "/nonexistent/src/main.py"]
    files += [f"/{env}/lib/python3.9/site-packages/np/a.py" for env in ("x", "y")]
    files += [f"/{top}/{deep}/z.py" for top in ("x", "y")]
    spending(*((at("f", file), 1 + n) for n, file in enumerate(files))).save(pyweft)
    shown = ["shop/views.py", "billing/views.py", "views.py", "main.py"]
    shown += [files[4][1:], files[5][1:], files[6], files[7]]
    assert folded(pyweft) == {f"f ({file}:2)": 1 + n for n, file in enumerate(shown)}


@pytest.mark.parametrize(
    "command",
    [
        *("report", "report --tree", "report --lines", "report --callers step"),
        "report --diff profile.weft",
        *(f"export -f {name}" for name in ("flamegraph", "speedscope", "chrome", "graphviz")),
        *(f"export -f {name}" for name in ("firefox", "jsonl")),
    ],
)
def test_two_files_of_one_name_show_apart(pyweft, command):
    spending((at("step", SHOP), 10), (at("step", BILLING), 30)).save(pyweft)
    text = pyweft.output(*command.split())
    assert "shop/views.py" in text and "billing/views.py" in text


def test_two_real_files_of_one_name_stay_apart(pyweft, python):
    for package in ("shop", "billing"):
        (pyweft.directory / package).mkdir()
        (pyweft.directory / package / "views.py").write_text("def step(): pass\n")
    script = "import shop.views as a, billing.views as b; a.step(); b.step(); b.step()"
    pyweft.output("trace", "-F", "^step$", "--", python, "-c", script)
    assert set(folded(pyweft)) == {"step (shop/views.py:1)", "step (billing/views.py:1)"}


def test_native_namesakes_stay_apart(pyweft):
    pandas, arrow = Module("/v/pandas/lib.so"), Module("/v/pyarrow/lib.so")
    spending(
        (native("init", pandas, file="/s/a.c", line=11, first_line=10, address=1), 1),
        (native("init", pandas, file="/s/b.c", line=21, first_line=20, address=2), 2),
        (native("sum", pandas, address=3), 4),
        (native("sum", pandas, file="/s/a.c", line=31, first_line=30, address=4), 8),
        (native("sum", arrow), 16),
        (native("hash", pandas, file="/s/h.h", line=2, first_line=1), 32),
        (native("hash", arrow, file="/s/h.h", line=2, first_line=1), 64),
        (Frame(2, "step [jit]", file=SHOP, line=2, first_line=1), 128),
        (Frame(2, "step [jit]", file=BILLING, line=2, first_line=1), 256),
    ).save(pyweft)
    rows = json.loads(pyweft.output("report", "--json"))["functions"]
    expected = [256, 128, 64, 32, 16, 12, 2, 1]
    assert [row["self_ns"] // MS for row in rows] == expected
    assert folded(pyweft)["sum (pandas/lib.so)"] == 4
    assert folded(pyweft)["sum (pyarrow/lib.so)"] == 16
    pyweft.output("export", "-o", "out.pstats")
    stats = pstats.Stats(str(pyweft.directory / "out.pstats")).stats
    assert sorted((round(row[2] * 1000) for row in stats.values()), reverse=True) == expected


def test_coroutines_of_one_name_stay_apart(pyweft):
    capture = spending((py("main"), 1))
    for n, file in enumerate([SHOP, BILLING, BILLING]):
        stack = [py("main"), at("handle", file), py("work")]
        capture.event("task_step", n * MS, MS, stack, function="handle", cpu_ns=MS)
    running = capture.save(pyweft).topic("--tasks")["running"]
    assert [row["total_ns"] for row in running] == [2 * MS, MS]


def changes(pyweft, before, after):
    """The milliseconds before and after, of each row. Every frame is given a number of its own."""
    spending(*before).write(pyweft.directory / "base.weft")
    spending(*after).save(pyweft)
    rows = json.loads(pyweft.output("report", "--diff", "base.weft", "--json"))["functions"]
    return {(row["base_self_ns"] // MS, row["self_ns"] // MS) for row in rows}


def test_a_slower_function_is_not_hidden_by_its_faster_namesake(pyweft):
    first, second = at("__init__", SHOP, 10), at("__init__", SHOP, 50)
    found = changes(pyweft, [(first, 50), (second, 450)], [(first, 450), (second, 50)])
    assert found == {(50, 450), (450, 50)}
    text = pyweft.output("report", "--diff", "base.weft")
    assert "+400 ms  __init__  views.py:10\n" in text and "-400 ms  __init__  views.py:50\n" in text
    graph = pyweft.output("export", "--diff", "base.weft", "-f", "flamegraph")
    boxes = ET.fromstring(graph.encode()).find("{http://www.w3.org/2000/svg}svg")
    assert [(box.get("class"), box[0].text.split(" (")[1]) for box in boxes[1:]] == [
        ("slower much", "views.py:10)"),
        ("faster much", "views.py:50)"),
    ]


@pytest.mark.parametrize(
    ("before", "after"),
    [
        pytest.param({1: 10, 2: 20}, {1: 20, 2: 30}, id="all moved by their distance"),
        pytest.param({1: 10, 2: 20, 3: 30}, {1: 13, 2: 27, 3: 41}, id="each moved"),
        pytest.param({1: 10, 2: 50}, {2: 50, 3: 77}, id="the rare ones were missed"),
        pytest.param({1: 10, 2: 50, 3: 90}, {2: 53}, id="one is left"),
        pytest.param({9: 5, 1: 10, 2: 50}, {9: 45, 1: 50}, id="a neighbour shows the move"),
    ],
)
def test_namesakes_are_followed_as_lines_move(pyweft, before, after):
    """Each maps a function's number to its line. Number 9 has a name of its own."""

    def frames(lines):
        return [(at("main" if n == 9 else "<lambda>", SHOP, line), n) for n, line in lines.items()]

    expected = {(n * (n in before), n * (n in after)) for n in {*before, *after}}
    assert changes(pyweft, frames(before), frames(after)) == expected


LIBRARY = "lib/python3.{}/site-packages"


@pytest.mark.parametrize(
    "files",
    [
        [("/a/1/shop/views.py", "/b/shop/views.py"), ("/a/1/bill/views.py", "/b/bill/views.py")],
        [("/v1/main.py", "/v2/main.py"), ("/v1/u.py", "/v2/u.py"), ("/v1/sub/u.py", None)],
        [("/v1/main.py", "/v2/main.py"), ("/v1/shop/v.py", None), (None, "/v2/bill/v.py")],
        [("/home/run.py", "/home/run.py"), ("/home/v1/app.py", "/home/v2/app.py")],
        [("/v/a/__init__.py", None), (None, "/v/b/__init__.py")],
        [
            (f"/v1/{LIBRARY.format(11)}/a/u.py", f"/v2/{LIBRARY.format(13)}/a/u.py"),
            (f"/v1/{LIBRARY.format(11)}/b/u.py", None),
            (None, f"/v2/{LIBRARY.format(13)}/c/u.py"),
            ("/v1/main.py", "/v2/main.py"),
        ],
        [("/src/shop/u.py", f"/opt/{LIBRARY.format(12)}/shop/u.py"), ("<string>", "<string>")],
        [
            ("/tmp/ipykernel_1/11.py", "/tmp/ipykernel_2/99.py"),
            ("/tmp/ipykernel_1/22.py", "/tmp/ipykernel_2/22.py"),
        ],
        [("<ipython-input-1-aa>", "<ipython-input-4-aa>"), ("<ipython-input-2-bb>", None)],
    ],
    ids=["moved", "nested", "gone", "beside", "package", "venv", "installed", "jupyter", "ipython"],
)
def test_files_are_followed_as_they_move(pyweft, files):
    before, after = (
        [(at("f", pair[side]), n) for n, pair in enumerate(files, 1) if pair[side]]
        for side in (0, 1)
    )
    expected = {(n * bool(old), n * bool(new)) for n, (old, new) in enumerate(files, 1)}
    assert changes(pyweft, before, after) == expected


def test_native_code_is_followed_across_processes_and_versions(pyweft):
    def compiled(pid):
        return Frame(2, "__main__::hot", module=Module(f"[jit:{pid}]"))

    def built(path):
        return native("solve", Module(path))

    before = [(compiled(1), 1), (compiled(2), 2), (built("/a/x.cpython-311-gnu.so"), 5)]
    after = [(compiled(7), 4), (built("/b/x.cpython-313-gnu.so"), 6), (built("/b/y.so"), 7)]
    assert changes(pyweft, before, after) == {(3, 4), (5, 6), (0, 7)}


def test_an_edited_cell_of_ipython_is_matched(pyweft, processes, python):
    if processes.run(python, "-c", "import IPython").returncode:
        unavailable("IPython")
    for name, count in (("base.weft", 2), ("profile.weft", 3)):
        cells = ["1"] * count + [f"def load(): return {count}", *["load()"] * count]
        script = "from IPython import InteractiveShell as S; s = S.instance()\n"
        script += f"for cell in {cells}: s.run_cell(cell)"
        pyweft.output("trace", "-o", name, "-F", "load@<ipython*", "--", python, "-c", script)
    (row,) = json.loads(pyweft.output("report", "--diff", "base.weft", "--json"))["functions"]
    assert (row["name"], row["base_calls"], row["calls"]) == ("load", 2, 3)
