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
    page.search(query)
    assert (page.text("#shown"), page.chosen) == ("1 of 4 cells in 1 case.", at(cases[0], "release"))


def many_failures():
    results = (cell("crashed", f"{n}.c", signature=f"crashed:{n // 60}", seconds=1.0) for n in range(100))
    return report_of(*results)


def opened(page):
    return page.texts("#failures details[open] .members"), len(page.texts("#failures li"))


def test_back_keeps_an_opened_list_open_and_returns_to_its_link(page):
    page.open(many_failures())
    page.click("#time summary")
    page.click("#failures summary")
    page.until(lambda: page.texts("#failures li"))
    page.click("#failures details .more")
    before = opened(page)
    assert before == (["60 cells in 0.c, 1.c, 2.c and 57 more"], 60)
    link = "#failures li:nth-child(50) a"
    page.click(link)
    assert (page.chosen[0], page.in_sight("#detail .name"), page.in_sight(link)) == ("49.c", True, False)
    page.browser.back()
    page.until(lambda: page.chosen[0] == "0.c" and page.in_sight(link))
    assert (opened(page), page.texts("#time details[open] summary")) == (before, ["The slowest cells"])
    page.browser.get("about:blank")
    page.browser.back()
    page.browser.refresh()
    assert opened(page) == before


def test_a_search_keeps_a_list_open_and_a_closed_one_closed(page):
    page.open(many_failures())
    page.click("#failures summary")
    page.until(lambda: page.texts("#failures li"))
    page.search("9.c")
    assert opened(page) == (["6 cells in 9.c, 19.c, 29.c and 3 more"], 6)
    page.click("#failures summary")
    page.until(lambda: page.run("return history.state.memory.every(([, open]) => !open)"))
    page.search("")
    assert opened(page) == ([], 0)


@pytest.mark.parametrize("width", [1280, 390])
def test_a_link_pasted_into_an_open_tab_scrolls_to_its_cell(page, width):
    page.open(many_failures(), width=width, height=500)
    url = page.browser.current_url
    for address in ("#case=70.c", "#case=7.c", None):  # the last is that of the cell that is chosen
        page.run("scrollTo(0, document.body.scrollHeight)")
        assert not page.in_sight("#detail .name")
        page.browser.get(url + (address or page.address))
        page.until(lambda: page.in_sight("#detail .name"))
        assert page.chosen[0] == (address or "#case=7.c").removeprefix("#case=")
