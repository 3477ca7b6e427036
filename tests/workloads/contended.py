"""Threads and processes that wait for locks. Each wait_X waits behind hold_X, unless it says not.

kinds          one wait on each kind of lock
crowd SECONDS  threads that share a lock for a long and a short job, and want the GIL too
"""

import contextlib
import ctypes
import fcntl
import multiprocessing
import os
import queue
import sys
import threading
import time

from common import spin, tell

HOLD = 0.5


def rest(taken):
    taken()
    time.sleep(HOLD)  # resting


def hold_with(lock, taken):
    with contextlib.suppress(KeyError), lock:
        for _ in range(1):
            rest(taken)


def wait_with(lock):
    with lock:
        pass


def hold_recursive(lock, taken):
    lock.acquire()
    rest(taken)
    lock.release()


def wait_recursive(lock):
    lock.acquire(timeout=60)


def hold_event(lock, taken):
    with lock:
        taken()
        threading.Event().wait(HOLD)


def wait_event(lock):
    lock.acquire()


def hold_bare(lock, taken):
    """Unknown, though it has been in a `with` on that lock, and has its __exit__ at hand."""
    with lock:
        pass
    leave = lock.__exit__
    lock.acquire()
    with contextlib.nullcontext(lock):
        rest(taken)
    leave(None, None, None)


def wait_bare(lock):
    lock.acquire()


def hold_lent(lock, taken):
    """Unknown: two threads are inside a `with` on it, but have let go of it."""
    condition, done = threading.Condition(lock), threading.Event()
    inside = threading.Semaphore(0)

    def lend_by_condition():
        with lock:
            signal()
            condition.wait()

    def lend_by_hand():
        with lock:
            lock.release()
            signal()
            done.wait()
            lock.acquire()

    signal = inside.release
    for lend in (lend_by_condition, lend_by_hand):
        threading.Thread(target=lend, daemon=True).start()
        inside.acquire()
    hold_recursive(lock, taken)


def wait_lent(lock):
    lock.acquire()


libc = ctypes.CDLL(None)


def hold_mutex(mutex, taken):
    libc.pthread_mutex_lock(mutex)
    rest(taken)
    libc.pthread_mutex_unlock(mutex)


def wait_mutex(mutex):
    libc.pthread_mutex_lock(mutex)


def wait_shared(lock):
    """Unknown."""
    lock.acquire()


def wait_queue(jobs):
    """No lock."""
    jobs.get()


def feed(jobs, taken):
    rest(taken)
    jobs.put(None)


def hold_file(take, taken):
    with open(take.__name__, "w") as file:
        take(file, fcntl.LOCK_EX)
        rest(taken)


def wait_flock():
    with open("flock", "w") as file:
        fcntl.flock(file, fcntl.LOCK_EX)


def wait_lockf():
    with open("lockf", "w") as file:
        fcntl.lockf(file, fcntl.LOCK_EX)


def contend_for_file(take, wait):
    read, write = os.pipe()
    child = os.fork()
    if not child:
        hold_file(take, lambda: os.write(write, b"!"))
        os._exit(0)
    os.read(read, 1)
    wait()
    os.waitpid(child, 0)
    tell(**{wait.__name__: child})


def contend(lock, hold, wait):
    taken = threading.Event()
    holder = threading.Thread(target=hold, args=(lock, taken.set))
    holder.start()
    taken.wait()
    wait(lock)
    tell(**{wait.__name__: holder.native_id})


def kinds():
    contend_for_file(fcntl.flock, wait_flock)
    contend_for_file(fcntl.lockf, wait_lockf)
    cases = [
        (threading.Lock(), hold_with, wait_with),
        (threading.RLock(), hold_recursive, wait_recursive),
        (threading.Lock(), hold_event, wait_event),
        (threading.Lock(), hold_bare, wait_bare),
        (threading.Lock(), hold_lent, wait_lent),
        (ctypes.create_string_buffer(64), hold_mutex, wait_mutex),
        (multiprocessing.get_context("fork").Lock(), hold_with, wait_shared),
        (queue.Queue(), feed, wait_queue),
    ]
    for case in cases:
        threading.Thread(target=contend, args=case).start()


def long_job(lock, held):
    with lock:
        start = time.monotonic_ns()
        spin(0.012)  # long
        held["long_ns"] += time.monotonic_ns() - start


def short_job(lock, held):
    with lock:
        start = time.monotonic_ns()
        time.sleep(0.002)  # short
        held["short_ns"] += time.monotonic_ns() - start


def crowd():
    lock, held = threading.Lock(), {"long_ns": 0, "short_ns": 0}
    end = time.monotonic() + float(sys.argv[2])

    def work():
        while time.monotonic() < end:
            for job in (long_job, short_job):
                job(lock, held)
                spin(0.003)  # outside

    threads = [threading.Thread(target=work) for _ in range(8)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    tell(**held)


globals()[sys.argv[1]]()
