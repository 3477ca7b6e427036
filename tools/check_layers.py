"""Checks that each folder includes only from lower layers, and that no files form a cycle."""

from __future__ import annotations

import argparse
import os
import re
import sys
from collections import deque
from dataclasses import dataclass
from pathlib import Path
from typing import Iterator

# Lowest first. The two branches stand on the shared layers and never include each other.
SHARED = ["abi", "base", "symbols", "architecture", "capture", "naming", "import"]
RECORDING = [
    *("target", "cpython", "unwind", "process", "ptrace", "inject"),
    *("trace", "sample", "resident", "alloc", "record", "dump", "heap", "audit"),
]
VIEWING = ["analysis", "export", "push", "report", "ui"]
ABOVE_BOTH = ["inspect", "watch", "cli"]
# These run in the kernel or inside the target, and nothing links them.
STANDALONE = ["bpf", "agent"]

SOURCE_SUFFIXES = {".c", ".h", ".inc", ".S"}
INCLUDE = re.compile(r'\s*#\s*include\s*(["<])([^">]+)[">]')
COMMENT_OR_LITERAL = re.compile(r"""/\*.*?\*/|//[^\n]*|"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'""", re.S)
ATTRIBUTE = re.compile(r"__attribute__\(\(.*?\)\)+\s*")
# These rely on clang-format: only what is at file scope starts in the first column.
DEFINITION = re.compile(
    r"(?<=[\n;]\n)(?!static|\w+_inline|typedef|extern)(?=\w)[^(){};=#]*?"
    r"(?<!struct )\b(\w+)(?:\([^{};]*\)\n\{|(?:\[.*\])* =|;)"
)
BODY = re.compile(r"^\{$.*?^\}|^\w[^\n(]* =.*?;$|^#define(?:\\\n|[^\n])*", re.M | re.S)
NAME = re.compile(r"(?<![\w.])(?<!->)(?<!struct )(?<!enum )[A-Za-z_]\w*")


@dataclass
class File:
    includes: dict[Path, int]  # each file of the tree that it includes, and on which line
    defines: set[str]  # functions and variables that other files can link to
    declares: set[str]  # names outside the bodies of functions, initializers and macros
    uses: set[str]  # names inside those


# What each module depends on, and why.
Graph = dict[Path, dict[Path, str]]


def read_file(root: Path, path: Path) -> File:
    text = (root / path).read_text()
    includes: dict[Path, int] = {}
    for number, line in enumerate(text.splitlines(), 1):
        if match := INCLUDE.match(line):
            quote, name = match.groups()
            for directory in [root / path.parent, root] if quote == '"' else [root]:
                if (directory / name).is_file():
                    includes[Path(os.path.relpath(directory / name, root))] = number
                    break
    code = "\n\n" + ATTRIBUTE.sub("", COMMENT_OR_LITERAL.sub("", text))
    return File(
        includes,
        defines=set(DEFINITION.findall(code)) if path.suffix == ".c" else set(),
        declares=set(NAME.findall(BODY.sub("", code))),
        uses=set(NAME.findall("\n".join(BODY.findall(code)))),
    )


def allowed_includes() -> dict[str, set[str]]:
    allowed = {folder: {folder, "abi"} for folder in STANDALONE}
    for branch in (SHARED + RECORDING + VIEWING + ABOVE_BOTH, SHARED + VIEWING):
        for height, folder in enumerate(branch):
            allowed[folder] = set(branch[: height + 1])
    return allowed


def layer_violations(root: Path, files: dict[Path, File]) -> Iterator[str]:
    allowed = allowed_includes()
    for path, file in files.items():
        folder = path.parts[0]
        if folder not in allowed:
            yield f"{root / path}: is in no layer; add its folder to {Path(__file__).name}"
            continue
        for included, number in file.includes.items():
            if included.parts[0] not in allowed[folder]:
                yield f"{root / path}:{number}: {folder}/ may not include {included.parts[0]}/"


def visible_names(files: dict[Path, File], start: Path) -> set[str]:
    """What a file and all that it includes declare."""
    seen, pending = {start}, [start]
    while pending:
        found = (files[pending.pop()].includes.keys() & files.keys()) - seen
        seen |= found
        pending += found
    return set().union(*(files[path].declares for path in seen))


def module_of(path: Path) -> Path:
    """A header and its source are one module. So are arch.h and its part for each architecture."""
    if path.parent.name == "arch" and path.name in ("aarch64.h", "x86_64.h"):
        return path.parent
    return path.with_suffix("")


def dependencies(files: dict[Path, File]) -> Graph:
    """A file depends on what it includes, and on the source that defines each name that it uses.

    The second kind shows a cycle among sources that share one header. Only dependencies within a
    layer are kept, since the order of the layers rules out other cycles.
    """
    graph: Graph = {module_of(path): {} for path in files}
    for path, file in files.items():
        used = file.uses & visible_names(files, path) - file.defines
        for other in files:
            if other.parts[0] != path.parts[0] or module_of(other) == module_of(path):
                continue
            edges = graph[module_of(path)]
            if names := used & files[other].defines:
                edges.setdefault(module_of(other), f"{path} uses {min(names)} of {other}")
            elif other in file.includes:
                edges.setdefault(module_of(other), f"{path} includes {other}")
    return graph


def shortest_cycle(graph: Graph, start: Path) -> list[Path]:
    """The modules from `start` round to it again, or none."""
    seen, routes = set(), deque([[start]])
    while routes:
        route = routes.popleft()
        for module in graph[route[-1]]:
            if module == start:
                return [*route, start]
            if module not in seen:
                seen.add(module)
                routes.append([*route, module])
    return []


def cycles(files: dict[Path, File]) -> Iterator[str]:
    graph = dependencies(files)
    reported: set[Path] = set()
    for start in graph:
        if start in reported:
            continue
        if cycle := shortest_cycle(graph, start):
            reported.update(cycle)
            yield "cycle: " + "; ".join(graph[a][b] for a, b in zip(cycle, cycle[1:]))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("root", type=Path, help="the directory that holds the layers")
    root = parser.parse_args().root
    paths = (path.relative_to(root) for path in root.rglob("*") if path.suffix in SOURCE_SUFFIXES)
    files = {path: read_file(root, path) for path in sorted(paths)}
    found = [*layer_violations(root, files), *cycles(files)]
    for violation in found:
        print(violation, file=sys.stderr)
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main())
