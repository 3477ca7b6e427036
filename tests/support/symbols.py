"""What the tests of naming share: builds of native/inlined.c, and the right answer for them."""

import re
import struct
import subprocess
from pathlib import Path

from bench.addresses import section
from support import line_of, need_command
from support.native import FLAGS, SOURCES

INLINED = SOURCES / "inlined.c"
ACROSS = SOURCES / "inlined_across.c"


def tool(name, *arguments, **keywords):
    command = [need_command(name), *map(str, arguments)]
    return subprocess.run(command, check=True, text=True, stdout=subprocess.PIPE, **keywords).stdout


def build_inlined(directory, *flags, cc="gcc", name="inlined"):
    directory.mkdir(parents=True, exist_ok=True)
    tool(cc, *FLAGS, "-g", *flags, INLINED, ACROSS, "-o", name, cwd=directory)
    return directory / name


def split_debug(program, debug_file):
    """Moves all that stripping removes into `debug_file`."""
    debug_file.parent.mkdir(parents=True, exist_ok=True)
    tool("objcopy", "--only-keep-debug", program, debug_file)
    tool("strip", program)
    return debug_file


def build_id(program):
    return tool("readelf", "--notes", program).partition("Build ID: ")[2].split()[0]


def by_build_id(directory, program):
    digits = build_id(program)
    return directory / ".build-id" / digits[:2] / f"{digits[2:]}.debug"


def overwrite_section(path, name, change):
    """`change` maps the section's bytes to as many others."""
    _, offset, size = section(path, name)
    contents = bytearray(path.read_bytes())
    contents[offset : offset + size] = change(bytes(contents[offset : offset + size]))
    path.write_bytes(contents)


def move_section_out_of_file(path):
    contents = bytearray(path.read_bytes())
    (table,) = struct.unpack_from("<Q", contents, 0x28)
    (names,) = struct.unpack_from("<H", contents, 0x3E)
    struct.pack_into("<Q", contents, table + 64 * names + 0x18, 1 << 40)
    path.write_bytes(contents)


def at(name, path, text, inlined=False):
    """A frame as `described` gives it, at the line of `path` that holds `text`."""
    return (name, str(path), line_of(path, text), inlined)


def described(frames):
    return [(frame.name, frame.file, frame.line, frame.inlined) for frame in frames]


def between(sample, first, last):
    """From the frame named `first` up to, and without, the one named `last`."""
    return sample.frames[sample.names.index(first) : sample.names.index(last)]


def usual_chain(across_is_inlined=False):
    return [
        at("main", INLINED, "outer(argc"),
        at("outer", INLINED, "the usual call"),
        at("middle", INLINED, "middle's call", inlined=True),
        at("inner", INLINED, "across(burn", inlined=True),
        at("across", ACROSS, "work(seconds)", inlined=across_is_inlined),
    ]


def assert_chain(capture, chain):
    samples = capture.samples("--frames", "all").within("burn")
    samples.assert_stacks(lambda sample: described(between(sample, "main", "burn")) == chain)


def assert_symbols_only(capture):
    assert_chain(capture, [(name, None, None, False) for name in ("main", "outer", "across")])


def assert_no_names(capture, module="inlined"):
    samples = capture.samples("--frames", "all")
    frames = [frame for sample in samples for frame in sample.frames if frame.module == module]
    assert frames
    assert all(frame.unnamed or frame.name.endswith("@plt") for frame in frames)


def missing(capture, module):
    """What `info` says that a module lacks, or None."""
    rows = capture.info()["missing_symbols"]
    return next((row for row in rows if Path(row["path"]).name == module), None)


def warnings(result):
    """The log's lines, less the back end's caution and the one that opens the summary."""
    lines = (line for line in result.stderr.splitlines() if line.startswith("pyweft: "))
    usual = r"pyweft: ([\d,]+ samples? in|a ptrace|sampling in-process,) "
    return [line for line in lines if not re.match(usual, line)]
