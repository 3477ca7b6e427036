"""A trace gives each coroutine's time from start to finish, beside its steps."""

import json

from support import on_pythons, workload


def own_rows(report):
    rows = report.get("coroutines", [])
    return {row["name"]: row for row in rows if row["file"].endswith("traced_coroutines.py")}


@on_pythons("3.8", "3.10", "system", "3.12", "3.14t")
def test_from_start_to_finish(pyweft, trace, python):
    options = ["--no-libcall", "-N", "_find_and_load"]
    capture = trace(python, workload("traced_coroutines"), options=options)
    report = json.loads(pyweft.output("report", "--json"))
    rows = own_rows(report)
    counts = {name: row["count"] for name, row in rows.items()}
    assert counts == {"main": 1, "fetch": 3, "failing": 1, "cancelled": 1}
    # Each holds what the coroutine measured, and lies within the calls that are its steps.
    for name, took in json.loads(capture.result.stdout).items():
        steps = [each for each in capture.named(name) if each.file == rows[name]["file"]]
        whole_ns = max(each.end_ns for each in steps) - min(each.start_ns for each in steps)
        assert max(took) * 0.99 <= rows[name]["max_ns"] <= whole_ns * 1.01
        assert rows[name]["total_ns"] >= sum(took) * 0.99
    assert len(capture.named("fetch")) == 64 + 21 + 2

    for text in (capture.result.stderr, pyweft.output("report")):
        assert "  fetch (traced_coroutines.py:" in text.split("FROM START TO FINISH\n")[1]
    assert set(own_rows(json.loads(pyweft.output("report", "--json", "--filter", "fetch")))) == {
        "fetch"
    }


def test_a_threshold_keeps_a_long_one_of_short_steps(pyweft, trace, python):
    trace(python, workload("traced_coroutines"), options=["--no-libcall", "-t", "150ms"])
    rows = own_rows(json.loads(pyweft.output("report", "--json")))
    assert rows["fetch"]["min_ns"] >= 150e6
    assert rows["fetch"]["max_ns"] >= 63 * 3e6
