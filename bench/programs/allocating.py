"""Four jobs that do little but allocate, for twin_server.py."""

from __future__ import annotations

import json
import re

ROWS = [
    {"id": i, "name": f"user{i}", "tags": ["a", "b", str(i)], "score": i / 7} for i in range(20_000)
]
DOCUMENT = json.dumps(ROWS)
del ROWS


class Point:
    def __init__(self, x: int, y: str) -> None:
        self.x, self.y = x, y


def objects_step() -> int:
    return len([Point(i, str(i)) for i in range(100_000)])


def documents_step() -> int:
    return len(json.dumps(json.loads(DOCUMENT)))


def text_step() -> int:
    return len({word.upper(): word.split("e") for word in re.findall(r"\w+", DOCUMENT)})


def buffers_step() -> int:
    return sum(len(bytes(600 + i % 3000)) for i in range(200_000))


JOBS = {
    "objects": lambda: objects_step,
    "documents": lambda: documents_step,
    "text": lambda: text_step,
    "buffers": lambda: buffers_step,
}
