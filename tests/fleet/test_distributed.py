"""Names with %h, %p and %r, `pyweft merge`, and `report --by`."""

import json
import signal
import socket

import pytest

from support import need_command, synthetic, unavailable, workload
from support.processes import environment, finish
from support.pyweft import error_line, told
from support.synthetic import MS, Call, Lost, Module, Synthetic, function, native, py

MPI = Module("/usr/lib/libmpi.so.40")


def report_by(pyweft, kind, *flags, name="merged.weft"):
    return json.loads(pyweft.output("report", name, "--by", kind, "--json", *flags))


def records(pyweft, name, *flags):
    lines = pyweft.output("export", name, "-f", "jsonl", "--frames", "all", *flags).splitlines()
    return [json.loads(line) for line in lines]


def need_module(processes, python, name):
    if processes.run(
        python, "-c", f"import importlib.util as u; exit(not u.find_spec({name!r}))"
    ).returncode:
        unavailable(f"the {name} module")


@pytest.fixture
def elsewhere():
    """Makes a capture of another host or rank, whose clock reads `behind_ms` less."""

    def make(host, rank=None, behind_ms=0, backend="bpf"):
        capture = Synthetic(backend)
        names = (capture._string(text) for text in ("0.0", backend, host))
        offset = 2 * (synthetic.WALL_OFFSET_NS + behind_ms * MS)
        capture._define(7, *names, MS, synthetic.START_NS, offset, 0 if rank is None else rank + 1)
        return capture

    return make


@pytest.mark.parametrize("command", ["record", "trace"])
def test_a_name_has_host_pid_and_rank(pyweft, python, command):
    words = [command, "-o", "%h.%p.%r.100%%.weft", "--", python, workload("steady"), 0.02]
    result = pyweft.run(*words, env=environment(SLURM_PROCID=12))
    pid = told(result.stdout, "pid")
    name = f"{socket.gethostname()}.{pid}.12.100%.weft"
    assert [path.name for path in pyweft.directory.iterdir()] == [name] and name in result.stderr
    (process,) = pyweft.capture(name).info()["processes"]
    assert (process["pid"], process["host"], process["rank"]) == (pid, socket.gethostname(), 12)


def test_an_attached_process_gives_its_own_pid_and_rank(pyweft, processes, python):
    target = processes.start_ready(python, workload("steady"), env=environment(PMI_RANK=3))
    words = ["record", "-p", target.pid, "-d", 0.1, "--no-symbolize", "-o", "%p-%r.svg"]
    assert pyweft.run(*words, env=environment(PMI_RANK=8)).returncode == 0
    assert (pyweft.directory / f"{target.pid}-3.svg").exists()
    assert pyweft.capture(f"{target.pid}-3.weft").info()["processes"][0]["rank"] == 3


def test_an_attached_trace_is_named_after_its_target(pyweft, processes, python):
    target = processes.start_ready(python, workload("steady"), env=environment(PMI_RANK=3))
    (pyweft.directory / str(target.pid)).mkdir()
    words = ["trace", "-p", target.pid, "--duration", 0.05, "--no-symbolize", "-o", "%p/%r.weft"]
    result = pyweft.run(*words, env=environment(PMI_RANK=8))
    assert result.returncode == 0, result.stderr
    assert [path.name for path in (pyweft.directory / str(target.pid)).iterdir()] == ["3.weft"]


@pytest.mark.parametrize(
    ("variables", "rank"),
    [
        ({"SLURM_PROCID": 0, "OMPI_COMM_WORLD_RANK": 5}, 5),
        ({"SLURM_PROCID": 1, "RANK": 9, "WORLD_SIZE": 16}, 9),
        ({"SLURM_PROCID": 1, "RANK": 9}, 1),
        ({"PYWEFT_RANK": "../x", "PMIX_RANK": 0}, 0),
    ],
)
def test_the_innermost_launcher_gives_the_rank(pyweft, variables, rank):
    words = ["record", "--backend", "ptrace", "-o", "%r.weft", "--", "true"]
    assert pyweft.run(*words, env=environment(**variables)).returncode == 0
    assert [path.name for path in pyweft.directory.iterdir()] == [f"{rank}.weft"]


@pytest.mark.parametrize(
    ("name", "text"),
    [("%r.weft", "no rank"), ("%d.weft", "write %%"), ("a%", "write %%"), ("%p/a", "directory")],
)
def test_bad_names(pyweft, name, text):
    assert text in error_line(pyweft.run("record", "-o", name, "--", "echo", "ran"), 2)


def test_hosts_share_a_clock_and_stay_apart(pyweft, elsewhere):
    for name, behind_ms, count in (("east", 250, 2), ("west", 0, 3)):
        capture = elsewhere(name, behind_ms=behind_ms)
        capture.add([py("main"), py(name)], 7, at_ms=10)
        capture.add([py("main")], 5, "blocked", syscall="read")
        capture.event("gc", 20 * MS, 40, [py(name)], why=name, count=-count, place=[py("main")])
        capture.loss("from_a_later_release", count)
        capture.note(f"from {name}")
        capture.write(pyweft.directory / f"{name}.weft")
    pyweft.output("merge", "east.weft", "west.weft")
    info = pyweft.capture("merged.weft").info()
    assert info["complete"] and info["lost"] == {"from_a_later_release": 5}
    assert {"from east", "from west"} < set(info["notes"])
    pids = {process["host"]: process["pid"] for process in info["processes"]}
    assert pids == {"east": 100, "west": 10000100}
    assert (
        info["start_ns"] + info["wall_offset_ns"] == synthetic.START_NS + synthetic.WALL_OFFSET_NS
    )

    for name, later_ms in (("east", 250), ("west", 0)):
        expected = records(pyweft, f"{name}.weft", "--mode", "wall")
        assert len(expected) == 3
        for record in expected:
            record.update(pid=pids[name], tid=pids[name], time_ns=record["time_ns"] + later_ms * MS)
        assert records(pyweft, "merged.weft", "--mode", "wall", "--host", name) == expected


def test_calls_survive_a_merge_of_merges(pyweft, elsewhere):
    inside = [
        Call(function("a"), 10, 20, args=["1", "'x'"], result="2"),
        Lost(25, 4),
        Call(function("b"), 30, 40, args=[], ending="unwound"),
    ]
    for rank in range(3):
        capture = elsewhere("node", rank, backend="agent")
        capture.calls(Call(function(f"main{rank}"), 0, None, inside, inherited=True))
        capture.write(pyweft.directory / f"{rank}.weft")
    pyweft.output("merge", "0.weft", "1.weft", "-o", "pair.weft")
    pyweft.output("merge", "2.weft", "pair.weft")
    processes = pyweft.capture("merged.weft").info()["processes"]
    pids = {process["rank"]: process["pid"] for process in processes}
    assert len(set(pids.values())) == 3
    for rank, pid in pids.items():
        expected = [{**each, "pid": pid, "tid": pid} for each in records(pyweft, f"{rank}.weft")]
        assert len(expected) >= 3 and records(pyweft, "merged.weft", "--rank", rank) == expected


def test_real_captures_lose_nothing(pyweft, python):
    command = ["--", python, workload("steady"), 0.1]
    pyweft.output("record", "-o", "samples.weft", *command)
    pyweft.output("trace", "-o", "calls.weft", "-a", *command)
    pyweft.output("merge", "samples.weft", "calls.weft")
    merged = pyweft.capture("merged.weft").info()
    for name, kind in (("samples.weft", "sample"), ("calls.weft", "call")):
        info = pyweft.capture(name).info()
        flags = ["--pid", info["processes"][0]["pid"], *(["-i"] if kind == "sample" else [])]
        expected = records(pyweft, name, *flags)
        for record in expected:
            key = "start_ns" if record["type"] == "call" else "time_ns"
            record[key] += info["wall_offset_ns"] - merged["wall_offset_ns"]
        assert any(record["type"] == kind for record in expected)
        assert records(pyweft, "merged.weft", *flags) == expected


def test_a_capture_inside_a_merged_one_is_warned_of(pyweft, python):
    for name in ("a.weft", "b.weft"):
        pyweft.record(python, workload("steady"), 0.01, options=["-o", name])
    assert "twice" not in pyweft.run("merge", "a.weft", "b.weft").stderr
    assert "twice" in pyweft.run("merge", "merged.weft", "b.weft", "-o", "again.weft").stderr


def test_bad_merges(pyweft):
    synthetic.small_program().write(pyweft.directory / "a.weft")
    (pyweft.directory / "text").write_text("hello, this is no capture")
    assert "name the captures" in error_line(pyweft.run("merge"), 2)
    for other, text in (("a.weft", "repeats"), ("text", "not a pyweft"), ("none", "cannot read")):
        assert text in error_line(pyweft.run("merge", "a.weft", other), 1)
    assert not (pyweft.directory / "merged.weft").exists()
    for command in ("merge", "import"):
        assert "writes a capture" in error_line(pyweft.run(command, "a.weft", "-o", "a.svg"), 2)

    whole = (pyweft.directory / "a.weft").read_bytes()
    (pyweft.directory / "cut.weft").write_bytes(whole[:-5])
    assert "cut.weft is incomplete" in pyweft.run("merge", "cut.weft").stderr
    info = pyweft.capture("merged.weft").info()
    assert (info["complete"], info["samples"]) == (False, 6)


@pytest.mark.parametrize("extra_ms", [300, 15])
@pytest.mark.parametrize(
    "barrier",
    [native("wait", MPI), native("gloo::barrier", synthetic.Module("/v/libtorch_cpu.so"))],
    ids=["library", "linked in"],
)
def test_spinning_at_a_barrier_is_not_work(pyweft, elsewhere, extra_ms, barrier):
    for rank in range(3):
        capture = elsewhere(f"node{rank // 2}", rank).add([py("main"), py("compute")], 400)
        waiting = [py("main"), barrier, native("poll", synthetic.LIBC)]
        capture.add([py("main"), py("rebalance")] if rank == 1 else waiting, extra_ms)
        capture.write(pyweft.directory / f"{rank}.weft")
    pyweft.output("merge", "2.weft", "1.weft", "0.weft")
    report = report_by(pyweft, "rank", "--frames", "python")
    times = [(g["rank"], g["work_ns"] / MS, g["communication_ns"] / MS) for g in report["groups"]]
    assert times == [(0, 400, extra_ms), (1, 400 + extra_ms, 0), (2, 400, extra_ms)]
    hosts = {group["host"]: group["work_ns"] / MS for group in report_by(pyweft, "host")["groups"]}
    assert hosts == {"node0": 800 + extra_ms, "node1": 400}
    text = pyweft.output("report", "merged.weft", "--by", "rank")
    if extra_ms == 15:
        assert report["straggler"] is None and "No straggler" in text
        return
    assert "Straggler: rank 1 on node0, with 700 ms of work against a usual 400 ms" in text
    assert "Its largest excess is in rebalance: 300 ms against 0 ns" in text


@pytest.mark.parametrize(
    ("trainers", "loaders", "expected"),
    [
        ([900], [100, 110], None),
        ([900, 890], [100, 110], None),
        ([900, 1800], [100, 110], (201, 900)),
        ([900], [100, 400, 100], (301, 100)),
    ],
)
@pytest.mark.parametrize("warms_up", [False, True])
def test_a_process_is_compared_only_with_its_peers(pyweft, trainers, loaders, expected, warms_up):
    capture = Synthetic()
    loading = [py("main"), py("load"), py("spin")]
    for first_pid, parent, times in ((200, 100, trainers), (300, 200, loaders)):
        for pid, ms in enumerate(times, first_pid):
            thread = capture.thread(pid, capture.process(pid, "python", "a.py", parent=parent))
            trains = first_pid == 200
            stack = [py("main"), py("train"), py("spin")] if trains else loading
            capture.add(stack, ms - 1, thread=thread)
            capture.add(loading if warms_up else stack, 1, thread=thread)
    capture.save(pyweft)
    found = report_by(pyweft, "process", name="profile.weft")["straggler"]
    assert (found and (found["pid"], found["usual_ns"] // MS)) == expected


def test_a_trainer_is_no_straggler_beside_its_data_loaders(pyweft, python):
    pyweft.record(python, workload("data_loaders"), options=["--no-symbolize"])
    report = report_by(pyweft, "process", name="profile.weft")
    trainer, *loaders = (group["work_ns"] for group in report["groups"])
    assert len(loaders) == 2 and trainer > 2 * max(loaders)
    assert report["straggler"] is None


def test_without_ranks_the_report_says_what_to_try(pyweft):
    synthetic.small_program().save(pyweft)
    assert "try --by process" in pyweft.output("report", "--by", "rank")
    assert "report of its own" in error_line(pyweft.run("report", "--by", "rank", "--tree"), 2)


@pytest.mark.parametrize("how", ["record", "trace", "around"])
def test_the_slow_rank_of_an_mpi_job_is_found(pyweft, processes, python, how):
    need_module(processes, python, "mpi4py")
    mpirun = [need_command("mpirun"), "--allow-run-as-root", "--oversubscribe", "-n", 4]
    mpirun += ["--mca", "btl", "self,vader", "--mca", "pml", "ob1", "--mca", "plm", "isolated"]
    mpirun += ["--mca", "oob_tcp_if_include", "lo", "--bind-to", "none"]
    job = [python, workload("mpi_job"), 1]
    if how == "around":
        pyweft.output("record", "--no-symbolize", "-o", "merged.weft", "--", *mpirun, *job)
    else:
        profiler = [pyweft.path, how, "-q", "--no-symbolize", "-o", "rank-%r.weft", "--"]
        result = processes.run(*mpirun, *profiler, *job)
        assert result.returncode == 0, result.stderr
        pyweft.output("merge", *(f"rank-{rank}.weft" for rank in range(4)))
    report = report_by(pyweft, "rank")
    ranks = {group["rank"]: group for group in report["groups"] if "rank" in group}
    assert list(ranks) == [0, 1, 2, 3] and all(rank["communication_ns"] for rank in ranks.values())
    straggler = report["straggler"]
    assert (straggler["rank"], straggler["function"]["name"]) == (2, "spin")
    for rank in ranks:
        functions = pyweft.capture("merged.weft").functions("--rank", rank)
        assert "compute" in functions and ("rebalance" in functions) == (rank == 2)


def test_the_slow_worker_of_a_dask_cluster_is_found(pyweft, processes, python):
    need_module(processes, python, "distributed")
    variables = environment(PYTHONPATH=workload("common").parent)
    job = processes.start_ready(python, workload("dask_job"), env=variables)
    pids = [int(job.stdout.readline()) for _ in range(3)]
    flags = ["--no-symbolize", "-o", "worker-%h-%p.weft"]
    recorders = [pyweft.start("record", "-p", pid, *flags) for pid in pids]
    names = [f"worker-{socket.gethostname()}-{pid}.weft" for pid in pids]
    for name in names:
        pyweft.capture(name).await_samples()
    print(file=job.stdin, flush=True)
    assert job.stdout.readline() == "done\n"
    for recorder in recorders:
        recorder.send_signal(signal.SIGINT)
        assert finish(recorder).returncode == 0

    pyweft.output("merge", *names)
    report = report_by(pyweft, "process")
    assert [group["pid"] for group in report["groups"]] == pids
    assert (report["straggler"]["pid"], report["straggler"]["function"]["name"]) == (
        pids[1],
        "spin",
    )
    samples = pyweft.capture("merged.weft").samples()
    assert {sample.pid for sample in samples.within("compute")} == set(pids)
    assert {sample.pid for sample in samples.within("rebalance")} == {pids[1]}
