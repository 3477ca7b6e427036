"""Past each limit of docs/reference/safety.md, pyweft refuses or marks, at a capped cost."""

import json
import os
import resource
import struct

import pytest

from support import on_backends, workload
from support.pyweft import error_line
from support.symbols import tool
from support.synthetic import Synthetic, _record, _sealed, _varints, py, small_program

SIZED = workload("sized")
CPU_SECONDS = 30
MEMORY = 1 << 30


def cap():
    """For each process, the target included."""
    resource.setrlimit(resource.RLIMIT_CPU, (CPU_SECONDS, CPU_SECONDS))
    resource.setrlimit(resource.RLIMIT_DATA, (MEMORY, MEMORY))


def read_capped(pyweft, *command):
    result = pyweft.run(*command, "--json", preexec_fn=cap)
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout), result.stderr


def total_of(report, name):
    return sum(row["total_ns"] for row in report["functions"] if row["name"] == name)


def test_a_stack_far_past_the_depth_limit_is_marked(record, pyweft, python):
    capture = record(python, SIZED, "depth", 300_000, 0.5, options=["-r", 30], preexec_fn=cap)
    assert capture.result.stdout == "done\n"
    assert capture.lost()["depth_limit"] > 0
    report, _ = read_capped(pyweft, "report", "--mode", "wall")
    assert total_of(report, "[depth limit]") > 0
    assert total_of(report, "depth") > 0


@on_backends("ptrace")
def test_a_deep_stack_is_not_copied_over_and_over_while_it_lacks_a_cpu(record, processes, python):
    def cap_tightly():
        resource.setrlimit(resource.RLIMIT_CPU, (5, 5))

    one_cpu = ["taskset", "-c", min(os.sched_getaffinity(0))]
    for _ in range(3):
        processes.start(*one_cpu, python, "-c", "while True: pass")
    command = [*one_cpu, python, SIZED, "depth", 300_000, 0.5]
    capture = record(*command, options=["-r", 30], preexec_fn=cap_tightly)
    assert capture.result.stdout == "done\n"
    assert capture.lost()["depth_limit"] > 0


@pytest.mark.parametrize(
    ("length", "shown"),
    [(65_536, "n" * 65_536), (65_537, "n" * 65_536 + "..."), (5 << 20, "[Python frames missing]")],
    ids=["at", "past", "far past"],
)
def test_a_long_name_in_a_sample(record, pyweft, python, length, shown):
    capture = record(python, SIZED, "name", length, 0.2, options=["-r", 200], preexec_fn=cap)
    report, _ = read_capped(pyweft, "report")
    assert total_of(report, shown) > 0
    assert {row["name"] for row in report["functions"] if row["name"].startswith("nnn")} <= {shown}
    if length > 4 << 20:
        assert capture.lost()["code_unreadable"] > 0


@pytest.mark.parametrize(
    ("length", "shown"),
    [(1024, "n" * 1024), (1025, "n" * 1021 + "..."), (5 << 20, "n" * 1021 + "...")],
    ids=["at", "past", "far past"],
)
def test_a_long_name_in_a_trace(trace, python, length, shown):
    counts = trace(python, SIZED, "name", length, 0, preexec_fn=cap).counts()
    assert {name: count for name, count in counts.items() if name.startswith("nnn")} == {shown: 1}


def test_a_long_native_name(pyweft, tmp_path):
    (tmp_path / "long.c").write_text(
        f"""#include <time.h>
        void work(void) __asm__("{"n" * 100_000}");
        void work(void) {{ while (clock() < CLOCKS_PER_SEC / 10) {{}} }}
        int main(void) {{ work(); }}"""
    )
    tool("gcc", "long.c", "-o", "long", cwd=tmp_path)
    for options, length in (["--no-symbolize"], 65_536), ([], 16_384):
        names = pyweft.record("./long", options=options).functions()
        assert {len(name) for name in names if name.startswith("nnn")} == {length}


def test_threads_past_the_rings_run_untraced_and_are_counted(trace, compiler):
    program = compiler.program("trace_crowd", "-finstrument-functions")
    capture = trace(program, 4100, options=["--no-sched"], preexec_fn=cap)
    assert capture.result.stdout == "done\n"
    assert capture.lost() == {"threads": 5}  # the main thread has one of the 4,096
    assert capture.counts()["member"] == 4095


@pytest.mark.parametrize("command", ["record -r", "top -r", "watch -r"])
def test_a_rate_past_the_limit_is_refused(pyweft, command):
    result = pyweft.run(*command.split(), 50_001, "--", "true", preexec_fn=cap)
    assert "50000" in error_line(result, 2)


def test_any_valid_regular_expression_is_taken(trace, python):
    many = "|".join(f"function_{number}" for number in range(2000))
    patterns = [f"^({many}|spin)$", r"^s.*?p[[:alpha:]{]{1,3}$", r"\<(_*|x)spin\b", "^(s(p|q)?)+in"]
    patterns += ["^(s*)*pin", r"^(x?)spin\1$", "^.{1,1100}in$"]
    capture = trace(python, SIZED, "depth", 1, 0)
    for pattern in patterns:
        assert " spin(" in capture.pyweft.output("replay", "-F", pattern)


def append(pyweft, chunks):
    path = small_program().save(pyweft).path
    path.write_bytes(path.read_bytes() + chunks)


def zeros_chunk(head, size):
    """Definitions that are `head` and then `size` zeros, in Zstandard's run-length blocks."""
    step = 1 << 17
    frame = b"\x28\xb5\x2f\xfd\xa0" + struct.pack("<I", len(head) + size)
    frame += (len(head) << 3).to_bytes(3, "little") + head
    for left in range(size, 0, -step):
        frame += (min(left, step) << 3 | 2 | (left <= step)).to_bytes(3, "little") + b"\0"
    return _sealed(1, frame, len(head) + size)


def string_chunk(size):
    return zeros_chunk(_varints(1, size), size)


@pytest.mark.parametrize(("size", "is_read"), [((64 << 20) - 5, True), ((64 << 20) - 4, False)])
def test_a_chunk_past_the_size_limit_ends_the_capture(pyweft, size, is_read):
    append(pyweft, string_chunk(size) + zeros_chunk(_record(10, _varints(1 << 40)) + b"\x1f\1", 1))
    info, _ = read_capped(pyweft, "info")
    assert (info["samples"], info["duration_ns"] > 1 << 39) == (6, is_read)


def test_a_small_file_cannot_unpack_to_gigabytes(pyweft):
    append(pyweft, string_chunk(60 << 20) * 200)
    info, warnings = read_capped(pyweft, "info")
    assert (info["samples"], info["complete"]) == (6, False)
    assert "unpacks to over 100 times its size" in warnings


def test_time_that_adds_up_past_64_bits_is_damage(pyweft):
    capture = Synthetic()
    for _ in range(5):
        capture.add([py("main")], (1 << 62) / 1e6, at_ms=0)
    capture.save(pyweft)
    report, warnings = read_capped(pyweft, "report")
    assert total_of(report, "main") == 3 << 62
    assert "is damaged; only the samples before the damage are shown" in warnings


def run_briefly(pyweft, *command):
    """Work that follows the size of these captures takes far less, and its square far more."""
    limit = resource.RLIMIT_CPU, (8, 8)
    result = pyweft.run(*command, preexec_fn=lambda: resource.setrlimit(*limit))
    assert result.returncode == 0, result.stderr
    return result.stdout


def test_a_great_many_causes_of_loss_and_patched_modules(pyweft):
    count = 250_000
    capture = small_program()
    first_string, first_module = len(capture._ids[1]) + 1, len(capture._ids[2]) + 1
    for number in range(count):
        string, module = _varints(first_string + number), _varints(first_module + number)
        bodies = {1: b"n%d" % number, 2: b"\0" + string + b"\0\0\0", 8: string + b"\1"}
        bodies.update({14: module + b"\2\1", 15: module + string + string})
        capture._definitions += [bytes([kind, len(body)]) + body for kind, body in bodies.items()]
    capture.save(pyweft)
    text = run_briefly(pyweft, "info")
    assert text.count("Patched 1 of 2 functions") == text.count("1 not patched") == count


@pytest.mark.parametrize("order", [1, -1])
def test_merge_of_a_sample_at_each_level_of_a_deep_stack(pyweft, order):
    capture = Synthetic()
    deepest = capture.stack([py("descend")] * 150_000)
    for stack in range(1, deepest + 1)[::order]:
        capture.add(stack)
    capture.save(pyweft)
    run_briefly(pyweft, "merge", "profile.weft")
    assert pyweft.capture("merged.weft").functions() == pyweft.capture().functions()


def test_every_wait_for_the_gil_overlaps_every_hold(pyweft):
    capture = Synthetic()
    waiting, holding = capture.stack([py("wait")]), capture.stack([py("hold")])
    other = capture.thread(101)
    for _ in range(30_000):
        capture.add(waiting, state="gil_wait", flags=0, at_ms=1)
        capture.add(holding, thread=other, at_ms=1)
    capture.save(pyweft)
    report = json.loads(run_briefly(pyweft, "report", "--gil", "--json"))
    assert [holder["wait_ns"] for holder in report["holders"]] == [report["wait_ns"]]
