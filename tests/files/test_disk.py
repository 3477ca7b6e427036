"""A disk that is full or read-only, and a pipe that is closed or not read."""

import contextlib
import fcntl
import os
import select
from pathlib import Path

import pytest

from support import need_command, unavailable, workload
from support.kills import MODES, is_free, launched_by
from support.processes import environment, finish, let_run, wait_until
from support.synthetic import Synthetic, py

CHECKED = workload("checked")
RECORDERS = [mode for mode in MODES if not mode.startswith("watch")]
FULL, READ_ONLY = "No space left on device", "Read-only file system"
EARLIER = b"\x89WEFT\r\n\x1a and so on"


@pytest.fixture
def mount(processes, tmp_path):
    """Gives a small file system that only one process has, by a path through that process."""

    def mount_with(options):
        (tmp_path / "disk").mkdir()
        script = f"mount -t tmpfs -o {options} none disk && echo ready && read _"
        holder = processes.start(need_command("unshare"), "--mount", "sh", "-c", script)
        if holder.stdout.readline() != "ready\n":
            unavailable("the right to mount")
        return Path(f"/proc/{holder.pid}/cwd/disk")

    return mount_with


def fill(disk):
    with open(disk / "filler", "ab", buffering=0) as file, contextlib.suppress(OSError):
        while file.write(bytes(4096)):
            pass


def start(pyweft, python, mode, output, **keywords):
    """The recorder, and the process whose streams are the target's."""
    *options, joint = MODES[mode].split()
    options += ["-q", "--no-symbolize", "-o", output]
    if joint == "--":
        recorder = pyweft.start(*options, "--", python, "-B", CHECKED, **keywords)
        return recorder, recorder
    target = pyweft.processes.start_ready(python, "-B", CHECKED)
    return pyweft.start(*options, "-p", target.pid, **keywords), target


def assert_failed_harmlessly(recorder, target, cause):
    """pyweft has to give up by itself, and the target to go on until it is dismissed."""
    if target is recorder:
        assert target.stdout.readline() == "ready\n"
        pid = launched_by(recorder)
    else:
        pid = target.pid
    assert any(cause in line for line in recorder.stderr)
    wait_until(lambda: is_free(pid), "the target is free")
    let_run(pid, 0.02)
    if target is not recorder:
        assert finish(recorder).returncode == 1
    result = finish(target)
    assert (result.returncode, result.stdout) == (125 if target is recorder else 0, "right\n")


@pytest.mark.parametrize("mode", RECORDERS)
@pytest.mark.parametrize("cause", [FULL, READ_ONLY], ids=["full", "read-only"])
def test_a_disk_that_takes_nothing_is_refused_at_once(pyweft, python, mount, mode, cause):
    disk = mount("size=16k" if cause == FULL else "ro")
    if cause == FULL:
        (disk / "x.weft").write_bytes(EARLIER)
        fill(disk)
    before = sorted(os.listdir(disk))
    recorder, target = start(pyweft, python, mode, disk / "x.weft")
    result = finish(recorder)
    assert (result.returncode, result.stdout) == (125 if target is recorder else 1, "")
    assert cause in result.stderr
    assert sorted(os.listdir(disk)) == before
    assert cause != FULL or (disk / "x.weft").read_bytes() == EARLIER
    assert target is recorder or finish(target).stdout == "right\n"


@pytest.mark.parametrize("mode", RECORDERS)
def test_a_disk_that_fills_up(pyweft, python, mount, mode):
    disk = mount("size=32m")
    recorder, target = start(pyweft, python, mode, disk / "x.weft")
    capture = pyweft.capture(disk / "x.weft")

    def written():
        info = capture.info()
        return info["samples"] + info["calls"]

    wait_until(lambda: capture.path.exists() and written(), "something is written")
    before = written()
    fill(disk)
    assert_failed_harmlessly(recorder, target, FULL)
    assert not capture.info()["complete"]
    assert written() >= before
    assert capture.functions("--mode", "wall")
    assert sorted(os.listdir(disk)) == ["filler", "x.weft"]


@pytest.mark.parametrize("mode", RECORDERS)
def test_a_pipe_that_is_closed(pyweft, python, mode, backend_states):
    if "bpf" in mode and not backend_states["bpf"]["available"]:
        unavailable("the right to use BPF")
    reading, writing = os.pipe()
    recorder, target = start(pyweft, python, mode, f"/dev/fd/{writing}", pass_fds=[writing])
    os.close(writing)
    capture = pyweft.capture()
    with open(reading, "rb", buffering=0) as pipe, open(capture.path, "wb", buffering=0) as copy:
        while copy.tell() < 1000:
            assert copy.write(pipe.read(4096))
    assert_failed_harmlessly(recorder, target, "Broken pipe")
    assert not capture.info()["complete"]


def test_a_pipe_that_is_not_read_holds_nothing_up(pyweft, python, backend):
    reading, writing = os.pipe()
    size = fcntl.fcntl(writing, fcntl.F_SETPIPE_SZ, 4096)
    os.write(writing, bytes(size))
    options = ["--backend", backend, "-o", f"/dev/fd/{writing}"]
    recorder = pyweft.start("record", *options, "--", python, "-B", CHECKED, pass_fds=[writing])
    os.close(writing)
    assert recorder.stdout.readline() == "ready\n"
    pid = launched_by(recorder)
    let_run(pid, 0.1)
    recorder.stdin.close()
    recorder.stdin = None
    assert recorder.stdout.readline() == "right\n"
    with open(reading, "rb") as pipe:
        pyweft.capture().path.write_bytes(pipe.read()[size:])
    assert finish(recorder).returncode == 0
    assert pyweft.capture().info()["complete"]
    assert "main" in pyweft.capture().functions("--mode", "wall")


def test_a_watch_goes_on_and_says_what_it_dropped(pyweft, processes, python, mount):
    disk = mount("size=1m")
    target = processes.start_ready(python, "-B", CHECKED)
    options = ["-q", "--no-symbolize", "--every", 0.1, "--dir", disk]
    watch = pyweft.start("watch", *options, "-p", target.pid)
    wait_until(lambda: list(disk.glob("*.weft")), "a capture is saved")
    messages = bytearray()

    def has_complained():
        fill(disk)  # again, as a write that fails gives its room back
        if select.select([watch.stderr], [], [], 0)[0]:
            messages.extend(os.read(watch.stderr.fileno(), 4096))
        return FULL.encode() in messages

    wait_until(has_complained, "a capture is dropped")
    count = len(list(disk.glob("*.weft")))
    (disk / "filler").unlink()
    wait_until(lambda: len(list(disk.glob("*.weft"))) > count + 1, "it saves again")
    assert finish(target).stdout == "right\n"
    assert finish(watch).returncode == 0
    assert all(pyweft.capture(path).info()["complete"] for path in disk.iterdir())


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        (command, cause)
        for command in ("export -f jsonl -o", "view -o", "merge profile.weft -o", "symbolize -o")
        for cause in (FULL, READ_ONLY)
    ],
)
def test_a_failed_output_leaves_the_earlier_one(pyweft, mount, command, cause):
    Synthetic().add([py("work")]).save(pyweft)
    disk = mount("size=1m" if cause == FULL else "ro")
    if cause == FULL:
        pyweft.output(*command.split(), disk / "out")
        fill(disk)
    before = {path.name: path.read_bytes() for path in disk.iterdir()}
    result = pyweft.run(*command.split(), disk / "out")
    assert result.returncode == 1
    assert cause in result.stderr
    assert {path.name: path.read_bytes() for path in disk.iterdir()} == before


@pytest.fixture
def full_at_close(compiler):
    library = compiler.library("full_at_close")
    return environment(LD_PRELOAD=library, ASAN_OPTIONS="verify_asan_link_order=0")


def test_an_output_that_fails_only_when_closed(pyweft, full_at_close, tmp_path):
    Synthetic().add([py("work")]).save(pyweft)
    (tmp_path / "out").write_text("an;earlier 1\n")
    (tmp_path / "full").touch()
    result = pyweft.run("export", "-f", "jsonl", "-o", "out", env=full_at_close)
    assert result.returncode == 1
    assert FULL in result.stderr
    assert (tmp_path / "out").read_text() == "an;earlier 1\n"


def test_a_capture_that_fails_only_when_closed(pyweft, python, full_at_close, tmp_path):
    recorder, _ = start(pyweft, python, "record-ptrace", "x.weft", env=full_at_close)
    wait_until((tmp_path / "x.weft").exists, "the recording has begun")
    (tmp_path / "full").touch()
    result = finish(recorder)
    assert (result.returncode, result.stdout) == (125, "ready\nright\n")
    assert FULL in result.stderr


def test_no_room_for_a_name_loses_no_earlier_capture(pyweft, mount):
    disk = mount("nr_inodes=3")  # the directory, the earlier capture and the new one
    (disk / "x.weft").write_bytes(EARLIER)
    result = pyweft.run("record", "-o", disk / "x.weft", "--", "true")
    kept = [path.read_bytes() for path in disk.iterdir()]
    assert EARLIER in kept
    assert len(kept) == (2 if result.returncode == 0 else 1)


def test_symbolize_in_place_in_another_mount_namespace(pyweft, mount, tmp_path):
    disk = mount("size=1m")
    pyweft.output("record", "-o", disk / "x.weft", "--", "true")
    pyweft.output("symbolize", disk / "x.weft")
    assert os.listdir(disk) == ["x.weft"]
    assert not os.listdir(tmp_path / "disk")
