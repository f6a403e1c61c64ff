"""The page's address, the browser's history, and the search."""

import pytest
from reporting import HOSTILE, TRIPLE, cell, report_of
from selenium.webdriver import Keys

CELLS = [
    cell("crashed" if (case, mode) == ("a.c", "release") else "pass", case, mode=mode)
    for case in ("a.c", "io/b.c", "io/c.c")
    for mode in ("release", "dev")
]
REPORT = report_of(*CELLS)


def at(case, mode):
    return case, f"plain · {TRIPLE} · {mode}"


def click_cell(page, row, column):
    page.click(f".body .row:nth-child({row}) .cell:nth-child({column + 1})")


def state(page):
    return (
        page.chosen,
        page.find("#search").get_property("value"),
        page.texts("[aria-pressed=true] span"),
        page.rows,
    )


def test_the_address_names_the_cell_wherever_it_stands(page):
    page.open(REPORT)
    click_cell(page, 2, 2)
    assert page.address == f"#case=io/b.c&lane=plain&target={TRIPLE}&mode=dev"
    page.open(report_of(cell("timeout", "new.c"), *reversed(CELLS)), address=page.address)
    assert (page.chosen, page.focus) == (at("io/b.c", "dev"), "detail")


def test_back_forward_and_reload_restore_the_cell_the_search_and_the_filter(page):
    page.open(REPORT)
    states = [state(page)]
    for step in (
        lambda: click_cell(page, 3, 1),
        lambda: page.click("button[value=pass]"),
        lambda: page.press("/", "io/ dev"),  # one step back undoes all its letters
        lambda: page.press(Keys.ESCAPE, Keys.UP, Keys.LEFT),
    ):
        step()
        assert state(page) != states[-1]
        states.append(state(page))
    page.click("nav a[href='#runs']")
    page.browser.refresh()
    assert state(page) == states[-1] == (at("io/b.c", "release"), "io/ dev", ["✓ pass"], ["io/b.c", "io/c.c"])
    for earlier in reversed(states[:-1]):
        page.browser.back()
        page.until(lambda earlier=earlier: state(page) == earlier)
    page.browser.forward()
    page.until(lambda: state(page) == states[1])


def test_a_held_key_changes_the_address_when_it_is_released(page):
    page.open(REPORT)
    send = """const [type, repeat] = arguments;
        matrix.dispatchEvent(new KeyboardEvent(type, {key: 'ArrowDown', repeat, bubbles: true}))"""
    for event, repeat, case in (("keydown", False, "b"), ("keydown", True, "b"), ("keyup", False, "c")):
        page.run(send, event, repeat)
        assert page.address.startswith(f"#case=io/{case}.c&")


def test_any_name_and_any_twin_has_an_address_of_its_own(page):
    name = f"é +%2F&mode=x#{HOSTILE}"
    twins = [cell(case=name, suite=suite, reason=f"Twin {number}.") for number, suite in enumerate("aab")]
    page.open(report_of(*twins))
    for number in (1, 2, 0):
        click_cell(page, number + 1, 1)
        page.browser.refresh()
        assert page.text("#detail .reason") == f"Twin {number}."


@pytest.mark.parametrize(
    ("address", "said"),
    [
        ("#case=gone.c&mode=dev", "with case gone.c, mode dev"),
        ("#case=a.c&target=%zz", "with case a.c, target %zz"),
    ],
)
def test_a_link_to_no_cell_says_so_and_shows_no_other(page, address, said):
    page.open(REPORT, address=address)
    assert (page.visible("#detail"), page.texts("#chosen")) == (f"This report has no cell {said}.", [])
    page.press(Keys.ESCAPE, Keys.DOWN)
    assert page.chosen == at("a.c", "release")


def test_an_address_may_be_partial_or_edited(page):
    page.open(REPORT, address="#case=io/c.c&search=a.c&verdict=unknown")
    assert state(page) == (at("io/c.c", "release"), "", [], ["a.c", "io/b.c", "io/c.c"])
    page.run("location.hash = 'search=b.c+dev'")
    page.until(lambda: state(page) == (at("io/b.c", "dev"), "b.c dev", [], ["io/b.c"]))


def test_escape_keeps_the_search_and_goes_to_the_matrix(page):
    page.open(REPORT)
    page.press("/", "io/", Keys.ESCAPE)
    assert (page.focus, *state(page)[1:]) == ("matrix", "io/", [], ["io/b.c", "io/c.c"])


@pytest.mark.parametrize(
    "query",
    [
        "corpus/io/long.sh [release]",
        f"DIVERGED corpus/io/long.sh [release, {TRIPLE}]",
        f"corpus/io/long.sh plain · {TRIPLE} · release",
        "'corpus/io/long.sh': release",
    ],
)
def test_a_cell_can_be_searched_for_as_it_is_printed(page, query):
    cases = ("corpus/io/long.sh", "corpus/io/short.sh")
    page.open(
        report_of(*(cell("diverged", case, mode=mode) for case in cases for mode in ("dev", "release")))
    )
    page.run("search.value = arguments[0]; search.dispatchEvent(new Event('input'))", query)
    assert (page.text("#shown"), page.chosen) == ("1 of 4 cells in 1 case.", at(cases[0], "release"))
