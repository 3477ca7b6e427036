"""Coroutines that overlap, and end in each way. Prints how long each took by its own clock."""

import asyncio
import json
import time
from collections import defaultdict

took = defaultdict(list)


async def fetch(steps):
    start_ns = time.monotonic_ns()
    for _ in range(steps):
        await asyncio.sleep(0.003)
    took["fetch"].append(time.monotonic_ns() - start_ns)


async def failing():
    start_ns = time.monotonic_ns()
    await asyncio.sleep(0.03)
    took["failing"].append(time.monotonic_ns() - start_ns)
    raise ValueError


async def cancelled():
    start_ns = time.monotonic_ns()
    try:
        await asyncio.sleep(3600)
    finally:
        took["cancelled"].append(time.monotonic_ns() - start_ns)


async def immediate():
    pass


async def main():
    await immediate()
    waiting = asyncio.create_task(cancelled())
    await asyncio.gather(fetch(63), fetch(20), failing(), return_exceptions=True)
    await fetch(1)
    waiting.cancel()
    await asyncio.wait([waiting])


asyncio.run(main())
print(json.dumps(took))
