"""Runs `dump`, and the targets that stand still for it."""

import json
import os

from support import workload
from support.processes import status, wait_until

STANDING = workload("standing")
NAMES = {"MainThread", "first", "second", "alone", "nested", "größe", "poller", "values"}


def schedules(pid):
    """Each thread's state, and how often it has left a CPU."""
    keys = ["State", "voluntary_ctxt_switches", "nonvoluntary_ctxt_switches"]
    statuses = {int(tid): status(tid) for tid in os.listdir(f"/proc/{pid}/task")}
    return {tid: [fields[key] for key in keys] for tid, fields in statuses.items()}


def await_rest(pid, state="S"):
    def is_at_rest():
        try:
            first = schedules(pid)
            return all(each[0][0] == state for each in first.values()) and first == schedules(pid)
        except (FileNotFoundError, ProcessLookupError):  # a thread has just ended
            return False

    wait_until(is_at_rest, f"all threads of {pid} are in state {state}")


def start_standing(processes, *python):
    process = processes.start_ready(*python, STANDING)
    await_rest(process.pid)
    return process


def dump_json(pyweft, *options):
    result = pyweft.run("dump", "--json", *options)
    assert (result.returncode, result.stderr) == (0, "")
    document = json.loads(result.stdout)
    assert document["complete"]
    return document["processes"]


def dump_threads(pyweft, *options):
    """The threads of one process, by name."""
    (process,) = dump_json(pyweft, *options)
    return {thread.get("name", thread["tid"]): thread for thread in process["threads"]}


def python_frames(thread):
    return [frame for frame in thread["frames"] if frame["kind"] == "python"]


def names(thread):
    return [frame["name"] for frame in thread["frames"]]
