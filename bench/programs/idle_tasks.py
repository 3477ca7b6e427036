"""Has that many asyncio tasks wait, while requests of 20 ms follow each other."""

from __future__ import annotations

import asyncio
import sys


async def idle(event: asyncio.Event) -> None:
    await event.wait()


async def main(count: int) -> None:
    event = asyncio.Event()
    crowd = [asyncio.create_task(idle(event)) for _ in range(count)]
    await asyncio.sleep(0)
    print("ready", len(crowd), flush=True)
    while True:
        await asyncio.create_task(asyncio.sleep(0.02))


asyncio.run(main(int(sys.argv[1])))
