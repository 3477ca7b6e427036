"""Waits in each library for a peer of its own that never answers, and prints their names."""

import json
import socket
import ssl
import struct
import sys
import threading
import time

mode, certificate = sys.argv[1:]
kept, peers, waiting = [], {}, threading.Semaphore(0)
tls_client = ssl.create_default_context(cafile=certificate)
tls_client.check_hostname = False
tls_server = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
tls_server.load_cert_chain(certificate)


def greet_as_postgres(connection):
    for kind, body in (b"R", bytes(4)), (b"S", b"server_version\x0015.1\0"), (b"Z", b"I"):
        connection.sendall(kind + struct.pack("!I", len(body) + 4) + body)
    connection.recv(4096)


def begin_a_response(connection):
    connection.sendall(b"HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\n")


def peer(name, tls=False, after_request=id):
    listener = socket.create_server(("127.0.0.1", 0))
    peers[name] = "tcp {}:{}".format(*listener.getsockname())

    def serve():
        connection = listener.accept()[0]
        connection = tls_server.wrap_socket(connection, server_side=True) if tls else connection
        kept.append(connection)
        connection.recv(4096)
        after_request(connection)
        waiting.release()
        time.sleep(3600)

    threading.Thread(target=serve, daemon=True).start()
    return listener.getsockname()


async def stream(name="stream", tls=None):
    reader, writer = await asyncio.open_connection(*peer(name, tls), ssl=tls)
    writer.write(b"?")
    await reader.readline()


async def tls_stream():
    await stream("tls_stream", tls_client)


async def full_stream():
    _, writer = await asyncio.open_connection(*peer("full_stream"))
    writer.write(bytes(64 << 20))
    await writer.drain()


async def plain_socket():
    with socket.create_connection(peer("plain_socket")) as connection:
        connection.setblocking(False)
        connection.send(b"?")
        await asyncio.get_running_loop().sock_recv(connection, 1)


async def aiohttp_head(name="aiohttp_head", answer=id):
    import aiohttp

    async with aiohttp.ClientSession() as session:
        response = await session.get("http://{}:{}/".format(*peer(name, False, answer)))
        await response.read()


async def aiohttp_body():
    await aiohttp_head("aiohttp_body", begin_a_response)


async def httpx_head():
    import httpx

    async with httpx.AsyncClient(timeout=None, trust_env=False) as client:
        await client.get("http://{}:{}/".format(*peer("httpx_head")))


async def asyncpg_query():
    import asyncpg

    host, port = peer("asyncpg_query", False, greet_as_postgres)
    connection = await asyncpg.connect(host=host, port=port, user="shop", ssl=False)
    await connection.fetch("select 1")


async def acceptor():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setblocking(False)
        await asyncio.get_running_loop().sock_accept(listener)  # which is idle


async def sleeper():
    await asyncio.sleep(3600)


def announce(count):
    for _ in range(count):
        waiting.acquire()
    print(f"ready\n{json.dumps(peers)}", flush=True)
    time.sleep(3600)


async def main():
    clients = [stream, tls_stream, full_stream]
    clients += [plain_socket] if mode != "uvloop" else []  # uvloop's version has no frame
    clients += [aiohttp_head, aiohttp_body, httpx_head, asyncpg_query] if mode != "bare" else []
    threading.Thread(target=announce, args=[len(clients)]).start()
    await asyncio.gather(sleeper(), acceptor(), *(client() for client in clients))


def green(name="green", wrap=lambda connection: connection):
    connection = wrap(gevent.socket.create_connection(peer(name, name != "green")))
    connection.sendall(b"?")
    connection.makefile("rb").readline()


def tls_green():
    context = gevent.ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname = False
    context.load_verify_locations(certificate)
    green("tls_green", context.wrap_socket)


if mode == "gevent":
    import gevent.socket
    import gevent.ssl

    threading.Thread(target=announce, args=[2]).start()
    gevent.joinall([gevent.spawn(green), gevent.spawn(tls_green)])
else:
    import asyncio

    if mode == "uvloop":
        import uvloop

        uvloop.install()
    asyncio.run(main())
