"""Daemonises by a double fork. A right profile has `serve`, in a grandchild, for the given time."""

import os
import time

from common import duration, spin, tell


def serve():
    tell(server=os.getpid())
    spin(duration())


if os.fork():
    os._exit(0)
os.setsid()
if os.fork():
    os._exit(0)
time.sleep(0.6)  # an idle server is followed too
serve()
