"""The rules of docs/reference/safety.md, with pyweft as root and nobody as the untrusted user."""

import base64
import gzip
import os
import pty
import re
import shutil
import signal
import stat
import tempfile
from pathlib import Path

import pytest

from support import WORKLOADS, need_command, on_backends, unavailable
from support.dumps import await_rest, dump_threads, python_frames
from support.processes import Processes, children, environment, finish, status, wait_until
from support.pyweft import Pyweft, error_line
from support.symbols import build_inlined, tool
from support.synthetic import Synthetic, py
from support.users import NOBODY, need_root, ordinary_user, plant

CALLER = (4242, 4343)
SUDO = {"SUDO_UID": CALLER[0], "SUDO_GID": CALLER[1]}
PRIVATE = "def work(): pass  # for root's eyes only"
PUBLIC = "def work(): pass  # for anyone"

# What writes files, with OUT for the path. Those that read a capture find profile.weft.
FILE_WRITERS = [
    "record -o OUT.weft -- true",
    "record -o OUT.svg -- true",
    "trace -o OUT.weft -- true",
    "export -f folded -o OUT.txt",
    "view -o OUT.html",
    "merge profile.weft -o OUT.weft",
    "symbolize -o OUT.weft",
]
DIRECTORY_WRITERS = ["export -f ctf -o OUT", "watch --dir OUT -- true", "generate man -o OUT"]


@pytest.fixture
def here():
    """A directory that others can enter, as pytest's own are private."""
    need_root()
    with tempfile.TemporaryDirectory(prefix="pyweft-") as name:
        os.chmod(name, 0o755)
        yield Path(name)


@pytest.fixture
def processes(here):
    with Processes(here, umask=0o022) as started:
        yield started


@pytest.fixture
def vault(here, pyweft):
    """A directory of root's that nothing may change."""
    Synthetic().add([py("work")]).save(pyweft)
    (here / "vault").mkdir(0o700)
    return here / "vault"


def output_of(command):
    return next(word for word in command.split() if "OUT" in word)


def owner(path):
    return path.lstat().st_uid, path.lstat().st_gid


@pytest.mark.parametrize("command", FILE_WRITERS + DIRECTORY_WRITERS)
def test_a_planted_link_on_the_way_is_refused(pyweft, here, vault, command):
    plant(here / "way", vault)
    result = pyweft.run(*command.replace("OUT", "way/out").split())
    assert "another user's link" in error_line(result, 125 if "--" in command.split() else 1)
    assert not os.listdir(vault)


@pytest.mark.parametrize("command", DIRECTORY_WRITERS)
def test_a_planted_link_for_a_directory_is_refused(pyweft, here, vault, command):
    plant(here / "OUT", vault)
    result = pyweft.run(*command.split())
    assert "another user's link" in error_line(result, 125 if "--" in command.split() else 1)
    assert not os.listdir(vault)


@pytest.mark.parametrize("kind", ["file", "device", "missing"])
@pytest.mark.parametrize("command", FILE_WRITERS)
def test_a_planted_link_for_a_file_is_replaced(pyweft, here, vault, command, kind):
    if kind == "file":
        (vault / kind).write_text("kept")
    elif kind == "device":  # it is always full, so a write that reached it would fail
        os.mknod(vault / kind, stat.S_IFCHR | 0o600, os.makedev(1, 7))
    output = here / output_of(command)
    plant(output, vault / kind)
    plant(here / f"{output.name}.old", vault / kind)
    pyweft.output(*command.split())
    assert stat.S_ISREG(output.lstat().st_mode)
    assert output.stat().st_size > 0
    assert os.listdir(vault) == ([] if kind == "missing" else [kind])
    assert kind != "file" or (vault / kind).read_text() == "kept"


def test_symbolize_rewrites_nothing_behind_a_planted_link(pyweft, here, vault):
    hidden = Path(shutil.copy(here / "profile.weft", vault))
    before = hidden.stat()
    plant(here / "bait.weft", hidden)
    pyweft.output("symbolize", "bait.weft")
    assert (hidden.stat().st_ino, hidden.stat().st_mtime_ns) == (before.st_ino, before.st_mtime_ns)
    assert os.listdir(vault) == [hidden.name]


def test_links_of_root_and_to_a_users_own_directory_are_followed(pyweft, here, vault):
    (here / "roots").symlink_to("vault")
    (here / "home").mkdir()
    os.chown(here / "home", NOBODY, NOBODY)
    plant(here / "theirs", "home")
    for link, directory in (("roots", vault), ("theirs", here / "home")):
        pyweft.output("export", "-o", f"{link}/x.svg")
        assert os.listdir(directory) == ["x.svg"]


def test_another_users_pipe_or_terminal_gets_nothing(pyweft, here):
    os.mkfifo(here / "pipe.weft")
    os.chown(here / "pipe.weft", NOBODY, NOBODY)
    result = pyweft.run("record", "-o", "pipe.weft", "--", "true")
    assert f"pipe of user {NOBODY}" in error_line(result, 125)

    master, terminal = pty.openpty()
    os.fchown(terminal, NOBODY, NOBODY)
    plant(here / "terminal.weft", os.ttyname(terminal))
    result = pyweft.run("record", "-o", "terminal.weft", "--", "true")
    os.close(master)
    os.close(terminal)
    assert f"terminal of user {NOBODY}" in error_line(result, 125)


def test_a_directory_that_is_swapped_meanwhile_is_not_followed(pyweft, here, vault):
    (here / "out").mkdir()
    swap = "mv out moved && ln -s vault out && chown -h 65534 out"
    pyweft.output("record", "-o", "out/x.svg", "--", "sh", "-c", swap)
    assert not os.listdir(vault)
    assert (here / "moved" / "x.svg").exists()


def test_watch_neither_writes_nor_deletes_behind_a_link_planted_later(pyweft, here, vault):
    old = vault / "20200101T000000.000Z.weft"
    old.write_bytes(bytes(1 << 21))
    watch = pyweft.start("watch", "--every", 0.1, "--keep", "1M", "--dir", "out", "--", "cat")
    wait_until(lambda: list(here.glob("out/*.weft")), "a capture is saved")
    (here / "out").rename(here / "moved")
    plant(here / "out", vault)
    result = finish(watch)
    assert result.returncode == 125
    assert "another user's link" in result.stderr
    assert os.listdir(vault) == [old.name]


@pytest.mark.parametrize("variable", ["HOME", "XDG_CACHE_HOME", "DEBUGINFOD_CACHE_PATH"])
def test_a_debuginfod_cache_of_another_user_is_not_used(pyweft, here, vault, variable):
    tool("strip", build_inlined(here / "served"), "-o", here / "inlined")
    pyweft.record(here / "inlined", options=["--no-symbolize"])
    home = here / "home"
    home.mkdir()
    os.chown(home, NOBODY, NOBODY)
    for name in (".cache", "debuginfod_client"):
        plant(home / name, vault)
    variables = {"PATH": os.defpath, "HOME": str(home), variable: str(home)}
    variables["DEBUGINFOD_URLS"] = f"file://{here}/served"
    result = pyweft.run("symbolize", env=variables)
    assert result.returncode == 0
    assert "is open to another user; set DEBUGINFOD_CACHE_PATH" in result.stderr
    assert not os.listdir(vault)
    assert sorted(os.listdir(home)) == [".cache", "debuginfod_client"]


@pytest.mark.parametrize("command", FILE_WRITERS + DIRECTORY_WRITERS[:2])
def test_under_sudo_the_caller_owns_what_is_written(pyweft, here, vault, command):
    home = here / "home"
    home.mkdir()
    os.chown(home, *CALLER)
    result = pyweft.run(*command.replace("OUT", "home/out").split(), env=environment(**SUDO))
    assert result.returncode == 0, result.stderr
    made = list(home.rglob("*"))
    assert any(path.is_file() for path in made)
    assert {owner(path) for path in made} == {CALLER}
    assert all(path.stat().st_mode & 0o777 == 0o600 for path in made if path.suffix == ".weft")


def test_under_sudo_only_a_capture_is_given_away_in_roots_directory(pyweft, here):
    pyweft.record("true", options=["-o", "x.svg"], env=environment(**SUDO))
    assert (owner(here / "x.weft"), owner(here / "x.svg")) == (CALLER, (0, 0))
    pyweft.record("true", env=environment(SUDO_UID="-1", SUDO_GID="x"))
    assert owner(here / "profile.weft") == (0, 0)


# The target names each of its arguments as the file of some code that it then runs.
NAMER = """
import os, sys, time
if os.environ.get("BECOME"):
    os.setgid(65534); os.setuid(65534)
text = "def work(end):\\n while time.thread_time() < end: pass\\nwork(time.thread_time() + 0.1)"
for path in sys.argv[1:]:
    exec(compile(text, path, "exec"))
"""


@pytest.fixture
def sources(here):
    """One file that anyone can read, and three ways to a file that nobody cannot."""
    (here / "public.py").write_text(PUBLIC)
    (here / "private.py").write_text(PRIVATE)
    (here / "private.py").chmod(0o600)
    (here / "closed").mkdir(0o700)
    (here / "closed" / "inside.py").write_text(PRIVATE)
    plant(here / "link.py", "private.py")
    return [here / name for name in ("public.py", "private.py", "closed/inside.py", "link.py")]


def page_data(pyweft, *arguments):
    page = pyweft.output("view", "-o", "-", *arguments)
    packed = re.search(r'<script class="data" type="text/plain">(.*?)</script>', page)[1]
    return gzip.decompress(base64.b64decode(packed)).partition(b"\n")[0].decode()


def assert_only_public(data):
    assert PUBLIC in data
    assert PRIVATE not in data
    assert "the text of 3 source files that the target may not read" in data


def test_a_page_has_no_source_that_the_target_could_not_read(record, pyweft, python, sources):
    # A sample in the agent would name the agent's source, which may be in a private directory too.
    options = ["--no-symbolize"]
    record(python, "-c", NAMER, *sources, options=options)
    assert page_data(pyweft).count(PRIVATE) == 3
    drop = [need_command("setpriv"), f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups"]
    record(*drop, python, "-c", NAMER, *sources, options=options)
    assert_only_public(page_data(pyweft))
    pyweft.output("merge", "profile.weft", "profile.weft.old")
    assert_only_public(page_data(pyweft, "merged.weft"))


@pytest.mark.parametrize("command", ["record", "trace"])
def test_nor_once_it_has_dropped_its_rights(pyweft, python, sources, command):
    program = f"{NAMER}\nprint('ready', flush=True); sys.stdin.read()"
    words = [pyweft.path, command, "--", python, "-c", program, *sources]
    recorder = pyweft.processes.start_ready(*words, env=environment(BECOME=1))
    wait_until(pyweft.capture().path.exists, "the recording has begun")
    wait_until(lambda: "3 source files" in page_data(pyweft), "the new user is in the capture")
    assert finish(recorder).returncode == 0
    assert_only_public(page_data(pyweft))


@pytest.mark.parametrize("command", ["record", "trace"])
@pytest.mark.parametrize("forks", [False, True], ids=["launched", "grandchild"])
def test_nor_if_it_drops_them_and_ends_unseen(
    pyweft, python, sources, backend_states, command, forks
):
    program = "import os; print('ready', flush=True); input()\n"
    program += "if os.fork(): os.wait(); os._exit(0)\n" * forks
    # Without calls, which would fill the ring of a tracer that is stopped.
    program += NAMER.replace("while time.thread_time() < end", "for _ in range(2000000)")
    program += "os._exit(0)"
    backend = ["--backend", "bpf"] * (command == "record")
    if backend and not backend_states["bpf"]["available"]:
        unavailable("the bpf back end")
    words = [pyweft.path, command, *backend, "--", python, "-Sc", program, *sources]
    recorder = pyweft.processes.start_ready(*words, env=environment(BECOME=1))
    (pid,) = (each for each in children(recorder.pid) if "python" in status(each)["Name"])
    recorder.send_signal(signal.SIGSTOP)
    print(file=recorder.stdin, flush=True)
    wait_until(lambda: status(pid)["State"][0] == "Z", "the program has ended")
    recorder.send_signal(signal.SIGCONT)
    assert finish(recorder).returncode == 0
    assert_only_public(page_data(pyweft))


def test_nor_when_the_viewer_is_not_root(pyweft, pyweft_path, python, sources, here):
    drop = [need_command("setpriv"), f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups"]
    pyweft.record(*drop, python, "-c", NAMER, *sources, env=environment(**SUDO))
    for name in ("private.py", "closed"):
        os.chown(here / name, *CALLER)
    with Processes(here, user=CALLER[0], group=CALLER[1], extra_groups=[]) as as_caller:
        assert_only_public(page_data(Pyweft(shutil.copy(pyweft_path, here), as_caller)))


def test_nor_what_the_owner_of_the_capture_could_not(pyweft, sources, here):
    capture = Synthetic(host=os.uname().nodename)
    for path in sources:
        os.utime(path, (0, 0))
        capture.add([py("work", 1, str(path))])
    capture.save(pyweft)
    os.chown(here / "profile.weft", NOBODY, NOBODY)
    assert_only_public(page_data(pyweft))


def start_jailed(processes, python, here, then, *arguments):
    """A process of root's that enters `here`/jail, and then runs more code."""
    program = f"import ctypes, mmap, os, time; os.chroot('jail'); os.chdir('/')\n{then}"
    (here / "jail").mkdir(exist_ok=True)
    return processes.start_ready(python, "-c", program, *arguments)


def test_root_in_another_root_gets_no_source_of_this_one(pyweft, processes, python, sources, here):
    then = f"print('ready', flush=True); input()\n{NAMER}"
    target = start_jailed(processes, python, here, then, *sources)
    reading, writing = os.pipe()
    recorder = pyweft.start("record", "-p", target.pid, "--ready-fd", writing, pass_fds=[writing])
    os.close(writing)
    with open(reading) as ready:
        assert ready.readline() == "\n"
    assert finish(target, "\n").returncode == finish(recorder).returncode == 0
    assert re.search(r'"sources": ?\[\]', page_data(pyweft))


@pytest.mark.parametrize("name", ["/absolute.py", "/climbing.py", "/../private.py"])
def test_dump_finds_source_inside_the_targets_root(pyweft, processes, python, sources, here, name):
    (here / "jail").mkdir()
    (here / "jail" / "private.py").write_text(PUBLIC)
    (here / "jail" / "absolute.py").symlink_to("/private.py")
    (here / "jail" / "climbing.py").symlink_to("../private.py")
    then = f"print('ready', flush=True); exec(compile('time.sleep(1000)', {name!r}, 'exec'))"
    target = start_jailed(processes, python, here, then)
    await_rest(target.pid)
    (thread,) = dump_threads(pyweft, "-p", target.pid, "--no-symbolize").values()
    assert python_frames(thread)[-1]["source"] == PUBLIC


def test_only_regular_files_are_read_as_source(pyweft, processes, python, here):
    os.mkfifo(here / "pipe.py")
    os.mknod(here / "zeros.py", stat.S_IFCHR | 0o644, os.makedev(1, 5))
    (here / "kernel.py").symlink_to(f"/proc/{os.getpid()}/status")
    names = [str(here / name) for name in ("pipe.py", "zeros.py", "kernel.py")]
    capture = Synthetic()
    code = "print('ready', flush=True); input()"
    for name in names:
        capture.add([py("work", 1, name)])
        code = f"exec(compile({code!r}, {name!r}, 'exec'))"
    capture.save(pyweft)
    assert re.search(r'"sources": ?\[\]', page_data(pyweft))

    target = processes.start_ready(python, "-c", code)
    await_rest(target.pid)
    (thread,) = dump_threads(pyweft, "-p", target.pid, "--no-symbolize").values()
    shown = {frame["file"]: frame.get("source") for frame in python_frames(thread)}
    assert [shown[name] for name in names] == [None] * 3


@on_backends("ptrace")
@pytest.mark.parametrize("way", ["own", "link", "hard link", "other user", "pipe", "tmp link"])
def test_a_perf_map_is_the_targets_own_file_in_its_own_root(record, python, here, way):
    (here / "jail" / "tmp").mkdir(parents=True)
    (here / "outside").mkdir()
    if way == "tmp link":
        (here / "jail" / "tmp").rmdir()
        (here / "jail" / "tmp").symlink_to(here / "outside")
    capture = record(python, WORKLOADS / "planted_map.py", way)
    assert capture.samples("--frames", "all").where(lambda s: "jit" in {f.kind for f in s.frames})
    assert ("from_the_map" in capture.functions("--frames", "all")) == (way == "own")


def test_nothing_of_the_targets_is_run(pyweft, processes, python, here):
    """The loader of each program that starts, or that loads a library, writes a log."""
    copy = Path(shutil.copy(python.path.resolve(), here / "python3"))
    for name in ("steady.py", "common.py"):
        shutil.copy(WORKLOADS / name, here)
    variables = environment(PYTHONHOME=python.prefix)
    target = processes.start_ready(copy, "steady.py", env=variables)
    (here / "logs").mkdir()
    variables = environment(LD_DEBUG="files", LD_DEBUG_OUTPUT=here / "logs" / "loader")
    commands = [f"doctor {copy}", "doctor -p PID", "dump -l -p PID", "record -p PID -d 0.2"]
    commands += ["view", "symbolize", "watch -p PID -d 0.2", "trace -p PID --duration 0.1"]
    for command in commands:
        result = pyweft.run(*command.replace("PID", str(target.pid)).split(), env=variables)
        assert result.returncode == 0, result.stderr
    logs = [path.read_text() for path in (here / "logs").iterdir()]
    assert len(logs) == len(commands)
    for log in logs:
        assert set(re.findall(r"transferring control: (.*)", log)) == {str(pyweft.path)}
        assert str(here) not in log


@on_backends("bpf")
def test_a_rate_that_the_kernel_would_cut_gets_a_warning(pyweft, processes, backend, here):
    """Only pyweft sees the lower limit: the setting itself stays as it is."""
    (here / "limit").write_text("500\n")
    script = 'mount --bind limit /proc/sys/kernel/perf_event_max_sample_rate && exec "$@"'
    command = ["unshare", "--mount", "sh", "-c", script, "sh", pyweft.path, "record", "-q"]
    for rate in (500, 501):
        result = processes.run(*command, "--backend", backend, "-r", rate, "--", "true")
        assert result.returncode == 0, result.stderr
        assert ("perf_event_max_sample_rate is 500" in result.stderr) == (rate > 500)
    lowering = ["sh", "-c", "echo 100 1<> limit"]
    result = processes.run(*command, "--backend", backend, "-r", 500, "--", *lowering)
    assert "perf_event_max_sample_rate is 100" in result.stderr


@on_backends("in-process")
def test_a_command_that_changes_its_user_keeps_its_native_frames(python, pyweft, backend):
    need_root()
    drop = [need_command("setpriv"), f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups"]
    program = (
        "import os, time, zlib\n"
        "data = os.urandom(1 << 18)\n"
        "while time.process_time() < 1: zlib.compress(data)"
    )
    with ordinary_user(pyweft.path) as theirs:  # whose copy of the library they may read
        flags = ["--backend", backend, "--no-symbolize"]
        result = pyweft.processes.run(
            theirs.path, "record", *flags, "--", *drop, python, "-c", program
        )
    assert result.returncode == 0 and "read from outside" not in result.stderr
    assert pyweft.capture().functions()["deflate"]["total_ns"] > 0.7e9
