"""A trainer with much work, and two forked loaders with equally little. None is a straggler."""

import multiprocessing

from common import spin


def load():
    spin(0.1)


def train():
    loaders = [multiprocessing.get_context("fork").Process(target=load) for _ in range(2)]
    for loader in loaders:
        loader.start()
    spin(0.5)
    for loader in loaders:
        loader.join()


train()
