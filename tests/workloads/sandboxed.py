"""Installs a seccomp filter that kills it for a call that it never makes, and goes on unharmed."""

from __future__ import annotations

import ctypes
import os
import struct
import subprocess
import sys
import threading
import time

ALLOW, KILL_PROCESS = 0x7FFF0000, 0x80000000
PR_SET_SECCOMP, MODE_FILTER, PR_SET_NO_NEW_PRIVS = 22, 2, 38
EQUALS = 4


def install(how: str, rule: str) -> None:
    """The rule is NAME, or NAME:INDEX:VALUE to forbid one value of an argument."""
    name, *condition = rule.split(":")
    library = ctypes.CDLL("libseccomp.so.2")
    library.seccomp_init.restype = ctypes.c_void_p
    context = ctypes.c_void_p(library.seccomp_init(ALLOW))
    number = library.seccomp_syscall_resolve_name(name.encode())
    index, value = map(int, condition or (0, 0))
    comparison = struct.pack("IIQQ", index, EQUALS, value, 0)
    action = ctypes.c_uint32(KILL_PROCESS)
    assert not library.seccomp_rule_add_array(context, action, number, bool(condition), comparison)
    if how == "libseccomp":
        assert not library.seccomp_load(context)
        return
    reader, writer = os.pipe()
    assert not library.seccomp_export_bpf(context, writer)
    code = os.read(reader, 4096)
    program = ctypes.create_string_buffer(code)
    libc = ctypes.CDLL("libc.so.6")
    assert not libc.prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)
    header = struct.pack("HP", len(code) // 8, ctypes.addressof(program))
    assert not libc.prctl(PR_SET_SECCOMP, MODE_FILTER, header)


def leaf() -> float:
    return time.process_time()


def descend(depth: int) -> float:
    """Deep enough for the agent to ask how large the stack is."""
    return descend(depth - 1) if depth else leaf()


def main(how: str, rule: str, action: str, *command: str) -> None:
    install(how, rule)
    if action == "exec":
        os.execv(command[0], command)
    if action == "wait":
        print("ready", flush=True)
        for _ in sys.stdin:
            print(leaf(), flush=True)
    if action == "children":
        subprocess.run(command, check=True)
        assert os.system("echo shell") == 0
    if action == "work":
        leaf()
        thread = threading.Thread(target=descend, args=[20])
        thread.start()
        thread.join()
        import _decimal  # noqa: F401
    print("alive")


main(*sys.argv[1:])
