"""Each forked child, whose pid is printed, spends 100 ms in main;child_work;spin."""

import os
import sys

from common import spin


def child_work():
    spin(0.1)


def main(children):
    for _ in range(children):
        pid = os.fork()
        if pid == 0:
            child_work()
            os._exit(0)
        assert os.waitpid(pid, 0) == (pid, 0)
        print(pid, flush=True)


main(int(sys.argv[1]))
