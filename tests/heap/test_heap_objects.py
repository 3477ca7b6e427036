"""`heap` against what the interpreter itself says of its objects."""

import json
import re

import pytest

from support import on_pythons
from support.heaps import compare_with_interpreter, execute, heap_json, start_leaks
from support.interpreters import VERSIONS
from support.processes import environment, finish


@on_pythons("system", *VERSIONS)
def test_counts_sizes_and_edges_are_the_interpreters(pyweft, processes, python):
    found = compare_with_interpreter(pyweft, processes, python, "builtins")
    assert found["wrong"] == {}
    assert found["objects"] > 15_000 and found["tracked"] > 6_000


@pytest.mark.parametrize("allocator", ["malloc", "debug", "mimalloc"])
@on_pythons("3.13")
def test_other_allocators(pyweft, processes, python, allocator):
    variables = environment(PYTHONMALLOC=allocator)
    found = compare_with_interpreter(pyweft, processes, python, "builtins", env=variables)
    assert found["wrong"] == {}


@on_pythons("3.8", "system", "3.14")
def test_arenas_that_a_few_survivors_pin(pyweft, processes, python):
    process = start_leaks(processes, python)
    execute(process, "survivors = [str(n) for n in range(300_000)][::500]")
    execute(process, "sys._debugmallocstats()")
    pymalloc = heap_json(pyweft, "-p", process.pid)["allocators"][0]
    process.kill()
    text = finish(process).stderr

    def figure(label):
        return int(re.search(rf"{label} *= *([\d,]+)", text)[1].replace(",", ""))

    free = figure("bytes in available blocks") + figure(r"unused pools \* \d+ bytes")
    assert (pymalloc["name"], pymalloc["arenas"]) == (
        "pymalloc",
        figure("arenas allocated current"),
    )
    assert pymalloc["used_bytes"] == pytest.approx(figure("bytes in allocated blocks"), rel=0.001)
    # The pools of the last arena that were never touched take no memory.
    assert free - (1 << 20) - free // 50 < pymalloc["free_bytes"] <= free
    assert pymalloc["free_bytes"] > 10e6


LOOKALIKES = """
import ctypes, mmap
from ctypes import c_size_t, c_void_p
class Tracked: pass
class Bare: __slots__ = ()
libc = ctypes.CDLL(None)
libc.mmap.restype = c_void_p
low = libc.mmap(c_void_p(999_997_440), 4096, 3, mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS, -1, 0)
assert low == 999_997_440
(c_size_t * 2).from_address(low)[:] = 1, id(object)
kept = [c_void_p(low)]
kept += [(c_size_t * 8)(1, id(Tracked)) for _ in range(100)]
kept += [(c_size_t * 8)(low, id(Bare)) for _ in range(100)]
kept += [Tracked(), Bare()]
"""


def test_a_table_that_holds_a_class_is_no_instance_of_it(pyweft, processes, python):
    """Where the C heap is low, an address in it reads like a reference count."""
    process = start_leaks(processes, python)
    execute(process, f"exec({LOOKALIKES!r}, globals())")
    rows = map(json.loads, pyweft.output("heap", "-p", process.pid, "--objects").splitlines())
    names = [row["type"].rpartition(".")[2] for row in rows]
    assert (names.count("Tracked"), names.count("Bare")) == (1, 1)
