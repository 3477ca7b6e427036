"""The long checks of --memory, which `make check-memory` runs."""

import json
import os
from collections import Counter
from pathlib import Path
from statistics import mean, stdev

import pytest

from support import ROOT, line_of, on_pythons, unavailable
from support.allocations import (
    allocating,
    ask,
    await_hooks,
    await_no_hooks,
    blocks_of,
    small_objects,
    standard_errors,
    stop,
    within,
)
from support.interpreters import CONDA
from support.processes import environment, finish, let_run, status, wait_until

SEEDS = int(os.environ.get("SEEDS", 100))
CYCLES = int(os.environ.get("CYCLES", 200))
OPTIONS = ["--no-symbolize", "-r", 19, "--backend", "in-process"]
WITH_MEMRAY = CONDA.parent / "bench" / "memory" / "bin" / "python"


@on_pythons("3.8", "system", "3.12-shared", "3.14t", "3.15")
@pytest.mark.parametrize("interval", [["--memory"], ["--memory-interval", "128K"]], ids=str)
def test_estimates_have_no_bias(pyweft, python, compiler, interval):
    """Each child has a seed of its own. Together they show a bias that no single run would."""
    scenarios = ["estimates_in_child"] * SEEDS
    capture = pyweft.record(*allocating(python, compiler, *scenarios), options=OPTIONS + interval)
    blocks = blocks_of(capture, "--frames", "mixed")
    assert not {"allocations", "stack_unreadable"} & capture.lost().keys()
    sites = {
        "Python's small objects": (small_objects(blocks), 5 * 20_000 * 200),
        "Python's lists": ([each for each in blocks if each.size // 100 == 1600], 5 * 160_000),
        "small native blocks": (within(blocks, "small_blocks"), 200 * 25 * 2560),
        "larger native blocks": (within(blocks, "medium_block"), 200 * 200_000),
    }
    for name, (sampled, truth) in sites.items():
        by_child = Counter()
        for block in sampled:
            by_child[block.stack.pid] += block.weight / truth
        ratios = [*by_child.values()] + [0] * (SEEDS - len(by_child))
        error = standard_errors(sampled, truth * SEEDS)
        print(f"{name}: {mean(ratios):.3f} of the truth, {error:+.1f} standard errors")
        # Among forty such figures, a right sampler passes three in one run of ten.
        assert abs(error) < 4
        stated = (sum(b.weight * (b.weight - b.size) for b in sampled) / SEEDS) ** 0.5 / truth
        assert stdev(ratios) == pytest.approx(stated, rel=4 / SEEDS**0.5)


PEER = """
import sys, json
text = json.dumps([{"id": i, "name": f"user{i}", "tags": ["a", str(i)] * 40} for i in range(500)])
def work():
    names = [str(i) * 9 for i in range(3000)]
    rows = json.loads(text)
    buffers = [bytearray(size) for size in range(1000, 90_000, 1000)]
    del names[::3]
    return names, rows, buffers
def tell(pairs):
    totals = {}
    for line, size in pairs:
        totals[line] = totals.get(line, 0) + size
    print(json.dumps(totals))
if sys.argv[1] == "tracemalloc":
    import tracemalloc
    tracemalloc.start(5)
    kept = work()
    traces = tracemalloc.take_snapshot().traces
    lines = ((t.size, [f.lineno for f in t.traceback if f.filename == __file__]) for t in traces)
    tell((found[-1], size) for size, found in lines if found)
elif sys.argv[1] == "memray":
    import memray
    with memray.Tracker("memray.bin", trace_python_allocators=True):
        kept = work()
    records = memray.FileReader("memray.bin").get_leaked_allocation_records()
    tell((line, r.size) for r in records for name, _, line in r.stack_trace() if name == "work")
else:
    import pyweft
    with pyweft.record(backend="in-process", flags=["--memory-interval=0", "--no-symbolize"]):
        kept = work()
"""


@pytest.mark.parametrize("peer", ["tracemalloc", "memray"])
def test_every_block_agrees_with(pyweft, processes, peer):
    if not WITH_MEMRAY.exists():
        unavailable(f"{WITH_MEMRAY}; make check-memory installs it")
    script = pyweft.directory / "peer.py"
    script.write_text(PEER)
    variables = environment(PYWEFT=pyweft.path, PYTHONPATH=ROOT / "python")
    results = [
        processes.run(WITH_MEMRAY, "-B", script, way, env=variables) for way in (peer, "own")
    ]
    assert [each.returncode for each in results] == [0, 0], results
    expected = json.loads(results[0].stdout)
    live = Counter()
    for block in within(blocks_of(pyweft.capture(), "--frames", "python"), "work"):
        live[dict(block.stack.lines)["work"]] += block.weight * block.is_live
    for line in (line_of(script, f"{name} = ") for name in ("names", "rows", "buffers")):
        print(f"line {line}: {live[line]} bytes, and {expected[str(line)]} by {peer}")
        # What comes from a free list depends on what ran before.
        assert live[line] == pytest.approx(expected[str(line)], rel=0.01)


@on_pythons("system", "3.14t")
def test_attach_cycles_under_allocating_threads(pyweft, processes, python, compiler):
    target = processes.start_ready(*allocating(python, compiler, "threads", "serve"))
    original = ask(target, "hooks()")
    footprints = []
    for cycle in range(CYCLES):
        pyweft.capture().path.unlink(missing_ok=True)
        recorder = pyweft.start("record", "-p", target.pid, *OPTIONS, "--memory-interval", "32K")
        wait_until(pyweft.capture().path.exists, "the recording has begun")
        await_hooks(target, original)
        ask(target, "len(large_object())")
        if cycle % 2:
            recorder.kill()
            finish(recorder)
        else:
            stop(recorder)
            assert "large_object" in pyweft.capture().functions("--mode", "allocated")
        await_no_hooks(target, original)
        mappings = Path(f"/proc/{target.pid}/maps").read_text().count("\n")
        footprints.append((int(status(target.pid)["VmRSS"].split()[0]), mappings))
    (early_kb, early_mappings), (late_kb, late_mappings) = footprints[CYCLES // 4], footprints[-1]
    assert late_kb < early_kb + 8000
    assert late_mappings < early_mappings + 10
    assert ask(target, "threading.active_count()") == "4"
    assert finish(target).returncode == 0


def test_memory_follows_live_samples_and_not_time(pyweft, processes, python, compiler):
    target = processes.start_ready(*allocating(python, compiler, "threads", "serve"))
    recorder = pyweft.start("record", "-p", target.pid, *OPTIONS, "--memory")
    sizes = []
    for seconds in (3, 7):
        let_run(target.pid, seconds)
        sizes.append([int(status(each.pid)["RssAnon"].split()[0]) for each in (target, recorder)])
    stop(recorder)
    print(f"kB of the target and of pyweft: {sizes}")
    assert len(blocks_of(pyweft.capture(), "--frames", "python")) > 5000
    assert all(late < early + 1000 for early, late in zip(*sizes))
