"""`north` and `east` compete for the main GIL, while `south` and `west` compete for another."""

import sys
import threading

import _interpreters as interpreters

GUEST = f"""
import sys, threading
sys.path.insert(0, {sys.path[0]!r})
from common import spin

def south(): spin(0.15)
def west(): spin(0.15)

thread = threading.Thread(target=south)
thread.start()
west()
thread.join()
"""


def north():
    while not over.is_set():
        pass


def east():
    while not over.is_set():
        pass


interpreter, over = interpreters.create(), threading.Event()
threads = [threading.Thread(target=role) for role in (north, east)]
for thread in threads:
    thread.start()
failure = interpreters.run_string(interpreter, GUEST)
over.set()
for thread in threads:
    thread.join()
interpreters.destroy(interpreter)
assert failure is None
