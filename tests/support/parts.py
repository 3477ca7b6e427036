"""A capture to narrow by span and by time, and what a heading then says."""

import re

from support.synthetic import MS, Synthetic, py

SPAN = "GET <b>&amp;</script>%s"
CLOCK = r"\d{4}-\d\d-\d\d \d\d:\d\d:\d\d[.\d]*"
# Flags, and a regular expression for the line that they add.
PARTS = [
    ([], ""),
    (["--span", SPAN], re.escape(f"Showing a part, in spans named {SPAN}")),
    (["--slowest", "50"], "Showing a part, in the slowest 50% of spans"),
    (["--time-range", "1~2"], "Showing a part, from 1.00 s, up to 2.00 s"),
    (["--for", "1s"], f"Showing a part, from {CLOCK}.*"),
]


def program_with_a_span() -> Synthetic:
    capture = Synthetic().event("span", 0, 3000 * MS, label=SPAN, id=1)
    for _ in range(30):
        capture.add([py("main")], 100, **{"pyweft.inside": f"1 {SPAN}"})
    return capture
