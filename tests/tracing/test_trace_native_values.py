"""The arguments and results of native calls."""

import re

import pytest

from support.native_traces import METHODS, build, calls, trace
from support.pyweft import error_line

FROM_DWARF = [
    "integers(-1, 65535, -3, 4000000000, -5, 18446744073709551615, 7, -8) = 4000065526",
    "floats(0.1, 2, 2.5, 0.25, 5) = 9.85",
    "extended(1.5) = 3.0",
    "letters('x', true) = true",
    r"letters('\n', false) = false",
    r'text("say \"hi\"\n") = "say \"hi\"\n"',
    "text(NULL) = NULL",
    "text(0x10) = 0x10",
    f'text("{"a" * 96}"...) = "{"a" * 96}"...',
    'text("aaa"...) = "aaa"...',
    "enums(BLUE, READ|RUN) = BLUE",
    "enums(UNSET, 64) = UNSET",
    "pointers(&nothing, &table+8, NULL)",
    "nothing()",
    "structs({...}, 3, {...}, 4.5, 5) = {...}",
]


def shown(pyweft, program, *options):
    """The calls, less main's, and with ADDRESS for what differs from run to run."""
    found = calls(trace(pyweft, program, options=options))
    lines = [str(call) for call in found if call.name != "main"]
    return [re.sub(r"0x[57af][0-9a-f]{11}\b", "ADDRESS", line) for line in lines]


@pytest.mark.parametrize("method", ["patched", "pg", "fentry"])
@pytest.mark.parametrize("level", ["-O0", "-O2"])
@pytest.mark.parametrize("command", ["gcc", "clang"])
def test_values_from_dwarf(pyweft, compiler, command, level, method):
    flags, options = METHODS[method]
    program = build(compiler.directory, command, "trace_values.c", "-g", level, *flags)
    lines = shown(pyweft, program, *options, "-a")
    assert sorted(lines[:-2]) == sorted(FROM_DWARF)

    # What the optimiser has removed may be unknown, but is never wrong.
    cloned = [r"cloned\(1, [2?], [3?], 9\) = 12", r"cloned\(2, [1?], [3?], 10\) = 16"]
    for line, pattern in zip(sorted(lines[-2:]), cloned):
        assert re.fullmatch(pattern, line)
        assert level == "-O2" or "?" not in line


@pytest.mark.parametrize("level", ["-O0", "-O2"])
@pytest.mark.parametrize("command", ["g++", "clang++"])
def test_values_of_classes(pyweft, compiler, command, level):
    program = build(compiler.directory, command, "trace_classes.cpp", "-g", level)
    assert shown(pyweft, program, "-P", "^shop::(Till|pass|greet)", "-a") == [
        "shop::Till::Till(&shop::till, 5)",
        'shop::Till::add(&shop::till, "tea", 1.5, 2) = 11',
        "shop::pass({...}, 7) = {...}",
        'shop::greet("you", 1) = "hello you"',
    ]


@pytest.mark.parametrize(
    ("name", "options", "expected"),
    [
        (
            "integers",
            ["-A", "integers@arg1/i8,arg2/u16,arg3,arg4/x32"],
            "(-1, 65535, -3, 0xee6b2800)",
        ),
        (
            "integers",
            ["-A", "integers@arg7/i32,arg8/i16", "-R", "integers@retval/u"],
            "(7, -8) = 4000065526",
        ),
        ("integers", ["-A", "integers@arg1/i%r8,arg1/i16%stack+2"], "(-5, -8)"),
        ("integers", ["-A", "integers@arg1/i8", "-A", "^int@arg2/u16,arg1/u8"], "(255, 65535)"),
        (
            "floats",
            ["-A", "floats@fparg1/32,fparg2,fparg1/80,arg2", "-R", "floats@retval/f32"],
            "(0.1, 2.5, 0.25, 5) = 9.85",
        ),
        ("floats", ["-A", "floats@fparg1%xmm1"], "(2.5)"),
        ("extended", ["-R", "extended@trace_values@retval/f80"], "() = 3.0"),
        ("pointers", ["-A", "pointers@arg1/p,arg3/s"], "(&nothing, NULL)"),
        ("structs", ["-A", "structs"], "({...}, 3, {...}, 4.5, 5)"),
        ("extended", ["-R", "extended"], "() = 3.0"),
        ("integers", ["-a", "-A", "integers@arg5"], "(-5) = 4000065526"),
        # None of these is a pointer to anything.
        (
            "integers",
            ["-A", "integers@arg5/s,arg6/S,arg7/O32"],
            "(0xfffffffffffffffb, 0xffffffffffffffff, 0x7)",
        ),
    ],
    ids=lambda value: " ".join(value) if isinstance(value, list) else "",
)
def test_values_by_hand(pyweft, compiler, name, options, expected):
    program = build(compiler.directory, "gcc", "trace_values.c", "-g", "-O2")
    assert shown(pyweft, program, "-P", name, *options) == [name + expected]


def test_values_wait_with_a_call_until_it_is_known_to_be_kept(pyweft, compiler):
    program = build(compiler.directory, "gcc", "trace_values.c", "-g", "-O2")
    assert shown(pyweft, program, "-P", ".", "-a", "-C", "extended") == ["extended(1.5) = 3.0"]


def test_instrumented_functions_have_values_once_patched(pyweft, compiler):
    flags = ["-g", "-O2", "-finstrument-functions"]
    program = build(compiler.directory, "gcc", "trace_values.c", *flags)
    assert "with -P as well" in trace(pyweft, program, options=["-a"]).result.stderr
    assert "extended(1.5) = 3.0" in shown(pyweft, program, "-a", "-P", "extended")


@pytest.mark.parametrize(
    ("flag", "spec", "message"),
    [
        ("-A", "f@bogus", "'bogus' is not an argument"),
        ("-A", "f@", "'' is not an argument"),
        ("-A", "f@arg0", "'arg0' has no valid number"),
        ("-A", "f@arg99999999999", "has no valid number"),
        ("-A", "f@arg1/z", "'/z' is not a format"),
        ("-A", "f@arg1/i12", "no integer has 12 bits"),
        ("-A", "f@fparg1/s", "fparg takes no format"),
        ("-A", "f@fparg1/16", "no float has 16 bits"),
        ("-A", "f@arg1%rbx", "no such argument is passed in 'rbx'"),
        ("-A", "f@arg1%stack+0", "no such argument is passed in 'stack+0'"),
        ("-A", "f@arg1x", "'x' makes no sense in 'arg1x'"),
        ("-A", "f@" + ",".join(f"arg{n}" for n in range(1, 18)), "too many arguments"),
        ("-A", "(@arg1", "'(' is not a regular expression"),
        ("-R", "f@arg1", "'arg1' is not a result"),
    ],
)
def test_a_bad_spec_is_refused(pyweft, flag, spec, message):
    line = error_line(pyweft.run("trace", flag, spec, "--", "true"), 2)
    assert line.startswith(f"pyweft: {flag} '{spec}': ")
    assert message in line
    assert not (pyweft.directory / "profile.weft").exists()
