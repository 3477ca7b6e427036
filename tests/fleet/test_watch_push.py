"""`pyweft watch` against a server on loopback. What it took must equal what the captures hold."""

import base64
import gzip
import re
import shutil
import socket
import ssl
import threading
import time
from email.utils import formatdate

import pytest

from support import ROOT, WORKLOADS, line_of, need_command, unavailable, workload
from support.processes import finish
from support.pyweft import error_line
from support.receiver import (
    PATHS,
    Answer,
    Receiver,
    direct_environment,
    otlp_profiles,
    pprof_text,
    pushed_labels,
    pushed_stacks,
)
from support.spans import groups
from support.synthetic import _chunk, _varints
from support.watching import Watch

SECRET = "hunter2-Zq8"
each_protocol = pytest.mark.parametrize("protocol", PATHS)


@pytest.fixture
def receiver():
    with Receiver() as server:
        yield server


def drain_and_stop(watch):
    """Lets the spool empty first, so that nothing depends on the grace at the end."""
    watch.await_captures(2)
    watch.wait_until(lambda: not watch.spooled(), "the spool is empty")
    return watch.stop()


def assert_nothing_lost(watch, protocol, requests, *view_flags):
    pushed = pushed_stacks(watch.pyweft.processes, protocol, requests)
    assert pushed and pushed == watch.stacks(*view_flags)
    assert not watch.spooled()


def test_both_servers_get_stacks_and_labels(pyweft, python, processes, receiver):
    receiver.start()
    urls = ["--pyroscope", receiver.url, "--otlp", receiver.url + "/"]
    started = time.time()
    watch = Watch(pyweft, python, *urls, "--label", "env=prod & é", "--label", "k8s.pod=web-1")
    assert "warning" not in drain_and_stop(watch)
    requests = {
        name: [each for each in receiver.accepted if each.path == PATHS[name]] for name in PATHS
    }
    for protocol in PATHS:
        assert_nothing_lost(watch, protocol, requests[protocol])

    host, source = socket.gethostname(), workload("steady")
    line = line_of(source, "    inner(seconds)")
    query = requests["pyroscope"][0].query
    assert query["name"] == f"steady{{env=prod & é,k8s.pod=web-1,hostname={host}}}"
    assert query["format"] == "pprof"
    assert started - 1 <= int(query["from"]) < int(query["until"]) <= time.time() + 1
    raw = pprof_text(processes, requests["pyroscope"], "-raw")
    assert "PeriodType: cpu nanoseconds\nPeriod: 5025125\n" in raw and "\ncpu/nanoseconds" in raw
    assert f"outer {source}:{line}" in raw

    headers = requests["otlp"][0].headers
    assert headers["Content-Type"] == "application/x-protobuf"
    assert headers["Content-Encoding"] == "gzip"
    first, second, *_ = otlp_profiles(processes, requests["otlp"])
    labels = {"service.name": "steady", "env": "prod & é", "k8s.pod": "web-1", "host.name": host}
    assert (first["labels"], first["scope"], first["type"]) == (labels, "pyweft", "samples/count")
    assert started < first["time_ns"] / 1e9 < time.time()
    assert (first["period_type"], first["period"]) == ("cpu/nanoseconds", 1)
    assert first["time_ns"] + first["duration_ns"] == pytest.approx(second["time_ns"], abs=5e7)
    outer = {"name": "outer", "file": str(source), "line": line, "module": ""}
    assert any({**outer, "profile.frame.type": "cpython"} in row[0] for row in second["samples"])


def test_view_flags_shape_what_is_pushed(pyweft, python, processes, receiver):
    view = ["--mode", "wall", "--frames", "python", "--hide", "outer"]
    watch = Watch(pyweft, python, "--otlp", receiver.start().url, "--service", "shop/api", *view)
    drain_and_stop(watch)
    assert_nothing_lost(watch, "otlp", receiver.accepted, *view)
    (profile,) = otlp_profiles(processes, receiver.accepted[:1])
    assert (profile["type"], profile["labels"]["service.name"]) == ("wall/nanoseconds", "shop/api")


@each_protocol
def test_an_outage_loses_nothing(pyweft, python, receiver, protocol):
    watch = Watch(pyweft, python, f"--{protocol}", receiver.url)
    watch.wait_until(lambda: len(watch.spooled()) >= 3, "profiles wait")
    receiver.start()
    messages = drain_and_stop(watch)
    assert messages.count("cannot push to") == 1 and messages.count(" again\n") == 1
    assert_nothing_lost(watch, protocol, receiver.accepted)


@pytest.mark.parametrize(
    ("protocol", "statuses"),
    [("pyroscope", [0, 500]), ("pyroscope", [422, 401]), ("otlp", [0, 503])],
)
def test_passing_failures_are_tried_again(pyweft, python, receiver, protocol, statuses):
    receiver.script(*map(Answer, statuses))
    watch = Watch(pyweft, python, f"--{protocol}", receiver.start().url)
    watch.wait_until(lambda: receiver.accepted, "one is accepted")
    drain_and_stop(watch)
    first, second, third, *_ = receiver.requests
    assert first.body == second.body == third.body
    assert second.time - first.time >= 0.25 and third.time - second.time >= 0.5
    assert_nothing_lost(watch, protocol, receiver.accepted)


@each_protocol
def test_retry_after_is_obeyed(pyweft, python, receiver, protocol):
    def answer(request):
        when = formatdate(time.time() + 3, usegmt=True) if protocol == "otlp" else "2"
        return Answer(429, [("Retry-After", when)]) if len(receiver.requests) == 1 else Answer(200)

    receiver.answer = answer
    watch = Watch(pyweft, python, f"--{protocol}", receiver.start().url)
    assert "it answered 429" in drain_and_stop(watch)
    assert receiver.requests[1].time - receiver.requests[0].time >= 1.9
    assert_nothing_lost(watch, protocol, receiver.accepted)


@pytest.mark.parametrize(
    ("protocol", "answer", "message"),
    [
        ("otlp", Answer(500, body=b"\x08\x0d\x12\x04oops"), "dropped a profile .* 500, oops;"),
        ("otlp", Answer(200, body=b"\x0a\x08\x08\x01\x12\x04oops"), "may not have kept .* oops"),
        ("otlp", Answer(400, body=b"no dictionary\n"), "dropped a profile .* 400, no dictionary;"),
        ("pyroscope", Answer(400, body=b"oops\x1b\n"), r"dropped a profile .* 400, oops\\x1b;"),
    ],
)
def test_final_answers_are_not_tried_again(pyweft, python, receiver, protocol, answer, message):
    receiver.script(answer)
    watch = Watch(pyweft, python, f"--{protocol}", receiver.start().url)
    assert re.search(message, drain_and_stop(watch))
    assert_nothing_lost(watch, protocol, receiver.requests)  # each exactly once


@each_protocol
def test_what_is_too_large_is_halved(pyweft, python, receiver, protocol):
    collectors = Answer(400, body=b"\x08\x03\x12\x1chttp: request body too large")
    receiver.script(Answer(413), collectors if protocol == "otlp" else Answer(413))
    options = [f"--{protocol}", receiver.start().url, "--every", 0.5, "-r", 997]
    watch = Watch(pyweft, python, *options, program="many_stacks")
    assert "dropped" not in drain_and_stop(watch)
    sizes = [len(gzip.decompress(request.body)) for request in receiver.requests]
    assert sizes[0] > sizes[1] > sizes[2]
    assert_nothing_lost(watch, protocol, receiver.accepted)


@each_protocol
@pytest.mark.parametrize(("rows", "name_size"), [(16001, 1), (250, 15000)])
def test_pyroscopes_limits_are_kept(pyweft, processes, receiver, protocol, rows, name_size):
    """The second is nearly twice the burst, so its parts may also meet the rate limit."""
    names = [f"{'f' * name_size}{number}" for number in range(rows)]
    batch = _varints(1, 1_600_000_000 * 10**9, 10**9, 1000, 0, 0, rows) + b"\1s\1h\3cpu"
    batch += b"".join(_varints(len(name)) + name.encode() + bytes(5) for name in names)
    batch += b"".join(_varints(7, 1, number) for number in range(rows))
    spool = pyweft.directory / "profiles" / "spool" / protocol
    spool.mkdir(parents=True)
    (spool / "20200913T122640.000Z.batch").write_bytes(_chunk(1, batch))
    if protocol == "otlp":
        receiver.script(Answer(500, body=b"push rate limit (4.0 MiB) exceeded\n"))
    options = [f"--{protocol}", receiver.start().url, "--every", 100]
    watch = Watch(pyweft, None, *options, target=processes.start("cat"))
    watch.wait_until(lambda: not watch.spooled(), "the spool is empty")
    parts = list(receiver.accepted)
    assert "dropped" not in watch.stop()
    assert len(parts) == (2 if name_size == 1 else 4)
    assert pushed_stacks(processes, protocol, parts) == {(name,): 7 for name in names}


SPANS = """
import pyweft
from common import spin

ignored = {"env": "x", "service_name": "x", "größe": 1, "empty": ""}
with pyweft.span("GET /orders", tenant="a", trace_id="ab" * 16, span_id="cd" * 8, **ignored):
    spin(0.05)
for number in range(260):
    with pyweft.span(f"job {number}", tenant=number): spin(0.003)
"""


def test_span_labels_are_pushed_within_bounds(pyweft, python, processes, receiver):
    urls = ["--pyroscope", receiver.start().url, "--otlp", receiver.url, "--label", "env=prod"]
    result = pyweft.run(
        *("watch", *urls, "--every", 0.3, "-r", 997, "--no-symbolize", "--", python, "-c", SPANS),
        env=direct_environment(PYTHONPATH=f"{ROOT / 'python'}:{WORKLOADS}"),
    )
    assert result.returncode == 0 and result.stderr.count("too many different names") == 1
    pyweft.output("merge", *sorted(pyweft.directory.glob("profiles/*.weft")))
    merged = pyweft.capture("merged.weft")
    for protocol, path in PATHS.items():
        requests = [each for each in receiver.accepted if each.path == path]
        totals = pushed_labels(processes, protocol, requests)
        assert sum(totals.values()) == sum(sample.weight_ns for sample in merged.samples())
        orders = (("span", "GET /orders"), ("span_id", "cd" * 8), ("tenant", "a"))
        orders += (("trace_id", "ab" * 16),) if protocol == "otlp" else ()
        assert totals[orders] == groups(merged)["GET /orders"]["cpu_ns"]
        names, tenants = ({dict(each).get(key) for each in totals} for key in ("span", "tenant"))
        assert (len(names), len(tenants)) == (202, 52) and {None, "(other)"} <= names & tenants


def test_a_server_that_finds_all_too_large_is_not_flooded(pyweft, python, receiver):
    receiver.answer = lambda request: Answer(413)
    options = ["--otlp", receiver.start().url, "--every", 100, "-d", 0.3, "-r", 997]
    messages = finish(Watch(pyweft, python, *options, program="many_stacks").process).stderr
    assert "413; raise the server's limit" in messages and 1 < len(receiver.requests) <= 127


@each_protocol
def test_a_slow_server_does_not_stall_sampling(pyweft, python, receiver, protocol):
    released = threading.Event()
    receiver.answer = lambda request: Answer(200 if released.wait(60) else 0)
    watch = Watch(pyweft, python, f"--{protocol}", receiver.start().url)
    watch.wait_until(lambda: receiver.requests, "a request hangs")
    watch.await_captures(4)
    assert len(receiver.requests) == 1
    assert pyweft.capture(watch.captures()[-1]).info()["samples"] > 0
    released.set()
    drain_and_stop(watch)
    assert_nothing_lost(watch, protocol, receiver.accepted)


def test_a_request_times_out(pyweft, python, receiver):
    released = threading.Event()
    receiver.answer = lambda request: released.wait(60) and Answer(0)
    watch = Watch(pyweft, python, "--otlp", receiver.start().url, "--push-timeout", 0.2)
    watch.wait_until(lambda: len(receiver.requests) > 1, "it is sent again")
    messages = watch.stop()
    released.set()
    assert "raise --push-timeout" in messages and "the next watch with this --dir" in messages
    assert receiver.requests[0].body == receiver.requests[1].body


@each_protocol
def test_a_restart_resumes_with_the_old_labels(pyweft, python, processes, receiver, protocol):
    first = Watch(pyweft, python, f"--{protocol}", receiver.url, "--label", "version=1")
    first.wait_until(lambda: len(first.spooled()) >= 2, "profiles wait")
    assert "the next watch with this --dir sends them" in first.stop()
    waiting = len(first.spooled())
    (first.spooled()[0].parent / "20200101T000000.000Z.batch").write_bytes(b"cut short")

    options = [f"--{protocol}", receiver.start().url, "--label", "version=2"]
    second = Watch(pyweft, python, *options, target=first.target)
    assert "20200101T000000.000Z.batch is damaged" in drain_and_stop(second)
    assert_nothing_lost(second, protocol, receiver.accepted)
    if protocol == "otlp":
        versions = [
            each["labels"]["version"] for each in otlp_profiles(processes, receiver.accepted)
        ]
    else:
        versions = [re.search("version=(.)", each.query["name"])[1] for each in receiver.accepted]
    assert re.fullmatch("1" * waiting + "2+", "".join(versions))


def test_a_restart_resumes_after_a_kill(pyweft, python, receiver):
    first = Watch(pyweft, python, "--pyroscope", receiver.url)
    first.wait_until(lambda: len(first.spooled()) >= 2, "profiles wait")
    first.process.kill()
    finish(first.process)  # its standard error closes when its helpers have gone too
    waiting = len(first.spooled())
    options = ["--pyroscope", receiver.start().url, "--service", "second"]
    drain_and_stop(Watch(pyweft, python, *options, target=first.target))
    assert sum(each.query["name"].startswith("steady{") for each in receiver.accepted) == waiting


def test_a_full_spool_drops_the_oldest(pyweft, python, receiver):
    watch = Watch(pyweft, python, "--otlp", receiver.url, "--spool", "12K", "--every", 0.1)
    oldest = watch.wait_until(watch.spooled, "a profile waits")[0]
    watch.wait_until(lambda: not oldest.exists(), "it has made room")
    assert "the spool is full; raise --spool" in watch.stop()
    assert len(watch.spooled()) == 3 and watch.spooled()[0] > oldest


def test_credentials_are_sent_read_anew_and_never_shown(pyweft, python, receiver, tmp_path):
    def answer(request):
        given = request.headers["Authorization"]
        is_stale = given == f"Bearer {SECRET}"
        return Answer(401, body=f"bad {given[:14]}...".encode()) if is_stale else Answer(200)

    receiver.answer = answer
    token = tmp_path / "token"
    token.write_text(SECRET + "\n")
    watch = Watch(
        pyweft,
        python,
        *("-v", "--pyroscope", receiver.start().url + "/prefix", "--otlp", receiver.url),
        PYWEFT_PYROSCOPE_TOKEN_FILE=token,
        PYWEFT_PYROSCOPE_HEADERS="X-Scope-OrgID: team-a\nX-Other:b",
        PYWEFT_OTLP_BASIC_AUTH=f"user:{SECRET}",
    )
    watch.wait_until(lambda: len(receiver.requests) > len(receiver.accepted) + 1, "it is refused")
    (tmp_path / "new").write_text("fresh")
    (tmp_path / "new").rename(token)
    messages = drain_and_stop(watch)
    assert "401; check PYWEFT_PYROSCOPE_TOKEN" in messages and SECRET[:5] not in messages

    def seen(name):
        return {(each.path, each.headers.get(name)) for each in receiver.accepted}

    basic = "Basic " + base64.b64encode(f"user:{SECRET}".encode()).decode()
    assert seen("Authorization") == {("/prefix/ingest", "Bearer fresh"), (PATHS["otlp"], basic)}
    assert seen("X-Scope-OrgID") == {("/prefix/ingest", "team-a"), (PATHS["otlp"], None)}


def test_a_redirect_is_not_followed(pyweft, python, receiver):
    receiver.answer = lambda request: Answer(307, [("Location", receiver.url + "/elsewhere")])
    watch = Watch(pyweft, python, "--otlp", receiver.start().url)
    watch.wait_until(lambda: len(receiver.requests) > 1, "it is sent again")
    assert "307; check the URL" in watch.stop()
    assert {request.path for request in receiver.requests} == {PATHS["otlp"]} and watch.spooled()


def make_certificates(processes, *names):
    for name in names:
        result = processes.run(
            *(need_command("openssl"), "req", "-x509", "-nodes", "-subj", f"/CN={name}"),
            *("-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256"),
            *("-addext", "subjectAltName=IP:127.0.0.1"),
            *("-keyout", f"{name}.key", "-out", f"{name}.pem"),
        )
        assert result.returncode == 0, result.stderr


def test_tls_is_verified_both_ways(pyweft, python, processes, tmp_path):
    make_certificates(processes, "server", "client")
    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=tmp_path / "client.pem")
    tls.load_cert_chain(tmp_path / "server.pem", tmp_path / "server.key")
    tls.verify_mode = ssl.CERT_REQUIRED
    with Receiver(tls).start() as receiver:
        options = ["--otlp", receiver.url, "--client-cert", "client.pem"]
        options += ["--client-key", "client.key"]
        first = Watch(pyweft, python, *options)
        first.wait_until(first.spooled, "a profile waits")
        assert "with --ca-file" in first.stop() and not receiver.requests
        second = Watch(pyweft, python, *options, "--ca-file", "server.pem", target=first.target)
        drain_and_stop(second)
    assert_nothing_lost(second, "otlp", receiver.accepted)


def test_only_the_given_authority_is_trusted(pyweft, python, processes, tmp_path):
    """In pyweft's own mount namespace, the server is the system's one authority."""
    make_certificates(processes, "server", "other")
    (tmp_path / "certs").mkdir()
    digest = processes.run("openssl", "x509", "-hash", "-noout", "-in", "server.pem").stdout.strip()
    for name in ("ca-certificates.crt", f"{digest}.0"):
        shutil.copy(tmp_path / "server.pem", tmp_path / "certs" / name)
    script = 'mount --bind certs /etc/ssl/certs && exec "$@"'
    prefix = [need_command("unshare"), "--mount", "sh", "-c", script, "sh"]
    if processes.run(*prefix, "true").returncode != 0:
        unavailable("the right to mount")
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(tmp_path / "server.pem", tmp_path / "server.key")
    with Receiver(tls).start() as receiver:
        options = ["--otlp", receiver.url]
        first = Watch(pyweft, python, *options, "--ca-file", "other.pem", prefix=prefix)
        first.wait_until(lambda: first.spooled() or receiver.requests, "a profile is ready")
        assert "with --ca-file" in first.stop() and not receiver.requests
        second = Watch(pyweft, python, *options, target=first.target, prefix=prefix)
        second.wait_until(lambda: receiver.accepted, "the system's authority is trusted")


@pytest.mark.parametrize(
    ("options", "variables", "text"),
    [
        (["--otlp", f"https://me:{SECRET}@127.0.0.1:PORT"], {}, "PYWEFT_OTLP_BASIC_AUTH"),
        (["--otlp", f"URL/?key={SECRET}"], {}, "has a user, a query or a fragment"),
        (["--otlp", SECRET], {}, "does not start with http"),
        (["--otlp", f"file:///{SECRET}"], {}, "does not start with http"),
        (["--otlp", f"http://127.0.0.1:{SECRET}"], {}, "has no valid port"),
        (["--otlp", f"http:///{SECRET}"], {}, "has no valid host"),
        (["--otlp", "http://[::1"], {}, "malformed IPv6"),
        (["--otlp", f"URL/{SECRET} x"], {}, "written as %XX"),
        (["--label", SECRET], {}, "--label number 1 has no valid key"),
        (["--label", f"key={SECRET},b"], {}, "the label key has no valid value"),
        (["--label", f"__name__={SECRET}"], {}, "is reserved"),
        (["--label", "a=1", "--label", f"a={SECRET}"], {}, "given twice"),
        ([f"--label=k{number}=v" for number in range(21)], {}, "too many labels"),
        (["--service", f"{SECRET}{{"], {}, "not a valid name"),
        (["--client-cert", SECRET], {}, "cannot read the file of --client-cert"),
        (["--mode", "gil"], {}, "no type of profile"),
        ([], {"TOKEN": f"{SECRET}\r\nX-Evil: 1"}, "PYWEFT_PYROSCOPE_TOKEN is malformed"),
        ([], {"BASIC_AUTH": SECRET}, "USER:PASSWORD"),
        ([], {"HEADERS": f"key={SECRET}"}, "'Name: value'"),
        ([], {"TOKEN_FILE": SECRET}, "cannot read the file that PYWEFT_PYROSCOPE_TOKEN_FILE"),
        ([], {"TOKEN": SECRET, "BASIC_AUTH": f"a:{SECRET}"}, "unset one"),
    ],
)
def test_bad_input_is_explained_without_the_secret(pyweft, receiver, options, variables, text):
    port = receiver.url.rpartition(":")[2]
    options = [word.replace("URL", receiver.url).replace("PORT", port) for word in options]
    env = direct_environment(**{f"PYWEFT_PYROSCOPE_{k}": value for k, value in variables.items()})
    result = pyweft.run("watch", "--pyroscope", receiver.url, *options, "--", "echo", env=env)
    line = error_line(result, 2)
    assert text in line and SECRET[:5] not in line
    assert not (pyweft.directory / "profiles").exists()
