"""Forks more children at once than there are CPUs. Each spins briefly under the same lines."""

import os

from common import spin

BURST = 4 * min(os.cpu_count(), 8)


def child():
    spin(0.003)
    os._exit(0)


for _ in range(400 // BURST):
    for _ in range(BURST):
        if not os.fork():
            child()
    for _ in range(BURST):
        os.wait()
