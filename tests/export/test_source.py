"""A page has the text of what the target ran and what took time, and no other."""

import os
import time

import pytest

from support.pages import page_tables
from support.synthetic import EXTENSION, Synthetic, native, py

JOB = "def hot():\n    for _ in range(3_000_000): pass\nhot()\n"

# Each line that ends in a plus belongs in the page.
PYTHON = '''\
KEY = 1
class Job:
    TOKEN = 2
    @retry(  # +
        3,  # +
    )  # +
    async def work(self,  # +
    ):  # +
        query = """ +
at the margin # +
"""  # +
# a comment at the margin +
        return query  # +
    OTHER = 3
run()  # +
LAST = 4
'''
C = """\
int key = 1;
static int work(void) // +
{ // +
    puts("{"); // +
    return 0; // +
} // +
int other = 2;
"""


def sources(pyweft, **keywords):
    result = pyweft.run("view", pyweft.directory / "profile.weft", "-o", "-", **keywords)
    return {source.pop("path"): source for source in page_tables(result.stdout)["sources"]}


@pytest.mark.parametrize("command", ["record", "trace"])
def test_a_relative_path_is_the_targets(pyweft, python, tmp_path, command):
    for directory, text in [("app", JOB), ("other", JOB.replace("3_", "4_"))]:
        (tmp_path / directory).mkdir()
        (tmp_path / directory / "job.py").write_text(text)
    program = "exec(compile(open('job.py').read(), 'job.py', 'exec')); time.sleep(0.3)"
    arguments = [command, "-o", "../profile.weft", "--", python, "-c", f"import time; {program}"]
    assert pyweft.run(*arguments, cwd=tmp_path / "app").returncode == 0
    assert sources(pyweft, cwd=tmp_path / "other")["job.py"]["text"].startswith(JOB[:-6])

    os.replace(tmp_path / "other/job.py", tmp_path / "app/job.py")  # older than the recording
    assert sources(pyweft)["job.py"] == {"text": "", "changed": True}


def test_a_package_is_known_without_its_files(pyweft, python, tmp_path):
    (tmp_path / "shop").mkdir()
    (tmp_path / "shop/__init__.py").touch()
    (tmp_path / "shop/job.py").write_text(JOB)
    pyweft.record(python, "-c", "import shop.job, time; time.sleep(0.3)")
    pyweft.output("merge", "profile.weft")
    (tmp_path / "shop").rename(tmp_path / "gone")
    assert " shop/job.py" in pyweft.output("report", "merged.weft")


def test_only_what_has_time_is_in_the_page(pyweft, tmp_path):
    texts = {str(tmp_path / "a.py"): PYTHON, str(tmp_path / "a.c"): C}
    for path, text in texts.items():
        (tmp_path / path).write_text(text)
        os.utime(path, (0, 0))
    python, c = texts
    stack = [
        py("<module>", 15, python),
        py("Job.work", 9, python)._replace(first_line=4),
        native("work", EXTENSION, file=c, line=4, first_line=2),
    ]
    Synthetic(host=os.uname().nodename).add(stack).save(pyweft)
    for path, text in texts.items():
        wanted = [line if line.endswith("+") else "" for line in text.splitlines()[:-1]]
        assert sources(pyweft)[path]["text"].splitlines() == wanted

    Synthetic(host="elsewhere").add(stack).save(pyweft)
    assert sources(pyweft) == {}


def test_a_dump_shows_no_line_of_a_later_version(pyweft, processes, python, tmp_path):
    script = tmp_path / "job.py"
    script.write_text("print('ready', flush=True); input()\n")
    target = processes.start_ready(python, script)
    dump = ["dump", "--json", "--no-symbolize", "-p", target.pid]
    assert "flush=True" in pyweft.output(*dump)
    script.write_text("deployed = True\n")
    os.utime(script, (time.time() + 10,) * 2)
    assert "deployed" not in pyweft.output(*dump)
