"""The `%%pyweft` and `%pyweft` magics.

A magic is a plain function, so code that it runs cannot await in the notebook's event loop. A cell
is therefore rewritten: its first line starts the recording, IPython runs the rest as any other
cell, and the recording ends when IPython says that the cell has.
"""

from __future__ import annotations

import argparse
import ast
import functools
import importlib
import re
import shlex
import sys
import tempfile
from typing import Any, NamedTuple, NoReturn

from pyweft._cell_view import CellView
from pyweft._command import Error
from pyweft._region import record

# On a line, only these take their value as a word of its own; others are written --flag=value.
_LINE_OPTIONS = re.compile(r"(?:(?:(?:-o|-r|--output|--rate|--backend)\s+\S+|--\w\S*)\s+)*")

# The flags that are passed on, each with whether it takes a value. The command checks the values.
_RECORDING_FLAGS = {
    "-r --rate": True,
    "--backend": True,
    "--unwind": True,
    "--memory-interval": True,
    "--debug-dir": True,
    "--nonblocking": False,
    "--exact-gc": False,
    "--no-subprocesses": False,
}
_VIEW_FLAGS = {
    "--frames": True,
    "--show": True,
    "--hide": True,
    "--focus": True,
    "--own": True,
    "--mode": True,
    "-t --threads": False,
    "-i --idle": False,
    "-g --gil": False,
    "-F --function": False,
    "--nolineno": False,
    "--full-filenames": False,
    "--no-source": False,
    "--command-line": False,
}


class _Options(NamedTuple):
    output: str | None
    recording: list[str]
    view: list[str]


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise Error(f"{message}; see %%pyweft?")


def _given(flags: dict[str, bool], found: argparse.Namespace) -> list[str]:
    return [
        f"{names.split()[-1]}={value}" if has_value else names.split()[-1]
        for names, has_value in flags.items()
        for value in getattr(found, names) or []
    ]


def _parse(line: str) -> _Options:
    parser = _Parser(add_help=False, allow_abbrev=False)
    parser.add_argument("-o", "--output")
    parser.add_argument("--memory", nargs="?", const="allocated")
    for names, has_value in {**_RECORDING_FLAGS, **_VIEW_FLAGS}.items():
        if has_value:
            parser.add_argument(*names.split(), dest=names, action="append")
        else:
            parser.add_argument(*names.split(), dest=names, action="append_const", const=True)
    try:
        found, unknown = parser.parse_known_args(shlex.split(line))
    except ValueError as error:  # an open quotation
        parser.error(str(error).lower())
    if unknown:
        parser.error(f"unknown option {unknown[0]}")
    recording, view = _given(_RECORDING_FLAGS, found), _given(_VIEW_FLAGS, found)

    # Recording memory and showing it each imply the other.
    modes = [mode.lower() for mode in getattr(found, "--mode") or []]
    memory = found.memory and found.memory.lower()
    if not memory and (
        getattr(found, "--memory-interval") or {"allocated", "live", "peak"} & {*modes}
    ):
        memory = "allocated"
    elif not memory and "resident" in modes:
        memory = "resident"
    if memory:
        recording.append("--memory" if memory == "allocated" else f"--memory={memory}")
        if not modes and "--idle" not in view and "--gil" not in view:
            view.append(f"--mode={memory}")
    return _Options(found.output, recording, view)


def _usage_error(error: Error) -> Exception:
    """IPython prints this as one line, with no traceback."""
    usage_error: type[Exception] = importlib.import_module("IPython.core.error").UsageError
    return usage_error(f"pyweft: {error}")


def _split_line(line: str) -> tuple[str, str]:
    """The options of `%pyweft`, and its statement."""
    match = _LINE_OPTIONS.match(line)
    end = match.end() if match else 0
    return line[:end], line[end:]


class _Recording:
    """Has begun once it is made. `file` is the name that the cell's code was compiled under."""

    def __init__(self, shell: Any, arguments: str, file: str) -> None:
        self._shell, self._file = shell, file
        self._directory = tempfile.TemporaryDirectory()
        try:
            options = _parse(arguments)
            self._flags = options.view
            path = options.output or f"{self._directory.name}/cell.weft"
            self._region = record(path, flags=[*options.recording, *options.view])
            self._region.__enter__()
        except Error as error:
            self._directory.cleanup()
            raise _usage_error(error) from None

    def finish(self) -> None:
        with self._directory:
            self._region.__exit__()
            view = CellView(self._shell, self._region.load().path, self._flags, self._file)
            forms = {"text/html": view.as_html(), "text/plain": view.as_text()}
        self._shell.display_pub.publish(forms)


class _Magics:
    def __init__(self, shell: Any) -> None:
        self._shell = shell
        self._recording: _Recording | None = None

    def rewrite(self, lines: list[str]) -> list[str]:
        name, _, arguments = lines[0].strip().partition(" ") if lines else ("", "", "")
        body = lines[1:]
        if name == "%pyweft" and not body and re.search(r"\bawait\b", arguments):
            arguments, statement = _split_line(arguments)
            body = [f"{statement}\n"]
        elif name != "%%pyweft" or not body:
            return lines
        if body[0].startswith("%%"):
            body = self._shell.transform_cell("".join(body)).splitlines(keepends=True)
        return [f"get_ipython().pyweft_start({arguments!r})\n", *body]

    def start(self, arguments: str) -> None:
        if self._recording:
            raise Error("a cell is being profiled already; use %%pyweft in only one at a time")
        self._recording = _Recording(self._shell, arguments, sys._getframe(1).f_code.co_filename)

    def after_cell(self, result: Any) -> None:
        # The cell may itself run others.
        if self._recording and (not result or "%pyweft" in result.info.raw_cell):
            recording, self._recording = self._recording, None
            recording.finish()

    def pyweft(self, line: str, cell: str | None = None) -> Any:
        """Profiles a cell or a statement, and shows its time by line and its flame graph.

        %%pyweft [-o FILE] [-r HZ] [--backend NAME] [--memory] [FLAG...]
        %pyweft [-o FILE] [-r HZ] [--backend NAME] [--memory] [--FLAG=VALUE...] STATEMENT

        -o keeps the capture. --memory shows the bytes that each line allocates in place of its
        time, and --mode live or --mode peak shows those instead. The other flags are those that
        `pyweft record --help` lists under View, such as --frames python, and its --unwind,
        --memory-interval, --debug-dir, --nonblocking, --exact-gc and --no-subprocesses.
        """
        arguments, text = _split_line(line) if cell is None else (line, cell)
        if not text.strip():
            raise Error("there is nothing to profile; write a statement after %pyweft")
        shell = self._shell
        source = shell.transform_cell(text)
        file = shell.compile.cache(source, shell.execution_count)
        body = ast.parse(source, file).body
        is_expression = len(body) == 1 and isinstance(body[0], ast.Expr)
        code = compile(source, file, "eval" if is_expression else "exec")
        recording = _Recording(shell, arguments, file)
        try:
            return eval(code, shell.user_global_ns, shell.user_ns)
        finally:
            recording.finish()


def register(shell: Any) -> None:
    no_var_expand = importlib.import_module("IPython.core.magic").no_var_expand
    if hasattr(shell, "pyweft_start"):  # %reload_ext
        return
    magics = _Magics(shell)
    shell.pyweft_start = magics.start
    shell.input_transformers_cleanup.append(magics.rewrite)
    shell.events.register("post_run_cell", magics.after_cell)

    @functools.wraps(magics.pyweft)
    def pyweft(line: str, cell: str | None = None) -> Any:
        return magics.pyweft(line, cell)

    # IPython would otherwise replace {x} and $x in the statement.
    shell.register_magic_function(no_var_expand(pyweft), "line_cell", "pyweft")
