"""Puts results into a Markdown page, which marks the place of each measurement's table:

<!-- bench: heap -->
...
<!-- end -->
"""

from __future__ import annotations

import re
from pathlib import Path
from typing import Sequence

from bench.table import Row


def table(name: str, rows: Sequence[Row]) -> str:
    lines = [[f"`{name}`", "Measured", "Target", "Details"]]
    for row in rows:
        value = f"**{row.value}**" if row.met is False else row.value
        target = row.target.replace("<=", "≤").replace(">=", "≥")
        lines.append([row.what, value, target, row.note])
    if not any(row.note for row in rows):
        lines = [line[:-1] for line in lines]
    heading, *body = ("| " + " | ".join(line) + " |" for line in lines)
    return "\n".join([heading, "|---" * len(lines[0]) + "|", *body])


def place(name: str) -> re.Pattern[str]:
    return re.compile(f"(<!-- bench: {re.escape(name)} -->\n).*?(<!-- end -->)", re.DOTALL)


def has_place(page: Path, name: str) -> bool:
    return bool(place(name).search(page.read_text(encoding="utf-8")))


def replace(page: Path, name: str, text: str) -> None:
    before = page.read_text(encoding="utf-8")
    after = place(name).sub(lambda match: f"{match[1]}\n{text}\n\n{match[2]}", before)
    page.write_text(after, encoding="utf-8")
