"""LTTng, bpftrace and pyweft's own traces get the events that sys.settrace and gc would give."""

import ast
import os
import re
import shutil
import signal
from collections import Counter

import pytest

from support import need_command, on_pythons, unavailable, workload
from support.processes import environment, finish, wait_until
from support.pyweft import Pyweft, error_line

PROBED = workload("probed")
KINDS = {"function__entry": "call", "function__return": "return", "line": "line"}


def ask(process, word):
    process.stdin.write(f"{word}\n")
    process.stdin.flush()
    return process.stdout.readline().strip()


def by_settrace(processes, python):
    output = processes.run(python, PROBED, input="settrace\n").stdout
    return [tuple(event.split(":")) for event in output.split()[1:]]


def without_start_lines(events):
    """Versions differ in the line that sys.settrace gives a function that has run nothing yet."""
    return [event[:2] if event[0] == "call" else event for event in events]


class Lttng:
    def __init__(self, processes):
        for name in ("lttng-sessiond", "lttng", "babeltrace2"):
            need_command(name)
        self.processes = processes
        self.variables = environment(LTTNG_HOME=processes.directory)
        # Root's daemon is the machine's, whatever LTTNG_HOME says. So it gets a /run of its own.
        self.enter = []
        start = ["lttng-sessiond", "--no-kernel"]
        if os.geteuid() == 0:
            script = "mount -t tmpfs none /run && mount -t tmpfs none /dev/shm && echo ready"
            script += ' && exec "$@"'
            daemon = processes.start_ready(
                "unshare", "--mount", "sh", "-c", script, "sh", *start, env=self.variables
            )
            self.enter = [
                "nsenter",
                f"--target={daemon.pid}",
                "--mount",
                f"--wd={processes.directory}",
            ]
        else:
            processes.start(*start, env=self.variables)
        wait_until(lambda: self.try_to("list").returncode == 0, "the session daemon is up")
        self("create", "test", f"--output={processes.directory}/ctf")
        self("enable-channel", "-u", "small", "--subbuf-size=1M", "--num-subbuf=4")

    def try_to(self, *words):
        return self.processes.run(*self.enter, "lttng", "--no-sessiond", *words, env=self.variables)

    def __call__(self, *words):
        result = self.try_to(*words)
        assert result.returncode == 0, result.stderr
        return result.stdout

    def start(self, pyweft, python):
        command = [pyweft.path, "probes", "--lttng", "--", python, PROBED]
        return self.processes.start_ready(*self.enter, *command, env=self.variables)

    def events(self):
        self("destroy")
        found = []
        for line in self.processes.run("babeltrace2", "ctf").stdout.splitlines():
            fields = re.findall(r'(\w+) = ("[^"]*"|-?\d+)', line)
            name = re.search(r"cpython:(\w+)", line)[1]
            found.append({"event": name, **{key: ast.literal_eval(text) for key, text in fields}})
        return found


@pytest.fixture
def lttng(processes, pyweft_path):
    if not pyweft_path.with_name("libpyweft-lttng.so").exists():
        unavailable("a build with liblttng-ust")
    return Lttng(processes)


def first_work(events):
    inside = [i for i, e in enumerate(events) if e.get("co_name") == "work"]
    return events[inside[0] : inside[-1] + 1]


@on_pythons("3.8", "system", "3.12", "3.14t", "3.15")
def test_lttng_gets_exact_events_also_from_a_forked_child(lttng, pyweft, processes, python):
    lttng("add-context", "-u", "-c", "small", "-t", "vpid")
    only_probed = 'co_filename == "*/probed.py"'
    lttng("enable-event", "-u", "-c", "small", "cpython:function*,cpython:line", "-f", only_probed)
    lttng("enable-event", "-u", "-c", "small", "cpython:gc*,cpython:import*")
    lttng("start")
    process = lttng.start(pyweft, python)
    assert len(set(re.findall(r"cpython:\w+", lttng("list", "-u")))) == 7
    pids = [int(ask(process, word)) for word in ("work", "fork")]
    assert (finish(process).stderr, process.returncode) == ("", 0)

    expected, everything = by_settrace(processes, python), lttng.events()
    for pid in pids:
        events = first_work([event for event in everything if event["vpid"] == pid])
        places = [event for event in events if event["event"] in KINDS]
        assert {event["co_filename"] for event in places} == {str(PROBED)}
        found = [(KINDS[e["event"]], e["co_name"], str(e["line_no"])) for e in places]
        assert without_start_lines(found) == without_start_lines(expected)
        others = [
            (e["event"], *(e[k] for k in ("generation", "collected", "module", "found") if k in e))
            for e in events
            if e["event"] not in KINDS
        ]
        assert others == [
            ("gc__start", 1),
            ("gc__done", 1),
            ("import__find__load__start", "colorsys"),
            ("import__find__load__done", "colorsys", 1),
        ]


@on_pythons("system", "3.13")
def test_hooks_come_and_go_with_the_consumer(lttng, pyweft, python):
    process = lttng.start(pyweft, python)
    assert ask(process, "hooks") == "0"
    ask(process, "work")
    lttng("enable-event", "-u", "-c", "small", "cpython:function__entry,cpython:gc__done")
    lttng("start")
    wait_until(lambda: ask(process, "hooks") != "0", "the hooks are in")
    ask(process, "work")
    lttng("disable-event", "-u", "-c", "small", "--all-events")
    wait_until(lambda: ask(process, "hooks") == "0", "the hooks are out")
    ask(process, "work")
    assert (finish(process).stderr, process.returncode) == ("", 0)
    counts = Counter(event.get("co_name") for event in lttng.events())
    assert (counts["work"], counts["leaf"], counts["steps"]) == (1, 2, 3)


@on_pythons("system", "3.13")
def test_probes_come_and_go_in_a_running_process(lttng, pyweft, processes, python):
    lttng("enable-event", "-u", "-c", "small", "cpython:function__entry,cpython:gc__done")
    lttng("start")
    process = processes.start_ready(*lttng.enter, python, PROBED, env=lttng.variables)
    pid = ask(process, "work")
    for _ in range(2):
        prober = pyweft.start("probes", "--lttng", "-p", pid)
        wait_until(lambda: len(set(re.findall(r"cpython:\w+", lttng("list", "-u")))) == 7, "listed")
        wait_until(lambda: ask(process, "hooks") != "0", "the hooks are in")
        ask(process, "work")
        prober.send_signal(signal.SIGINT)
        assert (finish(prober).stderr, prober.returncode) == ("", 0)
        wait_until(lambda: ask(process, "hooks") == "0", "the hooks are out")
        ask(process, "work")
    assert pyweft.run("trace", "-p", pid, "--duration", "0.01").returncode == 0
    assert pyweft.run("probes", "--lttng", "-p", pid, "--duration", "0.01").returncode == 0
    wait_until(lambda: ask(process, "hooks") == "0", "the hooks are out")
    assert (finish(process).stderr, process.returncode) == ("", 0)
    counts = Counter(event.get("co_name") for event in lttng.events())
    assert (counts["work"], counts["leaf"], counts["steps"]) == (2, 4, 6)


SCRIPT = """
usdt:AGENT:python:function__entry /pid == PID/ { @entry[str(arg1)] = count(); }
usdt:AGENT:python:function__return /pid == PID/ { @return[str(arg1)] = count(); }
usdt:AGENT:python:import__find__load__done /pid == PID/ { @import[str(arg0)] = sum(arg1); }
usdt:AGENT:python:audit /pid == PID/ { @audit[str(arg0)] = count(); }
usdt:AGENT:python:gc__start /pid == PID && arg0 == 1/ { @gc[young] = count(); }
interval:ms:50 { printf("attached\\n"); }
""".replace("[young]", '["young"]')


@on_pythons("system", "3.13")
def test_bpftrace_counts_equal_entries_and_returns(pyweft, processes, backend_states, python):
    if not backend_states["bpf"]["available"]:
        unavailable("the right to use BPF")
    process = processes.start_ready(pyweft.path, "probes", "--usdt", "--", python, PROBED)
    agent, pid = process.stderr.readline().split()[-1], ask(process, "work")
    script = SCRIPT.replace("AGENT", agent).replace("PID", pid)
    consumer = processes.start(need_command("bpftrace"), "-q", "-B", "line", "-e", script)
    assert consumer.stdout.readline() == "attached\n", finish(consumer).stderr
    wait_until(lambda: ask(process, "hooks") != "0", "the hooks are in")
    # They were enabled one by one. Any that the agent's last look missed, the next one finds.
    for _ in range(10):
        consumer.stdout.readline()
    for _ in range(20):
        ask(process, "work")
    consumer.send_signal(signal.SIGINT)
    rows = re.findall(r"@(\w+)\[(.+)\]: (\d+)", consumer.stdout.read())
    counts = {(table, key): int(count) for table, key, count in rows}
    for name, count in (("work", 20), ("steps", 60), ("leaf", 40), ("failing", 20)):
        assert (counts["entry", name], counts["return", name]) == (count, count)
    assert counts["import", "colorsys"] == counts["audit", "probed.work"] == 20
    assert counts["gc", "young"] == 20
    wait_until(lambda: ask(process, "hooks") == "0", "the hooks are out")


def test_without_a_session_daemon_the_program_runs(pyweft, python, tmp_path):
    variables = environment(LTTNG_HOME=tmp_path)
    result = pyweft.run("probes", "--lttng", python, PROBED, input="hooks\nfork\n", env=variables)
    assert (result.returncode, result.stdout.split()[:2], result.stderr) == (0, ["ready", "0"], "")


def test_without_the_lttng_library_the_program_runs(pyweft_path, processes, python, tmp_path):
    for name in (pyweft_path.name, "libpyweft-agent.so"):
        shutil.copy(pyweft_path.with_name(name), tmp_path)
    result = Pyweft(tmp_path / pyweft_path.name, processes).run(
        "probes", "--lttng", python, "-c", "print(1)"
    )
    assert (result.returncode, result.stdout) == (0, "1\n")
    (line,) = result.stderr.splitlines()
    assert "no LTTng tracepoints" in line


def test_a_kind_of_probe_has_to_be_chosen(pyweft):
    assert "--lttng, --usdt or both" in error_line(pyweft.run("probes", "true"), 2)


@on_pythons("3.8", "3.10", "system", "3.12", "3.14t", "3.15")
def test_a_trace_has_the_same_events(trace, processes, python):
    options = ["--lines", "-F", "work@probed", "--no-sched"]
    capture = trace(python, PROBED, input="work\n", options=options)
    calls = [call for call in capture.calls if call.kind == "python"]

    def innermost_at(time_ns):
        return [call for call in calls if call.start_ns <= time_ns <= call.end_ns][-1]

    lines = [(innermost_at(e["time_ns"]), e["fields"]["line"]) for e in capture.events("line")]
    assert [("line", call.name, str(line)) for call, line in lines if call.file == str(PROBED)] == [
        event for event in by_settrace(processes, python) if event[0] == "line"
    ]

    (collection,), (loading,) = capture.events("gc"), capture.events("import")
    assert collection["fields"] == {"generation": 1, "collected": 1}
    assert loading["fields"] == {"module": "colorsys", "found": True}
    for event, name in ((collection, "gc.collect"), (loading, "builtins.__import__")):
        call = capture.only(name)
        assert (
            call.start_ns
            <= event["time_ns"]
            < event["time_ns"] + event["duration_ns"]
            <= call.end_ns
        )
    assert capture.events("audit")[-1]["fields"] == {"event": "probed.work"}
    if python.version >= (3, 12):
        raised = [e for e in capture.events("exception") if e["time_ns"] < collection["time_ns"]]
        assert [(innermost_at(e["time_ns"]).name, e["fields"]) for e in raised] == [
            ("failing", {"type": "KeyError"})
        ]


def test_no_event_leaves_calls_alone(trace, python):
    capture = trace(python, PROBED, input="work\nhooks\n", options=["--no-event", "--no-sched"])
    assert {record["type"] for record in capture.records} == {"call"}
    assert capture.result.stdout.split()[-1] == "0"
