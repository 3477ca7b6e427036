"""`heap --capture` on a real recording."""

import json

import pytest

from support import line_of, on_pythons, unavailable, workload
from support.dumps import await_rest
from support.heaps import heap_json
from support.interpreters import VERSIONS
from support.processes import environment, finish

BUFFERS = workload("heap_buffers")


def check_buffers(pyweft, pyweft_path, processes, python, **keywords):
    options = "--memory-interval", 0, "--frames", "python", "-o", "memory.weft"
    command = pyweft_path, "record", *options, "--", python, BUFFERS
    recorder = processes.start_ready(*command, **keywords)
    pid, sizes = json.loads((processes.directory / "sizes").read_text())
    await_rest(pid)
    pyweft.output("heap", "-p", pid, "-o", "saved.heap")
    assert finish(recorder, "\n").returncode == 0
    document = heap_json(pyweft, "saved.heap", "--capture", "memory.weft")
    types = {each["name"]: each for each in document["types"]}
    for name, size in sizes.items():
        line = line_of(BUFFERS, f'held["{name}"] =')
        found = [
            each["bytes"]
            for each in types[name].get("allocated_at", [])
            if each["file"].endswith("heap_buffers.py") and each["line"] == line
        ]
        assert found == [pytest.approx(size, rel=0.002)], name
    return sizes


@on_pythons("system", *VERSIONS)
def test_a_buffer_counts_at_the_line_that_allocated_it(pyweft, pyweft_path, processes, python):
    sizes = check_buffers(pyweft, pyweft_path, processes, python)
    assert len(sizes) >= 8


def test_buffers_under_the_debug_allocator(pyweft, pyweft_path, processes, python):
    variables = environment(PYTHONMALLOC="debug")
    sizes = check_buffers(pyweft, pyweft_path, processes, python, env=variables)
    if "numpy.ndarray" not in sizes:
        unavailable("numpy")
