"""Planted faults in real servers, each found with one command, by root and by an ordinary user.

check_suspended.py has those of event loops, and crashes.
"""

import contextlib
import json
import os
import re
import signal
import socketserver
import threading
import time
from collections import Counter
from types import SimpleNamespace

import pytest

from support import line_of, workload
from support.attaching import attach, leave
from support.cgroups import small_memory_cgroup
from support.native_traces import calls
from support.processes import finish, wait_until
from support.servers import USERS, Server, operator
from support.users import NOBODY, need_root

SHOP = workload("faulty_shop")


@pytest.fixture(params=USERS)
def theirs(request, pyweft):
    with operator(pyweft, request.param) as chosen:
        yield chosen


@contextlib.contextmanager
def recording(pyweft, server, name="profile.weft"):
    """Attaches to the server's first process, as an operator would."""
    reader, writer = os.pipe()
    words = ["record", "-p", server.pid, "-o", name, "--ready-fd", writer]
    recorder = pyweft.start(*words, pass_fds=[writer])
    os.close(writer)
    with open(reader) as ready:
        assert ready.readline() == "\n", finish(recorder).stderr
    yield pyweft.capture(name)
    recorder.send_signal(signal.SIGINT)
    assert finish(recorder).returncode == 0


@contextlib.contextmanager
def peer(seconds):
    """Gives the port of a service that answers after that long."""

    class Handler(socketserver.BaseRequestHandler):
        def handle(self):
            time.sleep(seconds)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Handler) as service:
        threading.Thread(target=service.serve_forever, args=[0.05], daemon=True).start()
        yield service.server_address[1]
        service.shutdown()


@pytest.mark.parametrize(
    "kind", ["sync", "gthread", "gevent", "asyncio", "uvloop", "pooled", "celery"]
)
def test_which_peer_is_slow(theirs, kind):
    with peer(0.01) as fast, peer(0.3) as slow:
        server = Server(theirs, kind, "faulty_shop", FAST_PEER=fast, SLOW_PEER=slow)
        with recording(theirs, server) as capture:
            server.call(*["quote"] * 4)
    first = capture.topic("--waits", "--span", server.span("quote"))["waits"][0]
    assert first["waits_on"] == f"tcp 127.0.0.1:{slow}"
    assert first["lines"][0]["line"] == line_of(
        SHOP, "# awaited peer" if kind in ("asyncio", "uvloop") else "# peer"
    )


@pytest.mark.parametrize("kind", ["sync", "gevent", "uvloop", "celery"])
def test_what_makes_the_tail(theirs, kind):
    server = Server(theirs, kind, "faulty_shop")
    with recording(theirs, server) as capture:
        for _ in range(20):
            server.call("browse")
        server.call("ready")  # a span ends after its answer has gone out
    flags = ["--span", server.span("browse"), "--slowest", "1%"]
    assert capture.functions(*flags)["refresh"]["total_ns"] == pytest.approx(0.2e9, rel=0.15)
    (tail,) = capture.topic("--by", "span", *flags)["groups"]
    assert tail["count"] == 1


@pytest.mark.parametrize("kind", ["gthread", "pooled", "celery-threads"])
def test_whose_lock_it_is(theirs, kind):
    server = Server(theirs, kind, "faulty_shop")
    with recording(theirs, server) as capture:
        server.call(*["restock"] * 4)
    first = capture.topic("--locks", "--span", server.span("restock"))["lines"][0]
    assert first["name"] == "restock"
    assert {holder["line"] for holder in first["holders"][:1]} == {line_of(SHOP, "# holder")}


@pytest.mark.parametrize("kind", ["gthread", "pooled", "celery-threads"])
def test_a_deadlock_comes_first(theirs, kind):
    server = Server(theirs, kind, "faulty_shop")
    server.send("pay"), server.send("refund")

    def deadlock():
        text = theirs.output("dump", "-p", server.pid, "-s")
        cycle_and_its_threads = text.partition("Found a deadlock")[2].split("\nThread ")[:3]
        return "".join(cycle_and_its_threads)

    story = wait_until(deadlock, "the requests wait for each other")
    for name in ("one", "two"):
        assert f"faulty_shop.py:{line_of(SHOP, f'# deadlock {name}')}" in story


def test_what_a_deploy_made_slower(theirs):
    for release in (1, 2):
        server = Server(theirs, "gthread", "faulty_shop", workers=2, RELEASE=release)
        with recording(theirs, server, f"{release}.weft"):
            server.call(*["checkout"] * 16)
        server.stop()
    flags = ["--span", server.span("checkout"), "--frames", "python", "--fail-above", "10%"]
    result = theirs.run("report", "2.weft", "--diff", "1.weft", *flags, "--json")
    assert result.returncode == 3
    assert json.loads(result.stdout)["functions"][0]["name"] == "validate"


@pytest.mark.parametrize("kind", ["sync", "celery"])
def test_a_master_is_traced_with_its_workers(theirs, kind):
    server = Server(theirs, kind, "faulty_shop", workers=2)
    wait_until(lambda: len(server.workers) == 2, "both workers are there")
    assert "has 2 children" in theirs.output("dump", "-p", server.pid)
    tracer = attach(theirs, SimpleNamespace(pid=server.pid), "-F", "restock")
    server.call(*["restock"] * 4)
    counts = Counter(call.pid for call in calls(leave(theirs, tracer)) if call.name == "restock")
    assert counts.keys() == set(server.workers) and sum(counts.values()) == 4


@pytest.mark.parametrize("kind", ["sync", "celery"])
def test_a_worker_runs_out_of_memory(theirs, kind):
    need_root()
    with small_memory_cgroup() as group:
        os.chown(group / "cgroup.procs", NOBODY, NOBODY)
        server = Server(theirs, kind, "faulty_shop", under=["record"], SMALL_CGROUP=group)
        (worker,) = server.workers
        assert server.send("hoard").result() != 200
        server.call("ready")
        summary = server.stop()
    assert re.search(rf"^Process {worker} .* by SIGKILL .*out of memory$", summary, re.M), summary
