"""A report says how much of its time has the stack of another sample."""

import json

from support import on_backends, workload


@on_backends("bpf")
def test_the_estimated_share_is_stated_when_it_matters(pyweft, record, python):
    capture = record(python, workload("mixed_waits"), options=["--no-symbolize"])
    samples = capture.samples("--mode", "wall")
    estimated = samples.where(lambda sample: sample.estimated)
    report = json.loads(pyweft.output("report", "--mode", "wall", "--json"))
    assert report["estimated_ns"] == estimated.weight_ns
    share = round(100 * estimated.weight_ns / samples.weight_ns)
    assert f"\n{share}% of this time is estimated" in pyweft.output("report", "--mode", "wall")
    assert "estimated" not in pyweft.output("report")
