"""A user without BPF rights gets a profile, or one line that says what to do."""

import json
import os

import pytest

from support import WORKLOADS, unavailable
from support.processes import assert_left_alone, finish, wait_until
from support.pyweft import error_line
from support.steady import in_spin
from support.users import ordinary_user


@pytest.fixture
def pyweft(pyweft_path):
    with ordinary_user(pyweft_path, WORKLOADS / "steady.py", WORKLOADS / "common.py") as user:
        yield user


@pytest.fixture(autouse=True)
def without_bpf(backend_states):
    if os.geteuid() != 0 and backend_states["bpf"]["available"]:
        unavailable("a user without BPF rights")


def test_auto_samples_in_process_and_says_why(pyweft, python):
    capture = pyweft.record(python, "steady.py", 0.8)
    (reason,) = (line for line in capture.result.stderr.splitlines() if "BPF" in line)
    assert "in-process" in reason
    assert "CAP_BPF" in reason or "root" in reason or "sudo" in reason
    assert capture.info()["backend"] == "in-process"
    assert in_spin(capture).seconds == pytest.approx(0.8, rel=0.05)


def test_a_recording_that_cannot_start_says_only_why(pyweft):
    assert "absent" in error_line(pyweft.run("record", "--", "./absent"), 127)
    assert "absent" in error_line(pyweft.run("record", "--cgroup", "absent"), 1)


def test_attach_to_a_process_of_the_same_user(pyweft, python):
    target = pyweft.processes.start_ready(python, "steady.py")
    in_spin(pyweft.attach(target.pid, 0.3))
    assert_left_alone(target.pid)


def test_tracing_needs_no_rights(pyweft, python):
    pyweft.output("trace", "--", python, "steady.py", 0.01)
    assert pyweft.capture().functions()["spin"]["calls"] == 1
    target = pyweft.processes.start_ready(python, "steady.py")
    tracer = pyweft.start("trace", "-p", target.pid)

    def has_calls():
        return pyweft.capture().functions().get("spin", {}).get("calls", 0) > 1

    wait_until(has_calls, "the second trace has calls")
    tracer.terminate()
    assert finish(tracer).returncode == 0
    assert_left_alone(target.pid)
    assert finish(target).returncode == 0


def test_bpf_when_asked_for_is_not_replaced(pyweft):
    assert "BPF" in error_line(pyweft.run("record", "--backend", "bpf", "--", "touch", "ran"), 125)
    assert not (pyweft.directory / "ran").exists()


def test_no_permission(pyweft, python):
    earlier = pyweft.record("true").path.read_bytes()
    pr_set_dumpable = 4
    program = f"import ctypes, steady; ctypes.CDLL(None).prctl({pr_set_dumpable}, 0); steady.main()"
    target = pyweft.processes.start_ready(python, "-c", program)
    line = error_line(pyweft.run("record", "-p", target.pid, "-d", 1), 1)
    assert str(target.pid) in line
    assert "sudo" in line
    assert pyweft.capture().path.read_bytes() == earlier
    assert not (pyweft.directory / "profile.weft.old").exists()
    for command in (["trace"], ["probes", "--usdt"], ["dump"], ["top"]):
        assert "sudo" in error_line(pyweft.run(*command, "-p", target.pid), 1)
    assert finish(target).returncode == 0


def test_a_directory_without_write_permission(pyweft):
    earlier = pyweft.record("true").path.read_bytes()
    pyweft.directory.chmod(0o555)
    line = error_line(pyweft.run("record", "--", "true"), 125)
    assert "profile.weft" in line
    assert "-o" in line
    assert pyweft.capture().path.read_bytes() == earlier


def test_doctor_says_why_bpf_is_unavailable(pyweft):
    backends = json.loads(pyweft.output("doctor", "--json"))["backends"]
    assert (backends["bpf"]["available"], backends["in-process"]["available"]) == (False, True)
    assert backends["bpf"]["reason"]
    assert "CAP_BPF" in pyweft.output("doctor")


UNDUMPABLE = """
import ctypes, threading, time
from common import spin
ctypes.CDLL(None).prctl(4, 0)
def work():
    spin(0.4)
    time.sleep(0.2)
threading.Thread(target=work).start()
"""


@pytest.mark.parametrize("options", [[], ["--nonblocking"]], ids=["stopping", "nonblocking"])
def test_a_process_that_may_not_be_read_is_called_that(pyweft, python, options):
    capture = pyweft.record(python, "-c", UNDUMPABLE, options=["--backend", "ptrace", *options])
    assert "undumpable" in capture.result.stderr
    assert "read_refused" in capture.lost()
    assert "run_too_short" not in capture.lost()
    worker = capture.samples("--mode", "wall").where(lambda sample: sample.tid != sample.pid)
    running = worker.where(lambda sample: sample.state == "cpu")
    assert running.seconds == pytest.approx(0.4, rel=0.05)
    assert worker.seconds > 0.55


FILTERING = """
import ctypes, os, sys
library = ctypes.CDLL("libseccomp.so.2")
library.seccomp_init.restype = ctypes.c_void_p
context = ctypes.c_void_p(library.seccomp_init(0x7FFF0000))
number = library.seccomp_syscall_resolve_name(b"process_vm_readv")
assert not library.seccomp_rule_add(context, ctypes.c_uint32(int(sys.argv[1])), number, 0)
assert not library.seccomp_load(context)
os.execv(sys.argv[2], sys.argv[2:])
"""


@pytest.mark.parametrize("action", [0x50001, 0x80000000], ids=["eperm", "kill"])
def test_a_filter_against_all_reads_is_named_before_anything_runs(pyweft, python, action):
    def filtered(*arguments):
        return pyweft.processes.run(python, "-c", FILTERING, action, pyweft.path, *arguments)

    assert "process_vm_readv" in error_line(filtered("record", "--", "touch", "ran"), 125)
    assert not (pyweft.directory / "ran").exists()
    target = pyweft.processes.start_ready(python, "steady.py")
    assert "process_vm_readv" in error_line(filtered("dump", "-p", target.pid), 1)
    backends = json.loads(filtered("doctor", "--json").stdout)["backends"]
    assert "process_vm_readv" in backends["ptrace"]["reason"]
