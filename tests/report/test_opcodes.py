"""The instructions within a line: `report --opcodes`, and what `explain` underlines."""

import json

from support import on_pythons

PROGRAM = """\
import dis, json, sys, time
def work(größe, data):
    end = time.process_time() + 0.25
    while time.process_time() < end:
        größe = größe + 1 + len(sorted(data))
def square(x):
    for _ in range(1_000_000):
        x = x * 1.0
work(1, [n * 7919 % 1009 for n in range(3000)])
square(1.5)
json.dump({
    function.__name__: {
        each.offset: [each.opname, *each.positions[1:]] for each in dis.get_instructions(function)
    }
    for function in (work, square)
}, sys.stdout)
"""


@on_pythons("system", "3.12", "3.14t", "3.15")
def test_instructions_agree_with_dis(pyweft, python, tmp_path):
    (tmp_path / "app.py").write_text(PROGRAM, encoding="utf-8")
    capture = pyweft.record(python, "app.py", options=["-r", "2000"])
    truth = json.loads(capture.result.stdout)
    lines = capture.topic("--opcodes", "-n", "0")["lines"]
    seen = {}
    for line in (line for line in lines if line["name"] in truth):
        assert line["total_ns"] == sum(each["total_ns"] for each in line["instructions"])
        for each in (
            each for each in line["instructions"] if "opcode" in each and "column" in each
        ):
            place = [each[key] for key in ("base_opcode", "end_line", "column", "end_column")]
            assert place == truth[line["name"]][str(each["offset"])]
            seen[each["opcode"]] = each["specialized"]
    assert (lines[0]["name"], lines[0]["line"]) == ("work", 5)
    assert seen["BINARY_OP_MULTIPLY_FLOAT"]

    rows = [row.split()[3:] for row in pyweft.output("report", "--opcodes").splitlines()]
    assert ["BINARY_OP", "BINARY_OP_MULTIPLY_FLOAT", "x", "*", "1.0"] in [row[1:] for row in rows]

    text = pyweft.output("explain").splitlines()
    source = "    größe = größe + 1 + len(sorted(data))"
    underline = " " * source.index("sorted") + "^" * len("sorted(data)") + " "
    assert text[text.index(source) + 1].startswith(underline)
