"""Keeps objects in threading.local, in contexts and in a running loop's tasks, and says `ready`.

It then prints the value of the expression on its first line of input.
"""

import asyncio
import contextvars
import sys
import threading


def leak(name):
    kind = type(name, (), {"__module__": "planted"})
    return [kind() for _ in range(3000)]


class Derived(threading.local):
    def __init__(self, **options):
        pass


def work():
    local.rows, derived.rows = leak("InWorker"), leak("InSubclass")
    contextvars.Context().run(rest)  # from 3.14 its first context is also the Thread's attribute


def rest():
    user.set(leak("InThreadContext"))
    started.set()
    threading.Event().wait()


def fill_context():
    for number in range(200):
        contextvars.ContextVar(f"other{number}").set(number)
    user.set(leak("InLargeContext"))


async def sleep():
    payload = leak("InSleeper")
    await asyncio.sleep(1e6)
    return payload


async def wait():
    user.set(leak("InTaskContext"))
    await loop.create_future()


async def produce():
    return leak("InResult")


def answer():
    print(eval(sys.stdin.readline()), flush=True)
    loop.stop()


local, derived = threading.local(), Derived(option=1)
user = contextvars.ContextVar("user")
local.rows = leak("InMain")
started = threading.Event()
threading.Thread(target=work, name="worker", daemon=True).start()
started.wait()
large = contextvars.Context()
large.run(fill_context)
loop = asyncio.new_event_loop()
loop.create_task(sleep())  # noqa: RUF006 (only the loop is to keep it)
waiter, finished = loop.create_task(wait()), loop.create_task(produce())
loop.add_reader(sys.stdin, answer)
loop.call_soon(lambda: print("ready", flush=True))
loop.run_forever()
