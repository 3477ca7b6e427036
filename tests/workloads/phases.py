"""Says `ready`. Each line of input then runs the next of four functions for the given time."""

import sys

from common import duration, spin


def first():
    spin(duration())


def second():
    spin(duration())


def third():
    spin(duration())


def fourth():
    spin(duration())


def main():
    print("ready", flush=True)
    for phase in (first, second, third, fourth):
        sys.stdin.readline()
        phase()
        print("done", flush=True)


main()
