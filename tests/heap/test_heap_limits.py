"""`heap` leaves its target alone, and gives what it can read of a heap that is not whole."""

import json
import os
import resource
import signal
import struct

import pytest

from support import on_pythons
from support.dumps import await_rest
from support.heaps import PLANTED_COUNT, counts, execute, heap_json, start_leaks
from support.processes import assert_left_alone, finish, status
from support.users import NOBODY, need_root

BLOCKED = """
import os, select, socket, sys, threading, time
results = {}
def run(name, call):
    thread = threading.Thread(target=lambda: results.update({name: call()}))
    thread.start()
    return thread
import ctypes
libc = ctypes.CDLL(None)
out, into = os.pipe()
wake, waker = os.pipe()
poller = select.epoll()
poller.register(wake, select.EPOLLIN)
threads = [
    run("write", lambda: os.write(into, bytes(1 << 20))),
    run("epoll", lambda: libc.epoll_wait(poller.fileno(), ctypes.create_string_buffer(16), 1, -1)),
]
print("ready", flush=True)
sys.stdin.readline()
os.write(waker, b"!")
left = 1 << 20
while left and (threads[0].is_alive() or select.select([out], [], [], 0)[0]):
    left -= len(os.read(out, left)) if select.select([out], [], [], 0.05)[0] else 0
for thread in threads:
    thread.join()
print(sorted(results.items()))
"""


def test_no_call_changes_its_result(pyweft, processes, python):
    process = processes.start_ready(python, "-c", BLOCKED)
    await_rest(process.pid)
    heap_json(pyweft, "-p", process.pid)
    assert_left_alone(process.pid)
    assert finish(process, "\n").stdout == f"[('epoll', 1), ('write', {1 << 20})]\n"


def test_a_stopped_process_stays_stopped_and_untouched_pages_stay_so(pyweft, processes, python):
    process = start_leaks(processes, python)
    execute(process, "import mmap; idle = mmap.mmap(-1, 1 << 30, mmap.MAP_PRIVATE)")
    process.send_signal(signal.SIGSTOP)
    await_rest(process.pid, "T")
    before = status(process.pid)
    assert heap_json(pyweft, "-p", process.pid)["copied_bytes"] < 100e6
    await_rest(process.pid, "T")
    assert all(status(process.pid)[key] == before[key] for key in ("RssAnon", "VmPTE"))


@on_pythons("3.9", "3.14t")
def test_during_a_collection(pyweft, processes, python):
    process = start_leaks(processes, python)
    execute(process, "class Slow: __del__ = lambda self: (print('in', flush=True), input())")
    print("slow = Slow(); slow.me = slow; del slow; gc.collect()", file=process.stdin, flush=True)
    assert process.stdout.readline() == "in\n"
    await_rest(process.pid)
    document = heap_json(pyweft, "-p", process.pid)
    assert document["collecting"]
    assert counts(document)["planted.InGarbage"] == counts(document)["planted.InClass"] == 3000


def test_a_corrupt_heap_gives_the_rest(pyweft, processes, python):
    process = start_leaks(processes, python)
    execute(process, "from ctypes import c_uint64 as word")
    execute(process, "def poke(at, value): word.from_address(at).value = value")
    execute(process, "poke(id(first) + 16, 1 << 50); poke(id(table[7]) + 8, 0xDEAD0000)")
    execute(process, "poke(id(second) + 40, 1 << 40); poke(id(queue[0]) - 16, id(queue[0]) - 16)")
    result = pyweft.run("heap", "-p", process.pid, "--json")
    assert result.returncode == 0 and "2 references in the heap led to no object" in result.stderr
    document = json.loads(result.stdout)
    assert not document["complete"]
    assert counts(document)["planted.InModule"] == PLANTED_COUNT - 1
    assert counts(document)["planted.InTwoGlobals"] == PLANTED_COUNT


def test_a_cut_core_gives_what_is_left_or_a_refusal(pyweft, processes, python, tmp_path):
    process = start_leaks(processes, python)
    execute(process, "with open('address', 'w') as file: print(id(table[5]), file=file)")
    address = int((tmp_path / "address").read_text())
    assert processes.run("gcore", process.pid).returncode == 0
    core = tmp_path / f"core.{process.pid}"
    whole = heap_json(pyweft, "-c", core)
    # The kernel writes the notes first, and gcore last. So move a segment to the end, and cut that.
    data = bytearray(core.read_bytes())
    first, count = struct.unpack_from("<32xQ16xH", data)
    for header in range(first, first + 56 * count, 56):
        offset, start, size = struct.unpack_from("<8xQQ8xQ", data, header)
        if start <= address < start + size:
            kept = (address - start) // 4096 * 4096
            missing = size - kept
            struct.pack_into("<Q", data, header + 8, len(data))
            data += data[offset : offset + kept]
    core.write_bytes(data)
    result = pyweft.run("heap", "-c", core, "--json")
    assert result.returncode == 0 and "as when a core is cut short" in result.stderr
    document = json.loads(result.stdout)
    assert document["missing_bytes"] == missing and not document["complete"]
    assert 0 < document["count"] < whole["count"]

    os.truncate(core, 1 << 20)
    result = pyweft.run("heap", "-c", core)
    assert (result.returncode, result.stdout) == (1, "") and "is cut short" in result.stderr


@pytest.mark.parametrize("how", ["copy", "graph", "rlimit"])
def test_a_heap_that_is_too_large_is_refused(pyweft, processes, python, how, tmp_path):
    process = start_leaks(processes, python)
    execute(process, "many = list(range(2_000_000))")
    options = {"copy": ["--max-memory", "2M"], "graph": ["--max-memory", "50M"], "rlimit": []}[how]
    limit = 100 << 20 if how == "rlimit" else resource.RLIM_INFINITY
    result = pyweft.run(
        *("heap", "-p", process.pid, "-o", "saved.heap", *options),
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, (limit, limit)),
    )
    assert (result.returncode, result.stdout) == (1, "")
    assert "the heap is too large" in result.stderr and "--max-memory" in result.stderr
    assert not (tmp_path / "saved.heap").exists()
    assert_left_alone(process.pid)


def test_bad_input_is_refused(pyweft, processes, python, tmp_path):
    pyweft.output("heap", "-p", start_leaks(processes, python).pid, "-o", "whole.heap")
    data = (tmp_path / "whole.heap").read_bytes()
    (tmp_path / "cut.heap").write_bytes(data[:-1])
    (tmp_path / "flipped.heap").write_bytes(data[:99] + bytes([data[99] ^ 1]) + data[100:])
    (tmp_path / "notes.txt").write_text("mine")
    other = processes.start_ready("sh", "-c", "echo ready; read line")
    for arguments, code, message in [
        (["cut.heap"], 1, "cut.heap is cut short or damaged"),
        (["whole.heap", "--diff", "flipped.heap"], 1, "flipped.heap is cut short or damaged"),
        ([python], 1, "is not a heap snapshot"),
        (["-c", "whole.heap"], 1, "is not a core file"),
        (["-p", other.pid], 1, "has no CPython in it"),
        (["whole.heap", "-o", "/dev/full"], 1, "No space left"),
        (["whole.heap", "-o", "notes.txt"], 1, "notes.txt exists, and is not a heap snapshot"),
        ([], 2, "name a target"),
    ]:
        result = pyweft.run("heap", *arguments)
        assert (result.returncode, result.stdout) == (code, "") and message in result.stderr


def test_an_ordinary_user_reads_their_own_process(pyweft_path, processes, python):
    need_root()
    user = {"user": NOBODY, "group": NOBODY, "cwd": "/"}
    program = "rows = [[n] for n in range(50000)]; print('ready', flush=True); input()"
    process = processes.start_ready(python, "-c", program, **user)
    with open(pyweft_path, "rb") as file:  # its directory may be closed to that user
        command = [f"/proc/self/fd/{file.fileno()}", "heap", "--json", "-p", process.pid]
        result = processes.run(*command, pass_fds=[file.fileno()], **user)
    assert (result.returncode, result.stderr) == (0, "")
    assert json.loads(result.stdout)["holders"][0]["path"] == "__main__.rows"
