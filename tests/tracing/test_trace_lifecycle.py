"""A trace survives whatever ends the target, and the target survives whatever befalls pyweft."""

import os
import shutil
import signal
import tempfile
import time
from pathlib import Path

import pytest

from support import ROOT, WORKLOADS, on_pythons, unavailable, workload
from support.processes import Processes, environment, finish, status, wait_until
from support.pyweft import Pyweft, error_line, told
from support.traces import read_trace, run_trace

BOTH = ["system", "3.13"]
AGENT = "libpyweft-agent.so"
NOBODY = 65534
# Each is two records of 16 bytes, and a ring has 4 MB.
RINGFUL = (4 << 20) // 32


def start_flood(pyweft, python, *options):
    command = ["trace", "-q", *options, "--", python, workload("traced_flood")]
    return pyweft.processes.start_ready(pyweft.path, *command)


def ask(process, word):
    process.stdin.write(f"{word}\n")
    process.stdin.flush()
    return process.stdout.readline()


def stop(process):
    process.send_signal(signal.SIGSTOP)
    wait_until(lambda: status(process.pid)["State"][0] == "T", "pyweft has stopped")


@on_pythons("3.8", "system", "3.13", "3.14t")
def test_every_child_process_is_traced(trace, python):
    options = ["-a", "-F", "mark@traced_family", "-D", 1]
    capture = trace(python, workload("traced_family"), options=options)
    started = {tuple(line.split()) for line in capture.result.stdout.splitlines()}
    assert len(started) == 12
    assert sorted((call.args[0].strip("'"), str(call.pid)) for call in capture.calls) == sorted(
        started
    )
    processes = capture.info()["processes"]
    assert len({process["pid"] for process in processes}) == len(processes)
    for how, pid in started:
        (process,) = (process for process in processes if process["pid"] == int(pid))
        assert process["python_version"] == python.release
        assert (how in process["command"]) == (how not in ("parent", "fork", "raw-fork"))


FORKING = """
import os
def leaf(): pass
def split():
    return os.fork()
def main():
    pid = split()
    leaf()
    os.waitpid(pid, 0) if pid else os._exit(0)
main()
"""


@on_pythons(*BOTH)
def test_a_forked_child_inherits_the_open_calls(trace, python):
    capture = trace(python, "-c", FORKING, options=["-F", "main@<string>"])
    assert sorted(capture.shapes("main")) == [
        "main(split(posix.fork) leaf posix.waitpid)",
        "main^~(split^(posix.fork^) leaf posix._exit~)",
    ]
    counts = capture.counts()
    assert (counts["main"], counts["split"], counts["leaf"]) == (1, 1, 2)


@on_pythons(*BOTH)
@pytest.mark.parametrize(
    ("how", "code", "inside"),
    [
        ("_exit", 3, "posix._exit~"),
        ("crash", -signal.SIGSEGV, "string_at~"),
        ("kill", -signal.SIGKILL, "posix.kill~"),
    ],
)
def test_the_last_calls_survive_a_sudden_end(trace, python, how, code, inside):
    capture = trace(python, workload("traced_flood"), input=f"1000\n{how}\n", status=code)
    assert capture.info()["complete"]
    assert len(capture.named("leaf")) == 1000
    assert capture.only("end").callees[-1].shape.startswith(inside)
    assert capture.only("end").unfinished
    assert [call.unfinished for call in capture.named("main")][-1]


@on_pythons(*BOTH)
def test_the_target_runs_on_when_pyweft_is_killed(pyweft, python):
    process = start_flood(pyweft, python)
    ask(process, 500)
    capture = read_trace(pyweft)
    wait_until(lambda: capture.path.exists() and capture.counts()["leaf"] == 500, "it is written")
    process.kill()
    process.wait()
    assert told(ask(process, 4 * RINGFUL), "leaves") == 500 + 4 * RINGFUL
    assert finish(process).stderr == ""
    assert not capture.info()["complete"]


@on_pythons(*BOTH)
def test_duration_ends_the_trace_and_takes_the_hooks_out(pyweft, python):
    code = """
import os, sys, time
def early(): pass
def late(): pass
early()
while not os.path.exists("done"):
    time.sleep(0.01)
for _ in range(5000):
    late()
print(sys.monitoring.get_events(4) if hasattr(sys, "monitoring") else 0)
"""
    process = pyweft.start("trace", "--duration", "1.5", "--", python, "-c", code)
    assert " calls " in process.stderr.readline()
    (pyweft.directory / "done").touch()
    assert (finish(process).stdout, process.returncode) == ("0\n", 0)
    counts = read_trace(pyweft).counts()
    assert (counts["early"], counts["late"]) == (1, 0)


def test_a_thread_waits_for_a_reader_that_is_behind(pyweft, python):
    process = start_flood(pyweft, python)
    pid = told(ask(process, "ask"), "pid")
    stop(process)
    process.stdin.write(f"{3 * RINGFUL}\n")
    process.stdin.flush()
    futex = "202 "
    wait_until(lambda: Path(f"/proc/{pid}/syscall").read_text().startswith(futex), "it waits")
    process.send_signal(signal.SIGCONT)
    assert finish(process).stderr == ""
    capture = read_trace(pyweft)
    assert (capture.counts()["leaf"], capture.lost()) == (3 * RINGFUL, {})


@pytest.mark.parametrize("policy", ["wait", "drop"])
def test_what_a_full_ring_loses_is_counted_and_marked(pyweft, python, policy):
    process = start_flood(pyweft, python, "--when-full", policy, "--no-libcall", "--no-sched")
    ask(process, 1)
    stop(process)
    assert told(ask(process, 2 * RINGFUL), "leaves") == 1 + 2 * RINGFUL
    process.send_signal(signal.SIGCONT)
    capture = read_trace(pyweft)
    wait_until(lambda: capture.counts()["leaf"] > RINGFUL * 0.9, "the ring has been read")
    ask(process, 5)
    assert "dropped" in finish(process).stderr

    lost = capture.lost()["calls"]
    shown = pyweft.output("replay", capture.path, "-f", "none", "-F", "flood").splitlines()
    kept = sum(line.strip() == "leaf();" for line in shown)
    cut = sum("unfinished" in line for line in shown)
    assert cut in (1, 2)  # flood, and a leaf if the ring filled in the middle of one
    assert 2 * (kept + cut - 1) + lost == 2 * (2 * RINGFUL + 6) + cut
    assert [r["count"] for r in capture.export("--notrace", "leaf") if r["type"] == "lost"] == [
        lost
    ]
    assert shown[-7:] == ["flood() {", *["  leaf();"] * 5, "} /* flood */"]


def test_times_are_monotonic_and_sleep_is_off_the_cpu(trace, python):
    before = time.monotonic_ns()
    code = "import time\na = time.monotonic_ns(); time.sleep(0.2); print(a, time.monotonic_ns())"
    capture = trace(python, "-c", code)
    first, second = map(int, capture.result.stdout.split())
    early, late = capture.named("time.monotonic_ns")
    slack = 5000
    assert before < early.start_ns - slack <= first <= early.end_ns + slack
    assert late.start_ns - slack <= second <= late.end_ns + slack

    if any("perf events" in note for note in capture.info()["notes"]):
        unavailable("perf events")
    sleep = capture.only("time.sleep")
    inside = [e for e in capture.events("schedule") if sleep.start_ns < e["time_ns"] < sleep.end_ns]
    assert [e["tid"] for e in inside if not e["fields"]["preempted"]] == [sleep.tid]
    assert 190e6 < sum(event["duration_ns"] for event in inside) <= sleep.duration_ns
    assert trace(python, "-c", code, options=["--no-sched"]).events("schedule") == []


@on_pythons(*BOTH)
def test_samples_join_the_calls_of_the_same_thread(trace, python, backend):
    code = "from common import spin\ndef work(): spin(0.8)\nwork()"
    options = ["--sample=500", "--backend", backend]
    capture = trace(python, "-c", code, options=options, env=environment(PYTHONPATH=WORKLOADS))
    samples = capture.samples().within("spin")
    samples.assert_stacks(lambda sample: sample.python == ["<module>", "work", "spin"])
    assert samples.seconds == pytest.approx(0.8, rel=0.05)
    assert {sample.tid for sample in samples} == {capture.only("work").tid}
    assert len(capture.info()["processes"]) == 1


def test_a_target_that_writes_over_its_ring_harms_nobody(trace, python):
    code = """
import ctypes, time
ring = next(l for l in open("/proc/self/maps") if "memfd:pyweft" in l and " 00200000 " in l)
start, end = (int(part, 16) for part in ring.split()[0].split("-"))
for _ in range(300):
    ctypes.memmove(start, open("/dev/urandom", "rb").read(1 << 20), 1 << 20)
print("done")
"""
    capture = trace(python, "-c", code)
    assert capture.result.stdout == "done\n"
    assert capture.info()["complete"]


def test_streams_status_descriptors_and_other_preloads_are_the_commands(trace, processes, python):
    code = """
import os, sys
print(input(), os.listdir("/proc/self/fd"), "libresolv" in open("/proc/self/maps").read())
sys.exit(7)
"""
    keywords = {"input": "line\n", "env": environment(LD_PRELOAD="libresolv.so.2")}
    result = trace(python, "-c", code, status=7, **keywords).result
    assert result.stdout == processes.run(python, "-c", code, **keywords).stdout


@pytest.fixture
def public_directory():
    with tempfile.TemporaryDirectory(prefix="pyweft-") as name:
        os.chmod(name, 0o777)
        yield Path(name)


def test_an_ordinary_user_needs_no_rights(pyweft_path, public_directory, python):
    identity = {"user": NOBODY, "group": NOBODY, "extra_groups": []} if os.geteuid() == 0 else {}
    for source in (pyweft_path, pyweft_path.with_name(AGENT)):
        Path(shutil.copy(source, public_directory)).chmod(0o755)
    with Processes(public_directory, **identity) as processes:
        pyweft = Pyweft(public_directory / pyweft_path.name, processes)
        assert run_trace(pyweft, python, "-c", FORKING).counts()["leaf"] == 2


def test_a_server_that_drops_its_rights_is_still_traced(trace, python):
    if os.geteuid() != 0:
        unavailable("root, to change user")
    code = f"import os\nos.closerange(3, 999); os.chroot('.'); os.setuid({NOBODY})\n{FORKING}"
    assert trace(python, "-c", code).counts()["leaf"] == 2


def test_a_program_started_as_another_user_runs_untraced_and_is_counted(trace, python):
    if os.geteuid() != 0:
        unavailable("root, to change user")
    code = f"import subprocess; subprocess.run(['env'], user={NOBODY}, cwd='/', check=True)"
    capture = trace(python, "-c", code, env={"LD_PRELOAD": "libresolv.so.2"}, options=["-q"])
    printed = set(capture.result.stdout.split()) - {"LC_CTYPE=C.UTF-8"}
    assert printed == {"LD_PRELOAD=libresolv.so.2"}
    assert "ld.so" not in capture.result.stderr
    assert capture.lost() == {"process": 1}


def test_a_program_with_address_sanitizer_runs(trace, processes, tmp_path):
    (tmp_path / "checked.c").write_text("int main(void) { return 5; }")
    assert processes.run("cc", "-fsanitize=address", "checked.c", "-o", "checked").returncode == 0
    trace("./checked", status=5)


def test_an_installed_tree_works_wherever_it_is_moved(pyweft_path, processes, python, tmp_path):
    build = pyweft_path.parent
    if not (build / "cmake_install.cmake").exists():
        build = ROOT / "build"
    assert processes.run("cmake", "--install", build, "--prefix", "first").returncode == 0
    moved = (tmp_path / "first").rename(tmp_path / "a place:with signs")
    pyweft = Pyweft(moved / "bin" / "pyweft", processes)
    assert run_trace(pyweft, python, "-c", FORKING).counts()["leaf"] == 2

    (moved / "lib" / "pyweft" / AGENT).unlink()
    assert f"cannot find {AGENT}" in error_line(pyweft.run("trace", "--", python, "-V"), 125)


def test_a_static_program_is_refused(pyweft, processes, tmp_path):
    (tmp_path / "alone.c").write_text("int main(void) { return 0; }")
    assert processes.run("cc", "-static", "alone.c", "-o", "alone").returncode == 0
    (tmp_path / "script").write_text(f"#!{tmp_path}/alone\n")
    (tmp_path / "script").chmod(0o755)
    for command in ("./alone", "./script"):
        assert "alone: it is statically linked" in error_line(pyweft.run("trace", command), 125)
    assert not (tmp_path / "profile.weft").exists()


def test_a_setuid_program_is_refused(pyweft, tmp_path):
    if os.geteuid() != 0 or os.statvfs(tmp_path).f_flag & os.ST_NOSUID:
        unavailable("root and a file system that honours setuid")
    program = shutil.copy("/bin/true", tmp_path)
    os.chown(program, NOBODY, NOBODY)
    os.chmod(program, 0o4755)
    assert "it is setuid" in error_line(pyweft.run("trace", program), 125)


def test_a_program_with_nothing_to_trace_is_told_so(trace):
    (line,) = trace("true", options=["-q"]).result.stderr.splitlines()
    assert "nothing was traced" in line


@pytest.mark.parametrize(
    ("arguments", "code", "words"),
    [
        ([], 2, "name a command"),
        (["--last", "12X", "true"], 2, "expected a size"),
        (["--sample=0", "true"], 2, "bad --sample"),
        (["--backend", "bpf", "true"], 2, "needs --sample"),
        (["-F", "(", "true"], 2, "("),
        (["-o", "absent/x.weft", "true"], 125, "absent/x.weft"),
        (["./absent"], 127, "cannot run ./absent"),
    ],
)
def test_wrong_usage_gets_one_line(pyweft, arguments, code, words):
    assert words in error_line(pyweft.run("trace", *arguments), code)
