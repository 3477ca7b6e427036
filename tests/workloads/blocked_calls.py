"""
Makes system calls that a stop could change, with no retry, and tells how they ended.

`wait NAME` is one call on the only thread. `flow` is transfers that run until input ends.
`draw` is nearly always inside a getrandom, and prints by how much those fell short.
`listen` waits for a signal again and again, very briefly, and prints those that it got.
"""

import ctypes
import os
import select
import signal
import socket
import struct
import sys
import tempfile
import threading
import time

SECONDS = 3
DATA = bytes(range(251)) * 8000
libc = ctypes.CDLL(None)
ours, theirs = socket.socketpair()


def later(action):
    if not os.fork():
        time.sleep(SECONDS)
        action()
        os._exit(0)


def receive_all():
    return theirs.recv(len(DATA), socket.MSG_WAITALL) == DATA


def sendmsg():
    later(receive_all)
    return ours.sendmsg([DATA]) == len(DATA)


def waitall():
    theirs.send(b"x")
    later(lambda: theirs.send(b"y"))
    return ours.recv(2, socket.MSG_WAITALL) == b"xy"


def socket_timeout():
    ours.setsockopt(socket.SOL_SOCKET, socket.SO_RCVTIMEO, struct.pack("ll", SECONDS, 0))
    try:
        ours.recv(1)
    except BlockingIOError:
        return True


def sigtimedwait():
    wanted = ctypes.create_string_buffer(struct.pack("Q", 1 << signal.SIGUSR1 - 1), 128)
    return libc.sigtimedwait(wanted, None, struct.pack("ll", SECONDS, 0)) == -1


WAITS = {
    "usleep": lambda: libc.usleep(SECONDS * 10**6) == 0,
    "sleep": lambda: libc.sleep(SECONDS) == 0,
    "poll": lambda: libc.poll(None, 0, SECONDS * 1000) == 0,
    "epoll": lambda: libc.epoll_wait(libc.epoll_create1(0), DATA, 1, SECONDS * 1000) == 0,
    **{wait.__name__: wait for wait in (sendmsg, waitall, socket_timeout, sigtimedwait)},
}


def flow():
    wrong, over = set(), threading.Event()
    file = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
    file.write(DATA)
    device = os.open("/dev/urandom", os.O_RDONLY)
    parts = [DATA[:70001], b"", DATA[70001:]]
    transfers = {
        "getrandom": lambda: len(os.getrandom(len(DATA))),
        "read": lambda: len(os.read(device, len(DATA))),
        "sendmsg": lambda: ours.sendmsg(parts),
        "writev": lambda: os.writev(ours.fileno(), parts),
        "sendfile": lambda: os.sendfile(ours.fileno(), file.fileno(), 0, len(DATA)),
    }

    def receive():
        while theirs.recv(1, socket.MSG_PEEK):
            wrong.update([] if receive_all() else ["recv"])

    def send():
        while not over.is_set():
            wrong.update(name for name, move in transfers.items() if move() != len(DATA))
        ours.close()

    threads = [threading.Thread(target=work) for work in (receive, send)]
    for thread in threads:
        thread.start()
    print("ready", flush=True)
    sys.stdin.read()
    over.set()
    for thread in threads:
        thread.join()
    print(sorted(wrong))


def draw():
    size, counts = 8 << 20, set()
    print("ready", flush=True)
    while not select.select([sys.stdin], [], [], 0)[0]:
        counts.add(size - len(os.getrandom(size)))
    print(sorted(counts))


def listen():
    signals = []
    print("ready", flush=True)
    while not select.select([sys.stdin], [], [], 0)[0]:
        signals += filter(None, [signal.sigtimedwait([signal.SIGUSR1], 0.002)])
    print(signals)


if sys.argv[1] == "flow":
    flow()
elif sys.argv[1] == "listen":
    listen()
elif sys.argv[1] == "draw":
    draw()
else:
    print("ready", flush=True)
    start = time.monotonic()
    print(WAITS[sys.argv[2]](), time.monotonic() - start, flush=True)
    sys.stdin.read()
