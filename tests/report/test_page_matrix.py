"""The page's matrix, with few targets and with many."""

import pytest
from reporting import TRIPLE, cell, report_of
from selenium.webdriver import Keys

from lanes.report.model import HostRecord, TargetRecord

TARGETS = [
    *(f"{arch}-linux-musl" for arch in ("aarch64", "powerpc64le", "riscv64", "s390x", "x86", "x86_64")),
    *("aarch64-linux-gnu.2.36", "aarch64-macos", "arm-linux-musleabihf", "wasm32-wasi"),
    *(TRIPLE, "x86_64-windows-gnu"),
]
TWO_MODES = ("release", "dev")
# By case: the verdict on the first two targets, and on the rest.
VERDICTS = {
    "fine.c": ("pass", "pass"),
    "everywhere.c": ("oracle-suspect", "crashed"),
    "wherever_it_runs.c": ("crashed", "skipped"),
    "lost_host.c": ("error", "pass"),
    "some.c": ("diverged", "pass"),
}
# The headings and cells that lie outside the matrix's visible part, or whose text is wider than they are.
OUT_OF_SIGHT = """const frame = document.getElementById('matrix').getBoundingClientRect();
return [...document.querySelectorAll('.target, .mode, .cell')]
    .filter(one => one.getBoundingClientRect().right > frame.right || one.scrollWidth > one.clientWidth + 1)
    .map(node => node.textContent)"""


def many_targets(modes=TWO_MODES):
    results = [
        cell(verdicts[number >= 2], case, target=target, mode=mode)
        for case, verdicts in VERDICTS.items()
        for number, target in enumerate(TARGETS)
        for mode in modes
    ]
    hosts = (TargetRecord(target, HostRecord("local", emulation=f"qemu for {target}")) for target in TARGETS)
    return report_of(*results, targets=tuple(hosts))


def test_a_click_on_a_name_chooses_the_worst_cell_of_the_case(page):
    rows = {
        "a.c": {"x": "crashed", "y": "pass", "z": "pass"},
        "b.c": {"y": "error", "z": "timeout"},
        "c.c": {"x": "pass", "y": "diverged"},
        "d.c": {"x": "not-run", "y": "pass", "z": "error"},
        "e.c": {"x": "skipped", "y": "xfail", "z": "pass"},
    }
    page.open(
        report_of(*(cell(verdict, case, mode=mode) for case in rows for mode, verdict in rows[case].items()))
    )
    for case, worst in {
        "b.c": "timeout",
        "c.c": "diverged",
        "d.c": "error",
        "e.c": "xfail",
        "a.c": "crashed",
    }.items():
        page.click(f".label[title='{case}']")
        assert (page.chosen[0], page.text("#detail h3 .badge")[2:]) == (case, worst)
    page.click("button[value=pass]")
    page.click(".label[title='c.c']")
    assert page.text("#detail h3 .badge") == "✕ diverged"


def test_a_place_without_a_cell_says_so(page):
    page.open(report_of(cell(mode="x"), cell(case="b.c", mode="y")))
    page.press(Keys.ESCAPE, Keys.RIGHT)
    assert (
        page.visible("#detail")
        == f"This report has no cell with case a.c, lane plain, target {TRIPLE}, mode y."
    )


def test_cases_that_fail_on_only_some_targets_stand_out(page):
    page.open(many_targets())
    assert page.rows == ["some.c", "everywhere.c", "wherever_it_runs.c", "lost_host.c", "fine.c"]
    assert (page.texts(".body .scope"), page.texts(".scope.some")) == (
        ["2 of 12", "12 of 12", "2 of 2"],
        ["2 of 12"],
    )
    assert page.find(".scope.some").accessible_name == f"Fails on 2 of 12 targets: {TARGETS[0]}, {TARGETS[1]}"
    assert page.text("#problems").endswith("1 case fails on only some targets.")
    assert page.text("#remarks").startswith("12 targets have an emulated host: ")
    assert f"Case fails on{TARGETS[0]}, {TARGETS[1]}Case passes on{TARGETS[2]}" in page.text("#detail")
    page.click("#partial")
    page.browser.refresh()
    assert page.rows == ["some.c"]
    assert page.texts("#failures .members") == [f"4 cells in some.c, on {TARGETS[0]}, {TARGETS[1]}"]


@pytest.mark.parametrize(("width", "modes"), [(1280, TWO_MODES), (800, ("default",)), (390, TWO_MODES)])
def test_a_dozen_targets_fit_the_window_with_their_whole_names(page, width, modes):
    page.open(many_targets(modes), width=width)
    assert page.texts(".target b") == TARGETS
    assert (page.run(OUT_OF_SIGHT), page.cut_off) == ([], [])


def test_the_matrix_says_when_it_has_more_than_fits_and_follows_the_window(page):
    page.open(many_targets("abc"), width=390)
    assert page.run(OUT_OF_SIGHT)
    assert "columns" in page.visible("#beyond")
    page.browser.emulate(width=1280)
    page.until(lambda: not page.text("#beyond") and not page.run(OUT_OF_SIGHT))


@pytest.mark.parametrize("width", [1280, 390])
def test_the_longest_verdicts_are_not_cut_short(page, width):
    page.open(
        report_of(cell("oracle-suspect", mode="release"), cell("oracle-unstable", mode="dev")), width=width
    )
    assert page.visible(".body").split() == ["a.c", "✕", "oracle-suspect", "✕", "oracle-unstable"]
    assert (page.run(OUT_OF_SIGHT), page.cut_off) == ([], [])
