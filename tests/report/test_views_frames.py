"""The view flags, on captures whose contents are known exactly."""

import json

import pytest

from support import synthetic
from support.synthetic import (
    EVAL,
    EXTENSION,
    INLINED,
    LIBC,
    MS,
    START_NS,
    UNNAMED,
    Frame,
    Module,
    Synthetic,
    gap,
    kernel,
    native,
    py,
)

START = [
    native("_start"),
    native("__libc_start_main", LIBC),
    native("libc.so.6+0x271d0", LIBC, flags=UNNAMED),
    native("Py_BytesMain"),
]
WHOLE = [
    *START,
    native("python3.13+0x10", flags=UNNAMED),
    EVAL,
    py("main"),
    native("cfunction_vectorcall_O"),
    native("list_sort_impl"),
    native("key_of", EXTENSION),
    native("_PyEval_Vector"),
    EVAL,
    py("key"),
    native("python3.13+0x20", flags=UNNAMED),
    native("write", LIBC),
    kernel("vfs_write"),
]


def samples(pyweft, *flags):
    lines = pyweft.output("export", "-f", "jsonl", *flags).split("\n")[:-1]
    return [json.loads(line) for line in lines]


def shown(pyweft, frames, *flags):
    Synthetic().add(frames).save(pyweft)
    (sample,) = samples(pyweft, *flags)
    return ";".join(frame["name"] for frame in sample["frames"])


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        ("", "main;list_sort_impl;key_of;key;write;vfs_write"),
        ("--frames all", ";".join(frame.name for frame in WHOLE)),
        ("--frames extensions", "main;key_of;key;write;vfs_write"),
        ("--frames leaf", "main;key;write;vfs_write"),
        ("--frames python", "main;key"),
        ("--frames python --show list_*,_start", "_start;main;list_sort_impl;key"),
        ("--frames python --show @fast.so --show *@kernel", "main;key_of;key;vfs_write"),
        ("--frames python --show @[kernel]", "main;key;vfs_write"),
        ("--hide *@python3*,*write", "main;key_of;key"),
        ("--hide key*@app.py --frames extensions", "main;key_of;write;vfs_write"),
        ("--hide * --show key", "key"),
        ("--hide *", ""),
    ],
)
def test_levels_and_patterns(pyweft, flags, expected):
    assert shown(pyweft, WHOLE, *flags.split()) == expected


def test_a_tail_call_interpreters_handlers_are_plumbing(pyweft):
    call = [native("_TAIL_CALL_CALL_BUILTIN_O"), native("list_sort_impl")]
    frames = [*START, EVAL, py("main"), *call, EVAL, py("key"), native("_TAIL_CALL_LOAD_FAST")]
    assert shown(pyweft, frames) == "main;list_sort_impl;key"


def test_a_stack_without_python_keeps_its_work(pyweft):
    frames = [*START, native("pymain_init"), native("Py_InitializeFromConfig"), native("intern")]
    for level in ("mixed", "leaf"):
        assert shown(pyweft, frames, "--frames", level) == "Py_InitializeFromConfig;intern"


def test_start_frames_are_hidden_only_at_the_root(pyweft):
    unnamed, clone = native("libc.so.6+0x88", LIBC, flags=UNNAMED), native("clone3", LIBC)
    frames = [clone, unnamed, native("thread_run"), EVAL, py("run"), unnamed, clone]
    assert shown(pyweft, frames) == "run;clone3"


def test_an_embedding_program_keeps_its_frames(pyweft):
    app = Module("/srv/server")
    frames = [native("_start", app), START[1], native("main", app), native("call_function", app)]
    frames += [native("PyRun_StringFlags"), EVAL, py("handler")]
    assert shown(pyweft, frames) == "main;call_function;handler"


def test_the_launcher_of_a_shared_libpython_is_start_up(pyweft):
    launcher = Module("/usr/bin/python3.12")
    frames = [native("_start", launcher), START[1], native("main", launcher), EVAL, py("main")]
    assert shown(pyweft, frames) == "main"


def test_unnamed_frames_fold_into_their_nearest_named_caller(pyweft):
    first, second = (native(f"fast.so+0x{at}", EXTENSION, flags=UNNAMED) for at in (10, 20))
    frames = [py("f"), first, native("deflate", EXTENSION), first, second]
    assert shown(pyweft, frames) == "f;deflate"
    assert shown(pyweft, frames, "--show", "*+0x20") == "f;deflate;fast.so+0x20"
    assert shown(pyweft, [native("clone3", LIBC), first, second]) == "fast.so+0x10"
    loader = native("ld.so+0x10", Module("/lib/ld-linux-x86-64.so.2"), flags=UNNAMED)
    assert shown(pyweft, [loader, loader, first, kernel("page_fault")]) == "page_fault"


def test_dispatch_imports_and_inlined_helpers_are_plumbing(pyweft):
    importlib = "<frozen importlib._bootstrap>"
    imports = [py(name, file=importlib) for name in ("_find_and_load", "_load_unlocked")]
    helpers = [
        native("std::vector<int>::size", EXTENSION, flags=INLINED, file="/usr/include/c++/12/v.h"),
        native("next", EXTENSION, flags=INLINED, file="/rustc/9f/library/core/src/iter/range.rs"),
    ]
    frames = [py("main"), *imports, native("builtin_exec"), py("<module>"), native("binary_op1")]
    frames += [native("partial_call", EXTENSION)]
    frames += [native("pybind11::cpp_function::dispatcher", EXTENSION)]
    frames += [native("nanobind::detail::nb_func_vectorcall_simple", EXTENSION)]
    frames += [native("solve", EXTENSION), *helpers, native("std::sort<int*>", EXTENSION)]
    assert shown(pyweft, frames) == "main;_find_and_load;<module>;solve;std::sort<int*>"
    python_frames = shown(pyweft, frames, "--frames", "python")
    assert python_frames == "main;_find_and_load;_load_unlocked;<module>"


def test_a_long_template_is_shortened_and_shown_with_its_library(pyweft):
    loop = "at::Loop<at::native::add_kernel(at::Iterator&, c10::Scalar const&)::{lambda()#1}>"
    name = f"c10::function_ref<void (char**, long const*, long, long)>::callback_fn<{loop} >"
    short = "c10::function_ref<...>::callback_fn<...at::native::add_kernel...>"
    assert (
        shown(pyweft, [native(name, EXTENSION, file="/src/loops.h", line=7, first_line=7)]) == name
    )
    assert pyweft.output("export", "-f", "folded") == f"{short} (loops.h:7) 1\n"
    assert f"{short}  loops.h:7 in fast.so" in pyweft.output("report")
    assert name in pyweft.output("report", "--full-filenames")

    capture = Synthetic().add([py("f"), native(name, EXTENSION)], 50)
    capture.add([py("f"), native(name, EXTENSION)], 50, "blocked", syscall="read").save(pyweft)
    (line,) = json.loads(pyweft.output("report", "--waits", "--json"))["lines"]
    assert [frame["name"] for frame in line["frames"]] == ["f", name]
    assert short not in pyweft.output("report", "--by", "process", "--json")
    assert short not in pyweft.output("explain", "--json")


def test_gaps_stay(pyweft):
    names = ["[native frames missing]", "[depth limit]", "[Python frames missing]"]
    frames = [*map(gap, names), py("f")]
    for level in ("mixed", "all", "extensions", "leaf"):
        assert shown(pyweft, frames, "--frames", level) == ";".join([*names, "f"])
    assert shown(pyweft, frames, "--frames", "python") == ";".join([*names[1:], "f"])
    assert shown(pyweft, frames, "--frames", "python", "--hide", names[1]) == f"{names[2]};f"


def test_jit_frames_count_as_outside_the_interpreter(pyweft):
    assert shown(pyweft, [py("f"), Frame(2, "loop")], "--frames", "extensions") == "f;loop"


def test_a_comma_in_a_pattern_can_be_escaped(pyweft):
    frames = [py("f"), native("map<a, b>::at", EXTENSION)]
    assert shown(pyweft, frames, "--hide", r"map<a\, b>*") == "f"


@pytest.fixture
def threads(pyweft):
    capture = Synthetic()
    worker = capture.thread(101)
    child = capture.thread(200, capture.process(200, "child"))
    capture.add([py("holds")], at_ms=0)
    capture.add([py("released")], thread=worker, flags=0, at_ms=10)
    capture.add([py("sleeps")], 100, "blocked", flags=0, at_ms=20)
    capture.add([py("queues")], 5, "gil_wait", thread=worker, flags=0, at_ms=30)
    capture.add([py("child")], thread=child, at_ms=40)
    capture.save(pyweft)


@pytest.mark.usefixtures("threads")
@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        ("", "holds released child"),
        ("--mode wall", "holds released sleeps queues child"),
        ("--idle", "holds released sleeps queues child"),
        ("--mode gil", "holds child"),
        ("-gi", "holds child"),
        ("-i --gil", "holds child"),
        ("-i --pid 100", "holds released sleeps queues"),
        ("-i --tid=101", "released queues"),
        ("--time-range 10ms~0.04", "released"),
        ("--time-range ~10ms", "holds"),
        ("-i --time-range 35ms~", "sleeps child"),
    ],
)
def test_selection(pyweft, flags, expected):
    found = [sample["frames"][0]["name"] for sample in samples(pyweft, *flags.split())]
    assert found == expected.split()


@pytest.mark.usefixtures("threads")
def test_a_wait_is_clipped_to_the_time_range(pyweft):
    (wait,) = samples(pyweft, "-i", "--time-range", "50ms~70ms")
    assert (wait["time_ns"], wait["weight_ns"]) == (START_NS + 50 * MS, 20 * MS)


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        ("", "load (json/decoder.py:7);add (fast.c:9);run (fast.so)"),
        ("-F", "load (json/decoder.py:5);add (fast.c:8);run (fast.so)"),
        ("--nolineno -F", "load (json/decoder.py);add (fast.c);run (fast.so)"),
        (
            "--full-filenames",
            "load (/lib/python3.13/json/decoder.py:7);add (/src/fast.c:9);run (fast.so)",
        ),
        ("-t --frames python", "thread (100): MainThread;load (json/decoder.py:7)"),
        ("-t --hide *", "thread (100): MainThread;[no visible frames]"),
    ],
)
def test_labels(pyweft, flags, expected):
    frames = [
        py("load", 7, "/lib/python3.13/json/decoder.py", first_line=5),
        native("add", EXTENSION, file="/src/fast.c", line=9, first_line=8, flags=INLINED),
        native("run", EXTENSION),
    ]
    Synthetic().add(frames).save(pyweft)
    assert pyweft.output("export", "-f", "folded", *flags.split()) == f"{expected} 1\n"


def test_file_names_start_at_their_package(pyweft, tmp_path):
    (tmp_path / "pkg" / "sub").mkdir(parents=True)
    for package in ("pkg", "pkg/sub"):
        (tmp_path / package / "__init__.py").touch()
    files = [f"{tmp_path}/pkg/sub/a.py", "/v/lib/python3.9/site-packages/np/b.py", "<x/y>", "c.py"]
    Synthetic().add([py("f", file=file) for file in files]).save(pyweft)
    folded = pyweft.output("export", "-f", "folded", "--nolineno")
    assert folded == "f (pkg/sub/a.py);f (np/b.py);f (<x/y>);f (c.py) 1\n"


@pytest.mark.parametrize(
    ("module", "names"),
    [
        ("libfast", {"crc"}),
        ("fast", set()),
        ("json/*", {"load"}),
        ("v[1]/json/a.py", {"load"}),
        ("kernel", {"vfs_read"}),
        ("kernelb", {"run"}),
        ("vdso", {"now"}),
        ("[vdso]", {"now"}),
    ],
)
def test_a_module_means_the_same_in_every_flag(pyweft, module, names):
    frames = [
        native("crc", Module("/srv/libfast2.so")),
        native("now", Module("[vdso]")),
        py("load", file="/v[1]/json/a.py"),
        py("run", file="/ipykernel/kernelbase.py"),
        kernel("vfs_read"),
    ]
    synthetic.trace(*(synthetic.Call(f, 9 * n, 9 * n + 5) for n, f in enumerate(frames))).save(
        pyweft
    )
    for flag in ("--hide", "--notrace"):
        rows = json.loads(pyweft.output("report", "--json", flag, f"@{module}"))["functions"]
        assert {frame.name for frame in frames} - {row["name"] for row in rows} == names
