"""`heap` against glibc's own account of its malloc, in heaps whose data looks like its headers."""

import json

import pytest

from support import on_pythons, workload
from support.dumps import await_rest
from support.heaps import heap_json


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
