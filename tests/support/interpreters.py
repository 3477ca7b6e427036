"""The interpreter matrix.

An interpreter is named `system`, `system-dbg`, `pyenv-VERSION` or as in scripts/conda.txt. With
`-shared` after it, it is that interpreter's libpython under a small launcher; with `-stripped`, a
stripped copy of its executable.
"""

from __future__ import annotations

import json
import os
import re
import shutil
import subprocess
from dataclasses import dataclass, replace
from pathlib import Path

from support import IN_CI, unavailable

CACHES = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
CONDA = CACHES / "pyweft" / "pythons"
PYENV = Path(os.environ.get("PYENV_ROOT") or Path.home() / ".pyenv") / "versions"
SYSTEM = {"system": Path("/usr/bin/python3"), "system-dbg": Path("/usr/bin/python3-dbg")}


def _pyenv_names():
    """CI leaves these out, so that its result does not depend on the machine."""
    found = sorted(os.listdir(PYENV)) if os.access(PYENV, os.R_OK) and not IN_CI else []
    return [f"pyenv-{name}" for name in found if re.fullmatch(r"3\.([89]|1[0-5])\.\d+t?", name)]


VERSIONS = ["3.8", "3.9", "3.10", "3.11", "3.12", "3.13", "3.13t", "3.14", "3.14t", "3.15"]
INSTALLED = [*SYSTEM, *VERSIONS, *_pyenv_names()]
EVERY = [*INSTALLED, "3.8-shared", "3.12-shared", "3.14t-shared", "3.10-stripped", "3.14-stripped"]
# One of each way in which CPython links its frames to each other and to the C stack.
SPREAD = ["3.8", "3.10", "system", "3.12", "3.14t", "3.15"]
UNSUPPORTED = "3.7"

PROBE = """
import json, platform, sys, sysconfig
print(json.dumps([platform.python_version(), sys.base_prefix, sysconfig.get_path("include")]
    + sysconfig.get_config_vars("LIBDIR", "MULTIARCH", "LDVERSION", "Py_GIL_DISABLED")))
"""


@dataclass(frozen=True)
class Interpreter:
    """It can stand for its own path in a command."""

    name: str
    path: Path
    release: str  # as pyweft prints it: 3.13.1, or 3.14.0t
    prefix: Path
    include: Path
    library_paths: tuple[Path, ...]

    def __fspath__(self):
        return str(self.path)

    @property
    def version(self):
        return tuple(map(int, self.release.split(".")[:2]))

    @property
    def libpython(self):
        found = [path for path in self.library_paths if path.exists()]
        return found[0] if found else unavailable(f"a shared libpython for {self.name}")

    @property
    def include_flag(self):
        if not (self.include / "Python.h").exists():
            unavailable(f"the headers of {self.name}")
        return f"-I{self.include}"

    @property
    def link_flags(self):
        return (str(self.libpython), f"-Wl,-rpath,{self.libpython.parent}")

    @property
    def thread_root(self):
        """The Python frames above the target of a `threading.Thread`."""
        names = ["Thread._bootstrap", "Thread._bootstrap_inner", "Thread.run"]
        return [self.qualified(name) for name in names]

    def qualified(self, name):
        """What a function is called in a stack: qualified names came with 3.11."""
        return name if self.version >= (3, 11) else name.rpartition(".")[2]


class Interpreters:
    def __init__(self, compiler, directory):
        self._compiler = compiler
        self._directory = directory
        self._known = {}

    def get(self, name):
        if name not in self._known:
            base, _, variant = name.rpartition("-")
            derived = variant in ("shared", "stripped")
            self._known[name] = self._derive(self.get(base), variant) if derived else _probe(name)
        return self._known[name]

    def _derive(self, base, variant):
        name = f"{base.name}-{variant}"
        path = self._directory / name / "bin" / "python"
        path.parent.mkdir(parents=True, exist_ok=True)
        if variant == "shared":
            shutil.copy(self._compiler.program("launcher", *base.link_flags), path)
        else:
            subprocess.run(["strip", "-o", path, base.path], check=True)
        # As in a virtual environment, this leads the copy to the standard library.
        (path.parents[1] / "pyvenv.cfg").write_text(f"home = {base.path.parent}\n")
        return replace(base, name=name, path=path)


def _probe(name):
    if name in SYSTEM:
        path = SYSTEM[name]
    elif name.startswith("pyenv-"):
        path = PYENV / name.partition("-")[2] / "bin" / "python"
    else:
        path = CONDA / name / "bin" / "python"
    if not os.access(path, os.X_OK):
        unavailable(f"Python {name}; scripts/install-conda installs the matrix")
    facts = json.loads(subprocess.check_output([path, "-c", PROBE]))
    version, prefix, include, libdir, multiarch, abi_version, free_threaded = facts
    library = f"libpython{abi_version}.so.1.0"
    return Interpreter(
        name=name,
        path=path,
        release=version + ("t" if free_threaded else ""),
        prefix=Path(prefix),
        include=Path(include),
        library_paths=(Path(libdir, library), Path(libdir, multiarch or "", library)),
    )
