"""Before against after in the page."""

from support.blocks import leaky_program
from support.page import by_id
from support.synthetic import MS, Synthetic, costly_trace, py, small_trace


def program(folder, **milliseconds):
    capture = Synthetic()
    main = py("main", file=f"/nonexistent/{folder}/app.py")
    for number, (name, count) in enumerate(milliseconds.items()):
        stack = capture.stack([main, main._replace(name=name, first_line=10 + number)])
        for _ in range(count):
            capture.add(stack)
    return capture


def changes(page):
    """Each row's name, its changes of self and total time, and whether the first is noise."""
    cells = "r => [r.lastChild.children[1].textContent, parseInt(r.cells[1].title), "
    cells += "parseInt(r.cells[3].title), r.cells[1].innerText.startsWith('~')]"
    return page.evaluate(f"[...{by_id('functions')}.tBodies[0].rows].map({cells})")


def assert_changes_as_reported(page, *flags):
    rows = page.report("--diff", "before.weft", *flags)["functions"]
    assert sorted(changes(page)) == sorted(
        [
            row["name"],
            row["self_change_ns"],
            row["total_change_ns"],
            bool(row["self_change_ns"] and row.get("self_within_noise")),
        ]
        for row in rows
    )


def test_changes_are_those_of_report(pyweft, page):
    program("old", parse=600, walk=300, gone=100).write(pyweft.directory / "before.weft")
    program("new", parse=100, walk=310, added=190).save(pyweft)
    page.open("--diff", "before.weft")
    assert page.text("change") == "In all, 1.00 s before and 600 ms after (-40.0%)."
    assert changes(page) == [
        ["parse", -500 * MS, -500 * MS, False],
        ["added", 190 * MS, 190 * MS, False],
        ["gone", -100 * MS, -100 * MS, False],
        ["walk", 10 * MS, 10 * MS, True],
        ["main", 0, -400 * MS, False],
    ]
    assert [page.tint(share, 2) for share in (0.3, 0.47, 0.9)] == ["much-more", "much-less", "same"]
    page.set(hide="parse")
    assert_changes_as_reported(page, "--hide", "parse")
    page.select(0.2, 0.5)
    assert "only for all time" in page.text("change")
    page.assert_as_reported("--hide", "parse", page.time_range())

    page.load(pyweft.directory / "profile.html", "#side=before")
    assert page.text("facts").startswith("1.00 s of CPU time")
    assert_changes_as_reported(page)
    assert page.tint(0.09, 2) == "much-less"
    page.click_frame(0.05, 2)
    assert page.text("tooltip").splitlines()[2] == "100 ms before and 0 ns after (-100.0%)"

    pyweft.output("export", "--diff", "before.weft", "--normalize", "-o", "scaled.html")
    page.load(pyweft.directory / "scaled.html")
    assert_changes_as_reported(page, "--normalize")


def test_traces_and_memory_are_compared_too(pyweft, page):
    small_trace().write(pyweft.directory / "before.weft")
    costly_trace()[0].save(pyweft)
    page.open("--diff", "before.weft")
    assert_changes_as_reported(page)

    leaky_program().write(pyweft.directory / "before.weft")
    leaky_program().save(pyweft)
    page.open("--diff", "before.weft", "--mode", "live")
    assert {tuple(row[1:3]) for row in changes(page)} == {(0, 0)}
    assert page.tint(0.99, 1) == "same"
