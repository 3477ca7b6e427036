"""`make check-memory`: NumPy, pandas and polars are traced to the line that used the memory."""

import pytest

from support import on_backends, unavailable
from support.interpreters import CONDA
from support.memory_lines import marked_line, record_source

pytestmark = on_backends("bpf", "in-process")

TEMPORARY = """
import numpy as np
points = np.ones((2000, 3))
nearest = (points[:, None] - points[None]).sum(2).min()  # here
scaled = points * 2
"""

LEAK = """
import time, numpy as np, pandas as pd
frame = pd.DataFrame({"a": np.arange(100_000.0), "b": 1.0})
history, start = [], time.monotonic()
while time.monotonic() < start + 6:
    history.append(frame.copy()[:3])  # here
    total = (frame * 2).sum()
    time.sleep(0.05)
"""

POLARS = """
import polars as pl
frame = pl.select(x=pl.int_range(1_000_000)).lazy()
big = frame.join(pl.LazyFrame({"y": range(20)}), how="cross").collect()  # here
print(f"size={big.estimated_size()}")
"""


@pytest.fixture
def python():
    found = CONDA.parent / "real" / "libraries" / "bin" / "python"
    return found if found.exists() else unavailable(f"{found}; run scripts/install-conda real")


def test_a_numpy_temporary(pyweft, backend, python):
    capture = record_source(pyweft, backend, python, TEMPORARY)
    size = 2000 * 2000 * (3 + 1) * 8
    assert marked_line(capture, "peak")["total_bytes"] == pytest.approx(size, rel=0.03)
    assert marked_line(capture, "touched")["total_bytes"] == pytest.approx(size, rel=0.25)


def test_a_pandas_leak(pyweft, backend, python):
    capture = record_source(pyweft, backend, python, LEAK)
    assert marked_line(capture, "growing")["bytes_per_second"] > 2e6
    assert "keeps growing" in capture.result.stderr


def test_a_polars_job(pyweft, backend, python):
    """Its allocator is private, and its threads have no Python frames."""
    capture = record_source(pyweft, backend, python, POLARS)
    assert marked_line(capture, "touched")["total_bytes"] > 0.8 * capture.told("size")
