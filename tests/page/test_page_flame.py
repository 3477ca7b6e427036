"""The page's flame graph."""

from support.page import MARGIN, ROW, by_id
from support.synthetic import (
    Synthetic,
    py,
    small_program,
    trace,
)


def test_flame_graph_zooms_inverts_and_searches(pyweft, page):
    small_program().save(pyweft)
    page.open()
    page.click_frame(0.8, 2)
    assert page.text("cursor") == "walk: 35.0 ms (35.0%)"
    assert page.text("selected").startswith("walk")
    page.click_frame(0.1, 3)  # which was under parse before the zoom
    assert page.text("cursor") == "PyOS_string_to_double: 10.0 ms (10.0%), self 10.0 ms"
    page.click("reset-zoom")
    assert page.text("cursor") == "all: 100 ms (100.0%)"

    page.click("inverted")
    page.click_frame(0.55, 2)
    assert page.text("cursor") == "walk: 10.0 ms (10.0%)"

    page.press(*"/to_d.*e|^walk")
    assert page.text("matched") == "85.0% matched"
    assert [row[-1] for row in page.rows()] == ["PyOS_string_to_double", "walk"]


def test_very_deep_and_empty_captures(pyweft, page):
    Synthetic().add([py("main"), *[py("down")] * 65_534, py("leaf")]).save(pyweft)
    page.open()
    page.assert_as_reported()
    page.click("inverted")
    for capture in (Synthetic(), trace()):
        capture.save(pyweft)
        page.open()
        assert page.rows() == []


def test_a_search_brings_its_match_into_view(pyweft, page):
    levels = [py(f"level{number}") for number in range(80)]
    Synthetic().add([*levels, py("needle")]).add(levels[:1], 9).save(pyweft)
    page.open()
    page.press(*"/needle", "Enter")
    assert page.text("selected").startswith("needle")
    top, height = page.evaluate(f"[{by_id('flame')}.scrollTop, {by_id('flame')}.clientHeight]")
    assert top <= MARGIN + 81 * ROW <= top + height - ROW
