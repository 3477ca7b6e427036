"""Holds buffers that lie apart from their objects, each kind made on a line of its own.

It writes its pid and each variable's sys.getsizeof to `sizes`, says `ready`, and waits for input.
"""

import array
import collections
import importlib.util
import json
import os
import sys


class Text(str):
    pass


keys = list(range(300, 20_300))
held = {}
held["list"] = [None] * 200_000
held["dict"] = dict.fromkeys(keys)
held["set"] = set(keys)
held["collections.deque"] = collections.deque(keys * 5)
held["collections.OrderedDict"] = collections.OrderedDict.fromkeys(keys)
held["bytearray"] = bytearray(1_000_000)
held["array.array"] = array.array("d", keys * 5)
held["__main__.Text"] = Text("x" * 1_000_000)
if importlib.util.find_spec("numpy"):
    import numpy as np

    held["numpy.ndarray"] = np.zeros(200_000)

with open("sizes", "w") as file:
    json.dump([os.getpid(), {name: sys.getsizeof(each) for name, each in held.items()}], file)
print("ready", flush=True)
sys.stdin.readline()
