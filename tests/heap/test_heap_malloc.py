"""`heap` in heaps whose data looks like the headers of malloc's blocks, or of objects."""

import json

import pytest

from support import on_pythons, workload
from support.dumps import await_rest
from support.heaps import counts, heap_json


def start(processes, python, kind):
    """The process, and what mallinfo2 says in it."""
    process = processes.start_ready(python, workload("heap_lookalikes"), kind)
    account = json.loads(process.stdout.readline())
    await_rest(process.pid)
    return process, account


def glibc_of(document):
    (glibc,) = (each for each in document["allocators"] if each["name"] == "glibc malloc")
    return glibc


@on_pythons("system", "3.9", "3.13t", "3.14t")
def test_data_is_not_taken_for_a_mapped_block(pyweft, processes, python):
    process, account = start(processes, python, "mapped")
    document = heap_json(pyweft, "-p", process.pid, "--why", "Value")
    assert glibc_of(document)["used_bytes"] == pytest.approx(account["used_bytes"], abs=50_000)
    # A page that was taken for a large block's data would be missing from the copy.
    assert [(each["path"], each["count"]) for each in document["why"]] == [
        ("__main__.kept[*][*][*][*]", 40 * 2000)
    ]


@pytest.mark.parametrize(("kind", "arenas"), [("heap", 2), ("pieces", 1)])
@on_pythons("system", "3.8", "3.14t")
def test_used_and_free_bytes_are_mallocs_own(pyweft, processes, python, kind, arenas):
    process, account = start(processes, python, kind)
    glibc = glibc_of(heap_json(pyweft, "-p", process.pid))
    assert {key: glibc[key] for key in account} == pytest.approx(account, abs=50_000)
    assert glibc["arenas"] == arenas and account["free_bytes"] > 25e6


@on_pythons("system", "3.8", "3.14t")
def test_a_block_too_small_for_an_object_is_not_taken_for_one(pyweft, processes, python):
    found = {}
    for kind in ("pieces", "objects"):
        process, _ = start(processes, python, kind)
        found[kind] = counts(heap_json(pyweft, "-p", process.pid))
    names = ("code", "range", "bytes", "str", "datetime.datetime", "datetime.time")
    added = {name: found["objects"].get(name, 0) - found["pieces"].get(name, 0) for name in names}
    assert added.pop("datetime.datetime") == added.pop("datetime.time") == 500
    assert all(abs(count) < 100 for count in added.values()), added  # of 20,000 each
