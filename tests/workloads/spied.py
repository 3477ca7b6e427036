"""Stands still in four threads, with a child if given an argument. One has no Python frames."""

import _thread
import itertools
import subprocess
import sys
import threading
import time


class Job:
    def wait(self, seconds, /, name, *rest, flag=True):
        text, numbers, table, nothing = "a <b> c", [1, -2, 1.5], {"key": (3, 4)}, None
        arrived.release()
        time.sleep(seconds)
        return text, numbers, table, nothing


def by_key(_item):
    Job().wait(600, "größe")


def main():
    if sys.argv[1:]:
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        processes.append(subprocess.Popen([sys.executable, __file__], **pipes))
        processes[0].stdout.readline()
    threading.Thread(target=sorted, args=([1],), kwargs={"key": by_key}, name='a "b"').start()
    _thread.start_new_thread(time.sleep, (600,))
    _thread.start_new_thread(by_key, (2,))
    arrived.acquire()
    arrived.acquire()
    print("ready", flush=True)
    sys.stdin.readline()
    any(itertools.repeat(False))  # in C, so that every sample is alike


processes = []
arrived = threading.Semaphore(0)
main()
