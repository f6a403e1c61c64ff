"""The page's search, and the buttons that narrow it."""

import pytest
from reporting import HOSTILE, cell, diverged, report_of

from lanes.core.observation import Ending, SanitizerReport
from lanes.judge.votes import Vote
from lanes.report.model import Evidence, RuleRecord, Side, Stream


def printed(case, head, tail=b"", **side):
    stream = Stream(len(head) + len(tail) + (5000 if tail else 0), "", head, tail=tail)
    return cell("crashed", case, evidence=Evidence(Side(stderr=stream, **side)))


def counts(page, group):
    return [text.lstrip("✓✕↯◷ ") for text in page.texts(f"{group} button")]


def test_it_finds_whatever_the_details_show(page):
    report = report_of(
        cell("build-failed", "log.c", evidence=Evidence(log="x.c:3: internal compiler error: in fold")),
        printed("head.c", "Größe überschritten\n".encode()),
        printed("tail.c", b"start\n", b"thread panicked\n"),
        printed("ending.c", b"\x1b[1mbold", ending=Ending("signal", detail="SIGBUS")),
        diverged(b"apples \n", b"oranges\n", case="diff.c"),
        cell(
            "sanitizer", "asan.c", evidence=Evidence(sanitizer=SanitizerReport("leak", ("grow v.c:9",), ""))
        ),
        cell("diverged", "vote.c", evidence=Evidence(votes=(Vote("duktape", "duk", "binary"),))),
        cell("pass", "rule.c", normalized=("pids",)),
        cell("timeout", "symptom.c", symptom="spins forever"),
        rules=(RuleRecord("corpus", "pids", "Process ids differ."),),
    )
    page.open(report)
    for query, cases in {
        '"Internal compiler error"': ["log.c"],
        "GRÖßE": ["head.c"],
        "thread panicked": ["tail.c"],
        "signal SIGBUS": ["ending.c"],
        r"\x1b[1mbold": ["ending.c"],
        "apples·↵": ["diff.c"],
        "oranges": ["diff.c"],
        "grow v.c:9": ["asan.c"],
        "duktape agrees": ["vote.c"],
        "process ids": ["rule.c"],
        "◷ timeout spins": ["symptom.c"],
        "internal panicked": [],
    }.items():
        page.search(query)
        assert page.rows == cases, query


def test_the_compilers_path_does_not_pass_for_a_mode(page):
    evidence = Evidence(Side(build=("target/release/cc",)))
    page.open(report_of(*(cell("crashed", mode=mode, evidence=evidence) for mode in ("dev", "release"))))
    page.search("release")
    assert page.text("#shown") == "1 of 2 cells in 1 case."


def two_targets(other="arm"):
    verdicts = {"io/a.c": ("crashed", "pass"), "io/b.c": ("pass", "pass"), "c.c": ("timeout", "crashed")}
    return report_of(
        *(
            cell(verdict, case, target=target)
            for case, both in verdicts.items()
            for target, verdict in zip((other, "x86"), both, strict=True)
        )
    )


def test_the_counts_follow_the_search_and_the_other_buttons(page):
    page.open(two_targets())
    assert counts(page, "#verdicts") == ["crashed 2", "timeout 1", "pass 3"]
    page.search("io/")
    assert counts(page, "#verdicts") == ["crashed 1", "timeout 0", "pass 3"]
    assert counts(page, "#targets") == ["arm 2", "x86 2"]
    page.click("button[value=pass]")
    assert counts(page, "#verdicts") == ["crashed 1", "timeout 0", "pass 3"]
    assert counts(page, "#targets") == ["arm 1", "x86 2"]
    assert page.text("#partial b") == "1"
    page.search("b.c")
    assert page.text("#partial b") == "0"


@pytest.mark.parametrize("control", ["#targets button:first-child", ".head .target.choice"])
@pytest.mark.parametrize("target", ["arm", f"arm{HOSTILE}"], ids=["plain", "hostile"])
def test_a_click_chooses_a_target_and_another_lets_it_go(page, control, target):
    page.open(two_targets(target))
    page.click(control)
    page.browser.refresh()
    assert "&on=arm" in page.address
    assert page.text("#shown") == "3 of 6 cells in 3 cases."
    assert counts(page, "#verdicts") == ["crashed 1", "timeout 1", "pass 1"]
    assert page.texts(".target.faded b") == ["x86"]
    page.click(control)
    assert page.text("#shown") == "6 cells in 3 cases."


def test_a_target_that_the_report_lacks_hides_nothing(page):
    page.open(two_targets(), address="#on=mips")
    assert page.text("#shown") == "6 cells in 3 cases."
