"""The page's own lines, functions, callers and callees."""

import json

from support.page import by_id
from support.synthetic import (
    EXTENSION,
    LIBC,
    MS,
    US,
    Call,
    Synthetic,
    costly_trace,
    function,
    native,
    py,
    small_program,
    small_trace,
)


def test_tables_sort_and_show_callers_and_callees(pyweft, page):
    small_trace().save(pyweft)
    page.open("--frames", "python")
    page.click("table-tab")
    for column, names in [
        (1, "main parse walk key"),
        (4, "key main parse walk"),
        (4, "walk parse main key"),
    ]:
        page.browser.click(f"document.querySelectorAll('th:not([hidden]) button')[{column}]")
        assert [row[-1] for row in page.rows()] == names.split()
    page.browser.click(f"{by_id('functions')}.tBodies[0].rows[0].lastChild")
    assert page.rows("callers") == [(200_000, 1, "main")]
    page.evaluate(f"{by_id('callers')}.tBodies[0].rows[0].focus()")
    page.press("Enter")
    assert page.rows("callees") == [
        (400_000, 2, "parse"),
        (200_000, 1, "walk"),
        (160_000, 1, "key"),
    ]
    assert page.evaluate("document.activeElement.tagName") == "TR"


def test_a_traces_table_has_each_longest_call_and_leads_to_it(pyweft, page):
    capture, _ = costly_trace()
    slow = Call(function("small"), 2 * MS, 2 * MS + 70 * US)
    capture.calls(Call(function("endless"), MS, 3 * MS, [slow], ending="unfinished")).save(pyweft)
    page.open()
    page.click("table-tab")
    longest = {row["name"]: row.get("max_ns") or 0 for row in page.report()["functions"]}
    assert {row[-1]: row[3] for row in page.rows()} == longest
    assert (longest["small"], longest["work"], longest["endless"]) == (70 * US, 360 * US, 0)
    row = [row[-1] for row in page.rows()].index("small")
    page.browser.click(f"{by_id('functions')}.tBodies[0].rows[{row}].cells[3]")
    assert page.time_range() == "--time-range=2000000ns~2070000ns"
    assert page.text("selected").startswith("small")


def test_it_opens_on_own_lines_and_callers_keep_to_the_function(pyweft, page):
    sort, helper = native("sort", EXTENSION), py("helper", 9)
    capture = Synthetic().add([py("main", 3), helper, sort], 30)
    capture.add([py("main", 4), helper, sort], 20).add([py("main", 4), py("helper", 8)], 40)
    capture.add([py("main", 5), sort], 10).save(pyweft)
    page.open()
    lines = json.loads(pyweft.output("explain", "--json"))["lines"]
    totals = page.evaluate(f"[...{by_id('own-lines')}.rows].map(r => parseInt(r.cells[0].title))")
    assert totals == [line["total_ns"] for line in lines] == [50 * MS, 40 * MS, 10 * MS]
    assert ":9 · 100.0% in sort" in page.text("explain")

    page.press(*"/sort", "Enter")
    assert page.tree("callers") == [(1, 50, "helper", 9), (1, 10, "main", 5)]
    page.evaluate(f"{by_id('callers')}.tBodies[0].rows[0].focus()")
    page.press("ArrowRight")
    assert page.tree("callers")[1:3] == [(2, 30, "main", 3), (2, 20, "main", 4)]


def test_long_names_can_be_told_apart_and_read_whole(pyweft, page):
    arguments = ", ".join(f"std::vector<Cell<double, {n}>>" for n in range(12))
    names = [f"mesh::Solver<{arguments}>::{method}" for method in ("assemble", "factorise")]
    capture = Synthetic()
    for name in names:
        capture.add([py("main"), native(name, EXTENSION)], 5)
    capture.save(pyweft)
    page.open()
    page.click("table-tab")
    shown = page.text("functions")
    assert "::assemble" in shown and "::factorise" in shown and arguments not in shown
    page.click_frame(0.7, 2)
    assert page.text("selected").startswith(names[1])
    assert page.text("tooltip").startswith(names[1])
    selected = by_id("selected")
    assert page.evaluate(f"{selected}.scrollWidth <= {selected}.clientWidth")


def test_the_first_click_after_typing_a_pattern_counts(pyweft, page):
    small_program().save(pyweft)
    page.open()
    page.click("table-tab")
    page.click("hide")
    page.press(*"parse")
    row = [row[-1] for row in page.rows()].index("crc")
    page.browser.click(f"{by_id('functions')}.tBodies[0].rows[{row}]")
    assert page.text("selected").startswith("crc")
    page.assert_as_reported("--hide", "parse")


def test_a_finding_leads_to_its_line(pyweft, page):
    capture = Synthetic().add([py("main", 3), py("compute", 20)], 600)
    capture.add([py("main", 4), py("fill", 31), native("sched_yield", LIBC)], 400).save(pyweft)
    page.open()
    (finding,) = json.loads(pyweft.output("explain", "--json"))["findings"]
    assert page.text("findings").startswith(finding["text"])
    assert page.text("selected").startswith("compute")
    page.browser.click(f"{by_id('findings')}.querySelector('button')")
    page.click("source-tab")
    assert page.text("selected").startswith("fill")
    current = f"{by_id('source')}.querySelector('[aria-current]')"
    assert page.evaluate(f"{current}.cells[2].innerText") == "31"
