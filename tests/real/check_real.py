"""`make check-real`: large libraries, from conda-forge and Debian, recorded with no flags."""

import os
import subprocess
from pathlib import Path

import pytest
from real_programs import MARK, Program, check

CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "pyweft"
PYTHON = CACHE / "real" / "libraries" / "bin" / "python"

PROGRAMS = {
    "pandas": Program(
        """
import numpy as np, pandas as pd
days = pd.Series(pd.date_range("2020", periods=900, freq="h").strftime("%d/%m/%Y %H:%M"))
text = pd.Series(np.tile(days, 400))
frame = pd.DataFrame({"a": np.arange(120_000) / 7, "b": 1})
""",
        [
            "frame.to_csv('/dev/null')",
            f"[pd.to_datetime(text, format='%d/%m/%Y %H:%M', cache=False) for _ in 'abc']{MARK}",
        ],
    ),
    "polars": Program(
        """
import numpy as np, polars as pl
frame = pl.DataFrame({"x": np.random.default_rng(1).random(4_000_000)})
""",
        [
            "frame.sort('x')",
            f"frame.select(pl.col('x').cast(pl.String).str.replace_all('[1-4]+', '')){MARK}",
        ],
    ),
    "scikit-learn": Program(
        """
import numpy as np
from sklearn.cluster import KMeans
from sklearn.ensemble import RandomForestRegressor
x = np.random.default_rng(1).random((10_000, 16))
""",
        [
            "KMeans(40, n_init=4, max_iter=40, random_state=1).fit(x)",
            f"RandomForestRegressor(40).fit(x, x.sum(1)){MARK}",
        ],
    ),
    "pytorch": Program(
        """
import torch
x, layer = torch.rand(4000, 2000), torch.nn.Linear(2000, 2000)
""",
        ["x.sort()", f"[layer(x).sum().backward() for _ in range(6)]{MARK}"],
    ),
    "numba": Program(
        """
import numba, numpy as np
from kernels import total
values = np.random.default_rng(1).random(1_000_000)
""",
        ["total(values, 1)", f"total(values, 100){MARK}"],
    ),
    "mypy": Program(
        """
from mypy import api
options = ["--cache-dir", "/dev/null", "-c"]
""",
        [f"api.run([*options, 'import asyncio, unittest']){MARK}"],
    ),
    "django": Program(
        """
import django
from django.conf import settings
settings.configure(DATABASES={"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": ":memory:"}}, INSTALLED_APPS=["django.contrib.contenttypes", "django.contrib.auth"])
django.setup()
from django.contrib.auth.models import User
from django.core.management import call_command
call_command("migrate", verbosity=0)
""",  # noqa: E501
        [
            "User.objects.bulk_create(User(username=str(n)) for n in range(4000))",
            f"[User.objects.get(username=str(n)) for n in range(4000)]{MARK}",
        ],
    ),
}

KERNELS = """
import math, numba
@numba.njit
def total(values, rounds):
    result = 0.0
    for _ in range(rounds):
        for value in values:
            result += math.sin(value + result)
    return result
"""

EXTENSION = """
#include <pybind11/pybind11.h>
static double series(long count) {
    double sum = 0;
    for (long i = 1; i < count; i++) sum += 1 / (sum + i);
    return sum;
}
PYBIND11_MODULE(series, module) { module.def("series", &series); }
"""


@pytest.mark.parametrize("name", PROGRAMS)
def test_library(pyweft, tmp_path, name):
    installed = tmp_path / "site-packages"
    installed.mkdir()
    (installed / "kernels.py").write_text(KERNELS)
    variables = {**os.environ, "PYTHONPATH": str(installed)}
    check(pyweft, PYTHON, PROGRAMS[name], env=variables)


def test_pybind11(pyweft, python, tmp_path):
    (tmp_path / "series.cpp").write_text(EXTENSION)
    build = ["g++", "-O1", "-shared", "-fPIC", python.include_flag, "series.cpp", "-o", "series.so"]
    subprocess.run(build, cwd=tmp_path, check=True)
    lines = ["series(40_000_000)", f"series(150_000_000){MARK}"]
    check(pyweft, python, Program("from series import series", lines))
