"""Waits on descriptors of every kind. It prints, as JSON, what each function waited on, how long.

kinds          one wait on each kind, each in a function of its own
hung           a poll that never ends, once a profiler may attach
orphaned       waits whose descriptors another thread has closed and used again, and one intact
abandoned      the same for the only thread that is left
split SECONDS  a fast and a slow server behind one line, with brief waits, in spans if it can
reuse SECONDS  the same on new connections, which all get one descriptor's number
"""

import collections
import contextlib
import fcntl
import json
import os
import re
import select
import socket
import ssl
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

from common import await_profiler

try:
    from pyweft import span
except ImportError:
    span = contextlib.nullcontext

WAIT = 0.4
waited = collections.defaultdict(collections.Counter)


def listen(family=socket.AF_INET, address=("127.0.0.1", 0)):
    listener = socket.socket(family)
    listener.bind(address)
    listener.listen(64)
    return listener


def name_of(listener):
    return f"tcp 127.0.0.1:{listener.getsockname()[1]}"


def serve(listener, delay):
    """In a child, which ends with its parent's end of a pipe."""
    ended, alive = os.pipe()
    if os.fork():
        return
    os.close(alive)
    threading.Thread(target=lambda: (os.read(ended, 1), os._exit(0))).start()
    while True:
        with listener.accept()[0] as connection:
            while connection.recv(1):
                time.sleep(delay)
                connection.send(b"!")


def connect(listener, timeout=None):
    client = socket.socket(listener.family)
    client.connect(listener.getsockname())
    client.settimeout(timeout)
    return client


@contextlib.contextmanager
def measured(function, subject):
    start, cpu = time.monotonic_ns(), time.thread_time_ns()
    yield
    waited[function][subject] += time.monotonic_ns() - start - (time.thread_time_ns() - cpu)


def ask(client):
    client.send(b"?")
    client.recv(1)  # asking


def later(action, *arguments):
    threading.Timer(WAIT, action, arguments).start()


def on_tcp(listener):
    ask(connect(listener))
    return name_of(listener)


def on_tcp_with_timeout(listener):
    ask(connect(listener, timeout=60))
    return name_of(listener)


def on_unix(listener):
    ask(connect(listener))
    return "unix " + listener.getsockname()


def on_abstract(listener):
    ask(connect(listener))
    return "unix @" + listener.getsockname()[1:].decode()


def on_udp():
    server, client = (socket.socket(type=socket.SOCK_DGRAM) for _ in range(2))
    server.bind(("127.0.0.1", 0))
    client.connect(server.getsockname())
    later(server.sendto, b"!", client.getsockname())
    client.recv(1)
    return f"udp 127.0.0.1:{server.getsockname()[1]}"


def on_pipe():
    read, write = os.pipe()
    later(os.write, write, b"!")
    os.read(read, 1)
    return f"pipe {os.fstat(read).st_ino}"


def on_fifo():
    os.mkfifo("fifo")
    fifo = os.open("fifo", os.O_RDWR)
    later(os.write, fifo, b"!")
    os.read(fifo, 1)
    return "pipe " + os.path.abspath("fifo")


def on_terminal():
    master, terminal = os.openpty()
    later(os.write, master, b"\n")
    os.read(terminal, 1)
    return "file " + os.ttyname(terminal)


def on_several(listener):
    client, read = connect(listener), os.pipe()[0]
    far = os.dup2(client.fileno(), 200)
    select.select([far, read], [], [], WAIT)
    client.close()
    os.close(far)
    return f"{name_of(listener)} or pipe {os.fstat(read).st_ino}"


def on_too_many():
    select.select([os.pipe()[0] for _ in range(5)], [], [], WAIT)


def on_listener():
    listener = listen()
    select.select([listener], [], [], WAIT)
    return f"tcp listening on 127.0.0.1:{listener.getsockname()[1]}"


def on_file_lock():
    first, second = (open("lock", "w") for _ in range(2))  # noqa: SIM115
    fcntl.flock(first, fcntl.LOCK_EX)
    later(first.close)
    fcntl.flock(second, fcntl.LOCK_EX)
    return "file lock " + os.path.abspath("lock")


def on_replaced():
    """The call goes on waiting for the first pipe, though its number is another's by then."""
    (read, write), other = os.pipe(), os.pipe()[0]
    name = f"pipe {os.fstat(read).st_ino}"
    threading.Timer(WAIT, lambda: (os.dup2(other, read), later(os.write, write, b"!"))).start()
    os.read(read, 1)
    return name


def kinds():
    tcp, other, unix = listen(), listen(), listen(socket.AF_UNIX, os.path.abspath("server"))
    abstract = listen(socket.AF_UNIX, f"\0pyweft-test-{os.getpid()}")
    for listener in (tcp, other, unix, abstract):
        serve(listener, WAIT)
    calls = [(on_tcp, tcp), (on_tcp_with_timeout, other), (on_unix, unix), (on_abstract, abstract)]
    calls += [(on_several, listen()), (on_udp,), (on_pipe,), (on_fifo,), (on_terminal,)]
    calls += [(on_too_many,), (on_listener,), (on_file_lock,), (on_replaced,)]
    with ThreadPoolExecutor(len(calls)) as pool:
        futures = {call[0].__name__: pool.submit(*call) for call in calls}
    return {name: future.result() for name, future in futures.items()}


def hung():
    listener = listen()
    client = connect(listener, timeout=600)
    print(name_of(listener), flush=True)
    await_profiler()
    ask(client)


def orphaned():
    old, new = listen(), listen()
    unix = listen(socket.AF_UNIX, f"\0pyweft-test-{os.getpid()}")
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    secure = context.wrap_socket(connect(old), server_hostname="a", do_handshake_on_connect=False)
    plain, timed, local, kept = connect(old), connect(old, 600), connect(unix), connect(old)
    pipe, other_pipe, renewed_pipe, kept_pipe = (os.pipe()[0] for _ in range(4))
    file = open(os.pipe()[0], "rb", buffering=0)  # noqa: SIM115
    raw, polled, kept_raw = (connect(old).detach() for _ in range(3))

    def in_recv():
        plain.recv(1)

    def in_poll():
        timed.recv(1)

    def in_unix():
        local.recv(1)

    def in_tls():
        secure.do_handshake()

    def in_pipe():
        os.read(pipe, 1)

    def intact():
        kept.recv(1)

    def in_file():
        file.read(1)

    def in_renewed_pipe():
        os.read(renewed_pipe, 1)

    def in_raw_socket():
        os.read(raw, 1)

    def in_select():
        select.select([polled, kept_raw], [], [])

    def intact_pipe():
        os.read(kept_pipe, 1)

    def intact_raw():
        os.read(kept_raw, 1)

    functions = [in_recv, in_poll, in_unix, in_tls, in_pipe, in_file, in_renewed_pipe]
    for function in (*functions, in_raw_socket, in_select, intact, intact_pipe, intact_raw):
        thread = threading.Thread(target=function, daemon=True)
        thread.start()
        await_descriptor_call(thread.native_id)
    time.sleep(0.5)  # the scheduler's clock stands still while the host takes the CPU away
    other = connect(new)
    for each in (plain, timed, local, secure):
        number = each.fileno()
        each.close()
        os.dup2(other.fileno(), number)
    for number in (pipe, raw, polled):
        os.dup2(other.fileno(), number)
    number = file.fileno()
    file.close()
    os.dup2(other_pipe, number)
    os.dup2(os.pipe()[0], renewed_pipe)
    print(f"{name_of(old)},pipe {os.fstat(kept_pipe).st_ino}", flush=True)
    await_profiler()
    threading.Event().wait()


def abandoned():
    old, new = listen(), listen()
    client, other = connect(old), connect(new)

    number = client.fileno()

    def replace():
        await_descriptor_call(os.getpid())
        client.close()
        os.dup2(other.fileno(), number)
        await_profiler()

    threading.Thread(target=replace).start()
    client.recv(1)


def await_descriptor_call(tid):
    while True:
        time.sleep(0.01)
        with open(f"/proc/self/task/{tid}/wchan") as file:
            if re.search("wait_woken|sk_wait|poll|select|unix|pipe", file.read()):
                return


def two_servers():
    servers = {"fast": listen(), "slow": listen()}
    serve(servers["fast"], 0.0003)
    serve(servers["slow"], 0.003)
    return servers


def turns(servers):
    end = time.monotonic() + float(sys.argv[2])
    while time.monotonic() < end:
        yield from [("fast", servers["fast"])] * 4 + [("slow", servers["slow"])]


def split():
    servers = two_servers()
    clients = {name: connect(listener) for name, listener in servers.items()}
    for name, listener in turns(servers):
        with span(name), measured(name, name_of(listener)):
            ask(clients[name])
    return waited


def fast(listener):
    with connect(listener) as client:
        ask(client)


def slow(listener):
    with connect(listener) as client:
        ask(client)


def reuse():
    for name, listener in turns(two_servers()):
        with measured(name, name_of(listener)):
            globals()[name](listener)
    return waited


print(json.dumps(globals()[sys.argv[1]]()))
