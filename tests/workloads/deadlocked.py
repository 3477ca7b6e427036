"""Two threads in a deadlock, one behind them, a cycle with a timeout, and an idle pool.

The argument is the class of the locks.
"""

import os
import sys
import threading

a, b, c, d = (getattr(threading, sys.argv[1])() for _ in range(4))
all_hold_one = threading.Barrier(5)
never = threading.Event()


def take_both(first, second, timeout=-1):
    with first:
        all_hold_one.wait()
        second.acquire(timeout=timeout)


def take(lock):
    with lock:
        pass


def start(name, target, *arguments):
    threading.Thread(name=name, target=target, args=arguments, daemon=True).start()


start("pay", take_both, a, b)
start("refund", take_both, b, a)
start("patient", take_both, c, d, 3600)
start("stubborn", take_both, d, c)
all_hold_one.wait()
start("behind", take, a)
for _ in range(12):
    start("idle", never.wait)
print("ready", flush=True)
os.read(0, 1)
