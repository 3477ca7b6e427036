"""`import` reads gperftools' profiles. test_cython.py imports one from the real libprofiler."""

import json
import os
import random
import shutil
import sys

import pytest

from bench.addresses import LOAD_BIAS, gperftools_profile, maps_line, profile_of_addresses
from support.pyweft import error_line
from support.symbols import build_inlined, described, missing, tool, usual_chain, warnings


def instructions(program, *options):
    """As (function, address, text)."""
    function = None
    for line in tool("objdump", "-d", "--no-show-raw-insn", *options, program).splitlines():
        if line.endswith(">:"):
            function = line.partition("<")[2][:-2]
        elif ":\t" in line:
            address, _, text = line.partition(":\t")
            yield function, int(address, 16), text


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    return build_inlined(tmp_path_factory.mktemp("program"))


def stack_of(program):
    """Leaf first: the start of burn, and the return addresses of the usual chain."""
    code = list(instructions(program))
    stack = [next(address for function, address, _ in code if function == "burn")]
    for callee in ("*%rdi", "<across>", "<outer"):
        calls = zip(code, code[1:])
        (after,) = (b[1] for a, b in calls if "call " in a[2] and callee in a[2])
        stack.append(after)
    return [LOAD_BIAS + address for address in stack]


def profile_of(program, slot="<Q"):
    stack = stack_of(program)
    return gperftools_profile(
        [(3, stack), (1, stack), (2, stack)], maps_line(program), slot, 10_000
    )


def imported(pyweft, contents, *options):
    (pyweft.directory / "cpu.prof").write_bytes(contents)
    result = pyweft.run("import", "cpu.prof", *options)
    assert result.returncode == 0, result.stderr
    return pyweft.capture(result=result)


def assert_named(capture):
    samples = capture.samples()
    assert [sample.weight_ns for sample in samples] == [10_000_000] * 6
    samples.assert_all(lambda s: described(s.frames[:5]) == usual_chain() and s.names[5] == "burn")


def assert_unnamed(capture, count=6):
    samples = capture.samples()
    assert len(samples) == count
    assert all(frame.unnamed for sample in samples for frame in sample.frames)


@pytest.mark.parametrize("slot", ["<Q", ">Q", "<I", ">I"])
def test_each_size_and_byte_order(pyweft, program, slot):
    capture = imported(pyweft, profile_of(program, slot))
    assert_named(capture)
    assert not warnings(capture.result)
    info = capture.info()
    assert (info["backend"], info["complete"], info["rate_hz"]) == ("gperftools", True, 100)


@pytest.mark.parametrize("libc_is_there", [True, False])
def test_an_older_profilers_own_frames_are_dropped(pyweft, processes, program, libc_is_there):
    # The trampoline is what libc gives the kernel as sa_restorer. It follows a mask of 128 bytes.
    script = """if True:
        import ctypes
        action = (ctypes.c_uint64 * 19)()
        ctypes.CDLL(None).sigaction(2, None, action)
        print(action[18])
        print("".join(line for line in open("/proc/self/maps") if "libc.so" in line))
    """
    address, _, maps = processes.run(sys.executable, "-c", script).stdout.partition("\n")
    maps = maps if libc_is_there else maps.replace("/libc.so.6", "/libc-2.12.so")
    leaf, *callers = stack_of(program)
    trampoline, handler = int(address), callers[0]
    for own in ([trampoline], [trampoline, leaf], [handler, trampoline, leaf]):
        records = [(count, [leaf, *own, *callers]) for count in (3, 1, 2)]
        contents = gperftools_profile(records, maps_line(program) + maps, "<Q", 10_000)
        capture = imported(pyweft, contents)
        assert_named(capture)
        assert len(capture.samples()[0].frames) == 6


def test_a_32_bit_library(pyweft, tmp_path):
    source, library = tmp_path / "old.c", tmp_path / "old.so"
    source.write_text("int twice(int x)\n{\n    return 2 * x;\n}\n")
    tool("gcc", "-m32", "-O2", "-g", "-shared", "-nostdlib", source, "-o", library)
    _, address, _ = next(instructions(library))
    capture = imported(
        pyweft, gperftools_profile([(1, [LOAD_BIAS + address])], maps_line(library), "<I")
    )
    assert [described(s.frames) for s in capture.samples()] == [[("twice", str(source), 3, False)]]


def self_bytes(capture, *flags):
    rows = capture.functions(*flags).values()
    return {row["name"]: row["self_bytes"] for row in rows if row["self_bytes"]}


def test_a_heap_profile_of_tcmalloc(pyweft, tmp_path):
    (tmp_path / "blocks.c").write_text(
        "#include <stdlib.h>\n"
        "void *keep(void) { return malloc(3000); }\n"
        "void drop(void) { free(malloc(500)); }\n"
        "int main(void) { for (int i = 0; i < 10; i++) keep(), drop(); }\n"
    )
    program = tmp_path / "blocks"
    tool("gcc", "-g", "-fno-builtin", tmp_path / "blocks.c", "-l:libtcmalloc.so.4", "-o", program)
    pyweft.processes.run("env", "HEAPPROFILE=blocks", program)
    capture = imported(pyweft, (pyweft.directory / "blocks.0001.heap").read_bytes())
    assert not warnings(capture.result)
    assert "30.0 kB of live memory" in capture.result.stderr
    assert self_bytes(capture) == self_bytes(capture, "--mode", "peak") == {"keep": 30_000}
    assert self_bytes(capture, "--mode", "allocated") == {"keep": 30_000, "drop": 5000}


def test_a_sampled_heap_profile_is_scaled(pyweft, program):
    """A block as large as the interval is caught with a chance of 1 - 1/e."""
    record = "2: 2000 [2: 2000] @"
    text = f"heap profile: {record} heap_v2/1000\r\n{record} {stack_of(program)[1]:#x}\r\n"
    capture = imported(pyweft, f"{text}\r\nMAPPED_LIBRARIES:\r\n{maps_line(program)}".encode())
    assert not warnings(capture.result)
    assert list(self_bytes(capture).values()) == [3163]


def test_every_view_works(pyweft, program):
    capture = imported(pyweft, profile_of(program))
    assert capture.functions()["middle"]["total_ns"] == 60_000_000
    for view in (["--tree"], ["--lines"], ["--callers", "burn"]):
        assert "inner" in pyweft.output("report", *view)
    for format_name in ("folded", "flamegraph"):
        assert "inner" in pyweft.output("export", "-f", format_name)
    assert json.loads(pyweft.output("info", "--json"))["samples"] == 6


def test_the_build_placeholder(pyweft, program):
    maps = f"build={program.parent}\n" + maps_line(program).replace(str(program.parent), "$build")
    assert_named(imported(pyweft, gperftools_profile([(6, stack_of(program))], maps, "<Q", 10_000)))


@pytest.mark.parametrize("change", ["missing", "copied", "newer", "cut"])
def test_a_binary_in_doubt_is_used_only_from_a_debug_dir(pyweft, program, tmp_path, change):
    copy = tmp_path / "inlined"
    shutil.copy(program, copy)
    contents = profile_of(copy)
    if change == "newer":
        os.utime(copy, (2**32, 2**32))
    elif change == "cut":
        os.truncate(copy, 5000)
    else:
        copy.rename(tmp_path / "moved")
        if change == "copied":
            shutil.copy(program, copy)
    capture = imported(pyweft, contents)
    (warning,) = warnings(capture.result)
    assert str(copy) in warning
    assert_unnamed(capture)
    assert missing(capture, "inlined")["hidden_ns"] == 60_000_000
    assert_named(imported(pyweft, contents, "--debug-dir", program.parent))


@pytest.mark.parametrize("linking", ["-Wl,-z,lazy", "-Wl,-z,now", "-Wl,-z,ibtplt"])
def test_plt_stubs(pyweft, tmp_path, linking):
    program = build_inlined(tmp_path, "-fplt", linking)
    stubs = [(f, address) for f, address, _ in instructions(program) if f.endswith("@plt")]
    assert {name for name, _ in stubs} == {"clock_gettime@plt", "__cxa_finalize@plt"}
    capture = imported(pyweft, profile_of_addresses(program, [address for _, address in stubs]))
    assert [sample.names for sample in capture.samples()] == [[name] for name, _ in stubs]


def test_a_cut_profile_keeps_its_whole_records(pyweft, program):
    contents = profile_of(program)
    header, record = 5 * 8, 6 * 8
    for size, samples in (
        (header + record + 20, 3),
        (header + 3 * record, 6),
        (len(contents) - 3, 6),
    ):
        capture = imported(pyweft, contents[:size])
        assert "cpu.prof is cut short or damaged" in warnings(capture.result)[0]
        assert capture.info()["complete"] is False
        assert_unnamed(capture, samples)


def test_random_damage_never_crashes(pyweft, program, tmp_path):
    contents, chance = profile_of(program, "<I"), random.Random(1)
    for _ in range(100):
        damaged = bytearray(contents)
        damaged[chance.randrange(len(damaged))] = chance.choice([0, 0x0A, 0x7F, 0xFF])
        (tmp_path / "cpu.prof").write_bytes(damaged)
        result = pyweft.run("import", "-q", "cpu.prof")
        assert result.returncode == 0 or "not a gperftools" in error_line(result, 1)


def test_mistakes_get_one_line_and_lose_no_capture(pyweft, program):
    contents = imported(pyweft, profile_of(program)).path.read_bytes()
    assert "not a gperftools CPU or heap profile" in error_line(pyweft.run("import", __file__), 1)
    assert "cannot read absent" in error_line(pyweft.run("import", "absent"), 1)
    assert "name the profile" in error_line(pyweft.run("import"), 2)
    assert pyweft.capture().path.read_bytes() == contents
