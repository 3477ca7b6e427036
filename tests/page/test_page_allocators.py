"""The page hides allocators where `report` does."""

from support.blocks import allocating_program
from support.page import LEVELS


def test_allocators_show_by_measure_and_level(pyweft, page):
    allocating_program().save(pyweft)
    page.open("--mode", "live")
    for level in LEVELS:
        page.set(level=level)
        page.assert_as_reported("--mode", "live", "--frames", level)
        assert ("PyObject_Malloc" in {row[-1] for row in page.rows()}) == (level == "all")
    page.choose_measure("sampled time")
    assert "PyObject_Malloc" in {row[-1] for row in page.rows()}
