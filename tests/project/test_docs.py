"""The manual's links lead somewhere, its commands exist, and the guide's do what it says."""

import os
import re
import shlex
import shutil
import sys

import pytest

from support import ROOT, need_command, unavailable, workload
from support.processes import environment

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
APP = """
import threading, time
def parse():
    while time.thread_time() < 0.2:
        [float("1.2345678901234567e-89") for _ in range(1000)]
thread = threading.Thread(target=parse)
thread.start()
parse()
thread.join()
"""
FAST = """
import time
cdef inline double step(double x):
    return 1 / (x + 1)
def main():
    cdef double x = 1
    cdef int i
    while time.thread_time() < 0.2:
        for i in range(100000):
            x = step(x)
    return x
"""
SERVER = """
import time
seen = {}
def handle(number):
    seen[number] = b"x" * 400_000
    return (str(number) * 100_000).upper()
print(flush=True)
for number in range(2000):
    handle(number)
    time.sleep(0.02)
"""
HUNG = """
import asyncio
async def orders(pool, url):
    await pool.acquire()
async def main():
    pool = asyncio.Semaphore(0)
    asyncio.get_running_loop().call_later(0, lambda: print(flush=True))
    await asyncio.gather(*(orders(pool, f"/orders/{number}") for number in range(9)))
asyncio.run(main())
"""
JOB = """
import os, time
rows = [f"row {number}" * 20 for number in range(200_000)]
text = "".join(rows)
time.sleep(0.2)
os.kill(os.getpid(), 9)
"""
# What a task's commands print between them.
TASKS = {
    "Where does the time go?": ["Mostly ", "parse", "noise"],
    "What is the interpreter doing?": ["PyOS_string_to_double", "app.py:5"],
    "Which Cython line is slow?": ["fast.pyx:4"],
    "Why is an endpoint slow?": ["GET /orders", "% on tcp 127.0.0.1:", "% behind "],
    "What is in the p99 tail?": ["P99", "GET /orders", "json.dumps(ORDERS)"],
    "What did the deploy make slower?": ["SELF BEFORE", "deepcopy"],
    "Who holds the GIL?": ["WHO HELD THE GIL", "parse (app.py"],
    "Why does a worker hang?": ["9 tasks (", "orders  server.py:4", "url = '/orders/8'"],
    "What is leaking memory?": ["What keeps growing", "server.py:5", "__main__.seen"],
    "Why was it killed?": ["SIGKILL", "What made the peak", "job.py:3"],
    "Why is start-up slow?": ["json.decoder", "Py_BytesMain"],
    "How do I get Python's events into LTTng?": ["cpython:function__entry", "json/decoder.py"],
    "Does my extension keep frame pointers?": ["-fno-omit-frame-pointer"],
    "Can I leave it on in production?": ["in-process"],
}


def shell_blocks(text):
    return re.findall(r"^```sh\n(.*?)^```", text, re.M | re.S)


def prose(page):
    return re.sub(r"^```.*?^```", "", page.read_text(), flags=re.M | re.S)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def is_in_source(pattern):
    return any((ROOT / "src").glob(f"**/{pattern}"))


def guide():
    sections = (ROOT / "docs" / "guide" / "questions.md").read_text().split("\n## ")[1:]
    return {text.partition("\n")[0]: "".join(shell_blocks(text)) for text in sections}


def test_links_lead_somewhere():
    broken = []
    for page in PAGES:
        for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose(page)):
            target = page.parent / path if path else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.name}: {path}#{anchor}")
    assert broken == []


@pytest.mark.parametrize("name", ["architecture.md", "development.md"])
def test_the_source_files_that_are_named_exist(name):
    text = prose(ROOT / "docs" / "internals" / name)
    paths = re.findall(r"`(?!build/)(?:src/)?([a-z_]+/[a-z\d_/*.]*)`", text)
    assert len(paths) > 15
    missing = [path for path in paths if not any(ROOT.glob(path)) and not is_in_source(path)]
    assert missing == []


@pytest.mark.parametrize("index", ["README.md", "docs/README.md"])
def test_every_page_is_listed(index):
    page = ROOT / index
    listed = {page.parent / path for path in re.findall(r"\]\(([\w/-]+\.md)", page.read_text())}
    assert listed == set(PAGES[1:]) - {page}


def test_commands_in_the_docs_have_their_options(pyweft):
    text = "".join(block for page in PAGES for block in shell_blocks(page.read_text()))
    uses = re.findall(r"(?:^| )pyweft ([a-z]+)(.*)", text, re.M)
    assert len(uses) > 50
    for command, rest in uses:
        known = re.findall(r"(?<![\w-])--?[a-zA-Z][\w-]*", pyweft.output("help", command))
        words = shlex.split(rest.partition(" -- ")[0].rstrip("\\"), comments=True)
        flags = {word.partition("=")[0] for word in words if re.match(r"--?[a-zA-Z]", word)}
        assert flags <= set(known), f"pyweft {command}{rest}"


def test_the_command_reference_is_up_to_date(pyweft, processes):
    written = processes.run(sys.executable, ROOT / "tools" / "gen_commands.py", pyweft.path).stdout
    assert (ROOT / "docs" / "commands.md").read_text() == written, "run tools/gen_commands.py"


def test_the_demo(pyweft, processes, python, tmp_path):
    """Its recipe, less the lines that install packages or only talk."""
    recipe = re.search(r"^demo:.*\n((?:\t.*\n)+)", (ROOT / "Makefile").read_text(), re.M)[1]
    script = re.sub(r"\t@.*", "", recipe).replace("$(PYTHON)", '"$0"')
    (tmp_path / "build").mkdir()
    (tmp_path / "build" / "pyweft").symlink_to(pyweft.path)
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    result = processes.run("sh", "-ec", script, python)
    assert result.returncode == 0, result.stderr
    assert "orders.py" in result.stdout
    assert "PyFloat_FromString" in (tmp_path / "build" / "demo.svg").read_text()


def test_every_task_of_the_guide_is_tried():
    assert list(guide()) == list(TASKS)


@pytest.mark.parametrize("task", TASKS)
def test_the_guide(pyweft, processes, tmp_path, task):
    script, apart = guide()[task], []
    (tmp_path / "app.py").write_text(APP)
    (tmp_path / "fast.pyx").write_text(FAST)
    (tmp_path / "server.py").write_text(HUNG if "hang?" in task else SERVER)
    (tmp_path / "job.py").write_text(JOB)
    if "$PID" in script:
        start = "exec 3< <(exec python3 server.py 2>&1); PID=$!; trap 'kill $PID' EXIT; read <&3"
        seconds = "-d 1" if "tail" in task else "-d 3"
        script = f"{start}\n{script.replace('-d 60', seconds)}"
    if "deploy" in task:
        record = "pyweft record -o {}.weft -- python3 server.py 12 {}\n".format
        script = record("before", "") + record("after", "copies") + script
    if "--span" in script:
        shutil.copy(
            workload("endpoint" if "endpoint" in task else "release"), tmp_path / "server.py"
        )
        script = f"export PYTHONPATH={ROOT}/python\n{script.replace('-d 30', '-d 1')}"
    if "job.py" in script:
        script = f"! {script}"
    if "cython" in script:
        (tmp_path / "cython").symlink_to(need_command("cython3"))
    if "--frame-pointers" in script:
        script = f"cc -O2 -shared -fPIC {ROOT}/tests/native/plugin.c -o fast.so\n! {script}"
    if "lttng" in script:
        need_command("lttng")
        if os.geteuid() != 0:
            unavailable("root, for a session daemon in namespaces of its own")
        apart = ["unshare", "--mount", "--pid", "--fork", "--mount-proc"]
        script = f"mount -t tmpfs none /run; mount -t tmpfs none /dev/shm\n{script}"
        script = script.replace("lttng create", "lttng-sessiond --no-kernel -d; lttng create")
    path = f"{pyweft.path.parent}:{tmp_path}:/usr/bin:/bin"
    result = processes.run(*apart, "bash", "-ec", script, env=environment(PATH=path, HOME=tmp_path))
    assert result.returncode == 0, result.stderr
    for expected in TASKS[task]:
        assert expected in result.stdout + result.stderr
