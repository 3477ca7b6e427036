"""Each collection follows a nap at the end of a long run. Prints when each of them began."""

import gc
import time

from common import spin

gc.disable()
KEPT = [[number] for number in range(300000)]
starts = []
for turn in range(30):
    spin(0.05 + turn / 1000)
    time.sleep(0.01)
    starts.append(time.monotonic_ns())
    gc.collect()
print(*starts)
