"""Usage: repeat_samples.py JSONL COUNT CAPTURE

Writes a capture of COUNT samples by repeating those of an export. `make bench` reads it.
"""

import itertools
import json
import sys
from pathlib import Path

from support.synthetic import Frame, Module, Synthetic

KINDS = ["python", "native", "jit", "kernel", "gap"]


def frame_of(members):
    name = members.get("module")
    module = name and Module(f"/usr/lib/{name}", flags=name.startswith(("python", "libpython")))
    place = {key: members[key] for key in ("file", "line") if key in members}
    return Frame(KINDS.index(members["kind"]), members["name"], module=module, **place)


def main(export, count, path):
    capture = Synthetic()
    records = map(json.loads, Path(export).read_text().splitlines())
    samples = [record for record in records if record["type"] == "sample"]
    stacks = [capture.stack([frame_of(each) for each in sample["frames"]]) for sample in samples]
    for stack in itertools.islice(itertools.cycle(stacks), int(count)):
        capture.add(stack)
    capture.write(Path(path))


if __name__ == "__main__":
    main(*sys.argv[1:])
