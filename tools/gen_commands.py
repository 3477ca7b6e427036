"""Usage: gen_commands.py PYWEFT > docs/commands.md

Writes the command reference from the command's own help. Options that commands share stand once.
"""

from __future__ import annotations

import re
import subprocess
import sys
from collections import Counter

HEAD = """\
# Commands

This is what `pyweft help COMMAND` and the manual pages say. `tools/gen_commands.py` writes it.

The exit status is 0 for success, 1 for a failure and 2 for wrong usage. With a launched command it
is that command's, or its signal; 125 if pyweft itself failed; and 126 or 127 if the
command cannot be run.
"""


def help_of(pyweft: str, *command: str) -> str:
    return subprocess.check_output([pyweft, "help", *command], text=True).rstrip("\n")


def title_of(paragraph: str) -> str:
    return paragraph.partition(":\n")[0]


def reference(pyweft: str) -> str:
    commands = re.findall(r"^  ([a-z][a-z-]*) ", help_of(pyweft), re.MULTILINE)
    helps = {command: help_of(pyweft, command).split("\n\n") for command in commands}
    uses = Counter(paragraph for paragraphs in helps.values() for paragraph in paragraphs)
    shared: dict[str, str] = {}  # by title
    for paragraph, count in uses.most_common():
        if count > 1 and re.match(r".*:\n +-", paragraph):
            shared.setdefault(title_of(paragraph), paragraph)

    def block(paragraphs: list[str]) -> str:
        return "```\n" + "\n\n".join(paragraphs) + "\n```\n"

    parts = [HEAD]
    for command, paragraphs in helps.items():
        parts += [f"## {command}\n", block([p for p in paragraphs if p not in shared.values()])]
        titles = [f'"{title}"' for title, text in shared.items() if text in paragraphs]
        if titles:
            parts.append(
                f"It also takes these [shared options](#shared-options): {', '.join(titles)}.\n"
            )
    return "\n".join([*parts, "## Shared options\n", block(list(shared.values()))])


if __name__ == "__main__":
    sys.stdout.write(reference(sys.argv[1]))
