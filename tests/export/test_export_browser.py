"""The flame graph's script, in a real browser."""

from support.browser import Browser
from support.processes import wait_until
from support.synthetic import Synthetic, py, small_program


def rect(name):
    titles = "[...document.querySelectorAll('#boxes title')]"
    return f"{titles}.find((title) => title.textContent.startsWith('{name} ')).nextSibling"


def test_zoom_search_and_details(pyweft, processes):
    def share(name):
        return round(browser.bounds(rect(name))["width"] / browser.bounds(rect("all"))["width"], 2)

    def text(element_id):
        return browser.evaluate(f"document.getElementById('{element_id}').textContent")

    small_program().save(pyweft)
    pyweft.output("export", "-o", "graph.svg", "--nolineno")
    browser = Browser(processes)
    browser.open(pyweft.directory / "graph.svg")
    assert (share("parse"), share("crc")) == (0.65, 0.25)

    browser.click(rect("walk"))
    assert (share("parse"), share("walk"), share("crc")) == (0, 1, 0.71)
    assert text("details") == "35.00%  total 35 ms  self 0 ns  walk (app.py)"

    browser.press(*"/to_d.*e")
    assert text("matched") == "60.00% matched, 28.57% of this zoom"
    browser.click("document.getElementById('reset')")
    assert (share("parse"), text("matched")) == (0.65, "60.00% matched")

    browser.press("Escape")
    assert text("matched") == ""
    browser.press(*"/walk (")
    assert text("matched") == "35.00% matched"
    browser.press("Escape", *"/[kernel]")
    assert text("matched") == "0.00% matched"

    Synthetic().add([py(f"level{number}") for number in range(200)]).save(pyweft)
    pyweft.output("export", "-o", "tall.svg")
    browser.open(pyweft.directory / "tall.svg")
    browser.evaluate("scrollTo(0, 2000)")
    for name in ("controls", "details"):
        element = f"document.getElementById('{name}')"
        wait_until(lambda e=element: 0 <= browser.bounds(e)["top"] < 100, f"{name} are in view")
    assert browser.evaluate("scrollY") == 2000
    assert browser.errors == []
