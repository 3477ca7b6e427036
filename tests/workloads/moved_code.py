"""Moves the interpreter's code out of its file, spins for SECONDS, says "ready", and waits."""

import ctypes
import sys
import time
from pathlib import Path


def move(library, how):
    inside = ctypes.cast(ctypes.pythonapi.PyEval_EvalCode, ctypes.c_void_p).value
    for line in Path("/proc/self/maps").read_text().splitlines():
        start, end = (int(text, 16) for text in line.split()[0].split("-"))
        if start <= inside < end:
            sizes = map(ctypes.c_size_t, (start, end - start))
            assert ctypes.CDLL(library).move_code(*sizes, how) == 0


def spin(seconds):
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        sum(range(10000))


move(sys.argv[1], int(sys.argv[2]))
spin(float(sys.argv[3]))
print("ready", flush=True)
sys.stdin.readline()
