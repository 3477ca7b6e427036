"""A Pyroscope and OTLP server on loopback, with Pyroscope's limits. A test scripts its answers."""

import gzip
import http.server
import json
import os
import re
import threading
import time
from collections import Counter
from typing import NamedTuple
from urllib.parse import parse_qsl, urlsplit

from support import ROOT, unavailable
from support.readers import TOOLS, output, pprof

PATHS = {"pyroscope": "/ingest", "otlp": "/v1development/profiles"}


class Request(NamedTuple):
    path: str
    query: dict
    headers: dict
    body: bytes
    time: float


class Answer(NamedTuple):
    status: int  # 0 closes the connection without a word
    headers: tuple = ()
    body: bytes = b""


def _fields(message):
    """The numbers and values of a Protocol Buffers message's fields."""
    position = 0

    def varint():
        nonlocal position
        value = shift = 0
        while True:
            byte = message[position]
            position, value, shift = position + 1, value | (byte & 127) << shift, shift + 7
            if byte < 128:
                return value

    while position < len(message):
        key = varint()
        if key & 7 == 0:
            yield key >> 3, varint()
        else:
            size = 8 if key & 7 == 1 else varint()
            position += size
            yield key >> 3, message[position - size : position]


def _parts(message, *numbers):
    found = [message]
    for number in numbers:
        found = [value for each in found for field, value in _fields(each) if field == number]
    return found


class Limits:
    """Pyroscope's defaults. The Collector's one limit, 20 MiB, lies far beyond them."""

    BURST, RATE, ROWS = 2 << 20, 4 << 20, 16000

    def __init__(self):
        self._allowance, self._time = self.BURST, time.monotonic()

    def refusal(self, request):
        """None for a request within them."""
        body, is_otlp = gzip.decompress(request.body), request.path.endswith(PATHS["otlp"])
        rows, size = _parts(body, 1, 2, 2, 2) if is_otlp else _parts(body, 2), len(body)
        if is_otlp:  # it is measured as pprof, where each row has its own stack
            stacks = _parts(body, 2, 7)
            size += sum(len(stacks[_parts(row, 1)[0]]) for row in rows) - sum(map(len, stacks))
        if len(rows) > self.ROWS:
            return Answer(500 if is_otlp else 422, body=b"the profile exceeds the samples limit\n")
        earned, self._time = (request.time - self._time) * self.RATE, request.time
        self._allowance = min(self._allowance + earned, self.BURST)
        if size > self._allowance:
            return Answer(500 if is_otlp else 429, body=b"push rate limit (4.0 MiB) exceeded\n")
        self._allowance -= size
        return None


class Receiver:
    """Its port is taken at once, and refuses connections until `start`."""

    def __init__(self, tls=None):
        self.requests, self.accepted = [], []
        self.answer = lambda request: Answer(200)
        receiver, limits = self, Limits()

        class Handler(http.server.BaseHTTPRequestHandler):
            protocol_version = "HTTP/1.1"

            def do_POST(self):
                url, body = (
                    urlsplit(self.path),
                    self.rfile.read(int(self.headers["Content-Length"])),
                )
                query = dict(parse_qsl(url.query))
                request = Request(url.path, query, dict(self.headers), body, time.monotonic())
                receiver.requests.append(request)
                answer = limits.refusal(request) or receiver.answer(request)
                if answer.status == 200:
                    receiver.accepted.append(request)
                if not answer.status:
                    self.close_connection = True
                    return
                self.send_response(answer.status)
                for header in (*answer.headers, ("Content-Length", len(answer.body))):
                    self.send_header(*header)
                self.end_headers()
                self.wfile.write(answer.body)

            def log_message(self, *arguments):
                pass

        self._server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler, False)
        self._server.server_bind()
        self._server.handle_error = lambda *arguments: None  # clients do hang up
        if tls:
            self._server.socket = tls.wrap_socket(self._server.socket, server_side=True)
        self._is_started = False
        self.url = f"http{'s' if tls else ''}://127.0.0.1:{self._server.server_port}"

    def start(self):
        self._server.server_activate()
        threading.Thread(target=self._server.serve_forever, args=[0.05], daemon=True).start()
        self._is_started = True
        return self

    def script(self, *answers):
        """These answers, and 200 from then on."""
        rest = iter(answers)
        self.answer = lambda request: next(rest, Answer(200))

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        if self._is_started:
            self._server.shutdown()
        self._server.server_close()


def direct_environment(**variables):
    """No proxy, and no credentials but these."""
    kept = {name: value for name, value in os.environ.items() if not name.startswith("PYWEFT_")}
    return {**kept, "no_proxy": "*", **{name: str(value) for name, value in variables.items()}}


def _save(processes, bodies):
    paths = [processes.directory / f"request-{number}" for number in range(len(bodies))]
    for path, body in zip(paths, bodies):
        path.write_bytes(body)
    return paths


def otlp_profiles(processes, requests):
    python = TOOLS / "otlp" / "bin" / "python"
    if not python.exists():
        unavailable("opentelemetry-proto; run scripts/install-conda otlp")
    paths = _save(processes, [gzip.decompress(request.body) for request in requests])
    text = output(processes, python, ROOT / "tests" / "readers" / "otlp_to_json.py", *paths)
    return [json.loads(line) for line in text.splitlines()]


def pprof_text(processes, requests, *flags):
    """pprof adds them up."""
    *others, last = _save(processes, [request.body for request in requests])
    return pprof(processes, last, *flags, *others)


def pushed_stacks(processes, protocol, requests):
    """Nanoseconds by the names of a stack, root first, as the protocol's own decoder has them."""
    assert {request.path for request in requests} == {PATHS[protocol]}
    stacks = Counter()
    if protocol == "otlp":
        for profile in otlp_profiles(processes, requests):
            for frames, ns in profile["samples"]:
                stacks[tuple(frame["name"] for frame in frames)] += ns
        return stacks
    text = pprof_text(processes, requests, "-traces", "-unit=ns")
    for trace in re.split(r"-+\+-+\n", text)[1:-1]:
        value, names = trace.split(None, 1)
        stack = tuple(name.strip() for name in reversed(names.splitlines()))
        stacks[stack] += int(value.removesuffix("ns"))
    return stacks


def pushed_labels(processes, protocol, requests):
    """Nanoseconds by a sample's labels, as a sorted tuple of pairs."""
    totals = Counter()
    if protocol == "otlp":
        for profile in otlp_profiles(processes, requests):
            for labels, (_, ns) in zip(profile["sample_labels"], profile["samples"]):
                totals[tuple(sorted(labels.items()))] += ns
        return totals
    text = pprof_text(processes, requests, "-traces", "-unit=ns")
    for trace in re.split(r"-+\+-+\n", text)[1:-1]:
        labels = re.findall(r"^ *([\w.]+):  (.*)$", trace, re.MULTILINE)
        totals[tuple(sorted(labels))] += int(re.search(r"^ *(\d+)ns ", trace, re.MULTILINE)[1])
    return totals
