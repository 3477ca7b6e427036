"""The page as a whole: its address, keyboard, notices and themes, and how it is opened."""

import pytest

from support.page import by_id
from support.processes import wait_until
from support.pyweft import error_line
from support.synthetic import (
    EXTENSION,
    HOSTILE_NAMES,
    MS,
    Synthetic,
    hostile_program,
    hostile_trace,
    native,
    small_program,
    small_trace,
)


def test_the_keyboard_reaches_everything(pyweft, page):
    small_program().save(pyweft)
    page.open()
    page.focus("flame")
    page.press("ArrowDown", "ArrowDown", "ArrowRight", "Enter")
    assert (page.text("cursor"), page.text("selected")[:4]) == ("walk: 35.0 ms (35.0%)", "walk")
    page.press("Escape")
    assert page.text("cursor").startswith("all")

    page.click("table-tab")
    page.evaluate("document.querySelector('#functions [aria-current]').focus()")
    page.press("ArrowUp", "Enter")
    assert page.text("selected").startswith("main")

    page.focus("timeline")
    page.press("+", "ArrowLeft")
    assert page.text("range") == "18.8 ms to 93.8 ms (75.0 ms)"
    page.press("Escape")
    assert page.text("range") == ""


def test_the_address_holds_the_view(pyweft, page):
    def view():
        names = ["facts", "range", "cursor", "selected", "functions", "matched"]
        return [page.text(name) for name in names]

    small_program().save(pyweft)
    page.open()
    page.click_frame(0.8, 2)
    page.set(level="all")
    assert page.text("cursor").startswith("walk: 35.0 ms")
    page.press(*"/walk")
    page.select(0.05, 0.9)
    wait_until(lambda: "time=" in page.evaluate("location.hash"), "the address has the time")
    before, fragment = view(), page.evaluate("location.hash")
    page.load(pyweft.directory / "profile.html", fragment)
    assert view() == before
    page.click("whole-time")
    wait_until(lambda: "time=" not in page.evaluate("location.hash"), "the address has no time")
    page.evaluate("history.back()")
    wait_until(lambda: view() == before, "Back brings the view back")


def test_losses_and_missing_symbols_are_in_sight(pyweft, page):
    capture = Synthetic().add([native("fast.so+0x10", EXTENSION, flags=2)])
    capture.loss("ring_full", 7)
    capture.save(pyweft)
    page.open()
    lost, symbols = page.text("caveats").splitlines()
    assert lost.startswith("Lost: 7 samples") and symbols.startswith("Symbols: 100.0% of the time")
    page.browser.click("document.querySelector('.dismiss')")
    assert page.text("caveats") == symbols


@pytest.mark.parametrize("make", [hostile_program, hostile_trace])
def test_hostile_names_stay_text(pyweft, page, make):
    make().save(pyweft)
    page.open()
    names = [row[-1] for row in page.rows() if row[1] == 10 * MS]
    assert len(names) == len(HOSTILE_NAMES) and all(name.isprintable() for name in names)
    assert {HOSTILE_NAMES[0], "</script><b>&]]>"} < set(names)
    assert page.evaluate("document.querySelectorAll('script, b').length") == 2


KINDS = ["python", "interpreter", "native", "jit", "kernel", "gap", "label", "root"]
READ_TOGETHER = [
    *(("dim", ground) for ground in ("page", "panel", "chosen", "warning", "heat")),
    *(("frame-text", kind) for kind in [*KINDS, "same", "much-more", "much-less"]),
    ("text", "blocked"),  # a frame that the search has faded
    ("match-label", "match"),
]


def luminance(page, name):
    digits = page.evaluate(f"getComputedStyle(document.body).getPropertyValue('--{name}')")[1:]
    parts = bytes.fromhex(digits if len(digits) == 6 else "".join(2 * d for d in digits))
    linear = [((part / 255 + 0.055) / 1.055) ** 2.4 for part in parts]
    return 0.2126 * linear[0] + 0.7152 * linear[1] + 0.0722 * linear[2]


def test_light_and_dark(pyweft, page):
    def background():
        return page.evaluate("getComputedStyle(document.body).backgroundColor")

    small_program().save(pyweft)
    backgrounds = []
    for scheme in ("dark", "light"):
        features = [{"name": "prefers-color-scheme", "value": scheme}]
        page.browser.call("Emulation.setEmulatedMedia", features=features)
        page.open()
        backgrounds.append(background())
        for text, ground in READ_TOGETHER:
            dark, light = sorted(luminance(page, name) for name in (text, ground))
            assert (light + 0.05) / (dark + 0.05) >= 4.5, (scheme, text, ground)  # WCAG's AA
    page.click("theme")
    assert background() == backgrounds[0] != backgrounds[1]


def test_panels_stack_in_a_narrow_window(pyweft, page):
    small_trace().save(pyweft)
    size = {"width": 640, "height": 800, "deviceScaleFactor": 1, "mobile": False}
    page.browser.call("Emulation.setDeviceMetricsOverride", **size)
    try:
        page.open()
        page.click("table-tab")
        names = ["functions-panel", "details-panel", "timeline-panel", "flame-panel"]
        boxes = [page.browser.bounds(by_id(name)) for name in names]
        assert all(a["bottom"] <= b["top"] for a, b in zip(boxes, boxes[1:]))
        assert page.evaluate("document.documentElement.scrollWidth") <= 640
        assert page.browser.bounds("document.querySelector('#functions td.name')")["width"] > 180
    finally:
        page.browser.call("Emulation.clearDeviceMetricsOverride")


def test_it_is_opened_only_on_a_desktop(pyweft):
    opener, opened = pyweft.directory / "xdg-open", pyweft.directory / "opened"
    opener.write_text(f'#!/bin/sh\necho "$1" >>{opened}\n')
    opener.chmod(0o755)
    small_program().write(pyweft.directory / "run.weft")
    for desktop, flags in [
        ("", ["-o", "a.html"]),
        (":9", ["-o", "b.html", "--no-open"]),
        (":9", []),
    ]:
        environment = {"PATH": str(pyweft.directory), "DISPLAY": desktop}
        assert pyweft.run("view", "run.weft", *flags, env=environment).returncode == 0
    wait_until(lambda: opened.exists() and opened.read_text(), "the page is opened")
    assert opened.read_text() == f"{pyweft.directory / 'run.html'}\n"
    assert pyweft.output("view", "run.weft", "-o", "-").startswith("<!DOCTYPE html>")
    small_trace().write(pyweft.directory / "other.weft")
    for output in ("run.weft", "other.weft"):
        assert "is a capture" in error_line(pyweft.run("view", "run.weft", "-o", output), 1)
