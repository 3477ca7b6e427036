"""Programs on real libraries, each with a planted slow line, and the check of what explain says.

A program's lines run one after another, and each is timed by `process_time`, which counts all
threads. A pool's workers spin for a while after a job, so a pause follows each line and is timed
with it.
"""

import json
from typing import NamedTuple

MARK = "  # slow"
TOLERANCE = 0.1
PAUSE = "time.sleep(0.4)"


class Program(NamedTuple):
    setup: str
    lines: list  # one ends with MARK


def check(pyweft, python, program, **keywords):
    """Records with no flags. The slow line leads the summary, and each line has its true time."""
    text = ["import json, time", *program.setup.strip().splitlines(), PAUSE, "times = {}"]
    for line in program.lines:
        number = len(text) + 2
        text += ["start = time.process_time_ns()", line, PAUSE]
        text.append(f"times[{number}] = time.process_time_ns() - start")
        if line.endswith(MARK):
            slow = number
    script = pyweft.directory / "job.py"
    script.write_text("\n".join([*text, "print(json.dumps(times))\n"]))
    result = pyweft.record(python, script, **keywords).result
    print(result.stderr)
    assert f" job.py:{slow} " in result.stderr.partition("Your lines")[2].split("\n")[1]

    lines = json.loads(pyweft.output("explain", "--json"))["lines"]
    found = {each["line"]: each["total_ns"] for each in lines if each["file"] == str(script)}
    for number, true_ns in json.loads(result.stdout.splitlines()[-1]).items():
        found_ns = found.get(int(number), 0)
        print(f"line {number}: {found_ns / 1e6:.0f} ms, truly {true_ns / 1e6:.0f} ms")
        assert abs(found_ns - true_ns) <= TOLERANCE * true_ns
