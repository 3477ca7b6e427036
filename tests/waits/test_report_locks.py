"""report --locks."""

import signal

import pytest

from support import line_of, on_backends, on_pythons, workload
from support.processes import finish, wait_until
from support.pyweft import error_line
from support.synthetic import MS, Synthetic, py
from support.users import ordinary_user

CONTENDED = workload("contended")


def python_names(row):
    return [frame["name"] for frame in row["frames"] if frame["kind"] == "python"]


def assert_holders(capture):
    report = capture.topic("--locks", "--limit", 0)
    lines = {line["name"]: line for line in report["lines"] if line["wait_ns"] > 0.1e9}
    assert {name: line["waits_on"] for name, line in lines.items()} == {
        "wait_with": "threading.Lock",
        "wait_event": "threading.Lock",
        "wait_bare": "threading.Lock",
        "wait_lent": "threading.Lock",
        "wait_recursive": "threading.RLock",
        "wait_mutex": "pthread mutex",
        "wait_shared": "multiprocessing.Lock",
        "wait_flock": f"file lock {capture.path.parent}/flock",
        "wait_lockf": f"file lock {capture.path.parent}/lockf",
    }
    resting = line_of(CONTENDED, "# resting")
    for name, stack, line in [
        ("wait_with", ["hold_with", "rest"], resting),
        ("wait_event", ["hold_event"], line_of(CONTENDED, "Event().wait(HOLD)")),
        ("wait_recursive", ["hold_recursive", "rest"], resting),
        ("wait_mutex", ["hold_mutex", "rest"], resting),
        ("wait_flock", ["hold_file", "rest"], resting),
        ("wait_lockf", ["hold_file", "rest"], resting),
    ]:
        holders = lines[name]["holders"]
        assert {holder["tid"] for holder in holders} == {capture.told(name)}, name
        assert holders[0]["line"] == line
        names = python_names(holders[0])
        assert names[names.index(stack[0]) :][: len(stack)] == stack
        assert holders[0]["wait_ns"] > lines[name]["wait_ns"] / 2
    for name in ("wait_bare", "wait_lent", "wait_shared"):
        assert (lines[name]["holders"], lines[name]["unknown_ns"]) == ([], lines[name]["wait_ns"])


@on_backends("bpf", "in-process")
@on_pythons("3.8", "3.10", "3.12", "3.13", "3.14t", "3.15", "3.15-stripped")
def test_the_holder_is_named_or_else_unknown(record, python):
    assert_holders(record(python, CONTENDED, "kinds"))


QUEUED = """
import sys, threading, time
lock = threading.Lock()
def first():
    with lock: pass
def second():
    with lock: pass
def await_input():
    sys.stdin.readline()
await_input()
with lock:
    threads = [threading.Thread(target=each) for each in (first, second)]
    for thread in threads:
        thread.start()
        time.sleep(0.5)
    if sys.argv[1] == "waiting":
        print(flush=True)
        time.sleep(0.5)
for thread in threads:
    thread.join()
print(flush=True)
sys.stdin.read()
"""


@on_backends("bpf")
@on_pythons("3.12", "3.13", "3.14t", "3.15")
@pytest.mark.parametrize("then", ["waiting", "over"])
def test_a_wait_is_named_though_its_queue_has_changed_since(pyweft, backend, python, then):
    recorder = pyweft.start("record", "--backend", backend, "--", python, "-c", QUEUED, then)
    capture = pyweft.capture()

    def is_recorded(name):
        return any(name in sample.python for sample in capture.samples("--mode", "wall"))

    capture.await_samples()
    wait_until(lambda: is_recorded("await_input"), "pyweft has found the interpreter")
    recorder.send_signal(signal.SIGSTOP)
    print(file=recorder.stdin, flush=True)
    recorder.stdout.readline()
    recorder.send_signal(signal.SIGCONT)
    wait_until(lambda: is_recorded("second"), "pyweft has caught up")
    assert finish(recorder).returncode == 0
    lines = [line for line in capture.topic("--locks")["lines"] if line["wait_ns"] > 0.1e9]
    assert {line["name"]: line["waits_on"] for line in lines} == {
        "first": "threading.Lock",
        "second": "threading.Lock",
    }


@on_backends("bpf", "in-process")
def test_a_deadlock_is_not_taken_for_contention(attach, processes, python):
    process = processes.start_ready(python, workload("deadlocked"), "Lock")
    summary = attach(process.pid, 1.5).result.stderr
    assert "; some threads are in a deadlock, each waiting for the next\n" in summary
    assert "Try: take the locks in one order everywhere; " in summary


def test_an_ordinary_user_sees_the_same(pyweft_path, python):
    with ordinary_user(pyweft_path, CONTENDED, workload("common")) as pyweft:
        capture = pyweft.record(python, "contended.py", "kinds")
        assert_holders(capture)
        text = pyweft.output("report", "--locks")
        assert f"% behind {capture.told('wait_with')} " in text
        assert f": rest (contended.py:{line_of(CONTENDED, '# resting')})  time.sleep(" in text
        assert "100.0% behind [unknown]\n" in text
        assert "choose one of" in error_line(pyweft.run("report", "--locks", "--waits"), 2)


def test_a_holder_that_is_renamed_has_its_later_name(pyweft):
    capture, lock = Synthetic(), "threading.Lock"
    waiting = [py("lookup", 18)]
    capture.add(waiting, 90, "blocked", syscall="futex", **{"pyweft.waits_on": lock})
    for at, name in [(10, "python3"), (40, "indexer")]:
        holder = {"holder_pid": 100, "holder_tid": 101, "holder": name}
        holder.update(holder_stack=[py("refresh", 31)], lock=lock, weight_ns=30 * MS)
        capture.event("lock_holder", at * MS, stack=waiting, **holder)
    capture.save(pyweft)
    assert "100.0% behind 101 indexer: refresh (" in pyweft.output("report", "--locks")


@on_backends("bpf", "in-process")
def test_a_crowd_waits_behind_the_lines_that_hold(record, python):
    capture = record(python, CONTENDED, "crowd", 1.5)
    assert "\nMostly locks: " in capture.result.stderr
    assert "see pyweft report --locks\n" in capture.result.stderr
    assert "deadlock" not in capture.result.stderr
    report = capture.topic("--locks")
    assert report["wait_ns"] > capture.topic("--gil")["wait_ns"] > 0
    assert {line["name"] for line in report["lines"]} == {"long_job", "short_job"}

    held = {"long_job": 0, "short_job": 0}
    for holder in report["holders"]:
        jobs = held.keys() & python_names(holder)
        assert jobs or holder["line"] == line_of(CONTENDED, "  job(lock, held)")  # never outside
        for job in jobs:
            held[job] += holder["wait_ns"]
    long_ns, short_ns = capture.told("long_ns"), capture.told("short_ns")
    assert held["long_job"] / sum(held.values()) == pytest.approx(
        long_ns / (long_ns + short_ns), abs=0.3
    )
    assert sum(held.values()) > report["wait_ns"] / 3
