"""Has a child end in each way, and prints its wait status. Each function is the user's line.

Takes the path of crashing.so, and the ways.
"""

import ctypes
import faulthandler
import os
import signal
import sys
import threading

library = ctypes.CDLL(sys.argv[1])


def plainly():
    library.poke()


def in_thread():
    threading.Thread(target=plainly).start()
    threading.Event().wait()


def with_faulthandler():
    faulthandler.enable(sys.stdout, all_threads=False)
    library.poke()


def after_own_handler():
    library.handle_once()


def after_recovery():
    library.recover()
    library.poke()


def recovered():
    library.recover()


def ignored():
    print(signal.signal(signal.SIGABRT, signal.SIG_IGN) is signal.SIG_DFL, flush=True)
    signal.raise_signal(signal.SIGABRT)


def aborted():
    os.abort()


def overflowed():
    library.descend(0)


for way in sys.argv[2:]:
    pid = os.fork()
    if not pid:
        globals()[way]()
        os._exit(0)
    print(way, os.waitpid(pid, 0)[1], flush=True)
    print("pid", way, pid, file=sys.stderr)
