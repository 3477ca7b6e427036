"""`doctor --frame-pointers` on the host's binaries, wheels, directories and processes."""

import os
import random
import shutil
import signal
import struct
import subprocess
import zipfile
from pathlib import Path

import pytest

from support import need_command, on_pythons, workload
from support.audits import audit, breakers, modules
from support.dumps import await_rest, schedules, start_standing
from support.native import SOURCES
from support.processes import assert_left_alone, environment, finish, let_run
from support.pyweft import error_line

KEEP = ["-fno-omit-frame-pointer", "-mno-omit-leaf-frame-pointer"]


@pytest.fixture
def kept(compiler):
    return compiler.library("crash_middle", *KEEP)


@pytest.fixture
def omitted(compiler):
    return compiler.library("crash_middle")


def run(pyweft, *arguments):
    return pyweft.run("doctor", "--frame-pointers", *arguments)


@on_pythons("3.15")
def test_3_15_passes(pyweft, python):
    extensions = next(python.path.resolve().parents[1].glob("lib/python3.15/lib-dynload"))
    document = audit(pyweft, python, extensions)
    assert document["passed"] and document["threshold"] == 90
    assert len(document["modules"]) == 1 + len(list(extensions.glob("*.so")))
    assert min(module["percent"] for module in document["modules"]) > 99


@on_pythons("3.13")
def test_3_13_fails(pyweft, python):
    result = run(pyweft, python)
    assert result.returncode == 1
    assert result.stderr.startswith("pyweft: 1 of 1 module is below 90%; ")
    assert "largest without: _PyEval_EvalFrameDefault, " in result.stdout
    for builder in ("setuptools", "CMake", "Meson", "CPython"):
        (line,) = (line for line in result.stdout.splitlines() if line.startswith(f"  {builder} "))
        assert all(flag in line for flag in KEEP)
    assert '  Cargo       RUSTFLAGS="-C force-frame-pointers=yes"\n' in result.stdout


@on_pythons("3.13-shared")
def test_an_interpreter_includes_its_libpython(pyweft, python):
    assert not modules(audit(pyweft, python))["libpython3.13.so.1.0"]["passed"]


def test_the_share_is_by_size_and_the_threshold_is_exact(pyweft, tmp_path):
    def size(name):
        lines = subprocess.check_output(["nm", "-S", tmp_path / "mixed.so"], text=True).splitlines()
        (found,) = (int(line.split()[1], 16) for line in lines if line.endswith(f" {name}"))
        return found

    (tmp_path / "leaf.c").write_text("int leaf(int number) { return number + 1; }")
    (tmp_path / "aligned.c").write_text(
        "void aligned(void (*use)(void *, void *), int size) {"
        " _Alignas(64) char fixed[64]; char sized[size]; use(fixed, sized); }"
    )
    middle = SOURCES / "crash_middle.c"
    for arguments in (
        [middle, "-o", "kept.o", *KEEP],
        [middle, "-o", "omitted.o", "-Dmiddle=other"],
        ["leaf.c"],
        ["aligned.c", "-mforce-drap", *KEEP],
    ):
        subprocess.run(["cc", "-O2", "-fPIC", "-c", *arguments], cwd=tmp_path, check=True)
    objects = ["kept.o", "omitted.o", "leaf.o", "aligned.o"]
    subprocess.run(["cc", "-shared", *objects, "-o", "mixed.so"], cwd=tmp_path, check=True)

    (module,) = audit(pyweft, "mixed.so")["modules"]
    keeps = size("middle") + size("aligned")
    expected = {"keeps": keeps, "omits": size("other"), "frameless": size("leaf")}
    assert {key: module["bytes"][key] for key in expected} == expected
    share = 100 * keeps / (keeps + size("other"))
    assert module["percent"] == pytest.approx(share)
    assert module["largest_without"] == ["other"]
    assert audit(pyweft, "mixed.so", "--threshold", f"{share - 0.01:.3f}")["passed"]
    assert not audit(pyweft, "mixed.so", "--threshold", f"{share + 0.01:.3f}%")["passed"]

    subprocess.run(["strip", "mixed.so"], cwd=tmp_path, check=True)
    assert audit(pyweft, "mixed.so")["modules"] == [module]


def test_the_line_for_cmake_works(pyweft, omitted, tmp_path):
    (module,) = audit(pyweft, omitted)["modules"]
    lines = [
        "cmake_minimum_required(VERSION 3.18)",
        "project(middle C)",
        module["cure"]["cmake"],
        f"add_library(middle SHARED {SOURCES / 'crash_middle.c'})",
    ]
    (tmp_path / "CMakeLists.txt").write_text("\n".join(lines))
    for arguments in (["-S.", "-Bout", "-DCMAKE_BUILD_TYPE=Release"], ["--build", "out"]):
        subprocess.run([need_command("cmake"), *arguments], cwd=tmp_path, check=True)
    assert audit(pyweft, "out/libmiddle.so")["modules"][0]["percent"] == 100


def make_wheel(path, members, method=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(path, "w", method) as wheel:
        wheel.comment = b"a comment"
        wheel.writestr("pkg/__init__.py", "")
        wheel.writestr("pkg/data.txt", "text " * 10000)
        for name, source in members.items():
            wheel.write(source, name)
    return path


@pytest.mark.parametrize("form", ["deflated", "stored", "zip64"])
def test_a_wheel_is_read_in_place(pyweft, kept, omitted, tmp_path, monkeypatch, form):
    if form == "zip64":
        monkeypatch.setattr(zipfile, "ZIP64_LIMIT", 10)
    method = zipfile.ZIP_STORED if form == "stored" else zipfile.ZIP_DEFLATED
    members = {"pkg/_fast.abi3.so": kept, "pkg.libs/libslow-1a2b.so.3": omitted}
    wheel = make_wheel(tmp_path / "pkg.whl", members, method)
    assert (b"PK\6\6" in wheel.read_bytes()) == (form == "zip64")
    assert [(m["path"], m["percent"]) for m in audit(pyweft, "pkg.whl")["modules"]] == [
        ("pkg.whl/pkg/_fast.abi3.so", 100),
        ("pkg.whl/pkg.libs/libslow-1a2b.so.3", 0),
    ]
    assert audit(pyweft, "pkg.whl", "--exclude", "*.libs/*")["passed"]
    assert os.listdir(tmp_path) == ["pkg.whl"]


def test_a_pure_wheel_passes(pyweft, tmp_path):
    result = run(pyweft, make_wheel(tmp_path / "pure.whl", {}))
    assert (result.returncode, result.stdout) == (0, "There is no native code to audit.\n")


def test_a_damaged_wheel_never_passes(pyweft, omitted, tmp_path):
    wheel = make_wheel(tmp_path / "pkg.whl", {"pkg/a.so": omitted}, zipfile.ZIP_STORED)
    whole = wheel.read_bytes()
    at = whole.index(b"\x7fELF") + 2000
    wheel.write_bytes(whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :])
    assert "does not match its checksum" in error_line(run(pyweft, wheel), 1)
    whole = make_wheel(wheel, {"pkg/a.so": omitted}).read_bytes()
    for size in (0, 10, len(whole) // 2, len(whole) - 15):
        wheel.write_bytes(whole[:size])
        assert "its list of files is missing" in error_line(run(pyweft, wheel), 1)
    chance = random.Random(1)
    for _ in range(30):
        data = bytearray(whole)
        data[-chance.randrange(1, 210)] ^= 1 << chance.randrange(8)  # in the list of files
        wheel.write_bytes(data)
        result = run(pyweft, wheel)
        assert result.returncode == 1 and len(result.stderr.splitlines()) == 1
    make_wheel(wheel, {"pkg/a.so": omitted}, zipfile.ZIP_BZIP2)
    assert "is compressed by method 12" in error_line(run(pyweft, wheel), 1)


@on_pythons("3.15")
def test_a_virtual_environment(pyweft, processes, python, kept, omitted, tmp_path):
    assert processes.run(python, "-m", "venv", "--without-pip", "env").returncode == 0
    packages = tmp_path / "env" / "lib" / "python3.15" / "site-packages"
    shutil.copy(kept, packages / "good.so")
    (packages / "alias.so").symlink_to("good.so")
    (packages / "broken").symlink_to("absent")
    (packages / "loop").symlink_to("..")
    os.mkfifo(packages / "pipe")
    subprocess.run(["objcopy", "--only-keep-debug", omitted, packages / "a.debug"], check=True)
    document = audit(pyweft, "env")
    assert document["passed"] and list(modules(document)) == ["python", "good.so"]

    (packages / "vendor").mkdir()
    make_wheel(packages / "vendor" / "bad.whl", {"bad.so": omitted})
    document = audit(pyweft, "env")
    assert [name for name, each in modules(document).items() if not each["passed"]] == ["bad.so"]
    for excluded in ("vendor", "bad.so", "*/vendor/*.whl"):
        assert audit(pyweft, "env", "--exclude", excluded)["passed"]


def start_waiting(processes, python, compiler, *flags):
    extension = compiler.library("weave", python.include_flag, *flags)
    variables = environment(PYTHONPATH=extension.parent)
    process = processes.start_ready(python, workload("audited"), "wait", env=variables)
    await_rest(process.pid)
    return process


def between_evals(stack):
    """The frames from the interpreter's call of the extension to the extension's call of it."""
    first, last = (i for i, f in enumerate(stack["frames"]) if "EvalFrameDefault" in f["name"])
    return stack["frames"][first : last + 1]


@on_pythons("3.15")
def test_the_extension_that_breaks_the_chain_is_named(pyweft, processes, python, compiler):
    process = start_waiting(processes, python, compiler)
    document = audit(pyweft, "-p", process.pid)
    assert modules(document)["python3.15"]["passed"] and not modules(document)["weave.so"]["passed"]
    (walked,) = document["processes"]
    assert set(breakers(walked)) - {"libc.so.6"} == {"weave.so"}
    frames = between_evals(walked["stacks"][0])
    assert [(f["name"], f["found"], f["breaks"]) for f in frames if f["class"] == "other"] == [
        ("weave_call", True, True),
        ("variable_frame", False, False),  # its array makes it keep one
        ("large_frame", True, True),
    ]
    assert {Path(f["module"]).name for f in frames if f["class"] == "python"} == {"python3.15"}

    text = run(pyweft, "-p", process.pid, "-v").stdout
    assert "/weave.so breaks the chain in 1 stack, as at large_frame\n" in text
    assert "\n    found  other   large_frame  weave.so  breaks the chain\n" in text
    assert_left_alone(process.pid)
    assert finish(process, "\n").stdout == "done\n"


@on_pythons("3.15")
def test_a_whole_chain_passes(pyweft, processes, python, compiler):
    process = start_waiting(processes, python, compiler, *KEEP)
    document = audit(pyweft, "-p", process.pid, "--exclude", "lib*", "--exclude", "ld-*")
    assert document["passed"]
    (walked,) = document["processes"]
    assert set(breakers(walked)) <= {"libc.so.6"}
    assert all(frame["found"] for frame in between_evals(walked["stacks"][0]))


@on_pythons("3.13", "3.15")
def test_blocked_threads_are_not_woken_and_read_as_when_stopped(pyweft, processes, python):
    def stacks():
        (walked,) = audit(pyweft, "-p", process.pid)["processes"]
        assert walked["walked"] == 8
        return walked["stacks"]

    process = start_standing(processes, python)
    before = schedules(process.pid)
    blocked = stacks()
    assert schedules(process.pid) == before
    os.kill(process.pid, signal.SIGSTOP)  # which lets their registers be read
    await_rest(process.pid, "T")
    assert stacks() == blocked


@on_pythons("3.15")
def test_jit_frames_are_a_class_and_keep_the_chain(pyweft, processes, python):
    variables = environment(PYTHON_JIT=1)
    process = processes.start_ready(python, workload("audited"), "jit", env=variables)
    let_run(process.pid, 0.1)
    (walked,) = audit(pyweft, "-p", process.pid)["processes"]
    assert walked["classes"]["jit"]["found"] == walked["classes"]["jit"]["frames"] > 0
    assert set(breakers(walked)) <= {"libc.so.6"}
    for stack in walked["stacks"]:
        names = [frame["name"] for frame in stack["frames"]]
        assert all(frame["found"] for frame in stack["frames"][names.index("Py_BytesMain") :])


def test_mistakes_get_one_line(pyweft, omitted, tmp_path):
    assert "name what to audit" in error_line(run(pyweft), 2)
    assert "a percentage" in error_line(run(pyweft, omitted, "--threshold", "101"), 2)
    assert "need --frame-pointers" in error_line(pyweft.run("doctor", "--threshold", "50"), 2)
    assert "No such file" in error_line(run(pyweft, "absent"), 1)
    assert "no such process" in error_line(run(pyweft, "-p", 2**22 + 1), 1)
    (tmp_path / "script").write_text("#!/bin/sh\n")
    os.mkfifo(tmp_path / "pipe")
    for name in ("script", "pipe"):
        assert "is not an ELF file or a wheel" in error_line(run(pyweft, name), 1)

    whole = omitted.read_bytes()
    (tmp_path / "cut.so").write_bytes(whole[: len(whole) // 2])
    for name in ("cut.so", "."):
        assert "cut.so is cut short" in error_line(run(pyweft, name), 1)
    (tmp_path / "cut.so").write_bytes(whole[:18] + struct.pack("<H", 8) + whole[20:])  # EM_MIPS
    assert "unknown kind of processor" in error_line(run(pyweft, "cut.so"), 1)
    result = run(pyweft, ".", omitted, "--threshold", "0")
    assert result.returncode == 0 and "and is left out" in result.stderr


@pytest.mark.parametrize("kind", ["mips", "mach-o"])
def test_a_wheel_that_cannot_be_read_does_not_pass(pyweft, kept, tmp_path, kind):
    whole = kept.read_bytes()
    start = whole[:18] + struct.pack("<H", 8) if kind == "mips" else b"\xcf\xfa\xed\xfe" * 5
    with zipfile.ZipFile(tmp_path / "other.whl", "w") as wheel:
        wheel.writestr("other/fast.so", start + whole[20:])
    result = run(pyweft, "other.whl")
    assert result.returncode == 1
    assert "fast.so" in result.stderr and "none of the native code" in result.stderr


def test_a_file_without_sections_is_judged_alike(pyweft, processes, kept, omitted):
    for library, status in ((kept, 0), (omitted, 1)):
        processes.run(need_command("llvm-strip"), "--strip-sections", library, "-o", "bare.so")
        assert run(pyweft, "bare.so", "--threshold", "50").returncode == status
