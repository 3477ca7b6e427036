"""Usage: heap_lookalikes.py mapped|heap|pieces|objects. Holds data that looks like headers.

It says `ready`, then writes malloc's own account as JSON, and waits for a line of input.
"""

import ctypes
import datetime
import gc
import json
import mmap
import os
import random
import struct
import sys
import threading

PAGE = 4096
IS_MAPPED, PREVIOUS_IN_USE = 2, 1
FIELDS = "arena ordblks smblks hblks hblkhd usmblks fsmblks uordblks fordblks keepcost"


class Account(ctypes.Structure):
    _fields_ = [(name, ctypes.c_size_t) for name in FIELDS.split()]


libc = ctypes.CDLL(None)
libc.mallinfo2.restype = Account
libc.malloc.restype = ctypes.c_void_p
libc.free.argtypes = [ctypes.c_void_p]
noise = random.Random(0).getrandbits(8 << 20).to_bytes(1 << 20, "little")


def forge(buffer, *words):
    """Fills a buffer with noise, and starts its first whole pages with a zero and each word."""
    for start in range(0, len(buffer), len(noise)):
        buffer[start : start + len(noise)] = noise[: len(buffer) - start]
    first = -ctypes.addressof(ctypes.c_char.from_buffer(buffer)) % PAGE
    for offset, word in zip(range(first, len(buffer) - 16, PAGE), words):
        struct.pack_into("QQ", buffer, offset, 0, word)
    return buffer


def private_pages(count):
    return mmap.mmap(-1, count * PAGE, mmap.MAP_PRIVATE)


class Value:
    __slots__ = ()


def make_table():
    return {str(number): Value() for number in range(2000)}


def forge_mapped_blocks():
    """A dict's table starts with a page that has no pointer, like the inside of a large array."""
    large, too_large = 1 << 20 | IS_MAPPED, 0x900000000 | IS_MAPPED
    return [
        forge(private_pages(4), too_large),
        [forge(bytearray(4 << 20), *[large] * 50) for _ in range(3)],
        [forge(bytearray(400), large) for _ in range(5000)],
        [(forge(bytearray(52_000), large, too_large), make_table()) for _ in range(40)],
    ]


def fill_heaps(kept):
    """Enough for a thread's arena to need a second heap. Every third block is then freed."""
    blocks = [libc.malloc(100_000) for _ in range(900)]
    kept.append([forge(bytearray(9000), PAGE | PREVIOUS_IN_USE, 8 << 20) for _ in range(50)])
    for block in blocks[::3]:
        libc.free(block)


def forge_heaps():
    # These read as a chunk of one page, a large free chunk, and a last one.
    chunks = [PAGE | PREVIOUS_IN_USE, 700 * PAGE | PREVIOUS_IN_USE, *[0] * 699, PAGE]
    kept = [forge(private_pages(1000), *chunks), forge(bytearray(4 << 20), *chunks)]
    # And these as nothing but small chunks in use.
    kept.append(bytearray(struct.pack("QQ", 0, 32 | PREVIOUS_IN_USE)) * (1 << 18))
    fill_heaps(kept)
    thread = threading.Thread(target=fill_heaps, args=[kept])
    thread.start()
    thread.join()
    return kept


def split_main_heap():
    """With a page in the way of brk, malloc goes on in pieces that it maps."""
    libc.sbrk.restype = ctypes.c_void_p
    libc.mmap.argtypes = [ctypes.c_void_p, ctypes.c_size_t, *[ctypes.c_int] * 3, ctypes.c_long]
    flags = mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS
    libc.mmap(libc.sbrk(ctypes.c_long(0)) + 16 * PAGE, PAGE, 0, flags, -1, 0)
    kept = []
    fill_heaps(kept)
    return kept


def forge_objects():
    """A buffer of one small number leaves the type of its block's last object in place."""
    allocate = ctypes.pythonapi.PyObject_Malloc
    allocate.restype = ctypes.POINTER(ctypes.c_size_t)
    kept = []
    for kind in (type(forge.__code__), range, bytes, str, datetime.datetime):
        for _ in range(20_000):
            kept.append(allocate(16))
            kept[-1][0], kept[-1][1] = 2, id(kind)
    # These are real, and short. As nothing points to them, only their blocks reveal them.
    for number in range(500):
        for value in (datetime.datetime(2000, 1, 1, microsecond=number), datetime.time(1, 2)):
            ctypes.pythonapi.Py_IncRef(ctypes.py_object(value))
    return kept


KINDS = {
    "mapped": forge_mapped_blocks,
    "heap": forge_heaps,
    "pieces": split_main_heap,
    "objects": forge_objects,
}
gc.collect()  # importing datetime has left garbage, which only some kinds would collect
kept = KINDS[sys.argv[1]]()
account = libc.mallinfo2()
figures = {"used_bytes": account.uordblks + account.hblkhd, "free_bytes": account.fordblks}
os.write(1, f"ready\n{json.dumps(figures)}\n".encode())
os.read(0, 1)
