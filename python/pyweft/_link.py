"""A connection to one recorder.

src/record/marks.h has the format of a message, and src/record/mark_buffers.h the protocol of the
shared buffers, by which one needs no system call.
"""

from __future__ import annotations

import _socket  # which gevent leaves unpatched
import _thread
import contextlib
import itertools
import mmap
import operator
import os
import struct
import sys
from typing import Any, Callable, Iterable, Iterator, Tuple

from pyweft._quick_socket import open_socket

HEADER = struct.Struct("<QQIIHHI")
MARK, SPAN, LABELS, NOTHING, LAST_SPAN = range(5)
_DROPPED = struct.Struct("<I")  # the header's last field
_DESCRIPTOR = struct.Struct("i")
_SOCKET_BUFFER_SIZE = 4 << 20
_FIRST_MESSAGE_OFFSET = 8
_MAP_POPULATE = 0x8000  # which mmap names only from 3.10
_SEND_FLAGS = _socket.MSG_DONTWAIT | _socket.MSG_NOSIGNAL
# The GIL is what makes a write to a buffer one step.
_CAN_SHARE = getattr(sys, "_is_gil_enabled", lambda: True)()

# The first raises ValueError if a message does not fit. Advancing the second publishes all so far.
_Buffer = Tuple[Callable[[bytes], Any], Iterator[None]]


def _refuse(message: bytes) -> None:
    raise ValueError


def _open_buffer(memory: mmap.mmap) -> _Buffer:
    """Built-ins alone read and store the position, so no thread can come between the two."""
    memory.seek(_FIRST_MESSAGE_OFFSET)
    words, positions = itertools.repeat(memoryview(memory).cast("Q")), iter(memory.tell, -1)
    store: Callable[..., None] = operator.setitem
    return memory.write, map(store, words, itertools.repeat(0), positions)


def _write(buffer: _Buffer, message: bytes) -> bool:
    try:
        buffer[0](message)
    except ValueError:
        return False
    next(buffer[1])
    return True


class Link:
    """Write to `buffer`, and call `send` with what does not fit there."""

    __slots__ = ("_channel", "_dropped", "_is_sending", "_lock", "_memory", "buffer")

    def __init__(self, channel: _socket.socket) -> None:
        self._channel = channel
        self._dropped = 0
        self._memory: mmap.mmap | None = None
        self._lock = _thread.RLock()  # type: ignore[attr-defined]
        self._is_sending = False
        self.buffer: _Buffer = (_refuse, iter(()))

    def close(self) -> None:
        self._channel.close()

    def is_open(self) -> bool:
        """A buffer does not show that the recording has ended."""
        try:
            self._channel.send(HEADER.pack(0, 0, 0, 0, NOTHING, 0, 0), _SEND_FLAGS)
        except OSError as error:
            return isinstance(error, BlockingIOError)
        return True

    def send(self, message: bytes) -> None:
        """After any exception, the link is of no further use."""
        with self._lock:
            if self._is_sending:  # a signal handler or a finalizer has interrupted this method
                self._dropped += 1
                return
            self._is_sending = True
            dropped, self._dropped = min(self._dropped, 2**32 - 1), 0
            place = HEADER.size - _DROPPED.size
            if not self._pass_on(message[:place] + _DROPPED.pack(dropped) + message[HEADER.size :]):
                self._dropped += dropped + 1
            self._is_sending = False

    def _pass_on(self, message: bytes) -> bool:
        if self._memory:
            if _write(self.buffer, message):  # another thread has taken a new one
                return True
            self._memory.seek(0, os.SEEK_END)
            next(self.buffer[1])
        with contextlib.suppress(BlockingIOError):
            if _CAN_SHARE:
                self._memory = self._receive_memory()
                # From now on only `is_open` sends there, and pyweft seldom reads it.
                self._channel.setsockopt(_socket.SOL_SOCKET, _socket.SO_SNDBUF, 0)
                buffer = _open_buffer(self._memory)
                _write(buffer, message)
                self.buffer = buffer
                return True
        with contextlib.suppress(BlockingIOError):
            if not self._memory:
                self._channel.send(message, _SEND_FLAGS)
                return True
        return False

    def _receive_memory(self) -> mmap.mmap:
        flags = _socket.MSG_DONTWAIT | _socket.MSG_CMSG_CLOEXEC
        rights = self._channel.recvmsg(1, _socket.CMSG_LEN(_DESCRIPTOR.size), flags)[1]
        if not rights or len(rights[0][2]) != _DESCRIPTOR.size:
            raise ConnectionError  # the recording has ended, or this process has no descriptor left
        (fd,) = _DESCRIPTOR.unpack(rights[0][2])
        try:
            return mmap.mmap(fd, 0, mmap.MAP_SHARED | _MAP_POPULATE)
        finally:
            os.close(fd)


def _is_trusted(channel: _socket.socket) -> bool:
    """Anyone can take a recorder's name."""
    peer = channel.getsockopt(_socket.SOL_SOCKET, _socket.SO_PEERCRED, 12)
    return struct.unpack("iII", peer)[1] in (0, os.getuid())


def connect(addresses: Iterable[bytes]) -> dict[bytes, Link]:
    """Those at which a recorder listens. One socket serves until a connection succeeds."""
    found, channel = {}, None
    with contextlib.suppress(OSError):
        for address in addresses:
            if not channel:
                channel = open_socket()
            if channel.connect_ex(address):
                continue
            channel.setsockopt(_socket.SOL_SOCKET, _socket.SO_SNDBUF, _SOCKET_BUFFER_SIZE)
            if _is_trusted(channel):
                found[address] = Link(channel)
            else:
                channel.close()
            channel = None
    if channel:
        channel.close()
    return found
