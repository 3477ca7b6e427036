"""Finds the recorders, and sends them spans and marks."""

from __future__ import annotations

import _thread
import os
import time
from typing import Container, Iterator

from pyweft._link import HEADER, MARK, Link, connect

_RECORDERS_A_PROCESS = 3
_INHERITED_LIMIT = 16 * _RECORDERS_A_PROCESS  # a chain of forks leaves dead ancestors in the list
_LABEL_LIMIT = 1024
_SEARCH_INTERVAL_NS = 50_000_000  # a recorder listens for this long before it attaches
# Between two searches, so many spans are kept in full although nobody listens.
_UNHEARD_OF_A_NAME, _UNHEARD_IN_ALL = 24, 256
_pack = HEADER.pack


def _addresses_of(pid: int) -> list[bytes]:
    return [b"\0pyweft/marks/%d/%d" % (pid, slot) for slot in range(_RECORDERS_A_PROCESS)]


def _addresses() -> Iterator[bytes]:
    """Of those that may record this process, or one of its ancestors."""
    pid = os.getpid()
    while pid:
        yield from _addresses_of(pid)
        try:
            with open(f"/proc/{pid}/stat", "rb") as stat:
                pid = int(stat.read().rpartition(b")")[2].split()[1])
        except OSError:
            return


class _ThisThread(_thread._local):  # type: ignore[name-defined, misc]
    """Spares each message a system call."""

    def __init__(self) -> None:
        self.id = _thread.get_native_id()


class _EveryName:
    def __contains__(self, name: object) -> bool:
        return True


class _Recorders:
    __slots__ = (
        "_addresses", "_by_address", "_pid", "_unheard", "_unheard_total", "frequent", "links",
        "next_search_ns", "quiet_until_ns", "thread",
    )  # fmt: skip

    def __init__(self) -> None:
        self._by_address: dict[bytes, Link] = {}
        self.links: tuple[Link, ...] = ()
        # Found ahead of the first span, which would wait for the GIL after each read of a file.
        self._addresses = list(_addresses())  # a process gains no ancestors
        self._pid = os.getpid()
        self._forget_unheard()
        self.reset()

    def reset(self) -> None:
        for link in self.links:
            self._drop(link)
        if self._pid != os.getpid():
            is_child = self._pid == os.getppid() and 0 < len(self._addresses) < _INHERITED_LIMIT
            self._pid = os.getpid()
            self._addresses = _addresses_of(self._pid) + self._addresses if is_child else []
        self.thread = _ThisThread()
        self.next_search_ns = 0
        self.quiet_until_ns = 0  # before this, nobody listens

    def _forget_unheard(self) -> None:
        self._unheard: dict[str, int] = {}
        self._unheard_total = 0
        self.frequent: Container[str] = ()  # the names whose spans are no longer kept in full

    def count_unheard(self, name: str) -> None:
        count = self._unheard[name] = self._unheard.get(name, 0) + 1
        self._unheard_total += 1
        if self._unheard_total >= _UNHEARD_IN_ALL:
            self.frequent = _EveryName()
        elif count == _UNHEARD_OF_A_NAME:
            counts = list(self._unheard.items())
            self.frequent = tuple(each for each, times in counts if times >= count)

    def _drop(self, link: Link) -> None:
        for address, known in list(self._by_address.items()):
            if known is link:
                self._by_address.pop(address, None)
        self.links = tuple(self._by_address.values())
        link.close()

    def _search(self, now_ns: int) -> None:
        if self._pid != os.getpid():  # uWSGI forks without telling Python
            self.reset()
        self.next_search_ns = now_ns + _SEARCH_INTERVAL_NS
        self._forget_unheard()
        for known in self.links:
            if not known.is_open():
                self._drop(known)
        self._addresses = self._addresses or list(_addresses())
        missing = [address for address in self._addresses if address not in self._by_address]
        for address, link in connect(missing).items():
            if self._by_address.setdefault(address, link) is not link:
                link.close()  # another thread was quicker
        self.links = tuple(self._by_address.values())
        self.quiet_until_ns = 0 if self.links else self.next_search_ns

    def are_listening(self, now_ns: int) -> bool:
        if now_ns >= self.next_search_ns:
            self._search(now_ns)
        return bool(self.links)

    def send(self, kind: int, text: bytes, start_ns: int, duration_ns: int, thread: int) -> None:
        message = _pack(start_ns, duration_ns, self._pid, thread, kind, len(text), 0) + text
        for link in self.links:
            write, publishing = link.buffer
            try:
                write(message)
            except ValueError:
                self._send_slowly(link, message)
            else:
                next(publishing)

    def _send_slowly(self, link: Link, message: bytes) -> None:
        try:
            link.send(message)
        except BaseException as error:
            self._drop(link)
            if not isinstance(error, OSError):
                raise


recorders = _Recorders()
reconnect = recorders.reset
os.register_at_fork(after_in_child=reconnect)


def encode(text: object) -> bytes:
    return str(text)[:_LABEL_LIMIT].encode(errors="surrogatepass")


def mark(label: str) -> None:
    """Puts an instant on this thread's timeline. Does next to nothing unless it is recorded."""
    now_ns = time.monotonic_ns()
    if recorders.are_listening(now_ns):
        recorders.send(MARK, encode(label), now_ns, 0, recorders.thread.id)
