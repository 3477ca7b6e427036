"""`dump -c` and the audit on real stacks of six architectures, from programs under qemu-user."""

import os
import random
import re
import shutil
import signal
import struct
import subprocess
from pathlib import Path
from typing import NamedTuple

import pytest

from support import line_of, on_pythons
from support.architectures import (
    AARCH64,
    ARM,
    PPC64LE,
    RISCV64,
    S390X,
    X86_64,
    Architecture,
    await_core,
    build_chain,
    build_middle,
    crash,
    start_emulated,
)
from support.audits import audit, breakers, modules
from support.dumps import (
    NAMES,
    STANDING,
    dump_json,
    dump_threads,
    names,
    python_frames,
    start_standing,
)
from support.native import SOURCES
from support.pyweft import error_line

OMIT = ["-fomit-frame-pointer"]
KEEP = ["-fno-omit-frame-pointer"]
TABLES = ["-fasynchronous-unwind-tables"]
CRASHING = ["main", "outer", "middle", "inner", "crash"]
WAITING = ["worker", "middle", "park"]
EVAL = "_PyEval_EvalFrameDefault"


class Build(NamedTuple):
    arch: Architecture
    compiler: str
    layout: str
    always: tuple = ()  # flags
    keep: tuple = ()  # in place of those that the audit gives
    omit: tuple = tuple(OMIT)


BUILDS = {
    "x86-64": Build(X86_64, "gcc", "rbp"),
    "aarch64": Build(AARCH64, "gcc", "x29"),
    "aarch64-clang": Build(AARCH64, "clang", "x29"),
    "aarch64-signed": Build(AARCH64, "gcc", "x29", ("-mbranch-protection=pac-ret",)),
    "arm": Build(ARM, "gcc", "r11, as gcc", ("-marm",)),
    "arm-exidx": Build(ARM, "gcc", "r11, as gcc", ("-marm", *TABLES)),
    "arm-dwarf": Build(ARM, "gcc", "r11, as gcc", ("-g",)),
    "arm-clang": Build(ARM, "clang", "r11, as clang"),
    "arm-clang-exidx": Build(ARM, "clang", "r11, as clang", tuple(TABLES)),
    "thumb-clang": Build(ARM, "clang", "r7, as clang", ("-mthumb",), tuple(KEEP)),
    "thumb-clang-exidx": Build(ARM, "clang", "r7, as clang", ("-mthumb", *TABLES), tuple(KEEP)),
    "s390x": Build(S390X, "gcc", "back chain", omit=()),
    "riscv64": Build(RISCV64, "gcc", "s0"),
    "riscv64-dwarf": Build(RISCV64, "gcc", "s0", tuple(TABLES)),
}


def own_names(frames):
    """Those of the test's own sources. The C library's differ with its symbols."""
    own = {"crash_chain", "libmiddle.so"}
    return [f["name"] for f in frames if Path(f.get("module", "")).name in own]


def dump_core(pyweft, arch, core):
    options = ["--frames", "all", "--sysroot", arch.libraries]
    (process,) = dump_json(pyweft, "-c", core, *options)
    assert process["signal"] == signal.SIGSEGV
    for thread in process["threads"]:
        assert "gap" not in [frame["kind"] for frame in thread["frames"]], names(thread)
    return process["threads"]


def assert_dump(pyweft, arch, core, crashing=CRASHING):
    first, second = dump_core(pyweft, arch, core)
    start = [] if arch is PPC64LE else ["_start"]  # there it leaves by a jump
    assert own_names(first["frames"]) == [*start, *crashing]
    assert first["state"] == "cpu"
    assert own_names(second["frames"]) == WAITING
    assert len(second["frames"][: names(second).index("worker")]) == 2  # clone and start_thread
    assert (second["state"], second["syscall"]) == ("blocked", "futex")
    assert second["lock_owner"] == first["tid"]
    return first


def audit_core(pyweft, arch, core):
    """The audit, and the frames of the thread that crashed by their names."""
    document = audit(pyweft, core, "--sysroot", arch.libraries)
    (process,) = document["processes"]
    assert [stack["reaches_root"] for stack in process["stacks"]] == [True, True]
    return document, {frame["name"]: frame for frame in process["stacks"][0]["frames"]}


def found(frames):
    return [name for name in CRASHING if frames[name]["found"]]


@pytest.mark.parametrize("build", BUILDS.values(), ids=BUILDS)
def test_stacks_with_and_without_the_flags(pyweft, processes, tmp_path, build):
    arch, compiler = build.arch, build.arch.compiler(build.compiler)

    # Without them, the tables still give the stacks, and the audit says which flags to add.
    build_middle(tmp_path, compiler, [*build.always, *build.omit])
    program = build_chain(tmp_path, arch, compiler, [*build.always, *build.omit])
    core = crash(processes, arch, program)
    assert_dump(pyweft, arch, core)
    document, frames = audit_core(pyweft, arch, core)
    library = modules(document)["libmiddle.so"]
    assert (library["processor"], library["percent"]) == (arch.name, 0)
    assert library["largest_without"] == ["middle"]
    assert not modules(document)["crash_chain"]["passed"]
    assert found(frames) != CRASHING
    flags = [*build.always, *(build.keep or library["cure"]["flags"].split())]

    # With them in the program alone, the library in the middle is what breaks the chain.
    build_chain(tmp_path, arch, compiler, flags)
    core = crash(processes, arch, program)
    assert_dump(pyweft, arch, core)
    document, frames = audit_core(pyweft, arch, core)
    assert [name for name in CRASHING if frames[name]["breaks"]] == ["middle"]
    assert not frames["outer"]["found"]
    assert breakers(document["processes"][0])["libmiddle.so"]["function"] == "middle"
    assert modules(document)["crash_chain"]["percent"] == 100

    build_middle(tmp_path, compiler, flags)
    core = crash(processes, arch, program)
    assert_dump(pyweft, arch, core)
    document, frames = audit_core(pyweft, arch, core)
    assert found(frames) == CRASHING
    for name in ("crash_chain", "libmiddle.so"):
        module = modules(document)[name]
        assert (module["percent"], module["layout"]) == (100, build.layout)


@pytest.mark.parametrize("flags", [OMIT, KEEP, ["-fno-asynchronous-unwind-tables"]], ids=" ".join)
def test_ppc64le_always_has_its_back_chain(pyweft, processes, tmp_path, flags):
    build_middle(tmp_path, PPC64LE.compiler(), flags)
    program = build_chain(tmp_path, PPC64LE, PPC64LE.compiler(), KEEP if flags == KEEP else OMIT)
    core = crash(processes, PPC64LE, program)
    assert_dump(pyweft, PPC64LE, core)
    document, _ = audit_core(pyweft, PPC64LE, core)
    assert document["passed"]
    assert document["processes"][0]["whole"] == 2


@pytest.mark.parametrize("source", [[], TABLES, ["-g"]], ids=["prologues", "exidx", "dwarf"])
def test_gccs_thumb_is_unwound_but_cannot_be_walked(pyweft, processes, tmp_path, source):
    flags = ["-mthumb", *KEEP, *source]
    library = build_middle(tmp_path, ARM.compiler(), flags)
    core = crash(processes, ARM, build_chain(tmp_path, ARM, ARM.compiler(), flags))
    thread = assert_dump(pyweft, ARM, core)
    assert thread.get("inferred", False) == (not source)
    document, frames = audit_core(pyweft, ARM, core)
    assert found(frames) != CRASHING
    assert modules(document)["libmiddle.so"]["functions"]["unwalkable"] == 1
    text = pyweft.run("doctor", "--frame-pointers", library).stdout
    assert "gcc's Thumb code, whose frame pointers cannot be walked" in text
    assert "gcc, clang  -fno-omit-frame-pointer -marm\n" in text


@pytest.mark.parametrize(
    ("arch", "flags"),
    [
        (X86_64, KEEP),
        (AARCH64, KEEP),
        (ARM, [*KEEP, "-marm"]),
        (S390X, ["-mbackchain"]),
        (PPC64LE, []),
        (RISCV64, KEEP),
    ],
    ids=lambda value: getattr(value, "name", ""),
)
def test_a_handler_on_its_own_stack_has_lines(pyweft, processes, tmp_path, arch, flags):
    build_middle(tmp_path, arch.compiler(), [*flags, "-g"])
    program = build_chain(tmp_path, arch, arch.compiler(), [*flags, "-g"])
    core = crash(processes, arch, program, "handler")
    thread = assert_dump(pyweft, arch, core, [*CRASHING[:-1], "on_signal", "crash"])
    lines = {frame["name"]: frame.get("line") for frame in thread["frames"]}
    assert lines["crash"] == line_of(SOURCES / "crash_chain.c", "*nowhere = depth")
    assert lines["middle"] == line_of(SOURCES / "crash_middle.c", "return next(")
    _, frames = audit_core(pyweft, arch, core)
    assert frames["on_signal"]["found"]
    assert not any(frames[name]["breaks"] for name in ("on_signal", *CRASHING))


@pytest.mark.parametrize(
    ("arch", "flags"),
    [(ARM, ["-mthumb"]), (ARM, ["-marm"]), (RISCV64, [])],
    ids=["thumb", "arm", "riscv64"],
)
def test_stripped_code_without_tables_has_the_same_frames(pyweft, processes, tmp_path, arch, flags):
    build_middle(tmp_path, arch.compiler(), flags)
    program = build_chain(tmp_path, arch, arch.compiler(), flags)
    core = crash(processes, arch, program)
    command = [f"{arch.triple}-nm", "-n", "--defined-only", program]
    rows = map(str.split, subprocess.check_output(command, text=True).splitlines())
    symbols = [(int(address, 16), name) for address, kind, name in rows if kind == "T"]
    subprocess.run([f"{arch.triple}-strip", program], check=True)

    def name_of(frame):
        if not frame.startswith("crash_chain+"):
            return frame
        address = int(frame.partition("+")[2], 16)
        return [name for start, name in symbols if start <= address][-1]

    threads = dump_core(pyweft, arch, core)
    first, second = (list(map(name_of, own_names(thread["frames"]))) for thread in threads)
    assert (first, second) == (["_start", *CRASHING], WAITING)


@pytest.mark.parametrize("arch", [X86_64, AARCH64], ids=lambda each: each.name)
def test_code_without_tables_is_guessed_by_its_frame_pointer(pyweft, processes, tmp_path, arch):
    no_tables = ["-fno-asynchronous-unwind-tables", "-fno-unwind-tables"]
    library = build_middle(tmp_path, arch.compiler(), [*KEEP, *no_tables])
    program = build_chain(tmp_path, arch, arch.compiler(), KEEP)
    assert assert_dump(pyweft, arch, crash(processes, arch, program))["inferred"]
    (module,) = audit(pyweft, library)["modules"]
    assert not module["passed"] and "percent" not in module
    assert module["cure"]["flags"].endswith(" -fasynchronous-unwind-tables")


def s390x_core(processes, tmp_path):
    build_middle(tmp_path, S390X.compiler(), ["-mbackchain"])
    program = build_chain(tmp_path, S390X, S390X.compiler(), ["-mbackchain"])
    return crash(processes, S390X, program)


def test_no_walk_leaves_the_stack(pyweft, processes, tmp_path):
    core = s390x_core(processes, tmp_path)
    data = bytearray(core.read_bytes())
    (count,) = struct.unpack_from(">H", data, 56)
    segments = [struct.unpack_from(">IIQQQQ", data, 64 + 56 * index) for index in range(count)]
    # The first note is the crashed thread's: its header, its status, the PSW and r0 to r14.
    (sp,) = struct.unpack_from(">Q", data, segments[0][2] + 20 + 112 + 16 + 15 * 8)

    def place(address):
        (at,) = (o + address - a for _, _, o, a, _, size in segments if 0 <= address - a < size)
        return at

    # `crash` has no frame, so this is the link of `inner`. A copy of the next frame goes elsewhere.
    (link,) = struct.unpack_from(">Q", data, place(sp))
    elsewhere = max(address for _, _, _, address, _, size in segments if size and address > link)
    data[place(elsewhere) : place(elsewhere) + 160] = data[place(link) : place(link) + 160]
    for forged in (elsewhere, sp, sp - 160, link + 1, 2**64 - 8):
        struct.pack_into(">Q", data, place(sp), forged)
        core.write_bytes(data)
        _, frames = audit_core(pyweft, S390X, core)
        assert found(frames) == ["inner", "crash"]
        assert frames["inner"]["breaks"]


@pytest.mark.parametrize("arch", [ARM, S390X], ids=lambda each: each.name)
def test_damage_is_survived(pyweft, processes, tmp_path, arch):
    library = build_middle(tmp_path, arch.compiler(), TABLES)
    core = crash(processes, arch, build_chain(tmp_path, arch, arch.compiler(), []))
    chance = random.Random(1)
    for path, span in ((core, 3000), (library, 2500)):  # the headers, notes and tables
        whole = path.read_bytes()
        for _ in range(10):
            data = bytearray(whole)
            for _ in range(12):
                data[chance.randrange(20, span)] = chance.randrange(256)
            path.write_bytes(data)
            for command in (["dump", "--no-symbolize", "-c"], ["doctor", "--frame-pointers"]):
                result = pyweft.run(*command, core, "--sysroot", arch.libraries)
                assert result.returncode in (0, 1), result.stderr
                assert all(line.startswith("pyweft: ") for line in result.stderr.splitlines())
        path.write_bytes(whole)


def test_missing_and_changed_files_are_named(pyweft, processes, tmp_path):
    core = s390x_core(processes, tmp_path)
    result = pyweft.run("dump", "-c", core, "--frames", "all")
    assert "/libc.so.6 was not found" in result.stderr and "--sysroot" in result.stderr
    assert "[native frames missing]" in result.stdout
    assert pyweft.run("doctor", "--frame-pointers", core).returncode == 1

    (tmp_path / "kept").mkdir()
    shutil.copy(tmp_path / "libmiddle.so", tmp_path / "kept")
    build_middle(tmp_path, S390X.compiler(), ["-O0"])
    options = ["-c", core, "--sysroot", S390X.libraries, "--frames", "all"]
    assert "libmiddle.so has changed since" in pyweft.run("dump", *options).stderr
    (process,) = dump_json(pyweft, *options, "--debug-dir", "kept")
    assert own_names(process["threads"][1]["frames"]) == WAITING

    with core.open("r+b") as file:
        file.seek(18)
        file.write(struct.pack(">H", 8))  # EM_MIPS
    assert "pyweft reads x86-64, AArch64, ARM," in error_line(pyweft.run("dump", "-c", core), 1)
    assert "is for a core" in error_line(pyweft.run("dump", "-p", 1, "--sysroot", "kept"), 2)


def python_core(processes, arch, root, python):
    process = start_emulated(processes, arch, root, python, "-B", STANDING)
    os.kill(process.pid, signal.SIGABRT)
    process.wait()
    return await_core(processes, process)


def woven(thread):
    """The Python frames, with the calls of the eval function that run them."""
    return [f["name"] for f in thread["frames"] if f["kind"] != "native" or f["name"] == EVAL]


def details(thread):
    def values(frame):
        pairs = ((each["name"], each["value"]) for each in frame["locals"])
        return [(name, re.sub("0x[0-9a-f]+", "", value)) for name, value in pairs]

    own = (frame for frame in python_frames(thread) if frame["file"] == str(STANDING))
    return [(frame["name"], frame["line"], values(frame)) for frame in own]


def assert_as_on_the_host(pyweft, processes, python, core, root):
    options = ["--frames", "all", "--locals", "--no-symbolize"]
    threads = dump_threads(pyweft, "-c", core, "--sysroot", root, *options)
    expected = dump_threads(pyweft, "-p", start_standing(processes, python).pid, *options)
    assert set(threads) == NAMES
    for name, thread in threads.items():
        assert woven(thread) == woven(expected[name])
        assert details(thread) == details(expected[name])
        assert (thread["state"], thread["holds_gil"]) == ("blocked", False)
    assert threads["first"]["lock"] == threads["second"]["lock"] != threads["alone"]["lock"]
    return threads


@on_pythons("system")
@pytest.mark.parametrize("arch", [AARCH64, ARM, S390X, PPC64LE], ids=lambda each: each.name)
def test_debians_python_has_the_stacks_that_it_has_here(pyweft, processes, python, arch):
    root = arch.debian_root("python3.11")
    core = python_core(processes, arch, root, root / "usr" / "bin" / "python3.11")
    threads = assert_as_on_the_host(pyweft, processes, python, core, root)

    # The native frames that have names, from the thread's last Python function in.
    inner = names(threads["größe"])
    inner = [name for name in inner[inner.index("descend") + 11 :] if "+0x" not in name]
    assert inner[: inner.index(EVAL) + 2] == [
        "PyObject_CallOneArg",
        "_PyFunction_Vectorcall",
        EVAL,
        "descend.<locals>.<lambda>",
    ]
    assert "Py_BytesMain" in names(threads["MainThread"])

    # Where Debian keeps the chain, it gives every one of the interpreter's frames too.
    document = audit(pyweft, core, "--sysroot", root)
    counts = document["processes"][0]["classes"]["python"]
    keeps = arch in (AARCH64, PPC64LE)
    assert modules(document)["python3.11"]["passed"] == keeps
    assert (counts["found"] == counts["frames"]) == keeps
    core.unlink()


@on_pythons("3.9", "3.10", "3.14")
def test_other_versions_are_read_without_a_thread_pointer(pyweft, processes, python):
    core = python_core(processes, X86_64, "/", python.path)
    assert_as_on_the_host(pyweft, processes, python, core, "/")
    core.unlink()
