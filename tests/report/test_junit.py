"""junit.xml, as CI systems read it."""

from xml.etree import ElementTree

from hypothesis import example, given
from hypothesis import strategies as st
from reporting import HOSTILE, MARKUP, cell, diverged, everywhere, report_of

from lanes.core.terminal_text import one_line
from lanes.report.junit import junit
from lanes.report.overview import overview_of


def parsed(report, headline=None):
    return ElementTree.fromstring(junit(report, overview_of(report, headline)))


def test_each_cell_is_a_test_and_the_totals_add_up():
    root = parsed(
        report_of(
            cell(seconds=1.5),
            cell("xfail", "b.c", expected="Known.", reason="stdout differs"),
            cell("error", "c.c", reason="The pipe broke."),
            diverged(b"1\n", b"2\n", mode="dev"),
        )
    )
    totals = {"tests": "4", "failures": "1", "errors": "1", "skipped": "1"}
    assert totals.items() <= root.attrib.items()
    assert totals.items() <= root.find("testsuite").attrib.items()
    cases = {case.get("name"): case for case in root.iter("testcase")}
    assert {case.get("classname") for case in cases.values()} == {"plain.x86_64-linux-gnu_2_36/corpus"}
    assert (len(cases["a.c [release]"]), cases["a.c [release]"].get("time")) == (0, "1.500")
    assert cases["b.c [release]"].find("skipped").get("message") == "xfail: Known."
    assert cases["c.c [release]"].find("error").get("message") == "error: The pipe broke."
    body = cases["a.c [dev]"].find("failure").text
    assert "- 1\\n\n+ 2\\n\n" in body
    assert "rerun: crosslane lane plain" in body


def test_a_reader_that_keeps_the_first_of_a_name_keeps_the_failure():
    first, second = parsed(report_of(cell(), cell("crashed"))).iter("testcase")
    assert (len(first), len(second)) == (1, 0)


def test_problems_are_a_test_of_their_own():
    root = parsed(report_of(cell(), problems=("The compiler changed.\nRun again.",)))
    assert (root.get("tests"), root.get("errors")) == ("2", "1")
    assert root.find(".//error").text == "The compiler changed.\nRun again."


@given(st.text(min_size=1))
@example(HOSTILE)
def test_any_text_stays_text(text):
    root = parsed(*everywhere(text))
    assert {node.tag for node in root.iter()} <= {
        "testsuites",
        "testsuite",
        "testcase",
        "failure",
        "error",
        "skipped",
    }
    assert one_line(f"{text} [{text}]") in {case.get("name") for case in root.iter("testcase")}


@given(st.binary(), st.binary())
@example(MARKUP.encode(), bytes(range(256)))
def test_any_output_stays_text(expected, actual):
    assert "\n+ " in parsed(report_of(diverged(b"a" + expected, b"b" + actual))).find(".//failure").text


def test_evidence_gives_way_before_the_file_is_too_large_to_read():
    reason = "\n".join(["x" * 1000] * 14)
    report = report_of(*(cell("refused", f"{number}.c", reason=reason) for number in range(3000)))
    data = junit(report, overview_of(report))
    assert len(data) < 6_000_000
    assert len(ElementTree.fromstring(data).findall(".//failure[@message]")) == 3000
