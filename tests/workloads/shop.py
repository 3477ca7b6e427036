"""Handlers for serving.py. Requests take turns, and each logs its CPU time in HANDLER.cpu."""

import asyncio
import time

STEPS = 5


def burn(handler, seconds):
    start = time.thread_time()
    while time.thread_time() - start < seconds:
        sum(range(2000))
    with open(f"{handler}.cpu", "a") as log:
        print(time.thread_time() - start, file=log)


def heavy_work():
    burn("heavy", 0.025)


def light_work():
    burn("light", 0.02)


def heavy():
    for _ in range(STEPS):
        heavy_work()
        time.sleep(0.002)


def light():
    for _ in range(STEPS):
        light_work()
        time.sleep(0.002)
    yield "done"


async def heavy_async():
    for _ in range(STEPS):
        heavy_work()
        await asyncio.sleep(0.002)


async def light_async():
    for _ in range(STEPS):
        await asyncio.to_thread(light_work)
        await asyncio.sleep(0.002)


HANDLERS = [heavy, light]
