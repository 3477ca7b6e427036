"""Usage: everyday.py SECONDS

Eight everyday jobs. Each sets itself up and returns its step, which takes a few milliseconds. As a
program, this runs each job for that long.
"""

from __future__ import annotations

import asyncio
import importlib
import json
import re
import sqlite3
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from hashlib import sha256
from typing import Callable

Step = Callable[[], object]
ORDERS = [
    {"id": n, "customer": f"customer{n % 97}", "price": n * 1.25, "tags": ["new", f"t{n % 7}"]}
    for n in range(1000)
]


def json_job() -> Step:
    return lambda: json.loads(json.dumps(ORDERS))


def regex_job() -> Step:
    log = "\n".join(f'10.0.{n % 251}.7 "GET /orders/{n}?page={n % 9}" 200' for n in range(1500))
    line = re.compile(r'^(\d+(?:\.\d+){3}) "(\w+) ([^?"]+)(?:\?([^"]*))?" (\d+)$', re.MULTILINE)
    return lambda: [re.sub(r"\d+", "N", match[3]) for match in line.finditer(log)]


def templates_job() -> Step:
    template = importlib.import_module("jinja2").Template(
        "{% for o in orders %}<tr><td>{{ o.customer | title }}<td>{{ o.tags | join }}{% endfor %}",
        autoescape=True,
    )
    return lambda: template.render(orders=ORDERS[:300])


def numpy_job() -> Step:
    numpy = importlib.import_module("numpy")
    signal = numpy.random.default_rng(1).random((64, 1024))
    return lambda: numpy.sort(abs(numpy.fft.rfft(signal * signal - signal.mean()))).cumsum()


def pandas_job() -> Step:
    orders = importlib.import_module("pandas").DataFrame(ORDERS * 5)
    return lambda: orders.groupby("customer")["price"].agg(["sum", "max"]).sort_values("sum")


def sqlite_job() -> Step:
    database = sqlite3.connect(":memory:")
    database.execute("CREATE TABLE orders (id PRIMARY KEY, customer, price)")

    def step() -> object:
        database.executemany("REPLACE INTO orders VALUES (:id, :customer, :price)", ORDERS)
        return database.execute("SELECT customer, sum(price) FROM orders GROUP BY 1").fetchall()

    return step


def asyncio_job() -> Step:
    loop = asyncio.new_event_loop()

    async def serve(requests: int) -> None:
        for _ in range(requests):
            await asyncio.sleep(0)

    async def serve_all() -> None:
        await asyncio.gather(*(serve(10) for _ in range(50)))

    return lambda: loop.run_until_complete(serve_all())


def threads_job() -> Step:
    pool = ThreadPoolExecutor(4)

    def digest(start: int) -> str:
        return sha256(repr(ORDERS[start : start + 250]).encode()).hexdigest()

    return lambda: list(pool.map(digest, [0, 250, 500, 750] * 2))


JOBS = {
    "json": json_job,
    "regex": regex_job,
    "templates": templates_job,
    "numpy": numpy_job,
    "pandas": pandas_job,
    "sqlite": sqlite_job,
    "asyncio": asyncio_job,
    "threads": threads_job,
}

if __name__ == "__main__":
    for set_up in JOBS.values():
        run_step, end = set_up(), time.monotonic() + float(sys.argv[1])
        while time.monotonic() < end:
            run_step()
