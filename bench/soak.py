"""Watches a forking server, and then a whole host, and checks that the footprint stays flat."""

from __future__ import annotations

import argparse
import http.server
import json
import os
import socket
import subprocess
import sys
import tempfile
import threading
import time
from collections import Counter
from pathlib import Path
from statistics import median
from typing import ClassVar, NamedTuple

from bench.family import cpu_seconds, family, resident_megabytes
from bench.whole_host import watch_all

ROOT = Path(__file__).resolve().parents[1]
REQUESTS_A_SECOND = 5
READING_SECONDS = 5
MEGABYTES_LIMIT = 150


class Reading(NamedTuple):
    seconds: float
    cpu_seconds: float
    megabytes: float
    descriptors: int


class Receiver(http.server.BaseHTTPRequestHandler):
    posts: ClassVar[Counter[str]] = Counter()

    def do_POST(self) -> None:
        self.rfile.read(int(self.headers["Content-Length"]))
        self.posts[self.path.partition("?")[0]] += 1
        self.send_response(200)
        self.end_headers()

    def log_message(self, *arguments: object) -> None:
        pass


def read(pid: int, seconds: float) -> Reading | None:
    """None if a process has ended meanwhile."""
    try:
        members = family(pid)
        return Reading(
            seconds,
            sum(map(cpu_seconds, members)),
            sum(map(resident_megabytes, members)),
            sum(len(os.listdir(f"/proc/{member}/fd")) for member in members),
        )
    except OSError:
        return None


def apply_load(port: int, watch: subprocess.Popen[bytes], seconds: float) -> list[Reading]:
    readings: list[Reading] = []
    start = time.monotonic()
    for number in range(1, int(seconds * REQUESTS_A_SECOND) + 1):
        time.sleep(max(start + number / REQUESTS_A_SECOND - time.monotonic(), 0))
        with socket.create_connection(("127.0.0.1", port)) as connection:
            connection.sendall(b"%d\n" % number)
            while connection.recv(1 << 16):
                continue
        if watch.poll() is not None:
            sys.exit("pyweft watch has ended by itself")
        if number % (READING_SECONDS * REQUESTS_A_SECOND) == 0:
            reading = read(watch.pid, time.monotonic() - start)
            readings += [reading] if reading else []
    return readings


def judge(readings: list[Reading]) -> bool:
    size = len(readings) // 4
    quarters = [readings[i * size : (i + 1) * size] for i in range(4)]
    memory = [median(each.megabytes for each in quarter) for quarter in quarters]
    descriptors = [median(each.descriptors for each in quarter) for quarter in quarters]
    share = readings[-1].cpu_seconds / readings[-1].seconds
    print(f"Share of a core, with start-up and all helpers: {share:.2%}")
    print("Resident MB in each quarter:", *(f"{each:.1f}" for each in memory))
    print("Descriptors in each quarter:", *(f"{each:.0f}" for each in descriptors))
    # The first quarter is for warming up. A request under way holds a few descriptors, and a new
    # worker comes to hold its own only as it is met.
    spare = max(2, 0.03 * descriptors[1])
    is_flat = memory[3] < 1.03 * memory[1] and descriptors[3] <= descriptors[1] + spare
    return share < 0.01 and is_flat and max(memory) < MEGABYTES_LIMIT


def soak_server(options: argparse.Namespace, flags: list[str]) -> list[Reading]:
    program = [sys.executable, str(ROOT / "bench" / "programs" / "forking_server.py")]
    server = subprocess.Popen(program, stdout=subprocess.PIPE)
    command = [options.pyweft, "watch", "-p", str(server.pid), *flags]
    watch = subprocess.Popen(command, env={"no_proxy": "*"})
    try:
        assert server.stdout
        readings = apply_load(int(server.stdout.readline()), watch, options.minutes * 60)
        print(f"The server used {cpu_seconds(server.pid) / readings[-1].seconds:.1%} of a core")
    finally:
        for process in (watch, server):
            process.terminate()
            process.wait()
    if watch.returncode != 0:
        sys.exit("pyweft watch failed")
    return readings


def soak_host(options: argparse.Namespace, flags: list[str]) -> list[Reading]:
    readings: list[Reading] = []
    with watch_all(Path(options.pyweft), Path(sys.executable), flags) as watch:
        start = time.monotonic()
        while time.monotonic() - start < options.minutes * 60:
            time.sleep(READING_SECONDS)
            reading = read(watch, time.monotonic() - start)
            readings += [reading] if reading else []
    return readings


SOAKS = {"server": soak_server, "host": soak_host}


def soak(name: str, options: argparse.Namespace, url: str) -> bool:
    print(f"== {name}", flush=True)
    Receiver.posts.clear()
    with tempfile.TemporaryDirectory() as directory:
        flags = [
            "--dir",
            directory,
            "--backend",
            options.backend,
            "--pyroscope",
            url,
            "--otlp",
            url,
        ]
        readings = SOAKS[name](options, flags)
        paths = sorted(Path(directory).glob("*.weft"))
        infos = [
            json.loads(subprocess.check_output([options.pyweft, "info", "--json", path]))
            for path in paths
        ]
        kilobytes = median(path.stat().st_size for path in paths) / 1e3

    lost: Counter[str] = sum((Counter(info["lost"]) for info in infos), Counter())
    print(f"Back end: {infos[0]['backend']}")
    print(f"Captures: {len(infos)}, of {kilobytes:.0f} kB; pushed: {dict(Receiver.posts)}")
    print(f"Processes: {sum(len(info['processes']) for info in infos)}")
    print(f"Samples: {sum(info['samples'] for info in infos)}; lost: {dict(lost)}")
    is_whole = all(info["complete"] for info in infos) and len(Receiver.posts) == 2
    return judge(readings) and is_whole


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=20, help="of each")
    parser.add_argument("--only", choices=SOAKS, help="the host needs root")
    parser.add_argument("--pyweft", default=str(ROOT / "build" / "pyweft"))
    parser.add_argument("--backend", default="auto")
    options = parser.parse_args()
    names = [options.only] if options.only else list(SOAKS)
    if "host" in names and os.geteuid() != 0:
        parser.error("the host's PID namespace needs root; use sudo, or --only server")

    receiver = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Receiver)
    threading.Thread(target=receiver.serve_forever, daemon=True).start()
    url = f"http://127.0.0.1:{receiver.server_port}"
    failed = [name for name in names if not soak(name, options, url)]
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
