"""The page on a phone's screen."""

import pytest
from msgspec.structs import replace
from reporting import cell, diverged, report_of

PHONE = {"width": 390, "height": 664}
TARGETS = [f"{arch}-linux-musl" for arch in ("aarch64", "arm", "riscv64", "s390x", "x86", "x86_64")]
NAME = "corpus/strings/formatting/long_lines.c"
ESSENTIALS = ("#detail .name", "#detail h3 .badge", "#detail td.expected mark", "#detail td.actual mark")


def long_failures(reason="stdout differs"):
    same = (b"the same on both sides, " * 7 + b"\n") * 5
    failure = diverged(same + b"1\n" + b"left\n" * 99, same + b"2\n" + b"right\n" * 99)
    cases = [NAME, *(f"{number}.c" for number in range(20))]
    return report_of(
        *(replace(failure, case=case, target=target, reason=reason) for case in cases for target in TARGETS)
    )


@pytest.mark.parametrize("tapped", [".body .cell", ".body .label"])
def test_a_tap_shows_the_name_the_verdict_and_the_first_difference(page, tapped):
    page.open(long_failures(), **PHONE)
    assert not any(map(page.in_sight, ESSENTIALS[2:]))
    page.click(tapped)
    assert all(map(page.in_sight, ESSENTIALS))
    assert page.text("#detail .name") == NAME
    page.browser.back()
    page.until(lambda: page.in_sight(tapped))


@pytest.mark.parametrize(
    "reason", ["stdout differs", "stdout differs\n" + "and more\n" * 40], ids=["short", "long"]
)
def test_a_link_shows_them_too(page, reason):
    page.open(long_failures(reason), address=f"#case={NAME}&target={TARGETS[3]}", **PHONE)
    assert all(map(page.in_sight, ESSENTIALS))
    assert page.cut_off == []


def test_a_click_on_a_wide_screen_leaves_the_page_where_it_is(page):
    page.open(long_failures())
    page.click(".body .cell")
    assert page.run("return scrollY") == 0


def test_each_way_to_fail_has_its_own_look(page):
    verdicts = ("crashed", "timeout", "diverged", "sanitizer", "build-failed", "pass")
    results = (cell(verdict, target=target) for verdict, target in zip(verdicts, TARGETS, strict=True))
    page.open(report_of(*results), **PHONE)
    looks = [one.text for one in page.browser.find_elements("css selector", ".cell")]
    assert looks == ["↯", "◷", "✕", "△", "⊘", "✓"]
    assert page.texts("#verdicts span")[:2] == ["↯ crashed", "◷ timeout"]  # the legend
