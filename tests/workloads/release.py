"""Requests that compute: as many as the first argument, or without end. With a second argument,
each also copies its orders, as a later release might.
"""

import copy
import itertools
import json
import sys

import pyweft

ORDERS = [{"id": number, "items": [number]} for number in range(500)]

print("ready", flush=True)
for _ in range(int(sys.argv[1])) if sys.argv[1:] else itertools.count():
    with pyweft.span("GET /orders"):
        for _ in range(30):
            json.dumps(ORDERS)
        if sys.argv[2:]:
            copy.deepcopy(ORDERS)
