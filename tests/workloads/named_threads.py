"""Runs 200 named threads for the given time, of which one is busy and one renames itself."""

import threading
import time

from common import duration, spin


def work(number):
    if number == 0:
        spin(duration() / 4)
    if number == 1:
        time.sleep(duration() / 16)
        threading.current_thread().name = "renamed"
    time.sleep(duration())


for number in range(200):
    threading.Thread(target=work, args=(number,), name=f"a worker of the pool, {number}").start()
