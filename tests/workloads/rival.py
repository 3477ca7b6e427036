"""Usage: rival.py CPU

Takes that CPU for a moment, some two thousand times a second, until its input ends.
"""

import os
import select
import sys
import time

os.sched_setaffinity(0, [int(sys.argv[1])])
os.sched_setscheduler(0, os.SCHED_FIFO, os.sched_param(1))
print("ready", flush=True)
while not select.select([sys.stdin], [], [], 0.0004)[0]:
    end = time.monotonic() + 0.00015
    while time.monotonic() < end:
        pass
