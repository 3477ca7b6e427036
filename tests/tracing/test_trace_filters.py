"""A filter keeps the same calls when recording as when viewing, and `--last` keeps the newest."""

import os
import select
import signal

import pytest

from support import on_pythons, workload
from support.processes import children, status, wait_until
from support.traces import read_trace

# Enough for the agent to stop the events outside a -F function.
DOZE_CALLS = 11_000
FILTERS = [
    "-F chosen",
    "-F chosen -N noisy",
    "-F chosen -D 2",
    "-F steps -H helper",
    "-F builtins.max",
    "-F ^(chosen|failing)$",
    "-N helper",
    "-N steps -N failing",
    "-N builtins.max",
    "-H helper -H failing -H steps",
    "-H noisy -D 5",
    "-D 4",
    "-C failing",
    "--match glob -F *sy@traced_filters -N l??f",
]


def replayed(capture, *flags):
    """Without durations and thread ids."""
    lines = capture.pyweft.output("replay", capture.path, "-f", "none", *flags).splitlines()
    return [line for line in lines if "linux:" not in line and not line.startswith("#")]


@on_pythons("system", "3.13", "3.14t")
def test_recording_with_a_filter_equals_replaying_with_it(trace, python):
    command = [python, "-I", "-S", workload("traced_filters"), 2]
    whole = trace(*command, options=["-q", "--no-sched"])
    expected = {flags: replayed(whole, *flags.split()) for flags in FILTERS}
    assert len({tuple(lines) for lines in expected.values()}) == len(FILTERS)
    for flags, lines in expected.items():
        filtered = trace(*command, options=["-q", "--no-sched", *flags.split()])
        assert (flags, filtered.result.stderr, replayed(filtered)) == (flags, "", lines)


@on_pythons("3.12", "3.15")
@pytest.mark.parametrize(
    "flags",
    ["-F chosen", "-F chosen -N noisy", "-F steps --no-libcall", "-F builtins.max -N noisy"],
)
def test_functions_that_were_silenced_for_long_report_again(trace, python, flags):
    def with_waste(count):
        command = [python, "-I", "-S", workload("traced_filters"), count]
        return [root.shape for root in trace(*command, options=flags.split()).roots]

    assert with_waste(DOZE_CALLS) == with_waste(0) != []


@on_pythons("system", "3.13")
def test_a_time_filter_keeps_long_calls_with_their_callers_and_arguments(trace, python):
    options = ["-t", "20ms", "-a"]
    capture = trace(python, workload("traced_flood"), input="9\nnap\n9\n", options=options)
    assert capture.only("nap").shape == "nap(time.sleep)"
    assert (capture.only("nap").args, capture.only("nap").result) == ([], "None")
    assert capture.only("nap") in capture.named("main")[-1].callees
    assert min(call.duration_ns for call in capture.calls) >= 19_900_000


def test_last_keeps_the_newest_calls_under_their_callers(trace, python):
    words = "100000\nnap\n300000\n7\n_exit\n"
    capture = trace(
        python, workload("traced_flood"), input=words, options=["--last", "64K", "-a"], status=3
    )
    (root,) = capture.roots
    main = capture.only("main")
    assert (root.name, root.callees) == ("<module>", [main])
    cut, whole = capture.named("flood")
    assert (cut.args, whole.args) == (["300000"], ["7"])
    assert 1000 < len(cut.callees) < 64 * 1024 / 6
    assert whole.shape == f"flood({' '.join(['leaf'] * 7)})"
    assert main.callees[-1].shape == "end~(posix._exit~)"
    assert capture.named("nap") == []
    assert any("--last" in note for note in capture.info()["notes"])


def test_last_keeps_its_calls_when_pyweft_and_the_command_are_killed(pyweft, python):
    words = ["trace", "--last", "64K", "-a", "--", python, workload("traced_flood")]
    tracer = pyweft.processes.start_ready(pyweft.path, *words)
    (keeper,) = (pid for pid in children(tracer.pid) if status(pid)["Name"] == "weft-flight")
    keeper_fd = os.pidfd_open(keeper)
    tracer.stdin.write("100000\n7\n")
    tracer.stdin.flush()
    assert [tracer.stdout.readline().split()[0] for _ in range(2)][-1] == "leaves=100007"
    # Each flush of the capture follows a pass over the rings.
    for _ in range(2):
        size = pyweft.capture().path.stat().st_size
        wait_until(lambda old=size: pyweft.capture().path.stat().st_size > old, "it has flushed")
    os.killpg(tracer.pid, signal.SIGKILL)
    assert select.select([keeper_fd], [], [], 60)[0]
    os.close(keeper_fd)

    capture = read_trace(pyweft)
    assert [root.name for root in capture.roots] == ["<module>"]
    cut, whole = capture.named("flood")
    assert cut.args == ["100000"]
    assert 1000 < len(cut.callees) < 64 * 1024 / 6
    assert whole.shape == f"flood({' '.join(['leaf'] * 7)})"
    assert not capture.info()["complete"]


def test_a_pattern_that_matches_nothing_is_named(trace, python):
    result = trace(python, "-c", "pass", options=["-q", "-F", "<module>", "-N", "absent"]).result
    (line,) = result.stderr.splitlines()
    assert "-N 'absent' matched no traced function" in line
