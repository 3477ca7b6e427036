"""The Python package: regions, spans and marks, reading captures, and the cell magic."""

import json
import os
import signal
import sys
import textwrap
from collections import Counter
from pathlib import Path

import pytest

from support import ROOT, WORKLOADS, on_pythons, unavailable, workload
from support.processes import environment, finish, wait_until

PRELUDE = "import json, os, sys, threading, time\nimport pyweft\nfrom common import spin\n"


@pytest.fixture
def variables(pyweft_path):
    return environment(PYTHONPATH=f"{ROOT / 'python'}:{WORKLOADS}", PYWEFT=pyweft_path)


@pytest.fixture
def program(tmp_path):
    def write(text):
        (tmp_path / "program.py").write_text(PRELUDE + textwrap.dedent(text))
        return tmp_path / "program.py"

    return write


@pytest.fixture
def run(processes, python, program, variables):
    """Runs a program that has to succeed in silence, and gives the JSON that it prints."""

    def run_program(text):
        result = processes.run(python, "-W", "error", program(text), env=variables)
        assert (result.returncode, result.stderr) == (0, "")
        return json.loads(result.stdout or "null")

    return run_program


def events(capture, name):
    lines = capture.pyweft.output("export", capture.path, "-f", "jsonl").splitlines()
    found = (each for each in map(json.loads, lines) if each["type"] == "event")
    return sorted((each for each in found if each["name"] == name), key=lambda e: e["time_ns"])


def labels(found):
    return [each["fields"]["label"] for each in found]


@on_pythons("3.8", "system", "3.14t", "3.15")
def test_a_region_has_what_ran_in_it_and_no_more(run, pyweft, backend):
    run(f"""
        def before(): spin(0.1)
        def inside(): spin(0.6)
        def after(): spin(0.1)
        before()
        with pyweft.record("region.weft", backend={backend!r}, rate=2000):
            inside()
        after()
    """)
    capture = pyweft.capture("region.weft")
    assert capture.info()["complete"]
    samples = capture.samples()
    spinning = samples.within("spin")
    spinning.assert_stacks(lambda sample: sample.python == ["<module>", "inside", "spin"])
    assert spinning.seconds == pytest.approx(0.6, rel=0.05)


@on_pythons("3.8", "3.15")
def test_a_traced_region_has_exact_counts(run):
    counts = run("""
        def step(n): return n + 1
        for index in range(2):
            step(-1)
            with pyweft.trace(f"{index}.weft", arguments=True) as region:
                for n in range(3 + index):
                    step(n)
            step(-1)
        calls = [pyweft.load(f"{index}.weft").calls() for index in range(2)]
        print(json.dumps([[c.result for c in each if c.frame.name == "step"] for each in calls]))
    """)
    assert counts == [["1", "2", "3"], ["1", "2", "3", "4"]]


def test_an_exception_or_a_fork_in_a_region_loses_nothing(run, pyweft):
    run("""
        def child(): spin(0.1)
        try:
            with pyweft.record():
                if os.fork() == 0:
                    child()
                    sys.exit()
                os.wait()
                spin(0.1)
                raise KeyError
        except KeyError:
            pass
    """)
    assert pyweft.capture().info()["complete"]
    stacks = {tuple(sample.python) for sample in pyweft.capture().samples().within("spin")}
    assert stacks >= {("<module>", "spin"), ("<module>", "child", "spin")}


def test_a_region_has_no_child_to_wait_for(run, pyweft):
    reaped, child = run("""
        reaped = []
        with pyweft.record(flags=["--duration", "60"]):
            child = os.fork() or os._exit(0)
            try:
                while True:
                    reaped.append(os.wait()[0])
            except ChildProcessError:
                pass
        print(json.dumps([reaped, child]))
    """)
    assert reaped == [child]
    assert pyweft.capture().info()["complete"]


def test_mistakes_raise_with_cause_and_cure(run):
    messages = run("""
        def message(action):
            try:
                action()
            except pyweft.Error as error:
                return str(error)
        print(json.dumps([
            message(pyweft.record("absent/x.weft").__enter__),
            message(pyweft.record(backend="magic").__enter__),
            message(lambda: pyweft.load(__file__)),
        ]))
    """)
    for message, cause in zip(messages, ["absent/x.weft", "magic", "is not a pyweft capture"]):
        assert cause in message and "; " in message


MARKED = """
    @pyweft.span("decorated")
    def work(): spin(0.01)
    def other():
        pyweft.mark(f"thread {threading.get_native_id()}")
    start = time.monotonic_ns()
    with pyweft.span("größe\\n"):
        work()
        work()
    end = time.monotonic_ns()
    thread = threading.Thread(target=other)
    thread.start(); thread.join()
    if os.fork() == 0:
        pyweft.mark(f"thread {os.getpid()}")
        os._exit(0)
    os.wait()
    print(f"start={start} end={end} pid={os.getpid()}")
"""


@pytest.mark.parametrize("command", ["record --backend bpf", "record --backend ptrace", "trace"])
def test_spans_and_marks(pyweft, python, program, variables, command, backend_states):
    if "bpf" in command and not backend_states["bpf"]["available"]:
        unavailable("the bpf back end")
    result = pyweft.run(*command.split(), "--", python, program(MARKED), env=variables)
    assert result.returncode == 0, result.stderr
    capture = pyweft.capture(result=result)
    outer, first, second = spans = events(capture, "span")
    assert labels(spans) == ["größe\n", "decorated", "decorated"]
    assert {each["tid"] for each in spans} == {capture.told("pid")}
    edges = [outer["time_ns"], first["time_ns"], first["time_ns"] + first["duration_ns"]]
    edges += [second["time_ns"], outer["time_ns"] + outer["duration_ns"]]
    assert [capture.told("start"), *edges, capture.told("end")] == sorted(
        [capture.told("start"), *edges, capture.told("end")]
    )
    assert first["duration_ns"] >= 10e6
    marks = events(capture, "mark")
    assert labels(marks) == [f"thread {each['tid']}" for each in marks]
    assert [each["pid"] == capture.told("pid") for each in marks] == [True, False]


def test_nested_regions_both_get_a_coroutines_whole_span(run, pyweft):
    run("""
        import asyncio
        @pyweft.span("wait")
        async def wait(): await asyncio.sleep(0.05)
        @pyweft.span("produce")
        def produce(): yield time.sleep(0.05)
        assert asyncio.iscoroutinefunction(wait)
        outer = pyweft.record("outer.weft", flags=["--nonblocking"])
        with outer, pyweft.record("100%.svg") as inner:
            asyncio.run(wait())
            list(produce())
            pyweft.mark(3)
        assert inner.load().path.name == "100%.weft"
    """)
    for capture in map(pyweft.capture, ["outer.weft", "100%.weft"]):
        spans = events(capture, "span")
        assert labels(spans) == ["wait", "produce"]
        assert all(each["duration_ns"] >= 50e6 for each in spans)
        assert labels(events(capture, "mark")) == ["3"]


def test_no_mark_is_missed_just_after_attaching(pyweft, python, program, variables):
    path = program("""
        from common import await_profiler
        pyweft.mark("searched in vain")
        dismissed = await_profiler()
        while not dismissed():
            pyweft.mark("idle")
            time.sleep(0.002)
        pyweft.mark("at once")
        print("sent", flush=True)
        sys.stdin.read()
    """)
    target = pyweft.processes.start_ready(python, path, env=variables)
    reading, writing = os.pipe()
    options = ["--backend", "ptrace", "--ready-fd", writing]
    recorder = pyweft.start("record", "-p", target.pid, *options, pass_fds=[writing])
    os.close(writing)
    with open(reading) as ready:
        assert ready.readline() == "\n"
    assert finish(target, "\n").returncode == finish(recorder).returncode == 0
    assert labels(events(pyweft.capture(), "mark"))[-1:] == ["at once"]


def test_without_a_recorder_they_do_nothing(processes, python, program, variables):
    result = processes.run(python, "-W", "error", program(MARKED), env=variables)
    assert (result.returncode, result.stderr) == (0, "")


def test_a_flood_of_marks_never_blocks_and_is_counted(pyweft, python, program, variables):
    path = program("""
        print("ready", flush=True)
        input()
        for _ in range(30000):
            pyweft.mark("flood")
        print("sent", flush=True)
        while sys.stdin.readline() == "again\\n":
            pyweft.mark("last")
            print("sent", flush=True)
    """)
    recorder = pyweft.processes.start_ready(
        pyweft.path, "trace", "-D", 1, "--", python, path, env=variables
    )
    recorder.send_signal(signal.SIGSTOP)
    lasts = 0

    def send(line):
        print(line, file=recorder.stdin, flush=True)
        assert recorder.stdout.readline() == "sent\n"

    def has_last():
        nonlocal lasts
        send("again")
        lasts += 1
        return "last" in labels(events(pyweft.capture(), "mark"))

    send("")
    recorder.send_signal(signal.SIGCONT)
    wait_until((pyweft.directory / "profile.weft").exists, "the capture has its name")
    wait_until(has_last, "a mark gets through")
    assert finish(recorder).returncode == 0
    kept, lost = len(events(pyweft.capture(), "mark")), pyweft.capture().lost()["marks"]
    assert lost > 0
    assert kept + lost == 30000 + lasts


@on_pythons("3.8", "3.14")
def test_threads_lose_no_span_from_one_buffer_to_the_next(pyweft, python, program, variables):
    """Each round fills most of a buffer, so however slow pyweft is, the two have room."""
    path = program("""
        def work(name):
            for number in range(300):
                with pyweft.span(f"{name} 100%"), pyweft.span("inner", number=number): pass
        sys.setswitchinterval(1e-5)
        with pyweft.span("first"): print("ready", flush=True)
        while sys.stdin.readline():
            threads = [threading.Thread(target=work, args=[name]) for name in "ab"]
            for thread in threads: thread.start()
            for thread in threads: thread.join()
    """)
    command = ["record", "--no-symbolize", "--", python, path]
    recorder = pyweft.processes.start_ready(pyweft.path, *command, env=variables)
    capture = pyweft.capture()

    def counts():
        return Counter(labels(events(capture, "span")))

    capture.await_samples()
    wait_until(counts, "pyweft has answered the first span")
    for rounds in range(1, 4):
        print(file=recorder.stdin, flush=True)
        wait_until(
            lambda goal=300 * rounds: counts()["a 100%"] == counts()["b 100%"] == goal, "all came"
        )
    assert finish(recorder).returncode == 0
    assert counts() == {"first": 1, "a 100%": 900, "b 100%": 900, "inner": 1800}
    assert "marks" not in capture.lost()


def test_a_killed_recorder_leaves_nothing_and_the_next_is_found(pyweft, python, program, variables):
    path = program("""
        import time
        from common import await_profiler
        await_profiler()
        while True:
            with pyweft.span("tick"): time.sleep(0.005)
    """)
    variables["PYTHONPATH"] += f":{WORKLOADS}"
    target = pyweft.processes.start_ready(python, path, env=variables)

    def shares_memory():
        return "pyweft-spans" in Path(f"/proc/{target.pid}/maps").read_text()

    for name in ("first.weft", "second.weft"):
        recorder = pyweft.start("record", "-p", target.pid, "-o", name)
        wait_until(shares_memory, "it has taken a buffer")
        capture = pyweft.capture(name)
        capture.await_samples()
        wait_until(lambda capture=capture: events(capture, "span"), "spans arrive")
        recorder.kill()
        wait_until(lambda: not shares_memory(), "it has let go of the buffer")


def test_load_agrees_with_the_report(run, pyweft, python):
    capture = pyweft.record(python, workload("steady"), 0.2)
    found = run("""
        capture = pyweft.load(frames="python")
        spinning = [s for s in capture.samples() if s.frames and s.frames[-1].name == "spin"]
        capture.export("out.svg")
        next(iter(capture))  # an iteration that is given up leaves nothing behind
        print(json.dumps({
            "ns": sum(s.weight_ns for s in spinning),
            "stacks": list({";".join(f.name for f in s.frames) for s in spinning}),
            "samples": capture.info["samples"],
            "report": capture.report("--tree"),
        }))
    """)
    assert found == {
        "ns": capture.functions("--frames", "python")["spin"]["self_ns"],
        "stacks": ["<module>;main;outer;inner;spin"],
        "samples": capture.info()["samples"],
        "report": pyweft.output("report", "--frames", "python", "--tree"),
    }
    assert "<svg" in (pyweft.directory / "out.svg").read_text()


def test_the_module_is_the_command(processes, python, variables):
    command = ["grep", "SigIgn", "/proc/self/status"]
    result = processes.run(python, "-m", "pyweft", "record", "-q", "--", *command, env=variables)
    assert result.stdout == processes.run(*command).stdout
    assert processes.run(python, "-m", "pyweft", "absent", env=variables).returncode == 2


def test_the_cell_magic(processes, program, variables, tmp_path):
    if processes.run(sys.executable, "-c", "import IPython").returncode != 0:
        unavailable("IPython")
    path = program("""
        from IPython.core.interactiveshell import InteractiveShell
        shell = InteractiveShell.instance(user_ns={"spin": spin})
        shown = []
        shell.display_pub.publish = shown.append
        shell.run_cell("%load_ext pyweft").raise_error()
        cell = "%%pyweft -o cell.weft --frames python\\n"
        cell += "def work(): spin(0.1)\\nwork()\\nanswer = 42"
        cell += "\\nimport asyncio; await asyncio.sleep(0)"
        shell.run_cell(cell, store_history=True).raise_error()
        assert not shell.run_cell("%%pyweft\\n1 / 0").success
        shell.run_cell("%pyweft -r 500 answer += len({answer})").raise_error()
        print(json.dumps([shell.user_ns["answer"], shown]))
    """)
    result = processes.run(sys.executable, path, env={**variables, "IPYTHONDIR": str(tmp_path)})
    assert result.stdout.count("ZeroDivisionError") == 2  # at each end of one traceback
    answer, (forms, _, line) = json.loads(result.stdout.splitlines()[-1])
    assert answer == 43 and "answer += len({answer})" in line["text/plain"]
    assert '</pre><iframe sandbox="allow-scripts"' in forms["text/html"]
    assert "&lt;title&gt;work (In[1]:2)" in forms["text/html"]
    assert "run_cell" not in forms["text/html"].partition("<iframe")[2]
    assert "In[1]:4" in forms["text/plain"].splitlines()[2] and "common.py:" in forms["text/plain"]
    assert (tmp_path / "cell.weft").exists()


@pytest.fixture
def run_cells(processes, program, variables, tmp_path):
    """Gives the text shown below the cells, the value that they leave in `ran`, and the errors."""
    if processes.run(sys.executable, "-c", "import IPython").returncode != 0:
        unavailable("IPython")

    def run_in_ipython(*cells):
        path = program(f"""
            from IPython.core.interactiveshell import InteractiveShell
            shell = InteractiveShell.instance(user_ns={{"ran": []}})
            shown = []
            shell.display_pub.publish = lambda forms: shown.append(forms["text/plain"])
            for cell in ["%load_ext pyweft", *{cells!r}]:
                shell.run_cell(cell)
            print(json.dumps([shown, shell.user_ns["ran"]]))
        """)
        result = processes.run(sys.executable, path, env={**variables, "IPYTHONDIR": str(tmp_path)})
        return *json.loads(result.stdout), result.stderr.splitlines()

    return run_in_ipython


def test_the_magics_show_memory(run_cells):
    body = "\nkept = bytearray(30_000_000)\nsize = len(bytearray(50_000_000))"
    (allocated, live, line), _, errors = run_cells(
        "%%pyweft --memory" + body,
        "%%pyweft --mode live" + body,
        "%pyweft --memory --mode=peak size = len(bytearray(40_000_000))",
    )
    assert errors == []
    heading, kept, dropped = allocated.splitlines()[:3]
    assert heading.endswith(" MB allocated") and " 30.0 MB " in kept and " 50.0 MB " in dropped
    heading, kept, dropped = live.splitlines()[:3]
    assert heading.endswith(" not freed") and " 30.0 MB " in kept and " MB " not in dropped
    assert " 40.0 MB " in line.splitlines()[1]


def test_the_magics_refuse_a_bad_flag_before_the_cell_runs(run_cells):
    causes = {
        "--memroy": "unknown option --memroy",
        "--paused": "unknown option --paused",
        "-d 5": "unknown option -d",
        "--frames nonsense": "nonsense",
        "--memory=nonsense": "nonsense",
        "--hide 'open": "no closing quotation",
    }
    cells = [f"%%pyweft {flags}\nran.append(1)" for flags in causes]
    shown, ran, errors = run_cells(*cells, "%pyweft --memroy ran.append(2)")
    assert (shown, ran, len(errors)) == ([], [], len(cells) + 1)
    for error, cause in zip(errors, [*causes.values(), "--memroy"]):
        assert error.startswith("UsageError: pyweft: ") and cause in error
