"""Thirty threads in turn have a burst of brief waits, and then one long wait."""

import threading
import time

from common import spin


def work():
    spin(0.02)
    for _ in range(40):
        time.sleep(2e-4)
    spin(0.004)


def rest():
    time.sleep(0.05)


def turn():
    work()
    rest()


for _ in range(30):
    thread = threading.Thread(target=turn)
    thread.start()
    thread.join()
