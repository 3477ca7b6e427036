"""Builds programs for six architectures, runs them under qemu-user, and takes their cores."""

import resource
import subprocess
from pathlib import Path
from typing import NamedTuple

from support import ROOT, need_command, unavailable
from support.dumps import await_rest
from support.native import SOURCES
from support.processes import finish

STACK_SIZE = 1 << 20  # all of each stack goes into the core


class Architecture(NamedTuple):
    name: str  # as pyweft has it
    triple: str
    qemu: str
    debian: str

    @property
    def libraries(self):
        """The root of the cross compiler's C library."""
        root = Path("/usr") / self.triple
        return root if (root / "include" / "stdio.h").exists() else Path("/")

    def compiler(self, kind="gcc"):
        if kind == "clang":
            return [need_command("clang"), f"--target={self.triple}"]
        return [need_command(f"{self.triple}-gcc")]

    def debian_root(self, *packages):
        command = [ROOT / "scripts" / "fetch-sysroot", self.debian, *packages]
        result = subprocess.run(command, capture_output=True, text=True)
        if result.returncode:
            unavailable(f"Debian's {packages} for {self.debian}: {result.stderr}")
        return Path(result.stdout.strip())


X86_64 = Architecture("x86-64", "x86_64-linux-gnu", "qemu-x86_64", "amd64")
AARCH64 = Architecture("AArch64", "aarch64-linux-gnu", "qemu-aarch64", "arm64")
ARM = Architecture("ARM", "arm-linux-gnueabihf", "qemu-arm", "armhf")
S390X = Architecture("s390x", "s390x-linux-gnu", "qemu-s390x", "s390x")
PPC64LE = Architecture("ppc64le", "powerpc64le-linux-gnu", "qemu-ppc64le", "ppc64el")
RISCV64 = Architecture("riscv64", "riscv64-linux-gnu", "qemu-riscv64", "riscv64")


def build_middle(directory, compiler, flags):
    library = directory / "libmiddle.so"
    command = [*compiler, "-O2", "-fno-optimize-sibling-calls", *flags, "-shared", "-fPIC"]
    subprocess.run([*command, SOURCES / "crash_middle.c", "-o", library], check=True)
    return library


def build_chain(directory, arch, compiler, flags):
    """crash_chain.c, which needs the library of `build_middle` in the same directory."""
    program = directory / "crash_chain"
    sources = [SOURCES / "crash_chain.c"]
    sources += [SOURCES / "write_core.c"] if arch is RISCV64 else []
    command = [*compiler, "-O2", "-fno-optimize-sibling-calls", *flags, "-pthread", *sources]
    linking = [f"-L{directory}", "-lmiddle", f"-Wl,-rpath,{directory}"]
    subprocess.run([*command, *linking, "-o", program], check=True)
    return program


def start_emulated(processes, arch, root, *command, **keywords):
    """Returns once the program has said `ready`, and all of its threads wait."""
    if resource.getrlimit(resource.RLIMIT_CORE)[1] != resource.RLIM_INFINITY:
        unavailable("the right to dump cores")
    limits = ["prlimit", "--core=unlimited", f"--stack={STACK_SIZE}"]
    qemu = [need_command(arch.qemu), "-s", STACK_SIZE, "-L", root]
    process = processes.start_ready(*limits, *qemu, *command, **keywords)
    # qemu dies of the same signal after writing the program's core, and its own is of no use.
    Path(f"/proc/{process.pid}/coredump_filter").write_text("0")
    await_rest(process.pid)
    return process


def await_core(processes, process):
    finish(process)
    (core,) = processes.directory.glob("*.core")
    return core.rename(core.with_name(f"core-of-{process.pid}"))


def crash(processes, arch, program, *arguments):
    process = start_emulated(processes, arch, arch.libraries, program, *arguments)
    return await_core(processes, process)
