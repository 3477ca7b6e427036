"""An event loop that `sleepy` stalls for 50 ms five times, and `greedy` for 240 ms three times.

`polite` computes in short steps. `Task-1` awaits `manager`, which awaits those three.
`idler` and 50 unnamed tasks wait all the while.
"""

import asyncio
import sys
import time
import zlib

from common import tell

TEXT = bytes(range(256)) * 400


def work(seconds):
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        zlib.crc32(TEXT)


def load_settings():
    time.sleep(0.05)


async def sleepy():
    for _ in range(5):
        load_settings()
        await asyncio.sleep(0.01)


async def greedy():
    for _ in range(3):
        await asyncio.sleep(0.02)
        work(0.24)


async def polite():
    spent = 0
    for _ in range(80):
        await asyncio.sleep(0)
        start = time.thread_time_ns()
        work(0.008)
        spent += time.thread_time_ns() - start
    tell(polite_ns=spent)


async def listen(stop):
    await stop.wait()


async def idler(stop):
    await listen(stop)


async def manager():
    roles = (sleepy, greedy, polite)
    await asyncio.gather(*(asyncio.create_task(role(), name=role.__name__) for role in roles))


async def main():
    stop = asyncio.Event()
    waiting = [asyncio.create_task(idler(stop), name="idler")]
    waiting += [asyncio.create_task(listen(stop)) for _ in range(50)]
    start = time.monotonic_ns()
    await asyncio.create_task(manager(), name="manager")
    await asyncio.sleep(0.1)
    tell(waited_ns=time.monotonic_ns() - start)
    stop.set()
    await asyncio.gather(*waiting)


if sys.argv[1:] == ["uvloop"]:
    import uvloop

    asyncio.set_event_loop_policy(uvloop.EventLoopPolicy())
asyncio.run(main())
