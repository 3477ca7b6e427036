"""Callers whose waits all end in the same line. Prints how long each caller took.

`driver` has one thread and a server, with 300 quick queries for each slow one. `pool` has 64
threads that sleep for two different times, each under a function of its own.
"""

import os
import socket
import sys
import threading
import time

from common import tell

took = []


def query(connection, kind):
    connection.send(kind)
    connection.recv(1)


def pause(seconds):
    time.sleep(seconds)


def quick(connection):
    if not connection:
        pause(0.002)
    for _ in range(300 if connection else 0):
        query(connection, b"q")


def slow(connection):
    return query(connection, b"s") if connection else pause(0.008)


def client(connection, turns):
    for _ in range(turns):
        for caller in quick, slow:
            start = time.monotonic_ns()
            caller(connection)
            took.append((caller, time.monotonic_ns() - start))


def serve(connection):
    while kind := connection.recv(1):
        if kind == b"s":
            time.sleep(0.008)
        connection.send(kind)
    os._exit(0)


if sys.argv[1] == "driver":
    ours, theirs = socket.socketpair()
    if not os.fork():
        ours.close()
        serve(theirs)
    client(ours, 60)
    ours.close()
    os.wait()
else:
    for index in range(64):
        exec(f"def role{index}(): client(None, 80)")
    threads = [threading.Thread(target=globals()[f"role{index}"]) for index in range(64)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
tell(**{each.__name__: sum(ns for caller, ns in took if caller is each) for each in (quick, slow)})
