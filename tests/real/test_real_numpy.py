"""The part of `make check-real` that is quick enough for every run."""

import sys

from real_programs import MARK, Program, check

from support import unavailable


def test_numpy(pyweft, processes):
    if processes.run(sys.executable, "-c", "import numpy").returncode != 0:
        unavailable("NumPy")
    setup = "import numpy as np\nvalues = np.random.default_rng(1).random(2_000_000)"
    lines = [
        "np.sort(values, kind='stable')",
        f"np.savetxt('/dev/null', values[:500_000]){MARK}",
    ]
    check(pyweft, sys.executable, Program(setup, lines))
