"""Its main thread exits, and another works until the input ends."""

import ctypes
import os
import select
import threading
import time


class Kept:
    pass


def step():
    return len(bytearray(200_000)) + sum(range(20_000))


def work():
    kept = Kept()
    while "zombie" not in open("/proc/self/status").read():  # noqa: SIM115
        time.sleep(0.01)
    print("ready", flush=True)
    while not select.select([0], [], [], 0.002)[0]:
        step()
    os._exit(not kept)


threading.Thread(target=work).start()
ctypes.CDLL(None).pthread_exit(None)
