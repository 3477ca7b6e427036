"""Handlers for serving.py, each with a planted fault at the line whose comment names it."""

import asyncio
import itertools
import os
import socket
import threading
import time

from common import spin

served = itertools.count(1)
stock, accounts, ledger = threading.Lock(), threading.RLock(), threading.RLock()
both_hold = threading.Barrier(2)


def ask(port):
    with socket.create_connection(("127.0.0.1", int(port))) as connection:
        connection.recv(1)  # peer


def quote():
    for name in ("FAST_PEER", "SLOW_PEER"):
        ask(os.environ[name])


async def quote_async():
    for name in ("FAST_PEER", "SLOW_PEER"):
        reader, writer = await asyncio.open_connection("127.0.0.1", int(os.environ[name]))
        await reader.read(1)  # awaited peer
        writer.close()


def refresh():
    spin(0.2)  # tail


def browse():
    spin(0.002)
    if next(served) % 20 == 0:
        refresh()


def restock():
    with stock:
        time.sleep(0.3)  # holder


def pay():
    with accounts:
        both_hold.wait()
        with ledger:  # deadlock one
            pass


def refund():
    with ledger:
        both_hold.wait()
        with accounts:  # deadlock two
            pass


def validate():
    for _ in range(1_500_000 if os.environ.get("RELEASE") == "2" else 100_000):
        pass


def checkout():
    spin(0.02)
    validate()


def hoard():
    with open(f"{os.environ['SMALL_CGROUP']}/cgroup.procs", "w") as members:
        members.write("0")
    return b"x" * (256 << 20)


HANDLERS = [quote, browse, restock, pay, refund, checkout, hoard]
