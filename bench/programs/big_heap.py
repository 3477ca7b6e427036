"""Usage: big_heap.py OBJECTS. Makes so many and says `ready`. After a line, it walks its heap."""

from __future__ import annotations

import gc
import sys
import time


class Row:
    def __init__(self, number: int) -> None:
        self.key = 1000 + number
        self.name = f"row {number}"
        self.price = number * 0.5
        self.tags = [self.name]


def walk() -> int:
    """The least that a tool inside the program must do: each object once, by type and size."""
    pending = gc.get_objects()
    seen = set(map(id, pending))
    sizes: dict[type, int] = {}
    while pending:
        each = pending.pop()
        sizes[type(each)] = sizes.get(type(each), 0) + sys.getsizeof(each)
        for other in gc.get_referents(each):
            if id(other) not in seen:
                seen.add(id(other))
                pending.append(other)
    return len(seen)


gc.disable()
rows = {row.key: row for row in map(Row, range(int(sys.argv[1]) // 5))}
print("ready", flush=True)
input()
start = time.monotonic()
walk()
print(time.monotonic() - start, flush=True)
