"""Requests without end on two threads. Each asks a slow peer while it holds a lock."""

import socket
import threading
import time

import pyweft

listener = socket.create_server(("127.0.0.1", 0))
client = socket.create_connection(listener.getsockname())
lock = threading.Lock()


def answer():
    connection, _ = listener.accept()
    while connection.recv(1):
        time.sleep(0.05)
        connection.send(b"!")


def serve():
    while True:
        with pyweft.span("GET /orders"), lock:
            client.send(b"?")
            client.recv(1)
        time.sleep(0.005)


for work in (answer, serve, serve):
    threading.Thread(target=work).start()
print("ready", flush=True)
