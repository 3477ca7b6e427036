"""The wheel and the .deb work where they are put. `make check-installs` tries clean systems."""

import platform
import re
import runpy
import shutil
import subprocess
import sys
import zipfile

import pytest

from support import ROOT, need_command, on_pythons, workload
from support.processes import environment
from support.pyweft import Pyweft

BACKEND = ROOT / "packaging" / "build_backend.py"


def make(pyweft_path, directory, *command):
    need_command("dpkg-shlibdeps")
    path = subprocess.check_output([*command, pyweft_path.parent, directory], text=True)
    return path.strip()


@pytest.fixture(scope="module")
def wheel(pyweft_path, tmp_path_factory):
    return make(pyweft_path, tmp_path_factory.mktemp("wheel"), sys.executable, BACKEND)


@pytest.fixture(scope="module")
def deb(pyweft_path, tmp_path_factory):
    return make(pyweft_path, tmp_path_factory.mktemp("deb"), ROOT / "packaging" / "build-deb")


def assert_works(processes, prefix, python, **variables):
    pyweft = Pyweft(prefix / "bin" / "pyweft", processes)
    assert "spin" in pyweft.record(python, workload("steady"), 0.1).functions()
    pyweft.output("trace", "--", python, workload("steady"), 0.01)
    assert pyweft.capture().functions()["spin"]["calls"] == 1
    program = "from pyweft._command import executable; print(executable())"
    found = processes.run(python, "-c", program, env=environment(PYWEFT="", **variables))
    assert found.stdout == f"{pyweft.path}\n", found.stderr


@on_pythons("3.8", "3.14t")
def test_one_wheel_serves_every_python(processes, python, wheel, tmp_path):
    prefix = tmp_path / "a venv"
    assert processes.run(python, "-m", "venv", "--without-pip", prefix).returncode == 0
    pip = [python, "-m", "pip", "--python", prefix / "bin" / "python", "install", "--no-index"]
    result = processes.run(*pip, wheel)
    assert result.returncode == 0, result.stderr
    assert_works(processes, prefix, prefix / "bin" / "python")


@pytest.mark.parametrize(
    ("call", "libraries", "tag"),
    [
        ("getrandom(0, 0, 0)", [], "manylinux_2_25"),
        ("gettid()", [], "manylinux_2_30"),
        ("elf_version(0)", ["-lelf"], "linux"),
    ],
)
def test_the_tag_comes_from_what_the_files_need(tmp_path, call, libraries, tag):
    source = f"long getpid(), {call.partition('(')[0]}(); long f() {{ return getpid() + {call}; }}"
    command = ["cc", "-w", "-shared", "-fPIC", "-xc", "-", "-o", tmp_path / "f.so", *libraries]
    subprocess.run(command, input=source, text=True, check=True)
    platform_tag = runpy.run_path(str(BACKEND))["platform_tag"]
    assert platform_tag(tmp_path) == f"{tag}_{platform.machine()}"


def list_symbols(*arguments):
    return subprocess.check_output(["nm", "--dynamic", *arguments], text=True)


def test_the_wheels_glibc_has_every_function_that_is_called(pyweft_path):
    """Otherwise `make package` would fail. Use syscall(), or add to packaging/old_glibc.h."""
    loaded = subprocess.check_output(["ldd", pyweft_path], text=True)
    glibc = list_symbols(*re.findall(r"/\S+/(?:lib[cm]\.so\.6|ld-linux\S+)", loaded))
    old = {name for name, minor in re.findall(r"(\w+)@+GLIBC_2\.(\d+)", glibc) if int(minor) <= 28}
    old |= {"stat", "lstat", "fstat", "fstatat"}  # which were inline functions
    supplied = (ROOT / "packaging" / "old_glibc.h").read_text()
    old |= set(re.findall(r"static inline \w+ (\w+)", supplied))
    ours = list_symbols(pyweft_path, *pyweft_path.parent.glob("libpyweft-*.so"))
    called = set(re.findall(r" U (\w+)@GLIBC", ours))
    assert "malloc" in called and called - old == set()


def test_the_wheel_has_the_manual_and_metadata_that_an_index_takes(wheel):
    with zipfile.ZipFile(wheel) as archive:
        paths = {name.rpartition("/")[2]: name for name in archive.namelist()}
        assert archive.read(paths["METADATA"]).startswith(b"Metadata-Version: 2.2\n")
    assert {"LICENSE", "py.typed", "pyweft-record.1", "_pyweft"} <= set(paths)


def test_the_debs_tree_can_be_moved(deb, processes, python, tmp_path):
    assert "libbpf1" in processes.run("dpkg-deb", "--field", deb, "Depends").stdout
    assert processes.run("dpkg-deb", "--extract", deb, "root").returncode == 0
    prefix = tmp_path / "elsewhere"
    shutil.move(tmp_path / "root" / "usr", prefix)
    assert_works(processes, prefix, python, PYTHONPATH=prefix / "lib/python3/dist-packages")


@pytest.mark.parametrize(
    ("package", "unpack", "modules"),
    [
        ("wheel", [sys.executable, "-m", "zipfile", "--extract"], "."),
        ("deb", ["dpkg-deb", "--extract"], "usr/lib/python3/dist-packages"),
    ],
    ids=["wheel", "deb"],
)
def test_pytest_finds_the_plugin(request, pyweft, processes, tmp_path, package, unpack, modules):
    assert processes.run(*unpack, request.getfixturevalue(package), "root").returncode == 0
    (tmp_path / "test_one.py").write_text("def test_sum():\n    assert sum(range(10**6))\n")
    variables = environment(PYWEFT=pyweft.path, PYTHONPATH=tmp_path / "root" / modules)
    result = processes.run(sys.executable, "-m", "pytest", "--pyweft", "test_one.py", env=variables)
    assert result.returncode == 0, result.stderr
    assert "test_one.py::test_sum" in pyweft.output("report", "--by", "span")


def test_no_library_is_taken_from_the_working_directory(pyweft_path, processes, tmp_path):
    for name in ["libc.so.6", "libdw.so.1"]:
        (tmp_path / name).write_text("The dynamic linker would refuse this, if it looked here.")
    result = processes.run(pyweft_path, "--version", cwd=tmp_path)
    assert (result.returncode, result.stderr) == (0, "")
