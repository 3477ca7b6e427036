"""On 10,000 seeded addresses of real libraries, chains and lines are those of llvm-symbolizer.

Each way in which the two may differ has a name and a check below; docs/reference/symbols.md lists
them. Run this with -s to see how often each occurs.
"""

import json
import re
from bisect import bisect_right
from collections import Counter, defaultdict
from pathlib import Path
from typing import NamedTuple

import pytest

from bench.addresses import libraries, profile_of_addresses, seeded_addresses
from support import on_pythons, unavailable
from support.symbols import by_build_id, tool

AMBIGUOUS_ROW = "no line where one sequence of rows may have ended"
SUFFIX = re.compile(r"(@.*|\.(cold|constprop|isra|localalias|lto_priv|part|\d+)\b.*)")


class Theirs(NamedTuple):
    names: set  # the plain one, and the linkage name demangled
    file: str
    line: int
    first_line: int


def demangled(symbols):
    symbols = sorted(set(symbols))
    plain = "".join(f"{SUFFIX.sub('', symbol)}\n" for symbol in symbols)
    names = tool("c++filt", "--no-params", "--no-verbose", input=plain).split("\n")
    return {symbol: re.sub(r"\[abi:\w+\]", "", name) for symbol, name in zip(symbols, names)}


def llvm_chains(binary, addresses):
    def ask(names):
        options = [
            "--output-style=JSON",
            "--no-demangle",
            f"--functions={names}",
            f"--obj={binary}",
        ]
        lines = tool("llvm-symbolizer", *options, input="".join(f"{a:#x}\n" for a in addresses))
        return [json.loads(line)["Symbol"][::-1] for line in lines.splitlines()]

    linkage, short = ask("linkage"), ask("short")
    names = demangled(frame["FunctionName"] for chain in linkage for frame in chain)
    return [
        [
            Theirs(
                {names[a["FunctionName"]], b["FunctionName"]} - {""},
                a["FileName"],
                a["Line"],
                a["StartLine"],
            )
            for a, b in zip(*chains)
        ]
        for chains in zip(linkage, short)
    ]


class Symbols:
    """The symbols that have a size, as nm lists them."""

    def __init__(self, path):
        rows = [line.split() for line in tool("nm", "--defined-only", "-S", path).splitlines()]
        rows = [row for row in rows if len(row) == 4 and row[2] in "tTwWi"]
        names = demangled(row[3] for row in rows)
        self.by_start = defaultdict(list)
        for start, size, _, symbol in rows:
            self.by_start[int(start, 16)].append((int(size, 16), names[symbol]))
        self.starts = sorted(self.by_start)

    def covering(self, address):
        start = self.starts[bisect_right(self.starts, address) - 1]
        return {name for size, name in self.by_start[start] if 0 <= address - start < size}


def without_rejoined_parts(chain):
    """gcc's split functions show as inlined into themselves, from the line of their declaration."""
    kept = []
    for frame in chain:
        at_declaration = kept and kept[-1].line == kept[-1].first_line == frame.first_line
        if at_declaration and kept[-1].names & frame.names:
            frame = frame._replace(names=kept.pop().names)
        kept.append(frame)
    return kept


def same_place(ours, theirs):
    if not theirs.line:  # without a line, its file is only the symbol table's guess
        return not ours.line
    return (Path(ours.file or "").name, ours.line) == (Path(theirs.file).name, theirs.line)


def same_name(ours, theirs):
    """Where DWARF has no linkage name, llvm-symbolizer leaves the scopes out."""
    if len(theirs.names) == 1 and ours.name.endswith(f"::{min(theirs.names)}"):
        return True
    return ours.name in theirs.names


def same_chain(ours, theirs):
    return (
        len(ours) == len(theirs)
        and all(map(same_place, ours, theirs))
        and all(map(same_name, ours[1:], theirs[1:]))
    )


def judge(ours, theirs, covering):
    outermost = ours[0]
    if same_chain(ours, theirs):
        kind = "the same"
    elif same_chain(ours, without_rejoined_parts(theirs)):
        kind = "a split function is shown once"
    elif same_chain(ours, [*theirs[:-1], theirs[-1]._replace(line=0)]):
        kind = AMBIGUOUS_ROW
    else:
        return "unexplained"
    if (
        theirs[0].names
        and same_name(outermost, theirs[0])
        and (outermost.name in covering or not covering)
    ):
        return kind
    if outermost.name in covering:
        return "another symbol of the same code"
    if outermost.unnamed and not covering:
        return "no guess from a symbol without a size" if theirs[0].names else kind
    return "unexplained"


@on_pythons("3.13")
@pytest.mark.parametrize("library", ["libpython", "libc", "numpy", "libstdc++"])
def test_agreement(pyweft, python, library, tmp_path):
    binary = libraries(python.prefix).get(library) or unavailable(library)
    symbol_file = by_build_id(Path("/usr/lib/debug"), binary) if library == "libc" else binary
    if not symbol_file.exists():
        unavailable("libc6-dbg")
    addresses = seeded_addresses(binary)
    (tmp_path / "cpu.prof").write_bytes(profile_of_addresses(binary, addresses))
    assert pyweft.run("import", "-q", "cpu.prof").stderr == ""
    samples = pyweft.capture().samples("--frames", "all")
    assert len(samples) == len(addresses) == 10_000

    symbols, kinds, unexplained = Symbols(symbol_file), Counter(), []
    for address, sample, theirs in zip(addresses, samples, llvm_chains(binary, addresses)):
        kind = judge(sample.frames, theirs, symbols.covering(address))
        kinds[kind] += 1
        if kind == "unexplained":
            unexplained.append(f"{address:#x}\n  {sample.frames}\n  {theirs}")
    print(f"\n{library}: {dict(kinds)}")
    assert not unexplained, "\n".join(unexplained[:5])
    assert kinds["the same"] > 8500
    assert kinds[AMBIGUOUS_ROW] <= 5
