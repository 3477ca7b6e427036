"""One round of a fault: a signal for pyweft or its target at some moment, and the checks after."""

import contextlib
import ctypes
import json
import os
import re
import signal
import time
from pathlib import Path

from support import workload
from support.interpreters import CACHES
from support.processes import children, environment, finish, status, wait_until

MODES = {
    "record-bpf": "record --backend bpf --",
    "record-in-process": "record --backend in-process --",
    "record-ptrace": "record --backend ptrace --",
    "memory-in-process": "record --backend in-process --memory-interval 64K --",
    "trace": "trace --",
    "attach-bpf": "record --backend bpf -p",
    "attach-in-process": "record --backend in-process -p",
    "attach-ptrace": "record --backend ptrace -p",
    "memory-bpf": "record --backend bpf --memory -p",
    "attach-trace": "trace -P PyObject_Repr -p",
    "watch-bpf": "watch --backend bpf --dir . -p",
    "watch-in-process": "watch --backend in-process --dir . -p",
    "watch-ptrace": "watch --backend ptrace --dir . -p",
}
FAULTS = ["kill-pyweft", "kill-target", "stop-pyweft", "stop-target"]


def launched_by(recorder):
    """The pid of the interpreter, once it has started."""
    (pid,) = (each for each in children(recorder.pid) if "python" in status(each)["Name"])
    return pid


def is_alive(pid):
    with contextlib.suppress(FileNotFoundError, ProcessLookupError):
        return status(pid)["State"][0] not in "ZX"
    return False


def is_free(pid):
    """No thread is traced or stopped."""
    for tid in os.listdir(f"/proc/{pid}/task"):
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):
            fields = status(tid)
            if fields["TracerPid"] != "0" or fields["State"][0] in "tT":
                return False
    return True


def programs_of(pid):
    """The ids of the BPF programs that a process holds."""
    found = set()
    with contextlib.suppress(FileNotFoundError, ProcessLookupError, PermissionError):
        for path in Path(f"/proc/{pid}/fdinfo").iterdir():
            with contextlib.suppress(FileNotFoundError):
                found.update(map(int, re.findall(r"^prog_id:\s*(\d+)", path.read_text(), re.M)))
    return found


def is_loaded(program):
    following = ctypes.c_uint32()
    libbpf = ctypes.CDLL("libbpf.so.1")
    result = libbpf.bpf_prog_get_next_id(program - 1, ctypes.byref(following))
    return result == 0 and following.value == program


class Round:
    """Takes a `Pyweft` with an empty directory."""

    def __init__(self, pyweft, python, mode, every=1.3):
        self.pyweft, self.mode = pyweft, mode
        self.scratch = pyweft.directory / "scratch"
        self.scratch.mkdir()
        *options, joint = MODES[mode].split()
        if mode.startswith("watch"):
            options += ["--every", every]
        self.launches = joint == "--"
        command = [python, "-B", workload("checked")]
        if not self.launches:
            self.target = pyweft.processes.start_ready(*command)
        self.recorder = pyweft.start(
            *options,
            *["-q", "--no-symbolize", joint],
            *(command if self.launches else [self.target.pid]),
            env=environment(TMPDIR=self.scratch, HOME=self.scratch, XDG_CACHE_HOME=CACHES),
        )
        if self.launches:
            self.target = self.recorder

    def has_begun(self):
        """Whether the capture has taken its name or, in a watch, has samples in memory."""
        if self.captures():
            return True
        with contextlib.suppress(FileNotFoundError):
            for path in Path(f"/proc/{self.recorder.pid}/fd").iterdir():
                if os.readlink(path).startswith("/memfd:samples"):
                    result = self.pyweft.run("info", path, "--json")
                    return result.returncode == 0 and json.loads(result.stdout)["samples"] > 0
        return False

    def await_start(self):
        wait_until(self.has_begun, "the recording has begun")

    def captures(self):
        return sorted(self.pyweft.directory.glob("*.weft"))

    def infos(self):
        return [self.pyweft.capture(path.name).info() for path in self.captures()]

    def find_target(self):
        """Its pid, once it has said that it is ready."""
        if not self.launches:
            return self.target.pid
        assert self.target.stdout.readline() == "ready\n"
        return launched_by(self.recorder)

    def run(self, fault, delay):
        """Returns by how many seconds the capture of a killed pyweft falls short, if it has one."""
        if fault == "kill-pyweft":
            time.sleep(delay)
            return self.kill_pyweft()
        pid = self.find_target()
        self.await_start()
        time.sleep(delay)
        if fault == "kill-target":
            return self.kill_target(pid)
        return self.stop(self.recorder.pid if fault == "stop-pyweft" else pid, delay)

    def kill_pyweft(self):
        had_begun = self.has_begun()
        programs = programs_of(self.recorder.pid)
        family = children(self.recorder.pid)
        killed_ns = time.monotonic_ns()
        self.recorder.kill()
        assert self.recorder.wait() == -signal.SIGKILL
        if not self.launches:
            finish(self.recorder)  # its helpers hold its standard error
            wait_until(lambda: is_free(self.target.pid), "the target is free")
        result = finish(self.target)
        # A command that had not been let go yet never starts.
        unstarted = self.launches and not had_begun and result.stdout == ""
        assert unstarted or result.stdout.endswith("right\n"), result
        assert self.launches or result.returncode == 0, result
        wait_until(lambda: not any(map(is_alive, family)), "pyweft's helpers have gone")
        self.check_remains(programs)
        infos = self.infos()
        assert infos or not had_begun
        if not infos:
            return None
        # A watch may be killed before it has samples for its next capture.
        assert all(info["complete"] for info in infos[:-1])
        assert self.mode.startswith("watch") or not infos[-1]["complete"]
        return max(killed_ns - infos[-1]["start_ns"] - infos[-1]["duration_ns"], 0) / 1e9

    def kill_target(self, pid):
        programs = programs_of(self.recorder.pid)
        os.kill(pid, signal.SIGKILL)
        if not self.launches:
            self.target.wait()
        result = finish(self.recorder)
        assert result.returncode == (-signal.SIGKILL if self.launches else 0), result
        self.check_whole(programs)

    def stop(self, pid, pause):
        programs = programs_of(self.recorder.pid)
        os.kill(pid, signal.SIGSTOP)
        wait_until(lambda: status(pid)["State"][0] in "tT", "it has stopped")
        time.sleep(pause)
        os.kill(pid, signal.SIGCONT)
        result = finish(self.target)
        assert (result.returncode, result.stdout) == (0, "right\n"), result
        if not self.launches:
            result = finish(self.recorder)
            assert result.returncode == 0, result
        self.check_whole(programs)

    def check_whole(self, programs):
        self.check_remains(programs)
        infos = self.infos()
        assert infos
        assert all(info["complete"] for info in infos)

    def check_remains(self, programs):
        assert set(self.pyweft.directory.iterdir()) == {self.scratch, *self.captures()}
        assert not os.listdir(self.scratch)
        assert not [name for name in os.listdir("/dev/shm") if "weft" in name]
        wait_until(lambda: not any(map(is_loaded, programs)), "the BPF programs are unloaded")
