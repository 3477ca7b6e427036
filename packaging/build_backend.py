"""Builds pyweft's wheel: a PEP 517 back end that needs nothing from an index.

The wheel holds the Python package and the tree that `make install` makes, so one serves every
interpreter. Run as a program, for `make package`, this packs a build directory that is already
there, or with no such directory writes the source distribution.
"""

from __future__ import annotations

import base64
import csv
import hashlib
import io
import os
import re
import subprocess
import sys
import tarfile
import tempfile
import zipfile
from pathlib import Path
from typing import Iterator

ROOT = Path(__file__).resolve().parents[1]
SUMMARY = "A profiler and tracer for CPython: Python, native code and the kernel in one stack"
# What the manylinux standard lets a wheel expect of any system.
SYSTEM_LIBRARIES = re.compile(r"(libc|libm|libdl|libpthread|librt|libz|ld-linux.*)\.so")
# It is loaded only to use the system's LTTng, so it may need that.
OPTIONAL_LIBRARY = re.compile(r"liblttng-ust.*\.so")


def _version() -> str:
    match = re.search(r"project\(pyweft VERSION (\S+)", (ROOT / "CMakeLists.txt").read_text())
    assert match
    return match[1]


def _metadata() -> str:
    fields = {
        "Metadata-Version": "2.2",
        "Name": "pyweft",
        "Version": _version(),
        "Summary": SUMMARY,
        "License": "MIT",
        "Classifier": "Operating System :: POSIX :: Linux",
        "Requires-Python": ">=3.8",
        "Description-Content-Type": "text/markdown",
    }
    head = "".join(f"{key}: {value}\n" for key, value in fields.items())
    return f"{head}\n{(ROOT / 'README.md').read_text(encoding='utf-8')}"


def _output(*command: object) -> str:
    return subprocess.check_output([str(word) for word in command], text=True)


def _run(*command: object) -> None:
    if subprocess.run([str(word) for word in command]).returncode != 0:
        sys.exit(f"pyweft cannot be built: {command[0]} failed; see its message above")


def _files_under(directory: Path) -> Iterator[Path]:
    files = (path for path in directory.rglob("*") if "__pycache__" not in path.parts)
    return iter(sorted(path for path in files if path.is_file()))


def platform_tag(prefix: Path) -> str:
    """manylinux with the newest glibc that a symbol needs, unless other libraries are needed."""
    binaries = [path for path in _files_under(prefix) if path.read_bytes().startswith(b"\x7fELF")]
    headers = _output("env", "LC_ALL=C", "readelf", "--file-header", "-dV", "--wide", *binaries)
    machine = "aarch64" if re.search(r"Machine: +AArch64", headers) else "x86_64"
    needed = set(re.findall(r"Shared library: \[(.+)\]", headers)) - {p.name for p in binaries}
    minors = [int(minor) for minor in re.findall(r"Name: GLIBC_2\.(\d+)", headers)]
    if minors and all(SYSTEM_LIBRARIES.match(n) or OPTIONAL_LIBRARY.match(n) for n in needed):
        return f"manylinux_2_{max(minors)}_{machine}"
    return f"linux_{machine}"


def _contents(prefix: Path, tag: str) -> Iterator[tuple[str, bytes, int]]:
    """Each file's name in the wheel, bytes and mode."""
    stem = f"pyweft-{_version()}"
    for path in _files_under(ROOT / "python"):
        yield str(path.relative_to(ROOT / "python")), path.read_bytes(), 0o644
    for path in _files_under(prefix):
        is_command = path.parent == prefix / "bin"
        place = f"scripts/{path.name}" if is_command else f"data/{path.relative_to(prefix)}"
        yield f"{stem}.data/{place}", path.read_bytes(), 0o755 if is_command else 0o644
    wheel = f"Wheel-Version: 1.0\nGenerator: pyweft\nRoot-Is-Purelib: false\nTag: {tag}\n"
    yield f"{stem}.dist-info/WHEEL", wheel.encode(), 0o644
    yield f"{stem}.dist-info/METADATA", _metadata().encode(), 0o644
    for path in ROOT / "packaging" / "entry_points.txt", ROOT / "LICENSE":
        yield f"{stem}.dist-info/{path.name}", path.read_bytes(), 0o644


def _pack(prefix: Path, directory: Path) -> str:
    tag = f"py3-none-{platform_tag(prefix)}"
    name = f"pyweft-{_version()}-{tag}.whl"
    record = io.StringIO()
    rows = csv.writer(record, lineterminator="\n")

    with zipfile.ZipFile(directory / name, "w") as wheel:

        def add(path: str, data: bytes, mode: int) -> None:
            entry = zipfile.ZipInfo(path)
            entry.external_attr = (0o100000 | mode) << 16
            wheel.writestr(entry, data, zipfile.ZIP_DEFLATED)

        for path, data, mode in _contents(prefix, tag):
            digest = base64.urlsafe_b64encode(hashlib.sha256(data).digest()).rstrip(b"=")
            rows.writerow([path, f"sha256={digest.decode()}", len(data)])
            add(path, data, mode)
        path = f"pyweft-{_version()}.dist-info/RECORD"
        rows.writerow([path, "", ""])
        add(path, record.getvalue().encode(), 0o644)
    return name


def _write_wheel(build: Path, directory: Path) -> str:
    with tempfile.TemporaryDirectory() as prefix:
        _output("cmake", "--install", build, "--strip", "--prefix", prefix)
        return _pack(Path(prefix), directory)


def build_wheel(
    wheel_directory: str, config_settings: object = None, metadata_directory: object = None
) -> str:
    """For this machine, which has the libraries."""
    _run(ROOT / "scripts/install-packages", "--list-only", "build")
    with tempfile.TemporaryDirectory() as build:
        _run("cmake", "-S", ROOT, "-B", build)
        _run("cmake", "--build", build, "--parallel", len(os.sched_getaffinity(0)))
        return _write_wheel(Path(build), Path(wheel_directory))


def build_sdist(sdist_directory: str, config_settings: object = None) -> str:
    stem = f"pyweft-{_version()}"
    with tarfile.open(Path(sdist_directory, f"{stem}.tar.gz"), "w:gz") as archive:
        for path in _output("git", "-C", ROOT, "ls-files", "-z").rstrip("\0").split("\0"):
            archive.add(ROOT / path, f"{stem}/{path}")
        entry, metadata = tarfile.TarInfo(f"{stem}/PKG-INFO"), _metadata().encode()
        entry.size = len(metadata)
        archive.addfile(entry, io.BytesIO(metadata))
    return f"{stem}.tar.gz"


if __name__ == "__main__":
    if len(sys.argv) not in (2, 3):
        sys.exit(f"Usage: {sys.argv[0]} [BUILD-DIRECTORY] OUTPUT-DIRECTORY")
    *builds, output = map(Path, sys.argv[1:])
    print(output / (_write_wheel(builds[0], output) if builds else build_sdist(str(output))))
