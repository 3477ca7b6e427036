"""Each function touches SIZE new bytes, but `huge_pages` HUGE_SIZE and `reserve` none."""

import mmap
import os
import sys
import time

from common import spin, tell

ROUNDS = 16
SIZE = 48 << 20
HUGE_SIZE = 8 * SIZE  # huge pages come so fast that SIZE can fit between two kernel ticks


def status(key):
    with open("/proc/self/status") as file:
        return 1024 * next(int(line.split()[1]) for line in file if line.startswith(key))


def reserve(size=SIZE):
    return mmap.mmap(-1, size, mmap.MAP_PRIVATE)


def write_pages(memory):
    for offset in range(0, len(memory), mmap.PAGESIZE):
        memory[offset] = 1


def small_pages():
    memory = reserve()
    memory.madvise(mmap.MADV_NOHUGEPAGE)
    write_pages(memory)
    return memory


def huge_pages():
    memory = reserve(HUGE_SIZE)
    memory.madvise(mmap.MADV_HUGEPAGE)
    write_pages(memory)
    return memory


def in_the_kernel():
    memory = reserve()
    memory.madvise(mmap.MADV_NOHUGEPAGE)
    with open("/dev/zero", "rb", buffering=0) as zeros:
        zeros.readinto(memory)
    return memory


def copy_on_write(memory):
    pid = os.fork()
    if not pid:
        spin(0.05)
        write_pages(memory)
        os._exit(0)
    os.waitpid(pid, 0)
    tell(child=pid)


def touch_all():
    spin(0.05)
    kept = [small_pages(), huge_pages(), in_the_kernel(), reserve(1 << 30)]
    copy_on_write(kept[0])
    return kept


def touch_again_and_again():
    spin(0.05)
    for function in small_pages, in_the_kernel:
        for _ in range(ROUNDS):
            kept = function()
            del kept
        spin(0.05)
    with open("/proc/self/maps") as maps:
        tell(libraries=maps.read().count("libpyweft"))


def grow(pieces):
    """By the clock, 8 MB a second."""
    start = time.monotonic()
    while (elapsed := time.monotonic() - start) < 3:
        while len(pieces) < 80 * elapsed:
            pieces.append(b"x" * 100_000)
        time.sleep(0.02)


def main():
    kept = touch_all() if sys.argv[1] == "touch" else []
    if sys.argv[1] == "retouch":
        touch_again_and_again()
    if sys.argv[1] == "grow":
        grow(kept)
    tell(pid=os.getpid(), peak=status("VmHWM"), anonymous=status("RssAnon"))
    print("ready", flush=True)
    sys.stdin.read()


main()
