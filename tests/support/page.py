"""The page of `pyweft view`, as a reader uses it in a browser."""

import json
from urllib.parse import urlencode

from support.processes import wait_until

LEVELS = ["mixed", "all", "extensions", "leaf", "own", "python"]
# In pixels, as the page draws them.
MARGIN, ROW, LABELS, AXIS, STRIP = 6, 18, 230, 22, 18


def by_id(name):
    return f"document.getElementById('{name}')"


class Page:
    def __init__(self, browser, pyweft):
        self.browser, self.pyweft = browser, pyweft
        self.evaluate, self.press = browser.evaluate, browser.press

    def open(self, *flags):
        self.pyweft.output("view", "--no-open", *flags)
        self.load(self.pyweft.directory / "profile.html")

    def load(self, path, fragment=""):
        self.browser.open(path, fragment)
        shown = "performance.getEntriesByName('shown').length"
        wait_until(lambda: self.evaluate(shown) or self.browser.errors, "the page is shown")

    def text(self, name):
        return self.evaluate(f"{by_id(name)}.innerText")

    def set(self, **values):
        for name, value in values.items():
            self.evaluate(f"{by_id(name)}.value = {json.dumps(value)}")
            self.evaluate(f"{by_id(name)}.dispatchEvent(new Event('change'))")

    def click(self, name):
        self.browser.click(by_id(name))

    def focus(self, name):
        self.evaluate(f"{by_id(name)}.focus()")

    def point(self, name, left, share, y):
        """`share` is of what a chart has between `left` and its right margin."""
        box = self.browser.bounds(f"{by_id(name)}.querySelector('canvas')")
        return box["x"] + left + share * (box["width"] - left - MARGIN), box["y"] + y

    def tint(self, share, depth):
        """The name of the colour of a frame in a flame graph of changes."""
        canvas = f"{by_id('flame')}.querySelector('canvas').cloneNode()"
        source = f"{by_id('flame')}.querySelector('canvas')"
        x, y = f"{MARGIN} + {share} * ({source}.width - {2 * MARGIN})", MARGIN + depth * ROW + 2
        read = f"c => (c.drawImage({source}, 0, 0), [...c.getImageData({x}, {y}, 1, 1).data])"
        colour = self.evaluate(f"({read})({canvas}.getContext('2d'))")
        names = ["same", "more", "much-more", "less", "much-less"]
        style = "getComputedStyle(document.body)"
        values = self.evaluate(f"{names}.map(name => {style}.getPropertyValue('--' + name))")
        return names[values.index("#" + bytes(colour[:3]).hex())]

    def click_frame(self, share, depth):
        point = self.point("flame", MARGIN, share, MARGIN + (depth + 0.5) * ROW)
        self.browser.drag(point, point)

    def tooltip(self, share, y):
        self.browser.hover(self.point("timeline", LABELS, share, AXIS + y))
        return self.evaluate(f"{by_id('tooltip')}.hidden ? '' : {by_id('tooltip')}.innerText")

    def rows(self, table="functions"):
        """Self and total nanoseconds, calls and the longest in a trace, and the name."""
        figure = "c => parseInt(c.title || c.innerText.replaceAll(',', ''))"
        cells = f"[...r.cells].slice(0, -1).map({figure})"
        rows = f"[...{by_id(table)}.tBodies[0].rows]"
        found = self.evaluate(f"{rows}.map(r => [...{cells}, r.lastChild.children[1].textContent])")
        return [tuple(row) for row in found]

    def lines(self):
        """Number to self and total nanoseconds and text, for lines that have time."""
        row = "c => [+c[2].innerText, "
        row += "parseInt(c[0].title) || 0, parseInt(c[1].title), c[3].innerText]"
        rows = f"[...{by_id('source')}.querySelectorAll('tbody tr')].map(r => r.cells).map({row})"
        return {n: tuple(rest) for n, *rest in self.evaluate(f"{rows}.filter(row => row[2])")}

    def choose_measure(self, name):
        index = self.text("measure").splitlines().index(name)
        self.load(self.pyweft.directory / "profile.html", f"#measure={index}")

    def click_timeline(self, share, y):
        point = self.point("timeline", LABELS, share, AXIS + y)
        self.browser.drag(point, point)

    def tree(self, name):
        """Each row's level, total in milliseconds, function and calling line."""
        row = "r => [+r.ariaLevel, parseInt(r.cells[0].title) / 1e6, "
        row += (
            "r.lastChild.children[1].textContent, +r.lastChild.lastChild.innerText.split(':')[1]]"
        )
        return [tuple(r) for r in self.evaluate(f"[...{by_id(name)}.tBodies[0].rows].map({row})")]

    def time_range(self):
        """The selected time, as the flag that the page offers for it."""
        return self.evaluate(f"{by_id('range')}.title")

    def select(self, *shares):
        self.browser.drag(*(self.point("timeline", LABELS, share, AXIS / 2) for share in shares))

    def go_to(self, **settings):
        """As a link to the page that is open would."""
        self.evaluate(f"history.replaceState(null, '', '#{urlencode(settings)}')")
        self.evaluate("dispatchEvent(new Event('popstate'))")

    def report(self, *flags):
        return json.loads(self.pyweft.output("report", "--json", *flags))

    def assert_as_reported(self, *flags):
        while not self.evaluate(f"{by_id('more')}.hidden"):
            self.evaluate(f"{by_id('more')}.click()")
        rows = self.report(*flags)["functions"]
        keys = ["self_ns", "total_ns", "self_bytes", "total_bytes", "calls", "name"]
        shown = [(*row[:3], row[-1]) if len(row) == 5 else row for row in self.rows()]
        assert sorted(shown) == sorted(tuple(r[k] for k in keys if k in r) for r in rows), flags
