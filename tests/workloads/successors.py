"""Brief tasks of one function, each at its predecessor's address. Prints when each one ran."""

import asyncio
import time

from common import spin, tell


async def job(name):
    start = time.monotonic_ns()
    spin(0.002)
    times.update({f"{name}_start": start, f"{name}_end": time.monotonic_ns()})


async def main():
    for number in range(150):
        await asyncio.create_task(job(f"job{number}"), name=f"job{number}")


times = {}
asyncio.run(main())
tell(**times)
