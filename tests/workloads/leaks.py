"""Plants leaks of each kind, says `ready`, and runs each line of its input as a statement."""

import asyncio
import collections
import functools
import gc
import logging
import logging.handlers
import sys
import threading

COUNT = 3000
SECRET = "sk-live-0123456789abcdef"


def leak(name, count=COUNT):
    """Instances of a class of their own, so that each leak can be told from the others."""
    kind = type(name, (), {"__module__": "planted"})
    made = [kind() for _ in range(count)]
    for number, each in enumerate(made):
        each.text = f"private contents {number}"
    return made


class Registry:
    rows = leak("InClass")


class Region:
    __slots__ = ("items",)

    def __init__(self, items):
        self.items = items


class Store:
    def __init__(self):
        self.rows = leak("Twice")
        self.index = {id(row): row for row in self.rows}


class Link:
    def __init__(self, following):
        self.following = following


@functools.lru_cache(maxsize=None)
def cached(key):
    return leak("InCache", COUNT // 30)


@functools.lru_cache(maxsize=1000)
def bounded(key):
    return leak("InBoundedCache", COUNT // 30)


def fail():
    batch = leak("InTraceback")
    raise ValueError(len(batch))


def keep_exception():
    try:
        fail()
    except ValueError as error:
        return error


def make_callback():
    seen = leak("InClosure")
    return lambda: seen


async def abandoned():
    payload = leak("InTask")
    await asyncio.get_running_loop().create_future()
    return payload


async def start_task():
    tasks.append(asyncio.ensure_future(abandoned()))
    await asyncio.sleep(0)


def work():
    backlog = leak("InThread")
    started.set()
    threading.Event().wait()
    return backlog


def log_all():
    logger = logging.getLogger("audit")
    logger.addHandler(logging.handlers.BufferingHandler(10 * COUNT))
    for each in leak("InHandler"):
        logger.warning("saw %s", each)


def make_garbage():
    cycle = leak("InGarbage")
    cycle.append(cycle)


def lose_references(path):
    import importlib.util

    module = importlib.util.module_from_spec(importlib.util.spec_from_file_location("lose", path))
    for each in leak("Lost"):
        module.lose(each)


gc.collect()
gc.disable()
table = dict(enumerate(leak("InModule")))
cache = {"eu": Region(leak("InRegion")), "us": Region([])}
sessions = {SECRET: leak("UnderSecret")}
queue = collections.deque(leak("InQueue"))
store = Store()
first = leak("InTwoGlobals")
second = set(first)
chain = functools.reduce(lambda following, _: Link(following), range(COUNT), None)
blob = bytearray(3 << 20)
for key in range(30):
    cached(key)
    bounded(key)
last_error = keep_exception()
callback = make_callback()
tasks = []
loop = asyncio.new_event_loop()
loop.run_until_complete(start_task())
started = threading.Event()
threading.Thread(target=work, name="worker", daemon=True).start()
started.wait()
log_all()
make_garbage()
if sys.argv[1:]:
    lose_references(sys.argv[1])

print("ready", flush=True)
for line in sys.stdin:
    exec(line)
    print("done", flush=True)
