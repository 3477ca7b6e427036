"""Half to three quarters of the time is in PyOS_string_to_double, under main;parse."""

import random

from common import duration, repeat_for

chance = random.Random(1)
# More would map and unmap an arena at each turn, and in a virtual machine a page fault can stall
# for a time that no two samplers count alike.
TEXTS = [repr(chance.random() * 1e5) for _ in range(1000)]


def parse():
    return [float(text) for text in TEXTS]


def main(seconds):
    for _ in repeat_for(seconds):
        parse()


main(duration())
