"""What memory.weft is of: three spans, each with a block that stays, a lock and a pipe."""

import os
import threading
import time

import pyweft

kept, lock = [], threading.RLock()
reader, writer = os.pipe()


def serve():
    with pyweft.span("GET /orders", tenant="a"), lock:
        kept.append(bytearray(4 << 20))
        os.read(reader, 1)


for _ in range(3):
    threading.Thread(target=serve).start()
for _ in range(3):
    time.sleep(0.1)
    os.write(writer, b"!")
