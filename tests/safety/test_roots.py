"""What a target's files name is looked for in the target's root, which is not held for ever."""

import os
import re
import shlex
import shutil
import stat
import sys
from pathlib import Path

import pytest

from support import need_command, on_backends, workload
from support.dumps import await_rest
from support.native import SOURCES
from support.processes import children, environment, finish, wait_until
from support.symbols import by_build_id, missing, split_debug, tool, warnings
from support.users import need_root

# It waits in `rest`, with `pause_here` inlined, until its input ends, and then works a little.
PROGRAM = r"""
#include <stdlib.h>
#include <time.h>
#include <unistd.h>
static inline __attribute__((always_inline)) void pause_here(int count)
{
    char byte;
    write(1, "ready\n", 6);
    while (read(0, &byte, count) > 0) {}
    for (clock_t end = clock() + CLOCKS_PER_SEC / 20; clock() < end;) {}
}
__attribute__((noipa)) int rest(int count) { pause_here(count); return 0; }
int main(int count, char **words)
{
    return (getenv("NEW_ROOT") && chroot(getenv("NEW_ROOT"))) || rest(count - !words) != 0;
}
"""
FORMS = ["build id", "debug link", "dwz", "dwo beside", "dwo where compiled"]


@pytest.fixture
def jail(tmp_path):
    """A root with the loader and libc, and nothing else yet."""
    need_root()
    for word in tool("ldd", need_command("true")).split():
        if word.startswith("/"):
            (tmp_path / f"jail{word}").parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(word, tmp_path / f"jail{word}")
    return tmp_path / "jail"


def install(jail, form, built="/built"):
    """Builds /app/rest as if in the directory `built` of the jail. Returns its debug file."""
    build, program = Path(f"{jail}{built}"), jail / "app" / "rest"
    for directory in (build, program.parent):
        directory.mkdir(parents=True, exist_ok=True)
    (build / "rest.c").write_text(PROGRAM)
    flags = ["-O2", "-g", "-w", f"-fdebug-prefix-map={build}={built}"]
    tool("gcc", *flags, *["-gsplit-dwarf"] * ("dwo" in form), "-c", "rest.c", cwd=build)
    tool("gcc", build / "rest.o", "-o", program)
    if form == "build id":  # through an absolute link, which means nothing outside
        link = by_build_id(jail / "usr/lib/debug", program)
        link.parent.mkdir(parents=True)
        link.symlink_to(f"{built}/kept")
        return split_debug(program, build / "kept")
    if form == "debug link":
        debug = split_debug(program, jail / "app/.debug/rest.dbg")
        tool("objcopy", f"--add-gnu-debuglink={debug}", program)
        return debug
    if form == "dwz":
        twin = shutil.copy(program, build / "twin")
        tool("dwz", "-m", build / "common", "-M", f"{built}/common", program, twin)
        return build / "common"
    if form == "dwo beside":
        return (build / "rest.dwo").rename(jail / "app/rest.dwo")
    return build / "rest.dwo"


def in_chroot(jail):
    return [need_command("chroot"), jail, "/app/rest"]


def in_container(jail):
    """Each directory is a mount of its own, and they all go with the process."""
    script = """
        set -e; mkdir -p ../image; mount -t tmpfs none ../image
        for name in *; do mkdir ../image/$name; mount --bind $name ../image/$name; done
        cd ../image; mkdir old; exec "$0" -c "$1"
    """
    enter = (
        "import ctypes, os; libc = ctypes.CDLL(None); "
        "assert libc.pivot_root(b'.', b'old') == libc.umount2(b'old', 2) == 0; "
        "os.execv('/app/rest', ['rest'])"
    )
    start = ["env", f"--chdir={jail}", need_command("unshare"), "--mount"]
    return [*start, "sh", "-c", script, sys.executable, enter]


def start(processes, command):
    target = processes.start_ready(*command)
    await_rest(target.pid)
    return target


def dumped(pyweft, target, *options, **keywords):
    """The names of its frames."""
    result = pyweft.run("dump", "-p", target.pid, "--frames", "all", *options, **keywords)
    assert result.returncode == 0, result.stderr
    assert "rest" in result.stdout
    return re.findall(r"^ +(\w+)", result.stdout, re.MULTILINE)


def assert_named(capture):
    samples = capture.samples("--frames", "all", "--mode", "wall")
    assert samples.where(lambda sample: {"rest", "pause_here"} <= set(sample.names))
    assert missing(capture, "rest") is None


@pytest.mark.parametrize("enter", [in_chroot, in_container])
@pytest.mark.parametrize("form", FORMS)
def test_dump_finds_debug_files_in_the_root(pyweft, processes, jail, form, enter):
    install(jail, form)
    assert "pause_here" in dumped(pyweft, start(processes, enter(jail)))


@on_backends("bpf", "ptrace")
@pytest.mark.parametrize("enter", [in_chroot, in_container])
def test_record_finds_them_after_the_target_has_gone(pyweft, backend, jail, enter):
    install(jail, "debug link")
    recorder = pyweft.processes.start_ready(
        pyweft.path, "record", "--backend", backend, "--", *enter(jail)
    )
    wait_until(lambda: has_program_open(recorder.pid), "the program is open")
    assert finish(recorder).returncode == 0
    assert_named(pyweft.capture())


def links_of(pid):
    for path in Path(f"/proc/{pid}/fd").iterdir():
        try:
            yield os.readlink(path)
        except FileNotFoundError:
            continue


def has_program_open(pid):
    return any(link.endswith("/app/rest") for link in links_of(pid))


@pytest.mark.parametrize("form", ["dwz", "dwo where compiled"])
def test_a_path_that_a_binary_names_is_not_followed_outside(pyweft, processes, jail, form):
    outside = jail.parent / "outside"
    outside.mkdir()
    shutil.move(install(jail, form, str(outside)), outside)
    target = start(processes, in_chroot(jail))
    assert "pause_here" not in dumped(pyweft, target)
    assert "pause_here" in dumped(pyweft, target, "--debug-dir", outside)


@pytest.mark.parametrize("form", ["debug link", "dwo beside"])
def test_nor_does_a_link_lead_outside(pyweft, processes, jail, form):
    debug = install(jail, form)
    debug.symlink_to(debug.rename(jail.parent / "outside"))
    assert "pause_here" not in dumped(pyweft, start(processes, in_chroot(jail)))


def test_a_file_from_before_a_chroot_has_its_debug_files_outside(pyweft, processes, jail):
    install(jail, "debug link")
    target = start(processes, ["env", f"NEW_ROOT={jail}/built", jail / "app/rest"])
    assert os.readlink(f"/proc/{target.pid}/root").endswith("/built")
    assert "pause_here" in dumped(pyweft, target)


def test_this_systems_debug_files_still_serve_by_build_id(pyweft, processes, jail):
    store = by_build_id(jail.parent / "store", install(jail, "debug link"))
    store.parent.mkdir(parents=True)
    (jail / "app/.debug/rest.dbg").rename(store)
    target = start(processes, in_container(jail))
    variables = environment(PYWEFT_DEBUG_PATH=jail.parent / "store")
    assert "pause_here" in dumped(pyweft, target, env=variables)


def test_a_file_in_the_root_must_match_the_build(pyweft, processes, jail):
    debug = install(jail, "debug link")
    shutil.copy(install(jail.parent / "other", "debug link", "/elsewhere"), debug)
    result = pyweft.run("dump", "-p", start(processes, in_chroot(jail)).pid)
    assert "pause_here" not in result.stdout
    assert "rest.dbg is not from the build that was recorded" in warnings(result)[0]


def holds_mounts(pid):
    return any(link.startswith("mnt:") for link in links_of(pid))


def test_watch_names_from_a_root_and_then_lets_go_of_it(pyweft, processes, jail):
    install(jail, "debug link")
    shell = processes.start_ready("sh", "-c", '"$@"; exec sleep 1000', "sh", *in_container(jail))
    (target,) = children(shell.pid)
    await_rest(target)
    options = ["--every", 0.1, "--dir", "out", "-p", shell.pid]
    watch = pyweft.start("watch", *options, env=environment(PYWEFT_DEBUG_PATH=""))

    def is_named_in_a_later_capture():
        saved = sorted(pyweft.directory.glob("out/*.weft"))[2:]
        return saved and "pause_here" in pyweft.capture(saved[-1]).functions("--mode", "wall")

    wait_until(is_named_in_a_later_capture, "the inlined function has its name")
    wait_until(lambda: holds_mounts(watch.pid), "the root is held")
    shell.stdin.close()
    wait_until(lambda: not Path(f"/proc/{target}").exists(), "the container has ended")
    wait_until(lambda: not holds_mounts(watch.pid), "the root is free")
    assert watch.poll() is None


def with_own(directory, *command):
    """Runs it where `directory` is a mount of its own, which takes what is in DIRECTORY.files."""
    script = 'mkdir -p "$0" && mount -t tmpfs none "$0" && mv "$0".files/* "$0" && exec "$@"'
    return [need_command("unshare"), "--mount", "sh", "-c", script, directory, *command]


def test_trace_finds_functions_and_arguments_in_the_root(trace, jail, tmp_path):
    debug = install(jail, "debug link")
    (tmp_path / "app.files").mkdir()
    for path in (debug, jail / "app/rest"):
        shutil.move(path, tmp_path / "app.files")
    capture = trace(*with_own("app", "app/rest"), options=["-P", "rest@rest", "-A", "rest"])
    assert "rest(1)" in capture.pyweft.output("replay").replace("count=", "")


def test_past_64_roots_no_debug_files_are_found_in_a_further_one(pyweft, processes, jail, tmp_path):
    debug, count = install(jail, "debug link"), 66
    for number in range(count):
        (tmp_path / f"{number}.files").mkdir()
        for path in (debug, jail / "app/rest"):
            shutil.copy(path, tmp_path / f"{number}.files")
    commands = [shlex.join(with_own(f"{number}", f"{number}/rest")) for number in range(count)]
    script = "".join(f"{command} <&3 &\n" for command in commands)
    shell = processes.start("sh", "-c", f"exec 3<&0\n{script}wait")
    assert [shell.stdout.readline() for _ in commands] == ["ready\n"] * count
    for pid in (shell.pid, *children(shell.pid)):
        await_rest(pid)
    names = dumped(pyweft, shell, "--subprocesses", env=environment(PYWEFT_DEBUG_PATH=""))
    assert names.count("pause_here") == 64 < count <= names.count("rest")


def test_a_file_outside_with_the_same_path_and_inode_is_not_taken(pyweft, processes, jail):
    install(jail, "dwo beside")
    tool("objcopy", "--redefine-sym", "rest=impostor", jail / "app/rest", jail / "impostor")
    (loader,) = jail.rglob("ld-*")
    files = pyweft.directory / "app.files"
    files.mkdir()
    shutil.copy(jail / "app/rest", files)
    target = start(processes, with_own("app", loader, "app/rest"))
    os.unlink(f"/proc/{target.pid}/cwd/app/rest")
    shutil.copy(jail / "impostor", files / "rest (deleted)")  # as /proc now calls it
    # Without these rights, a deleted file cannot be opened. Each new tmpfs numbers its files alike.
    drop = [need_command("setpriv"), "--bounding-set=-sys_admin,-checkpoint_restore"]
    result = processes.run(*with_own("app", *drop, pyweft.path, "dump", "-p", target.pid))
    assert "rest+0x" in result.stdout
    assert "impostor" not in result.stdout


@pytest.fixture
def with_cython(python, tmp_path):
    """A command whose Cython modules, with their C and their source, only it can see."""
    need_root()
    built = tmp_path / "app"
    built.mkdir()
    for name in ("left", "right"):
        shutil.copy(SOURCES / f"{name}.pyx", built)
        tool("cython3", "-3", f"{name}.pyx", cwd=built)
        flags = ["-g", "-w", "-shared", "-fPIC", python.include_flag]
        tool("gcc", *flags, f"{name}.c", "-o", f"{name}.so", cwd=built)
    built.rename(tmp_path / "app.files")
    return with_own(built, "env", f"PYTHONPATH={built}", python, workload("cython_twins"))


def test_cythons_c_is_found_in_the_root(pyweft, with_cython, tmp_path):
    samples = pyweft.record(*with_cython, 0.3, options=["--backend", "ptrace"]).samples()
    files = {f.file for sample in samples for f in sample.frames if f.name == "left.helper"}
    assert str(tmp_path / "app/left.pyx") in files


def test_top_names_cython_from_the_root(pyweft, with_cython):
    top = pyweft.start("top", "--delay", 0.05, "--", *with_cython, 1000)
    assert "left.helper" in next(line for line in top.stdout if re.search("left.*helper", line))


def test_doctor_opens_no_device_that_a_binary_names(pyweft, tmp_path):
    """No driver has this number, so opening it would fail with other words."""
    need_root()
    (tmp_path / "main.c").write_text("int main(void) {}")
    tool("gcc", "-shared", "main.c", "-o", "libpython3.so", cwd=tmp_path)
    link = ["-L.", "-Wl,--no-as-needed,-rpath,$ORIGIN", "-lpython3"]
    tool("gcc", "main.c", *link, "-o", "main", cwd=tmp_path)
    (tmp_path / "libpython3.so").unlink()
    os.mknod(tmp_path / "libpython3.so", stat.S_IFCHR | 0o600, os.makedev(60, 0))
    assert "libpython3.so is not an ELF file" in pyweft.run("doctor", "./main").stderr
