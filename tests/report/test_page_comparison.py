"""A comparison with a base, on the page."""

import re

import pytest
from reporting import HOSTILE, TRIPLE, cell, report_of, run_of
from selenium.webdriver import ActionChains

from lanes.config.options import Options
from lanes.report.comparison import BaseComparison, BehaviourChange, CellFigures, Figure, MeanFigures
from lanes.report.model import Report
from lanes.report.overview import Headline, Listing

ARM = "aarch64-linux-musl"


def timed(answer, ratio, spread=1.03, measure="run time", **fields):
    return Figure(
        measure, answer, "seconds", 0.115, 0.115 * ratio, ratio, ratio / spread, ratio * spread, 9, **fields
    )


def measured(case, *figures, target=TRIPLE):
    return CellFigures(target, "corpus", case, "release", figures)


def change(kind, case, before, after):
    return BehaviourChange(kind, TRIPLE, "corpus", case, "release", before, after)


def compared(cells=(), changes=(), means=(), base="main"):
    results = [cell(case=one.case, target=one.target) for one in cells]
    results += [cell(one.after, one.case) for one in changes if one.after]
    return report_of(
        *results, comparison=BaseComparison(base, 0.1, tuple(changes), tuple(cells), tuple(means))
    )


REPORT = compared(
    [
        measured("twin.c", Figure("run time", "identical", "seconds")),
        measured("tiny.c", timed("too short to time", 7)),
        measured("same.c", timed("same", 1.01)),
        measured("fast.c", timed("better", 0.5)),
        measured("noisy.c", timed("too noisy to tell", 1.3, spread=2)),
        measured("qemu.c", timed("worse", 4, emulated=True), target=ARM),
        measured("big.c", Figure("size", "worse", "bytes", 16384, 24576, 1.5, 1.5, 1.5)),
        measured("slow.c", timed("worse", 2.565)),
    ],
    [
        change("fixed", "mended.c", "crashed", "pass"),
        change("disappeared", "gone.c", "pass", ""),
        change("regressed", "broke.c", "pass", "diverged"),
    ],
    [MeanFigures(TRIPLE, "release", 7, (timed("same", 1.02, measure="compile time"), timed("worse", 1.2)))],
)
WORST_FIRST = ["slow.c", "big.c", "qemu.c", "noisy.c", "fast.c", "same.c", "tiny.c", "twin.c"]


def large():
    def figures(number):
        ratio = 1 + (number % 101 - 50) / 1000
        slow = timed("worse", 1.2) if number == 4321 else timed("same", ratio)
        size = Figure("size", "same", "bytes", 9000, 9000 * ratio, ratio, ratio, ratio)
        memory = Figure("peak memory", "same", "bytes", 2e6, 2e6 * ratio, ratio, ratio - 0.01, ratio + 0.01)
        return slow, timed("same", ratio, measure="compile time"), size, memory

    return compared([measured(f"{number}.c", *figures(number)) for number in range(5000)])


def cases(page):
    return page.texts("#figures a")


def row(page, case):
    return page.texts(f"#figures tbody tr:nth-child({cases(page).index(case) + 1}) td")[1:]


def sort_by(page, column):
    page.click(f"#figures th[data-column={column}] button")


def test_behaviour_leads_and_the_worst_comes_first(page):
    page.open(REPORT)
    assert page.texts("nav a")[:2] == ["Comparison", "Cases"]
    assert (page.text("#comparison h2"), page.text("#tolerance")) == ("Compared with main", "10%")
    assert page.texts("#changes td:first-child") == ["regressed", "disappeared", "fixed"]
    assert page.texts("#changes td:last-child")[:2] == ["✓ pass → ✕ diverged", "✓ pass → absent"]
    assert page.find("#changes").rect["y"] < page.find("#figures").rect["y"]
    assert cases(page) == WORST_FIRST
    assert page.texts("#means td[data-column=ratio] b") == ["1.20×", "1.02×"]


def test_each_answer_reads_as_what_it_is(page):
    page.open(REPORT)
    assert row(page, "slow.c") == ["run time", "115 ms", "295 ms", "2.56× 2.49 to 2.64", "", "worse"]
    assert row(page, "big.c") == ["size", "16.0 KiB", "24.0 KiB", "1.50× exact", "", "worse"]
    assert row(page, "noisy.c")[3:] == ["1.30× 0.65 to 2.60", "", "too noisy to tell"]
    assert row(page, "tiny.c")[3:] == ["", "", "too short to time"]
    assert row(page, "twin.c") == ["run time", "", "", "", "", "identical"]
    assert row(page, "qemu.c")[-1] == "worse emulated: fails nothing"
    assert len(page.texts("#figures .badge.failed")) == 2
    assert "1 worse, 1 worse (emulated), 1 too noisy to tell" in page.text("#plots figcaption")


def test_a_heading_sorts_both_ways_and_back_keeps_the_order(page):
    page.open(REPORT)
    by_ratio = ["qemu.c", "slow.c", "big.c", "noisy.c", "same.c", "fast.c"]
    sort_by(page, "name")
    assert cases(page) == sorted(WORST_FIRST)
    sort_by(page, "ratio")
    assert cases(page) == [*by_ratio, "tiny.c", "twin.c"]
    sort_by(page, "ratio")
    assert cases(page) == [*reversed(by_ratio), "tiny.c", "twin.c"]
    assert page.texts("#figures th[aria-sort=ascending]") == ["Ratio"]
    page.click("#figures a")
    assert (page.chosen[0], page.text("#detail td[data-column=answer]")) == ("fast.c", "better")
    page.browser.back()
    page.until(lambda: page.chosen[0] != "fast.c")
    assert cases(page)[0] == "fast.c"


def test_the_plot_puts_each_interval_where_its_numbers_say(page):
    page.open(REPORT)

    def span(case, mark):
        path = page.find(f"#figures tbody tr:nth-child({WORST_FIRST.index(case) + 1}) .{mark}")
        across = [float(x) for x in re.findall(r"[ML]([\d.]+) ", path.get_dom_attribute("d"))]
        return min(across), max(across)

    left, right = span("slow.c", "band")
    assert (
        right < span("slow.c", "intervals")[0] < span("slow.c", "ratios")[0] < span("slow.c", "intervals")[1]
    )
    assert span("fast.c", "intervals")[1] < left < span("same.c", "intervals")[0]
    assert span("noisy.c", "intervals")[0] < left < right < span("noisy.c", "intervals")[1]
    assert len(page.texts("#figures svg")) == 6  # none where there is no ratio


def test_the_search_and_the_buttons_narrow_the_figures(page):
    page.open(REPORT)
    page.search("too noisy")
    assert (cases(page), page.rows, page.text("#changes")) == (["noisy.c"], ["noisy.c"], "No change matches.")
    page.search("")
    page.click("button[value=worse]")
    assert page.texts("#measures button") == ["run time 2", "compile time 0", "size 1"]
    page.click("button[value='run time']")
    page.click(f"button[value='{ARM}']")
    page.browser.refresh()
    assert (cases(page), page.texts("#means tbody tr")) == (["qemu.c"], [])


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_it_fits_a_phone_and_still_sorts(page, scheme):
    page.open(REPORT, width=390, scheme=scheme)
    sort_by(page, "ratio")
    page.click("#figures a")
    assert (page.chosen[0], page.cut_off) == ("qemu.c", [])


def test_5000_cells_make_few_elements_and_a_dot_opens_its_cell(page):
    page.open(large(), width=390)
    assert (cases(page)[0], page.cut_off) == ("4321.c", [])
    assert len(page.texts("*")) < 1500
    assert page.find("#plots .neutral .ratios").get_dom_attribute("d").count("M") == 4999
    plot = page.find("#plots svg")
    page.run("arguments[0].scrollIntoView({block: 'center'})", plot)
    corner = (2 - plot.rect["width"] // 2, 8 - plot.rect["height"] // 2)
    ActionChains(page.browser).move_to_element_with_offset(plot, *corner).click().perform()
    assert page.chosen[0] == "4321.c"


def test_odd_figures_and_names_break_nothing(page):
    unbounded = Figure("run time", "too noisy to tell", "instructions", 5e9, 6e9, 1.2, 0, float("inf"))
    nothing = Figure("size", "better", "bytes", 10, 0, 0.0, 0.0, 0.0)
    page.open(
        compared([measured(HOSTILE, unbounded, nothing)], [change(HOSTILE, "a.c", HOSTILE, "")], base=HOSTILE)
    )
    assert page.texts("#figures td[data-column=ratio]")[0] == "1.20× 0.00 to ∞"
    assert page.texts("#figures td[data-column=base]") == ["5.00 G instr.", "10 B"]
    assert not page.texts("img")
    assert page.text("#comparison").replace("\n", "").isprintable()


def test_it_says_when_there_is_nothing_and_is_absent_from_a_lanes_page(page):
    page.open(report_of(cell(), comparison=BaseComparison("main", 0.1)))
    assert "No cell's behaviour changed.\nSpeed and size\nNothing was measured." in page.visible(
        "#comparison"
    )
    page.open(report_of(cell(), comparison=BaseComparison("main", 0.1), interrupted=True))
    assert page.visible("#changes") == "No change was seen, but the run is incomplete."
    page.open(report_of(cell()))
    assert not page.find("#comparison").is_displayed()


@pytest.mark.parametrize(("emulated", "answer"), [(False, "Worse than main"), (True, "Passed")])
def test_a_slower_cell_is_no_pass_unless_it_is_emulated(page, emulated, answer):
    means = [MeanFigures(TRIPLE, "release", 1, (timed("same", 1.01),))]
    page.open(compared([measured("a.c", timed("worse", 2, emulated=emulated))], means=means))
    assert page.text("h1") == answer
    assert page.find("#figures").rect["y"] < page.find("#means").rect["y"]


def test_a_ratio_without_an_interval_does_not_look_exact(page):
    page.open(compared([measured("a.c", Figure("run time", "too noisy to tell", "seconds", 1, 2, 2))]))
    assert row(page, "a.c")[3] == "2.00× no interval"
    assert len(page.texts("#figures .unsure")) == len(page.texts("#plots .unsure")) == 1


def test_the_headlines_tables_follow_the_section_that_they_repeat(page):
    listing = Listing("Measures that got worse", ("cell",), (("slow.c",),))
    page.open(REPORT, Headline("Compared with main", "Worse", False, listings=(listing,)))
    assert page.visible("#comparison + #listings") == "Measures that got worse1 row"


def test_merged_runs_keep_their_figures_apart(page):
    runs = [
        run_of(
            options=Options(lane), comparison=BaseComparison("main", 0.1, cells=(measured("a.c", figure),))
        )
        for lane, figure in (("plain", timed("same", 1)), ("linux", timed("worse", 2)))
    ]
    page.open(Report(runs=runs, results=[cell(), cell(lane="linux")]))
    page.click("#figures a")
    assert page.chosen == ("a.c", f"linux · {TRIPLE} · release")
    assert page.texts("#detail td[data-column=answer]") == ["worse"]
