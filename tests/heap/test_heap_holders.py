"""`heap` names each planted leak by its path, in a process, a core and a snapshot."""

import ast
import re
import stat
import subprocess

import pytest

from support import on_pythons, workload
from support.dumps import await_rest
from support.heaps import PLANTED_COUNT, counts, execute, heap_json, holders_of, start_leaks
from support.interpreters import VERSIONS
from support.processes import finish
from support.synthetic import Synthetic, py

PATHS = {
    "InModule": "__main__.table",
    "InClass": "__main__.Registry.rows",
    "InRegion": '__main__.cache["eu"].items',
    "UnderSecret": '__main__.sessions["sk-l..."]',
    "InQueue": "__main__.queue",
    "InCache": "__main__.cached.<lru_cache>",
    "InBoundedCache": "__main__.bounded.<lru_cache>",
    "InTraceback": '__main__.last_error.__traceback__.tb_next.tb_frame.f_locals["batch"]',
    "InClosure": "__main__.callback.__closure__[0].cell_contents",
    "InTask": '__main__.tasks[0].get_coro().cr_frame.f_locals["payload"]',
    "InThread": '<frame work in thread worker>.f_locals["backlog"]',
    "InHandler": 'logging.Logger.manager.loggerDict["audit"].handlers[0].buffer',
    "Twice": "__main__.store",
    "Lost": "<planted.Lost held only by C code>",
    "InGarbage": "<garbage that awaits the collector>",
}


def planted_paths(document):
    """The holder of each planted class. A stale pointer may pass for one that C code has lost."""
    return {
        name.removeprefix("planted."): holder["path"]
        for holder in document["holders"]
        for name, count in counts(holder).items()
        if name.startswith("planted.") and count >= PLANTED_COUNT - (name == "planted.Lost")
    }


@on_pythons(*VERSIONS, "system-dbg", "3.12-shared", "3.14-stripped")
def test_each_planted_leak_is_named_by_its_path(pyweft, processes, compiler, python):
    extension = compiler.library("lose", python.include_flag)
    process = start_leaks(processes, python, arguments=[extension])
    document = heap_json(pyweft, "-p", process.pid)
    assert planted_paths(document) == {**PATHS, "InTwoGlobals": "__main__.first"}
    assert document["python"] == python.release and document["held_ns"] > 0

    by_path = {holder["path"]: holder for holder in document["holders"]}
    for path in PATHS.values():
        assert not by_path[path]["guess"]
        assert by_path[path]["retained_bytes"] > 0.9 * by_path[path]["bytes"], path
    assert by_path[PATHS["Lost"]]["root"] == "c_code"
    assert by_path[PATHS["InThread"]]["root"] == "thread"
    # Dropping either list alone would free none of their objects.
    assert by_path["__main__.first"]["shared_with"] == "__main__.second"
    assert by_path["__main__.first"]["retained_bytes"] < 9 * PLANTED_COUNT + 200
    assert counts(by_path["__main__.chain"])["__main__.Link"] == PLANTED_COUNT
    assert by_path["__main__.blob"]["retained_bytes"] == pytest.approx(3 << 20, abs=200)
    # What no leak explains is little.
    for root, name in [("c_code", "Lost"), ("garbage", "InGarbage")]:
        assert document["roots"][root]["bytes"] < by_path[PATHS[name]]["bytes"] + 100_000


def ask(process, tmp_path, expression):
    """What the leaks workload makes of an expression."""
    execute(process, f"with open('answer', 'w') as file: print(repr({expression}), file=file)")
    return ast.literal_eval((tmp_path / "answer").read_text())


@on_pythons(*VERSIONS)
def test_a_bounded_cache_retains_what_clearing_it_frees(pyweft, processes, python, tmp_path):
    process = start_leaks(processes, python)
    execute(process, "import tracemalloc; tracemalloc.start()")
    execute(process, "fetch = functools.lru_cache(10**6)(lambda key: bytes(1100))")
    execute(process, "for key in range(3000): fetch(key)")
    # A library's variable keeps the address of one link, as a cache or a free list may.
    execute(process, "import ctypes; stale = ctypes.c_uint64.in_dll(ctypes.CDLL(None), 'optarg')")
    execute(
        process, "links = next(d for d in gc.get_referents(fetch) if type(d) is dict and 9 in d)"
    )
    execute(process, "stale.value = id(links[9]); del links")
    holders = heap_json(pyweft, "-p", process.pid)["holders"]
    (holder,) = (each for each in holders if each["path"].startswith("__main__.fetch"))
    used = "tracemalloc.get_traced_memory()[0]"
    before, _, after = ask(process, tmp_path, f"({used}, fetch.cache_clear(), {used})")
    assert (holder["path"], holder["guess"]) == ("__main__.fetch.<lru_cache>", False)
    assert holder["retained_bytes"] == pytest.approx(before - after, rel=0.01)


def test_a_stale_variable_shares_nothing(pyweft, processes, python, tmp_path):
    process = start_leaks(processes, python)
    execute(process, "import ctypes; stale = ctypes.c_uint64.in_dll(ctypes.CDLL(None), 'optarg')")
    # The iterator's reference is a guess too, but it explains the list's count.
    execute(process, "large = [bytes(1000) for _ in range(999)]; stale.value = id(large)")
    size = ask(process, tmp_path, "sum(map(sys.getsizeof, [large, *large]))")
    execute(process, "boxes = [iter(large), *map(bytes, [1000] * 3000)]; del large")
    rest = ask(process, tmp_path, "sum(map(sys.getsizeof, [boxes, *boxes]))")
    holders = heap_json(pyweft, "-p", process.pid)["holders"]
    (holder,) = (each for each in holders if each["path"].startswith("__main__.boxes"))
    assert holder["retained_bytes"] == size + rest


@on_pythons(*VERSIONS, "system", "system-dbg")
def test_what_the_interpreter_keeps_for_later_is_not_lost(pyweft, processes, python):
    process = start_leaks(processes, python)
    execute(process, "import atexit, codecs, os, signal; bind = functools.partial")
    execute(process, "for _ in range(100): atexit.register(id, None); atexit.register(int)")
    execute(process, "atexit.register(len, leak('AtExit')); atexit.unregister(id)")
    execute(process, "atexit.register(dict, rows=leak('ByKeyword'))")
    execute(process, "atexit.register(bind(len, leak('InFunction')))")
    execute(process, "os.register_at_fork(before=bind(len, leak('AtFork')))")
    execute(process, "signal.signal(signal.SIGUSR1, bind(len, leak('AtSignal')))")
    execute(process, "codecs.register(lambda name, rows=leak('InCodec'): None)")
    execute(process, "sys.addaudithook(lambda *event, rows=leak('InHook'): None)")
    pyweft.output("heap", "-p", process.pid, "-o", "saved.heap")
    paths = {}
    for name in "AtExit", "ByKeyword", "InFunction", "AtFork", "AtSignal", "InCodec", "InHook":
        (found,) = heap_json(pyweft, "saved.heap", "--why", name)["why"]
        assert found["count"] == PLANTED_COUNT and found["root"] in ("module", "static"), found
        paths[name] = found["path"]
    if (3, 10) <= tuple(map(int, python.release.split(".")[:2])) <= (3, 13):
        assert paths["AtExit"] == "<atexit callbacks>.<args>[*][*]"
        assert paths["ByKeyword"] == '<atexit callbacks>.<kwargs>["rows"][*]'
        assert paths["InFunction"] == "<atexit callbacks>.<function>.args[*][*]"


@on_pythons(*VERSIONS, "system")
def test_values_of_threads_contexts_and_tasks_are_spelled_in_python(pyweft, processes, python):
    process = processes.start_ready(python, workload("heap_contexts"))
    await_rest(process.pid)
    document = heap_json(pyweft, "-p", process.pid)
    paths = planted_paths(document)
    sleeper = "__main__.loop._scheduled[0]._args[0]._callbacks[0][0].__self__"
    expected = {
        "InMain": "__main__.local.<in thread MainThread>.rows",
        "InWorker": "__main__.local.<in thread worker>.rows",
        "InSubclass": "__main__.derived.<in thread worker>.rows",
        "InThreadContext": "<state of thread worker>.<context>.<ContextVar user>",
        "InLargeContext": "__main__.large.<ContextVar user>",
        "InTaskContext": "__main__.waiter.<context>.<ContextVar user>",
        "InSleeper": f'{sleeper}.get_coro().cr_frame.f_locals["payload"]',
        "InResult": "__main__.finished.result()",
    }
    if python.release.startswith("3.10."):  # there the place of a result is only guessed
        del expected["InResult"], paths["InResult"]
    assert paths == expected
    for holder in document["holders"]:
        if holder["path"] in expected.values():
            assert not holder["guess"] and holder["retained_bytes"] > 0.99 * holder["bytes"]
    # Python itself finds the same objects at the path that is all attributes.
    question = f"type({expected['InSleeper'].removeprefix('__main__.')}[0]).__name__"
    assert finish(process, f"{question}\n").stdout == "InSleeper\n"


def test_why_gives_the_commonest_paths_and_marks_guesses(pyweft, processes, python):
    process = start_leaks(processes, python)
    execute(process, "odd = leak('Odd', 900); hidden = iter(odd[:600]); del odd[:600]")
    pyweft.output("heap", "-p", process.pid, "-o", "saved.heap")
    hidden, plain = heap_json(pyweft, "saved.heap", "--why", "Odd")["why"]
    assert (plain["path"], plain["count"], plain["guess"]) == ("__main__.odd[*]", 300, False)
    assert (hidden["path"], hidden["count"]) == ("__main__.hidden.<?+24>[*]", 600)
    text = pyweft.output("heap", "saved.heap", "--why", "planted.Odd")
    assert re.search(r" 600  __main__\.hidden\.<\?\+24>\[\*\]  \(a guess\)\n", text)
    links = heap_json(pyweft, "saved.heap", "--why", "Link")["why"]
    assert (links[0]["path"], links[0]["count"]) == ("__main__.chain.following.following", 2998)
    result = pyweft.run("heap", "saved.heap", "--why", "Absent")
    assert result.returncode == 1 and "no object of type Absent" in result.stderr


def test_diff_shows_what_grew_by_type_and_by_holder(pyweft, processes, python):
    process = start_leaks(processes, python)
    before = heap_json(pyweft, "-p", process.pid, "-o", "before.heap")
    assert heap_json(pyweft, "before.heap") == before
    execute(process, "cache['eu'].items += leak('InRegion', 2000); Registry.rows.clear()")
    execute(process, "cache['us'].items += leak('Fresh', 500)")
    grown = heap_json(pyweft, "-p", process.pid, "--diff", "before.heap", "-o", "after.heap")
    assert heap_json(pyweft, "after.heap", "--diff", "before.heap") == grown
    planted = {t["name"]: t["grown_count"] for t in grown["types"] if "planted" in t["name"]}
    assert planted == {"planted.InRegion": 2000, "planted.Fresh": 500}
    first, second, *rest = grown["holders"]
    assert (first["path"], first["grown_count"]) == (PATHS["InRegion"], 4000)
    assert (second["path"], second["grown_count"]) == (
        "__main__.cache",
        pytest.approx(1000, abs=10),
    )
    assert sum(holder["grown_bytes"] for holder in rest) < 20_000
    text = pyweft.output("heap", "after.heap", "--diff", "before.heap")
    assert re.search(r"\+2,000  planted\.InRegion\n", text) and PATHS["InRegion"] in text


def test_no_contents_are_shown_or_saved_unless_asked_for(pyweft, processes, python, tmp_path):
    process = start_leaks(processes, python)
    execute(process, r"globals()['x\x1b[2J\n'] = leak('Escaped')")
    text = pyweft.output("heap", "-p", process.pid, "-n", 0, "-o", "saved.heap")
    assert re.search(r"It was held for [\d.]+ m?s, while its [\d.]+ MB of memory were copied", text)
    assert r"__main__.x\x1b[2J\x0a" in text
    snapshot = tmp_path / "saved.heap"
    assert stat.S_IMODE(snapshot.stat().st_mode) == 0o600
    data, unpacked = snapshot.read_bytes()[8:], b""
    while data:
        end = 20 + int.from_bytes(data[12:16], "little")
        unpacked += subprocess.check_output(["zstd", "-d"], input=data[20:end])
        data = data[end:]
    for shown in (text.encode(), unpacked):
        assert b"sk-l..." in shown and b"sk-li" not in shown and b"private contents" not in shown
    (holder,) = holders_of(
        heap_json(pyweft, "-p", process.pid, "--full-keys"), "planted.UnderSecret"
    )
    assert holder["path"] == '__main__.sessions["sk-live-0123456789abcdef"]'


@on_pythons("system", "3.14t-shared")
def test_a_core_reads_as_its_process(pyweft, processes, python):
    process = start_leaks(processes, python)
    live = heap_json(pyweft, "-p", process.pid)
    assert processes.run("gcore", process.pid).returncode == 0
    process.kill()
    core = heap_json(pyweft, "-c", f"core.{process.pid}")
    assert (core["types"], core["holders"]) == (live["types"], live["holders"])
    assert core["held_ns"] == 0 and planted_paths(core)["InClass"] == PATHS["InClass"]


def test_a_memory_capture_adds_where_objects_were_allocated(pyweft, processes, python, tmp_path):
    process = start_leaks(processes, python)
    execute(process, "with open('ids', 'w') as file: print(*map(id, Registry.rows[:4]), file=file)")
    blocks = [int(word) - 32 for word in (tmp_path / "ids").read_text().split()]
    capture = Synthetic()
    thread = capture.thread(process.pid, capture.process(process.pid, "python"))
    allocated, freed = capture.measure("allocated", "bytes"), capture.measure("freed", "bytes")
    load, other = py("load", 31), py("other", 7)
    for measure, frame, block, at_ms in [
        (allocated, other, blocks[0], 0),
        (freed, other, blocks[0], 1),
        (allocated, load, blocks[0], 2),
        (allocated, load, blocks[1], 3),
        (allocated, load, blocks[2], 4),
        (allocated, other, blocks[3], 5),
        (freed, load, blocks[1], 10**12),  # after the heap is read
    ]:
        capture.value(measure, 1000, [frame], thread=thread, at_ms=at_ms, address=block)
    capture.value(allocated, 1000, [other], address=blocks[2])  # in another process
    capture.write(tmp_path / "memory.weft")
    options = ["--capture", "memory.weft"]
    document = heap_json(pyweft, "-p", process.pid, "-o", "saved.heap", *options)
    (holder,) = (each for each in document["holders"] if "allocated_at" in each)
    (kind,) = (each for each in document["types"] if "allocated_at" in each)
    assert (holder["path"], kind["name"]) == (PATHS["InClass"], "planted.InClass")
    assert holder["allocated_at"] == kind["allocated_at"]
    assert [(at["line"], at["bytes"]) for at in kind["allocated_at"]] == [(31, 3000), (7, 1000)]
    text = pyweft.output("heap", "saved.heap", *options)
    assert re.search(r"allocated at \S+:31 \(75%\), \S+:7 \(25%\)\n", text)
    Synthetic().write(tmp_path / "memory.weft")
    result = pyweft.run("heap", "saved.heap", *options)
    assert result.returncode == 1 and "has no allocations of process" in result.stderr
