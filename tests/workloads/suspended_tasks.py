"""asyncio tasks that are suspended in known places.

stand      prints each task's stack as Python itself gives it, and then waits for ever
serve N    `endpoint` awaits for 321 ms, four times in a row, beside N tasks in `idle`
churn      tasks go between `left` > `left_leaf` and `right` > `right_leaf` as fast as they can
"""

import asyncio
import gc
import json
import sys
import time
import types


async def idle(event):
    await event.wait()


async def rows(event):
    yield 1
    await idle(event)
    yield 2


async def streaming(event):
    async for _ in rows(event):
        pass


class Query:
    def __init__(self, event):
        self.event = event

    def __await__(self):
        return idle(self.event).__await__()


@types.coroutine
def old_style(event):
    yield from idle(event)


async def querying(event, table):
    await Query(event)
    return table


async def delegating(event):
    await old_style(event)


async def finished():
    pass


def stack_of(awaitable):
    """A wrapper shows what it runs only to the garbage collector."""
    stack = []
    while awaitable:
        for prefix, link in (("cr", "await"), ("gi", "yieldfrom"), ("ag", "await")):
            frame = getattr(awaitable, f"{prefix}_frame", None)
            if frame:
                stack.append([frame.f_code.co_name, frame.f_lineno])
                awaitable = getattr(awaitable, f"{prefix}_{link}")
                break
        else:
            is_wrapper = type(awaitable).__name__ in ("coroutine_wrapper", "async_generator_asend")
            awaitable = is_wrapper and gc.get_referents(awaitable)[0]
    return stack


async def stand():
    event = asyncio.Event()
    tasks = [asyncio.current_task(), *(asyncio.create_task(idle(event)) for _ in range(100))]
    tasks.append(asyncio.create_task(streaming(event), name="streaming"))
    tasks.append(asyncio.create_task(querying(event, "orders"), name="querying"))
    tasks.append(asyncio.tasks._PyTask(delegating(event), name="in Python"))
    tasks.append(asyncio.create_task(finished(), name="finished"))

    def tell():
        pending = (task for task in tasks if not task.done())
        stacks = {task.get_name(): stack_of(task.get_coro()) for task in pending}
        print("ready", json.dumps(stacks), sep="\n", flush=True)

    asyncio.get_running_loop().call_soon(tell)
    await event.wait()


async def endpoint():
    start_ns = time.monotonic_ns()
    await asyncio.sleep(0.321)
    return time.monotonic_ns() - start_ns


async def serve(count):
    event = asyncio.Event()
    crowd = [asyncio.create_task(idle(event)) for _ in range(int(count))]
    await asyncio.sleep(0)
    start_ns, awaited_ns = time.monotonic_ns(), 0
    await asyncio.sleep(0.3)
    for _ in range(4):
        awaited_ns += await asyncio.create_task(endpoint())
    print(f"awaited_ns={awaited_ns} idle_ns={(time.monotonic_ns() - start_ns) * len(crowd)}")
    event.set()


async def left_leaf():
    await asyncio.sleep(0)


async def right_leaf():
    await asyncio.sleep(0)


async def left():
    await left_leaf()


async def right():
    await right_leaf()


async def alternate(end):
    while time.process_time() < end:
        await left()
        await right()


async def hold_still(end):
    """A task that never stops moving may never be read whole."""
    while time.process_time() < end:
        for _ in range(1001):
            await asyncio.sleep(0)
        time.sleep(0.03)


async def churn(seconds=0.4):
    end = time.process_time() + float(seconds)
    await asyncio.gather(hold_still(end), *(alternate(end) for _ in range(4)))


asyncio.run(globals()[sys.argv[1]](*sys.argv[2:]))
