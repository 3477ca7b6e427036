"""A Unix socket that keeps the GIL through the calls with which a span looks for recorders.

None of them blocks. But Python's own socket gives up the GIL for each, and beside a busy thread
it takes 5 ms every time to get it back.
"""

from __future__ import annotations

import _socket  # which gevent leaves unpatched
import os
import struct

try:
    import ctypes
except ImportError:  # a minimal build, or a subinterpreter
    _HAS_CTYPES = False
else:
    _HAS_CTYPES = True
    _libc = ctypes.PyDLL(None, use_errno=True)

_KIND = _socket.SOCK_SEQPACKET | _socket.SOCK_NONBLOCK | _socket.SOCK_CLOEXEC
_FAMILY = struct.pack("H", _socket.AF_UNIX)


def _checked(result: int) -> int:
    if result < 0:
        number = ctypes.get_errno()
        raise OSError(number, os.strerror(number))
    return result


class _QuickSocket(_socket.socket):
    __slots__ = ()

    def connect_ex(self, address: bytes, /) -> int:  # type: ignore[override]
        name = _FAMILY + address
        return ctypes.get_errno() if _libc.connect(self.fileno(), name, len(name)) else 0

    def send(self, data: bytes, flags: int, /) -> int:  # type: ignore[override]
        return _checked(_libc.send(self.fileno(), data, ctypes.c_size_t(len(data)), flags))

    def close(self) -> None:
        _libc.close(self.detach())


def open_socket() -> _socket.socket:
    if not _HAS_CTYPES:
        return _socket.socket(_socket.AF_UNIX, _KIND)
    fd = _checked(_libc.socket(_socket.AF_UNIX, _KIND, 0))
    return _QuickSocket(_socket.AF_UNIX, _KIND, 0, fd)
