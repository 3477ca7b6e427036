"""Usage: ping_pong.py CPUS SECONDS

Two threads pass a byte to and fro through pipes, on one CPU or on two. Prints the round trips
a second, and a rate from which the machine's changing speed has been taken out.
"""

import os
import sys
import threading
import time
from statistics import median

PING, PONG, ECHO = os.pipe(), os.pipe(), os.pipe()
ALLOWED = sorted(os.sched_getaffinity(0))


def pong(cpu: int) -> None:
    os.sched_setaffinity(0, [cpu])
    while os.read(PING[0], 1):
        os.write(PONG[1], b".")


def time_trips(count: int, out: int, back: int) -> float:
    start = time.perf_counter()
    for _ in range(count):
        os.write(out, b".")
        os.read(back, 1)
    return time.perf_counter() - start


def main(cpus: int, seconds: float) -> None:
    threading.Thread(target=pong, args=(ALLOWED[-cpus],)).start()
    os.sched_setaffinity(0, [ALLOWED[-1]])
    time.sleep(0.2)
    trips, spent, work = 0, 0.0, 0.0
    while spent < seconds:
        # The same calls with no switch, in runs so short that a sample spoils few of them.
        unit = median(time_trips(10, ECHO[1], ECHO[0]) for _ in range(9))
        taken = time_trips(500, PING[1], PONG[0])
        trips, spent, work = trips + 500, spent + taken, work + taken / unit
    print(f"rate={trips / work} trips={trips / spent}")
    os.close(PING[1])


main(int(sys.argv[1]), float(sys.argv[2]))
