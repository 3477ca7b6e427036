"""The layer check accepts what the architecture allows, and nothing else."""

import sys

import pytest

from support import ROOT


@pytest.fixture
def check(processes, tmp_path):
    def check_include(source, header, spelling=None):
        for path, text in ((header, ""), (source, f"\n#include {spelling or quoted(header)}\n")):
            (tmp_path / "src" / path).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / "src" / path).write_text(text)
        return processes.run(sys.executable, ROOT / "tools" / "check_layers.py", "src")

    return check_include


def quoted(header):
    return f'"{header}"'


@pytest.mark.parametrize(
    ("user", "used"),
    [
        ("base", "base"),
        ("base", "abi"),
        ("capture", "symbols"),
        ("record", "target"),
        ("export", "analysis"),
        ("bpf", "abi"),
        ("cli", "record"),
        ("cli", "export"),
    ],
)
def test_a_lower_layer_may_be_included(check, user, used):
    result = check(f"{user}/a.c", f"{used}/b.h")
    assert (result.returncode, result.stderr) == (0, "")


@pytest.mark.parametrize(
    ("user", "used"),
    [
        ("abi", "base"),
        ("symbols", "capture"),
        ("cpython", "unwind"),
        ("record", "analysis"),
        ("export", "target"),
        ("record", "cli"),
        ("bpf", "base"),
        ("sample", "bpf"),
    ],
)
def test_a_higher_layer_or_the_other_branch_may_not(check, user, used):
    result = check(f"{user}/a.c", f"{used}/b.h")
    assert result.returncode == 1
    assert result.stderr == f"src/{user}/a.c:2: {user}/ may not include {used}/\n"


@pytest.mark.parametrize("spelling", ['"../../cli/b.h"', "<cli/b.h>"])
def test_another_spelling_does_not_get_round_it(check, spelling):
    assert "base/ may not include cli/" in check("base/arch/a.h", "cli/b.h", spelling).stderr


def test_a_new_folder_has_to_be_given_a_layer(check):
    result = check("utils/a.c", "base/b.h")
    assert result.returncode == 1
    assert "is in no layer" in result.stderr


@pytest.fixture
def check_tree(processes, tmp_path):
    def check_files(files):
        (tmp_path / "src" / "target").mkdir(parents=True)
        for name, text in files.items():
            (tmp_path / "src" / "target" / name).write_text(text)
        result = processes.run(sys.executable, ROOT / "tools" / "check_layers.py", "src")
        return result.returncode, result.stderr.replace("target/", "")

    return check_files


def function(name, body=""):
    return f"\nvoid {name}(void)\n{{\n    {body}\n}}\n"


def test_modules_that_include_each_other_are_a_cycle(check_tree):
    files = {"a.h": "", "a.c": '#include "b.h"\n', "b.h": '#include "c.h"\n'}
    assert check_tree({**files, "c.h": "", "c.c": '#include "a.h"\n'}) == (
        1,
        "cycle: a.c includes b.h; b.h includes c.h; c.c includes a.h\n",
    )


@pytest.mark.parametrize(
    ("first", "use", "name"),
    [
        (function("one", "two();"), "one();", "one"),
        ("\nint total;\n" + function("one", "two();"), "total++;", "total"),
        ("\nvoid (*hook)(void) = two;\n" + function("one", "two();"), "run(one);", "one"),
    ],
)
def test_a_shared_header_does_not_hide_a_cycle(check_tree, first, use, name):
    files = {
        "all.h": "extern int total;\nvoid one(void);\nvoid two(void);\n",
        "a.c": '#include "all.h"\n' + first,
        "b.c": '#include "all.h"\n' + function("two", use),
    }
    assert check_tree(files) == (1, f"cycle: a.c uses two of b.c; b.c uses {name} of a.c\n")


def test_calls_that_run_one_way_are_no_cycle(check_tree):
    mentions = '/* one() */ puts("one()"); struct one *p = q->one;'
    files = {
        "all.h": "void one(void);\nvoid two(void);\n",
        "a.h": '#include "all.h"\n',
        "a.c": '#include "a.h"\n' + function("one", "two();"),
        "b.c": '#include "all.h"\n' + function("two", mentions),
    }
    assert check_tree(files) == (0, "")
