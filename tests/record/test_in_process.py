"""What an ordinary user gets with no flags: right answers, and a program that cannot tell."""

import json
import os
import signal
from pathlib import Path

import pytest

from support import WORKLOADS, need_command, unavailable, workload
from support.processes import children, finish, let_run, status, wait_until
from support.pyweft import error_line
from support.steady import STEADY, in_spin
from support.users import copy_for_all, need_root, ordinary_user

SAMPLER = "libpyweft-sampler.so"
UNAWARE_FUNCTIONS = """
    handles_all blocks_all on_a_tiny_stack has_a_small_signal_stack in_a_thread closes_all
    resets_all_actions after_exec
    has_no_cycle_counter
""".split()  # noqa: SIM905


@pytest.fixture
def user(pyweft_path, backend_states):
    if os.geteuid() != 0 and backend_states["bpf"]["available"]:
        unavailable("a user without BPF rights")
    with ordinary_user(pyweft_path, STEADY, WORKLOADS / "common.py") as pyweft:
        yield pyweft


def record_without_perf(pyweft, compiler, *command):
    launcher = copy_for_all(compiler.program("without_perf"), pyweft.directory)
    result = pyweft.processes.run(launcher, pyweft.path, "record", "--", *command)
    assert result.returncode == 0, result.stderr
    return pyweft.capture(result=result)


def timers_of(pid):
    return Path(f"/proc/{pid}/timers").read_text().count("signal: 33/")


@pytest.mark.parametrize("who", ["root", "user"])
def test_no_call_is_cut_short(who, pyweft, user, compiler):
    """An ordinary user's run has both kinds of signal: the perf clock's, and the timer's."""
    runner = pyweft if who == "root" else user
    program = copy_for_all(compiler.program("every_call"), user.directory)
    capture = runner.record(program, options=["--no-symbolize"])
    lines = capture.result.stdout.splitlines()
    assert len(lines) == 15
    assert {line.split(" ", 1)[1] for line in lines} == {"calls=10000 short=0 failed=0 late=0"}
    assert capture.info()["backend"] != "ptrace"
    assert capture.samples().within("make_calls").seconds > 0.45  # that much it spins


@pytest.mark.parametrize("threads", [[], ["threads"]], ids=["alone", "threads"])
def test_a_signal_of_the_programs_still_ends_its_call(user, compiler, threads):
    """About one of those signals in a thousand leaves the kernel together with the timer's."""
    program = copy_for_all(compiler.program("interrupted"), user.directory)
    capture = user.record(program, 20_000, *threads, options=["--no-symbolize"])
    restarted, elsewhere = map(int, capture.result.stdout.split())
    assert restarted == elsewhere  # the kernel may give a process's signal to any of its threads


@pytest.mark.parametrize("way", ["launched", "attached", "without perf"])
def test_the_program_cannot_tell(user, compiler, way):
    program = copy_for_all(compiler.program("unaware"), user.directory)
    expected = user.processes.run(program).stdout
    assert expected.endswith("threads=3\nONLY=this\nstatus=0 preload=0\n")
    if way == "attached":
        target = user.processes.start_ready(program, "wait")
        recorder = user.start("record", "-p", target.pid)
        wait_until(user.capture().path.exists, "the recording has begun")
        output = finish(target, "\n").stdout
        assert finish(recorder).returncode == 0
    elif way == "launched":
        output = user.record(program).result.stdout
    else:
        output = record_without_perf(user, compiler, program).result.stdout
    assert output == expected
    samples = user.capture().samples("--frames", "all")
    seconds = [samples.within(name).seconds for name in UNAWARE_FUNCTIONS]
    assert sum(seconds) == pytest.approx(0.15 * len(seconds), rel=0.05)
    # Time in the kernel is placed by its ticks, so each end of a function may be off by a few.
    assert seconds == pytest.approx([0.15] * len(seconds), rel=0.25)
    samples.within("in_a_thread").assert_stacks(
        lambda s: (
            s.reaches_root() and s.woven("unaware", "libpyweft-sampler.so")[0] == "in_a_thread"
        )
    )


@pytest.mark.parametrize("has_perf", [True, False])
def test_time_in_the_kernel_is_weighed_rightly_at_the_rate_that_is_told(
    user, compiler, python, has_perf
):
    # For 5%, a turn must have many samples. A busy machine can leave 20 ms between two ticks.
    calls = 25 if has_perf else 1500
    command = [python, copy_for_all(workload("user_and_kernel"), user.directory), calls]
    capture = user.record(*command) if has_perf else record_without_perf(user, compiler, *command)
    samples, info = capture.samples(), capture.info()
    for name in ("compute", "read"):
        assert samples.within(name).weight_ns == pytest.approx(capture.told(name), rel=0.05)
    total_ns = samples.within("compute").weight_ns + samples.within("read").weight_ns
    assert total_ns == pytest.approx(capture.told("compute") + capture.told("read"), rel=0.05)
    computing = samples.within("compute")
    # On a busy machine, a thread can meet many more ticks than its CPU time accounts for.
    sampled_ns = computing.weight_ns if has_perf else capture.told("ticks_in_user_code")
    assert len(computing) == pytest.approx(sampled_ns / info["period_ns"], rel=0.2)
    told = f"the rate is {10**9 // info['period_ns']} samples a second, not 997"
    assert has_perf or told in capture.result.stderr


def test_short_threads_keep_their_time_in_the_kernel(user, python):
    capture = user.record(python, copy_for_all(workload("thread_per_request"), user.directory))
    if capture.info()["period_ns"] > 2e6:
        unavailable("perf events")
    samples = capture.samples("--frames", "python")
    others = samples.where(lambda sample: sample.tid != sample.pid)
    assert others.weight_ns == pytest.approx(capture.told("threads"), rel=0.05)
    # Only about 300 ticks find it, and on a busy machine fewer.
    assert samples.within("read").weight_ns == pytest.approx(capture.told("read"), rel=0.3)


def test_a_long_system_call_does_not_get_the_time_of_short_ones(user, python):
    capture = user.record(python, copy_for_all(workload("short_and_long_calls"), user.directory))
    if capture.info()["period_ns"] > 2e6:
        unavailable("perf events")
    samples = capture.samples("--frames", "python")
    for name in ("short_call", "long_call"):
        assert samples.within(name).weight_ns == pytest.approx(capture.told(name), rel=0.2)


def test_the_timers_stop_when_pyweft_is_killed_and_start_for_the_next(user, python):
    recorder = user.start("record", "--", python, "steady.py")
    assert recorder.stdout.readline() == "ready\n"
    (pid,) = (each for each in children(recorder.pid) if "python" in status(each)["Name"])
    assert timers_of(pid) == 1
    recorder.send_signal(signal.SIGKILL)
    wait_until(lambda: timers_of(pid) == 0, "the timer is gone")
    for _ in range(3):
        in_spin(user.attach(pid, 0.3))
    let_run(pid, 0.05)
    assert timers_of(pid) == 0
    assert finish(recorder).stdout.startswith(f"pid={pid} ")


def test_children_that_use_ptrace_or_gain_privileges(user):
    need_root()
    program = copy_for_all(need_command("id"), user.directory)
    os.chown(program, 1, 1)
    program.chmod(0o4755)
    busy = "sh -c 'i=0; while [ $i -lt 20000 ]; do i=$((i+1)); done'"
    script = f"./id -u; {need_command('strace')} -qq -e trace=none {busy}"
    result = user.record("sh", "-c", script, options=["-q"]).result
    assert (result.stdout, result.stderr) == ("1\n", "")


def test_a_shell_of_system_is_as_it_would_be(user, python):
    command = """echo "$0 '$#' ${LD_PRELOAD-}${PYWEFT_SAMPLE-}"; """
    command += f"{python.path} steady.py 0.1; exit 3"
    capture = user.record(python, "-c", f"import os; print(os.system({command!r}) >> 8)")
    first, _, last = capture.result.stdout.splitlines()
    assert (first, last) == ("sh '0' ", "3")
    in_spin(capture)
    waiting = capture.samples("--mode", "wall").where(lambda sample: sample.syscall == "wait4")
    waiting.within("<module>").assert_all(lambda s: all(f.module != SAMPLER for f in s.frames))


def test_a_static_program_is_read_from_outside(user, compiler):
    program = copy_for_all(compiler.program("unaware", "-static"), user.directory)
    capture = user.record(program, "again")
    assert f"{program} is read from outside" in capture.result.stderr
    assert "statically linked" in capture.result.stderr
    assert capture.samples().seconds == pytest.approx(0.151, rel=0.05)  # with its start-up


@pytest.mark.parametrize("call", ["timer_settime", "rt_sigreturn", "process_vm_writev"])
def test_the_agent_leaves_before_a_seccomp_filter_would_kill_it(user, python, call):
    sandboxed = copy_for_all(workload("sandboxed"), user.directory)
    program = (
        f"import runpy, sys, steady; sys.argv[1:] = 'libseccomp', '{call}', 'work'; "
        f"runpy.run_path('{sandboxed}'); steady.outer(0.5)"
    )
    capture = user.record(python, "-c", program)
    assert capture.result.stdout == "alive\n"
    assert "seccomp filter" in capture.result.stderr
    samples = capture.samples().within("spin")
    samples.assert_stacks(lambda s: s.python == ["<module>", "outer", "inner", "spin"])
    assert samples.seconds == pytest.approx(0.5, rel=0.05)


def test_under_gvisor_doctor_and_record_both_say_why_not(pyweft):
    need_root()
    runsc = [need_command("runsc"), "--root", "runsc", "--network=none", "--ignore-cgroups", "do"]
    doctor = pyweft.processes.run(*runsc, pyweft.path, "doctor", "--json")
    report = json.loads(doctor.stdout)
    assert "backend" not in report
    reason = report["backends"]["in-process"]["reason"]
    assert "gVisor" in reason
    words = ["record", "-q", "-o", "/dev/null", "--", "echo", "ran"]
    assert reason in error_line(pyweft.processes.run(*runsc, pyweft.path, *words), 125)
