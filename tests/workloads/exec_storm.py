"""Each executed child prints its pid and spends 200 ms in child_work;spin. `true` runs between."""

import os
import sys

from common import spin


def child_work():
    spin(0.2)


def main(children):
    import subprocess

    for _ in range(children):
        subprocess.check_call([sys.executable, "-S", __file__, "child"])
        subprocess.check_call(["true"])


if sys.argv[1] == "child":
    child_work()
    print(os.getpid())
else:
    main(int(sys.argv[1]))
