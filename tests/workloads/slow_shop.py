"""Handlers for serving.py: one waits for 321 ms, one for ever, and one crashes."""

import asyncio
import ctypes
import resource
import time
from pathlib import Path


def slow():
    time.sleep(0.321)


async def slow_async():
    await asyncio.sleep(0.321)


def hang():
    Path("hanging").touch()
    time.sleep(3600)


async def hang_async():
    Path("hanging").touch()
    await asyncio.sleep(3600)


def crash():
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    ctypes.string_at(8)


HANDLERS = [slow, hang, crash]
