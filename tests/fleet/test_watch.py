"""`pyweft watch` without a server: its files, and what it does over time."""

import ctypes
import json
import os
import re
import signal
from statistics import median

import pytest

from support import on_pythons, workload
from support.processes import assert_left_alone, children, cpu_seconds, status
from support.pyweft import error_line, told
from support.watching import Watch


def test_captures_are_whole_and_follow_each_other(pyweft, python, backend):
    watch = Watch(pyweft, python, "--backend", backend, program="busy_and_asleep")
    watch.await_captures(6)
    watch.stop()
    assert_left_alone(watch.target.pid)
    captures = [pyweft.capture(path) for path in watch.captures()]
    infos = [capture.info() for capture in captures]
    assert all(info["complete"] and info["backend"] == backend for info in infos)
    for earlier, later in zip(infos, infos[1:]):
        assert earlier["start_ns"] + earlier["duration_ns"] == later["start_ns"]

    # Its stack is read once, and must be right in every later file.
    for capture in captures[2:-1]:
        waits = capture.samples("--mode", "wall").within("asleep")
        waits.assert_all(lambda s: s.python[-2:] == ["Thread.run", "asleep"])
        assert {sample.syscall for sample in waits} == {"clock_nanosleep"}
    merged = watch.merged()
    waits = merged.samples("--mode", "wall").within("asleep")
    assert waits.weight_ns == pytest.approx(merged.info()["duration_ns"], rel=0.15)
    assert len({(sample.pid, sample.tid) for sample in waits}) == 1
    assert [each["pid"] for each in merged.info()["processes"]].count(watch.target.pid) == 1
    merged.samples().within("spin").assert_stacks(
        lambda s: re.fullmatch(r"<module> serve <module> job_\d+ spin", " ".join(s.python))
    )


def test_no_time_is_lost_between_captures(pyweft, python, backend):
    options = ["--backend", backend, "--every", 0.1, "-r", 997, "--no-symbolize"]
    pyweft.output("watch", *options, "--", python, workload("steady"), 1)
    pyweft.output("merge", *(pyweft.directory / "profiles").glob("*.weft"))
    samples = pyweft.capture("merged.weft").samples().within("spin")
    samples.assert_stacks(lambda s: s.python == ["<module>", "main", "outer", "inner", "spin"])
    assert samples.seconds == pytest.approx(1, rel=0.05)


@on_pythons("3.13")
def test_later_captures_have_lines_of_native_code(pyweft, python):
    pyweft.output("watch", "--every", 0.2, "-r", 499, "--", python, workload("steady"), 1)
    paths = sorted((pyweft.directory / "profiles").glob("*.weft"))
    samples = pyweft.capture(paths[-2]).samples("--frames", "all")
    frames = {frame for sample in samples for frame in sample.frames if frame.name == "Py_RunMain"}
    assert frames and all(frame.file.endswith("main.c") and frame.line for frame in frames)


@on_pythons("3.13")
def test_jit_code_is_named_in_each_capture(pyweft, python):
    command = [python, "-X", "perf", workload("steady"), 0.7]
    result = pyweft.run("watch", "--every", 0.2, "-r", 499, "--no-symbolize", "--", *command)
    os.unlink(f"/tmp/perf-{told(result.stdout, 'pid')}.map")
    pyweft.output("merge", *(pyweft.directory / "profiles").glob("*.weft"))
    samples = pyweft.capture("merged.weft").samples("--frames", "all").within("spin")
    samples.assert_stacks(lambda s: any(name.startswith("py::outer:") for name in s.names))


@on_pythons("3.14")
def test_a_step_of_a_task_spans_captures(pyweft, python, backend):
    program = "import asyncio, time\nasync def block(): time.sleep(0.7)\n"
    program += "async def main(): await asyncio.create_task(block(), name='slow')\n"
    program += "asyncio.run(main())"
    options = ["--backend", backend, "--every", 0.1, "-r", 199, "--no-symbolize"]
    pyweft.output("watch", *options, "--", python, "-c", program)
    pyweft.output("merge", *(pyweft.directory / "profiles").glob("*.weft"))
    assert pyweft.capture("merged.weft").info()["complete"]
    lines = pyweft.output("export", "merged.weft", "-f", "jsonl").splitlines()
    events = [each for each in map(json.loads, lines) if each.get("name") == "task_step"]
    steps = [each for each in events if each["fields"]["function"] == "block"]
    assert len(steps) > 1 and {each["fields"]["task"] for each in steps} == {"slow"}
    assert sum(each["duration_ns"] for each in steps) > 0.5e9


def test_brief_waits_span_captures(pyweft, python, backend):
    options = ["--backend", backend, "--every", 0.1, "-r", 199, "--no-symbolize"]
    pyweft.output("watch", *options, "--", python, workload("mixed_waits"))
    for path in (pyweft.directory / "profiles").glob("*.weft"):
        assert pyweft.capture(path).info()["complete"]
    pyweft.output("merge", *(pyweft.directory / "profiles").glob("*.weft"))
    waits = pyweft.capture("merged.weft").samples("--mode", "wall").within("chat")
    waits.assert_all(lambda sample: sample.syscall in (None, "read", "write", "futex"))


def test_memory_and_descriptors_stay_flat(pyweft, python, backend):
    watch = Watch(
        pyweft,
        python,
        "--backend",
        backend,
        "--every",
        0.1,
        program="busy_and_asleep",
        ASAN_OPTIONS="quarantine_size_mb=0",
    )

    def footprint():
        members = [watch.process.pid, *children(watch.process.pid)]
        readings = []
        for _ in range(5):
            watch.await_captures(1)
            descriptors = sum(len(os.listdir(f"/proc/{pid}/fd")) for pid in members)
            kilobytes = sum(int(status(pid)["RssAnon"].split()[0]) for pid in members)
            readings.append((descriptors, kilobytes))
        return [median(column) for column in zip(*readings)]

    watch.await_captures(5)
    descriptors, kilobytes = footprint()
    watch.await_captures(20)
    later_descriptors, later_kilobytes = footprint()
    watch.stop()
    # Each child had a descriptor of its own, and some still have.
    assert later_descriptors <= descriptors + 12
    assert later_kilobytes <= kilobytes + 1500


def test_only_old_captures_make_room(pyweft, python):
    directory = pyweft.directory / "profiles"
    directory.mkdir()
    others = [directory / "notes.weft", directory / "20200101T000000.000Z-kept.weft"]
    old = directory / "20200101T000000.000Z.weft"
    for path in (*others, old):
        path.write_bytes(bytes(20000))
    watch = Watch(pyweft, python, "--keep", "32K", "--every", 0.1)
    watch.await_captures(12)
    watch.stop()
    kept = [path for path in watch.captures() if path not in others]
    assert all(path.exists() for path in others) and old not in kept
    assert 1 < len(kept) <= 8 and sum(path.stat().st_size for path in kept) <= 32 << 10
    assert {path.stat().st_mode & 0o777 for path in kept} == {0o600}


def test_a_command_keeps_its_streams_and_status(pyweft):
    script = "cat; echo ${PYWEFT_OTLP_TOKEN-none}; exit 7"
    result = pyweft.run(
        "watch", "-q", "--", "sh", "-c", script, input="in\n", env={"PYWEFT_OTLP_TOKEN": "secret"}
    )
    assert (result.returncode, result.stdout, result.stderr) == (7, "in\nnone\n", "")
    (path,) = (pyweft.directory / "profiles").iterdir()
    assert pyweft.capture(path).info()["complete"]


def test_without_a_url_nothing_can_be_sent(pyweft, python):
    watch = Watch(pyweft, python, OTEL_EXPORTER_OTLP_ENDPOINT="http://127.0.0.1:1")
    watch.await_captures(1)
    (keeper,) = children(watch.process.pid)
    for pid in (watch.process.pid, keeper):
        with open(f"/proc/{pid}/maps") as maps:
            assert "libcurl" not in maps.read()
    watch.stop()
    assert not (watch.directory / "spool").exists()


def test_sampling_goes_on_while_saving_hangs(pyweft, python, backend):
    watch = Watch(pyweft, python, "--backend", backend, "--every", 0.1)
    watch.await_captures(1)
    (keeper,) = children(watch.process.pid)
    os.kill(keeper, signal.SIGSTOP)
    before = cpu_seconds(watch.target.pid)
    while "dropped a capture, as saving is far behind" not in watch.process.stderr.readline():
        assert watch.process.poll() is None
    used = cpu_seconds(watch.target.pid) - before
    os.kill(keeper, signal.SIGCONT)
    watch.stop()
    assert watch.merged().samples().seconds > 0.7 * used > 0


def swap(one, other):
    at_cwd, exchange = -100, 2
    assert ctypes.CDLL(None).renameat2(at_cwd, bytes(one), at_cwd, bytes(other), exchange) == 0


def test_a_directory_that_goes_away_is_made_again(pyweft, python):
    watch = Watch(pyweft, python, "-q")
    watch.await_captures(1)
    watch.directory.rename(pyweft.directory / "moved")
    watch.wait_until(watch.directory.is_dir, "the directory is back")
    watch.await_captures(1)
    watch.stop()


def test_a_directory_that_cannot_be_made_is_reported_and_used_again(pyweft, python):
    watch = Watch(pyweft, python, "-q")
    watch.await_captures(1)
    link = pyweft.directory / "link"
    link.symlink_to("/proc/no/such/place")
    swap(watch.directory, link)
    assert re.search(r"cannot write in profiles: .*--dir", watch.process.stderr.readline())
    swap(watch.directory, link)
    watch.await_captures(1)
    watch.stop()


def test_a_directory_has_one_watch(pyweft, python):
    watch = Watch(pyweft, python)
    watch.await_captures(1)
    assert "another 'pyweft watch'" in error_line(pyweft.run("watch", "-p", watch.target.pid), 1)
    watch.stop()


@pytest.mark.parametrize(
    ("options", "code", "text"),
    [
        (["--every", "1ms"], 2, "100ms or more"),
        (["--keep", "lots"], 2, "expected a size"),
        (["--label", "a=b"], 2, "--pyroscope URL or --otlp URL"),
        (["--dir", "/dev/null/profiles"], 125, "cannot write in"),
    ],
)
def test_bad_options(pyweft, options, code, text):
    assert text in error_line(pyweft.run("watch", *options, "--", "echo", "ran"), code)
