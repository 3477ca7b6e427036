"""What a notebook shows below a profiled cell: its time or bytes by line, and a flame graph."""

from __future__ import annotations

import html
import json
import linecache
import os
import re
from pathlib import Path
from typing import Any, NamedTuple, Sequence

from pyweft._command import text_of

_OTHER_ROWS = 8
_BYTES = {
    "allocated": "allocated",
    "live": "allocated and not freed",
    "peak": "live at the peak",
    "resident": "touched for the first time",
}
_OF_THE_SHELL = re.compile(r"/(IPython/|ipykernel/|ipykernel_launcher|pyweft/_)")


class _Row(NamedTuple):
    share: str
    amount: str
    place: str
    source: str
    reason: str


def _duration(ns: int) -> str:
    return f"{ns / 1e9:.2f} s" if ns >= 1e9 else f"{ns / 1e6:.0f} ms"


def _size(count: int) -> str:
    for unit, scale in ("GB", 1e9), ("MB", 1e6), ("kB", 1e3):
        if count >= scale:
            return f"{count / scale:.1f} {unit}"
    return f"{count} B"


def _reason(line: dict[str, Any], key: str) -> str:
    if not line["in"] or 3 * line["in"][0][key] < line[key]:
        return ""
    call = line["in"][0]
    return " > ".join(each["name"] for each in (call, call.get("hot_spot")) if each)


class CellView:
    def __init__(self, shell: Any, capture: Path, flags: Sequence[str], file: str) -> None:
        self._shell, self._file = shell, file
        self._arguments = [str(capture), *flags]
        self._explained = json.loads(text_of("explain", "--json", *self._arguments))
        self._is_bytes = "total_bytes" in self._explained
        self._key = "total_bytes" if self._is_bytes else "total_ns"
        self._format = _size if self._is_bytes else _duration
        self._total: int = self._explained[self._key]
        self._lines = [
            line
            for line in self._explained["lines"]
            if "line" in line and not _OF_THE_SHELL.search(line["file"])
        ]

    def _cell_name(self, file: str) -> str | None:
        """A Jupyter kernel names a cell's file after its text, and remembers the number."""
        match = re.match(r"<ipython-input-(\d+)-", file)
        known = getattr(self._shell.compile, "_filename_map", {})
        number = match[1] if match else known.get(file)
        return None if number is None else f"In[{number}]"

    def _row(self, file: str, number: int, source: str, line: dict[str, Any] | None) -> _Row:
        place = f"{self._cell_name(file) or os.path.basename(file)}:{number}"
        if not line:
            return _Row("", "", place, source, "")
        amount, reason = line[self._key], _reason(line, self._key)
        return _Row(f"{amount / self._total:.0%}", self._format(amount), place, source, reason)

    def _rows(self) -> list[_Row]:
        """Each line of the cell, then the largest of the user's other lines."""
        here = {line["line"]: line for line in self._lines if line["file"] == self._file}
        rows = [
            self._row(self._file, number, text.rstrip(), here.get(number))
            for number, text in enumerate(linecache.getlines(self._file), 1)
            if ".pyweft_start(" not in text
        ]
        others = [line for line in self._lines if line["file"] != self._file][:_OTHER_ROWS]
        for line in others:
            source = line["source"] or linecache.getline(line["file"], line["line"]).strip()
            rows.append(self._row(line["file"], line["line"], source, line))
        total = self._total
        rest = total - sum(line[self._key] for line in [*here.values(), *others])
        if rest > total / 20:
            rows.append(_Row(f"{rest / total:.0%}", self._format(rest), "", "(elsewhere)", ""))
        return rows

    def _with_cell_names(self, text: str, is_markup: bool = False) -> str:
        files = {self._file, *getattr(self._shell.compile, "_filename_map", {})}
        for file in files | {line["file"] for line in self._lines}:
            shown = os.path.basename(file)
            if name := self._cell_name(file):
                text = text.replace(html.escape(shown) if is_markup else shown, name)
        return text

    def _findings(self) -> list[str]:
        return [
            self._with_cell_names(f"Found: {finding['text']}. Try: {finding['next']}")
            for finding in self._explained["findings"]
        ]

    def _flame_graph(self) -> str:
        """In a frame of its own, since a notebook does not run the scripts of an inline picture."""
        if not self._lines:
            return ""
        directory = os.path.dirname(self._file)
        cells = f"{directory}/*" if directory else "<ipython-input-*"
        svg = text_of("export", *self._arguments, "-f", "flamegraph", "--focus", f"@{cells}")
        height = re.search(r'<svg[^>]* height="(\d+)"', svg)
        picture = self._with_cell_names(svg[svg.index("<svg") :], is_markup=True)
        page = html.escape(f'<body style="margin:0">{picture}</body>')
        style = f"width:100%;border:0;height:{int(height[1]) + 8 if height else 600}px"
        return f'<iframe sandbox="allow-scripts" style="{style}" srcdoc="{page}"></iframe>'

    def as_text(self) -> str:
        rows = self._rows()
        place, source = (max((len(row[i]) for row in rows), default=0) for i in (2, 3))
        table = [
            f"{row.share:>4} {row.amount:>8}  {row.place:{place}}  {row.source:{min(source, 60)}}  "
            f"{row.reason}".rstrip()
            for row in rows
        ]
        if self._is_bytes:
            table.insert(0, f"{_size(self._total)} {_BYTES[self._explained['mode']]}")
        return "\n".join([*table, *self._findings()])

    def as_html(self) -> str:
        return f"<pre>{html.escape(self.as_text())}</pre>{self._flame_graph()}"
