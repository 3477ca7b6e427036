"""Real Django and pandas against their interpreter's own account. `make check-heap` runs this."""

import pytest

from support import unavailable
from support.heaps import compare_with_interpreter
from support.interpreters import CONDA, VERSIONS

# conda-forge has no pandas for these.
WITHOUT_PANDAS = ["3.13t", "3.15"]


@pytest.mark.parametrize(
    ("version", "library"),
    [(version, "django") for version in VERSIONS]
    + [(version, "pandas") for version in VERSIONS if version not in WITHOUT_PANDAS],
)
def test_counts_sizes_and_edges_are_the_interpreters(pyweft, processes, version, library):
    python = CONDA.parent / "heap" / version / "bin" / "python"
    if not python.exists():
        unavailable(f"{python}; make check-heap installs it")
    found = compare_with_interpreter(pyweft, processes, python, library)
    assert found["wrong"] == {}
    assert found["tracked"] > 40_000
