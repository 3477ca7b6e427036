"""A slow endpoint, a hung request and a crash in real servers, each found with one command."""

import json
import os
import re
import signal

import pytest

from support import line_of, workload
from support.processes import wait_until
from support.servers import SERVERS, USERS, Server, operator

SHOP = workload("slow_shop")


@pytest.mark.parametrize("user", USERS)
@pytest.mark.parametrize("kind", ["asyncio", "uvloop", "gevent"])
def test_a_slow_endpoint_and_a_hung_one(pyweft, kind, user):
    sleep = "time.sleep" if kind == "gevent" else "asyncio.sleep"
    with operator(pyweft, user) as pyweft:
        server = Server(pyweft, kind, "slow_shop", under=["record", "--no-symbolize"])
        for _ in range(6):
            server.call("slow", "slow")
        hanging = server.send("hang")
        wait_until((pyweft.directory / "hanging").exists, "the request hangs")
        server.call("ready")
        dump = pyweft.output("dump", "-p", server.workers[0], "--no-symbolize")
        (hung,) = (
            each for each in dump.split("\n\n") if f'in span "{server.span("hang")}"' in each
        )
        assert f"slow_shop.py:{line_of(SHOP, f'{sleep}(3600)')}\n" in hung
        os.kill(server.workers[0], signal.SIGKILL)
        assert hanging.result() == 0
        server.stop()

        groups = pyweft.capture().topic("--by", "span")["groups"]
        (truth,) = (each for each in groups if each["span"] == server.span("slow"))
        flags = ["--mode", "wall", "--span", server.span("slow"), "--json"]
        first = json.loads(pyweft.output("explain", *flags))["lines"][0]
        assert first["line"] == line_of(SHOP, f"{sleep}(0.321)")
        assert first["total_ns"] == pytest.approx(truth["wall_ns"], rel=0.15)


@pytest.mark.parametrize("user", USERS)
@pytest.mark.parametrize("kind", SERVERS)
def test_a_request_that_hung_before_the_attach(pyweft, kind, user):
    with operator(pyweft, user) as pyweft:
        server = Server(pyweft, kind, "slow_shop")
        server.send("hang")
        wait_until((pyweft.directory / "hanging").exists, "the request hangs")
        (worker,) = server.workers
        name = server.span("hang")
        capture = pyweft.attach(server.pid, 0.5, ["--no-symbolize"])
        assert f'in span "{name}"' in pyweft.output("dump", "-p", worker, "--no-symbolize")
        (row,) = capture.topic("--by", "span")["groups"]
        assert (row["span"], row["count"], row["unfinished"]) == (name, 0, 1)
        assert capture.functions("--mode", "wall", "--span", name).keys() & {"hang", "hang_async"}
        os.kill(worker, signal.SIGKILL)


@pytest.mark.parametrize("user", USERS)
def test_a_worker_that_crashes(pyweft, user):
    with operator(pyweft, user) as pyweft:
        server = Server(pyweft, "gthread", "slow_shop", under=["record", "--no-symbolize"])
        (worker,) = server.workers
        assert server.send("crash").result() == 0
        server.call("ready")
        summary = server.stop()
    line = line_of(SHOP, "string_at")
    story = rf"^Process {worker} .* by SIGSEGV .*\n(  .*\n)+  from crash \(slow_shop.py:{line}\)$"
    assert re.search(story, summary, re.M), summary
