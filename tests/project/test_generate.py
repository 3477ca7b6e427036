"""Manual pages and completions say what --help says, to the programs that read them."""

import re

import pytest

from support import need_command
from support.pyweft import error_line
from support.terminal import Terminal


def commands(pyweft):
    return re.findall(r"^  ([a-z][a-z-]*) ", pyweft.output("help"), re.M)


def flags(text):
    return set(re.findall(r"^ +(?:-\w, )?(--[a-z-]+)", text, re.M))


def declared(pyweft, command):
    """Those that begin a row of the help, and not a line of its wrapped text."""
    return set(re.findall(r"^  (?:-\w, |    )(--[a-z-]+)", pyweft.output("help", command), re.M))


def test_manual_pages(pyweft, processes):
    def render(name):
        options = ["-man", "-Tutf8", "-ww", "-P-cbou", "-rLL=2000n"]
        result = processes.run(need_command("groff"), *options, f"pages/{name}.1")
        assert (result.returncode, result.stderr) == (0, "")
        return result.stdout

    pyweft.output("generate", "man", "-o", "pages")
    assert re.findall(r"^ +pyweft-([\w-]+)\(1\)", render("pyweft"), re.M) == commands(pyweft)
    for command in commands(pyweft):
        assert flags(render(f"pyweft-{command}")) == declared(pyweft, command)


def by_bash(processes, line):
    script = f"""
        source completion; read -ra COMP_WORDS <<<"{line}."; COMP_WORDS[-1]=${{COMP_WORDS[-1]%.}}
        COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1)); _pyweft; printf '%s\\n' "${{COMPREPLY[@]}}"
    """
    return processes.run("bash", "-c", script)


def by_fish(processes, line):
    script = f"source completion; complete -C '{line}' | cut -f1"
    return processes.run(need_command("fish"), "--no-config", "-c", script)


@pytest.mark.parametrize(("shell", "complete"), [("bash", by_bash), ("fish", by_fish)])
def test_completions(pyweft, processes, tmp_path, shell, complete, monkeypatch):
    monkeypatch.setenv("PATH", str(pyweft.path.parent), prepend=":")
    monkeypatch.setenv("HOME", str(tmp_path))
    (tmp_path / "completion").write_text(pyweft.output("generate", shell))

    def offers(line):
        result = complete(processes, line)
        assert result.stderr == ""
        return set(result.stdout.split())

    assert offers("pyweft ") - {"help"} == set(commands(pyweft))
    for command in commands(pyweft):
        assert offers(f"pyweft {command} --") - {"--help"} == declared(pyweft, command)
    assert offers("pyweft record --backend ") == {"auto", "bpf", "in-process", "ptrace"}
    assert offers("pyweft export -f pp") == {"pprof"}
    assert offers("pyweft report compl") == {"completion"}


def test_zsh_completes_on_a_terminal(pyweft, processes, tmp_path):
    (tmp_path / "_pyweft").write_text(pyweft.output("generate", "zsh"))
    with Terminal(processes) as terminal:
        terminal.start("env", "TERM=dumb", need_command("zsh"), "-f")
        terminal.type(
            "fpath=($PWD $fpath); autoload compinit; compinit -uD; pyweft() { echo got:$* }\n"
        )
        terminal.type("pyweft reco\t--back\tpt\t--full-f\t\n")
        terminal.expect("got:record --backend=ptrace --full-filenames")
        for command in commands(pyweft):
            terminal.type(f"pyweft {command} --zz\t\n")
            terminal.expect(f"got:{command} --zz")
        assert "_arguments" not in terminal.screen  # as in its complaints


def test_mistakes_get_one_line(pyweft):
    assert "bash, zsh, fish or man" in error_line(pyweft.run("generate", "csh"), 2)
    assert "absent/pages" in error_line(pyweft.run("generate", "man", "-o", "absent/pages"), 1)
