"""Runs `heap`, and the targets that stand still for it."""

import json

from support import workload
from support.dumps import await_rest
from support.processes import finish

LEAKS = workload("leaks")
PLANTED_COUNT = 3000


def start_leaks(processes, *python, arguments=(), **keywords):
    process = processes.start_ready(*python, LEAKS, *arguments, **keywords)
    await_rest(process.pid)
    return process


def execute(process, statement):
    """Has the leaks workload run a statement."""
    print(statement, file=process.stdin, flush=True)
    assert process.stdout.readline() == "done\n"
    await_rest(process.pid)


def heap_json(pyweft, *options):
    result = pyweft.run("heap", "--json", *options)
    assert (result.returncode, result.stderr) == (0, "")
    document = json.loads(result.stdout)
    assert document["complete"]
    return document


def counts(row):
    """Of each type, in a whole document or in one holder."""
    return {each["name"]: each["count"] for each in row["types"]}


def holders_of(document, type_name):
    return [holder for holder in document["holders"] if type_name in counts(holder)]


def compare_with_interpreter(pyweft, processes, python, library, **keywords):
    """What the interpreter itself says of every object that `heap --objects` lists."""
    process = processes.start_ready(python, workload("heap_truth"), library, **keywords)
    path = processes.directory / "objects.jsonl"
    with path.open("w") as file:
        result = pyweft.run("heap", "-p", process.pid, "--objects", stdout=file)
    assert (result.returncode, result.stderr) == (0, "")
    answer = finish(process, f"{path}\n")
    assert answer.returncode == 0, answer.stderr
    return json.loads(answer.stdout)
