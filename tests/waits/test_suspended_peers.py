"""A suspended task or greenlet names the peer that it waits for."""

import importlib.machinery
import json

import pytest

from support import need_command, on_pythons, unavailable, workload
from support.dumps import await_rest
from support.processes import environment

NEEDS = {
    "asyncio": ["aiohttp", "httpx", "asyncpg"],
    "uvloop": ["aiohttp", "httpx", "asyncpg", "uvloop"],
    "gevent": ["gevent"],
}


@pytest.fixture
def check(pyweft, processes, python):
    certificate = pyweft.directory / "peer.pem"
    made = processes.run(
        *(need_command("openssl"), "req", "-x509", "-newkey", "ed25519", "-nodes"),
        *("-subj", "/CN=peer", "-keyout", certificate, "-out", certificate),
    )
    assert made.returncode == 0, made.stderr

    def check(mode):
        command = [python, workload("async_peers"), mode, certificate]
        target = processes.start_ready(*command, env=environment(no_proxy="*"))
        peers = json.loads(target.stdout.readline())
        await_rest(target.pid)
        capture = pyweft.attach(target.pid, 0.4, ["--no-symbolize"])
        report = capture.topic("--waits", "--limit", 0)
        named = {row["waits_on"]: row for row in report["waits"] if "waits_on" in row}
        assert [name for name, peer in peers.items() if peer not in named] == []
        assert len(named) == len(peers)
        for name, peer in peers.items():
            (line,) = named[peer]["lines"]
            assert line["frames"][0]["name"] == name
        assert f"waits_on={min(peers.values())};" in pyweft.output(
            "export", "-f", "folded", "--mode", "wall", "--by-label", "waits_on"
        )
        assert "127.0.0.1" not in pyweft.output("export", "-f", "folded", "--mode", "wall")

    return check


@on_pythons("system")
@pytest.mark.parametrize("mode", NEEDS)
def test_real_clients(check, mode):
    for name in NEEDS[mode]:
        if not importlib.machinery.PathFinder.find_spec(name):
            unavailable(name)
    check(mode)


@on_pythons("3.8", "3.10", "3.12", "3.13", "3.14t", "3.15")
def test_asyncios_streams_and_sockets(check):
    check("bare")


ALTERNATING = """
import asyncio

async def answer(reader, writer):
    await asyncio.sleep(0.001)
    writer.close()

async def ask(port):
    reader, writer = await asyncio.open_connection("127.0.0.1", port)
    await reader.read(1)
    writer.close()

async def left(port): await ask(port)
async def right(port): await ask(port)

async def alternate(ports):
    for _ in range(150):
        for side, port in zip((left, right), ports): await side(port)

async def main():
    servers = [await asyncio.start_server(answer, "127.0.0.1", 0) for _ in range(2)]
    ports = [server.sockets[0].getsockname()[1] for server in servers]
    print(*ports)
    await asyncio.gather(*(alternate(ports) for _ in range(8)))

asyncio.run(main())
"""


@on_pythons("system", "3.14t")
def test_a_descriptor_that_is_reused_is_never_named_wrongly(pyweft, python):
    capture = pyweft.record(python, "-c", ALTERNATING, options=["--no-symbolize"])
    records = map(json.loads, pyweft.output("export", "-f", "jsonl").splitlines())
    found = {
        (each["frames"][1]["name"], each["waits_on"])
        for each in records
        if each.get("name") == "suspended" and "waits_on" in each
    }
    left, right = capture.result.stdout.split()
    assert found == {("left", f"tcp 127.0.0.1:{left}"), ("right", f"tcp 127.0.0.1:{right}")}
