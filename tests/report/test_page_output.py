"""How the page shows a diff, and what a failed program printed."""

import random

import pytest
from reporting import cell, diverged, report_of

from lanes.core.observation import Ending
from lanes.report.model import Evidence, Side, Stream

LONG = b",".join(b"%d" % number for number in range(900))
BINARY = bytes(range(256)) * 8
COUNTING = b"".join(b"ok %d\n" % number for number in range(2000))


def stream(data, tail=2000):
    return Stream(len(data), "0", data[:1000], tail=data[max(1000, len(data) - tail) :])


@pytest.mark.parametrize(
    ("expected", "actual", "marks"),
    [
        (b"a\n", b"a  \n", ["··"]),
        (b"a\n", b"a\r\n", ["\\r"]),
        (b"a\n", b"a", ["↵"]),
        (b"a b", "a\u00a0b".encode(), ["·", "\\u{a0}"]),
        (b"a", "\ufeffa".encode(), ["\\u{feff}"]),
        (b"\xfe", b"\xff", ["\\xfe", "\\xff"]),
        (
            b"".join(b"%d\n" % n for n in range(900)),
            b"".join(b"%d\n" % n for n in range(900) if n != 5),
            ["5↵"],
        ),
    ],
    ids=["spaces", "crlf", "newline", "nbsp", "bom", "bytes", "a missing line in an excerpt"],
)
def test_a_diff_marks_just_what_differs_and_makes_it_visible(page, expected, actual, marks):
    page.open(report_of(diverged(expected, actual)))
    assert page.texts("#detail mark") == marks


@pytest.mark.parametrize(
    ("expected", "actual", "marks"),
    [
        (LONG, LONG[:1500] + b"XY" + LONG[1500:], ["XY"]),
        (LONG[:1500] + b"XY" + LONG[1500:], LONG, ["XY"]),
        (LONG, LONG[:9] + b"XY" + LONG[9:500] + b"Z" + LONG[501:], [LONG[500:501].decode(), "XY", "Z"]),
        ("é".encode() * 2000, "é".encode() * 500 + b"X" + "é".encode() * 1500, ["X"]),
        (b"one end\n", b"one more line end\n", ["more·line·"]),
    ],
    ids=["inserted", "removed", "two changes", "cut inside a letter", "words"],
)
def test_an_insertion_leaves_the_rest_of_a_line_unmarked(page, expected, actual, marks):
    page.open(report_of(diverged(expected, actual)))
    assert page.texts("#detail mark") == marks
    assert len(page.text("#detail td.actual:not(.gutter)")) < 300  # so that the marks are easy to find


def test_an_insertion_leaves_the_rest_of_a_hex_dump_unmarked(page):
    page.open(report_of(diverged(BINARY, BINARY[:700] + b"XY" + BINARY[700:])))
    assert page.texts("#detail mark") == ["58", "59", "X", "Y"]


def test_a_diff_loses_no_letter_and_marks_every_difference(page):
    chance = random.Random(0)
    lines = [tuple("".join(chance.choices("abc", k=chance.randint(1, 30))) for _ in "ab") for _ in range(25)]
    lines = [pair for pair in lines if pair[0] != pair[1]]
    results = (diverged(a.encode(), b.encode(), case=a, signature=f"{a} {b}") for a, b in lines)
    page.open(report_of(*results))
    page.unfold()
    sides = [f"#failures td.{side}:not(.gutter)" for side in ("expected", "actual")]
    assert list(zip(*map(page.texts, sides), strict=True)) == lines
    page.run("document.querySelectorAll('mark').forEach(mark => mark.remove())")
    assert page.texts(sides[0]) == page.texts(sides[1])


@pytest.mark.parametrize("width", [360, 390, 768, 830])
def test_both_sides_of_a_hex_diff_are_in_sight(page, width):
    page.open(report_of(diverged(BINARY[:64], BINARY[:20] + b"\xff" + BINARY[21:64])), width=width)
    assert page.cut_off == []
    halves = [page.find(f"#detail td.{side}:not(.gutter)") for side in ("expected", "actual")]
    assert [half.text.split()[4] for half in halves] == ["14", "ff"]
    assert all(half.rect["x"] + half.rect["width"] < width and half.rect["height"] < 30 for half in halves)


@pytest.mark.parametrize(
    ("verdict", "role", "ending"),
    [
        ("diverged", "binary", Ending("exit", 1)),
        ("crashed", "binary", Ending("signal", detail="SIGSEGV")),
        ("timeout", "binary", Ending("timeout")),
        ("oracle-failed", "oracle", Ending("exit", 1)),
    ],
)
def test_the_end_of_a_failed_programs_output_needs_no_click(page, verdict, role, ending):
    side = Side(
        (), ending, stream(COUNTING + b"FAIL: 2 is not 3\n"), stream(b"panic: why\n" + b"frame\n" * 50)
    )
    page.open(report_of(cell(verdict, evidence=Evidence(**{role: side}))), width=390)
    seen = page.visible("#detail")
    assert all(words in seen for words in (f"What the {role} printed", "FAIL: 2 is not 3", "panic: why"))
    assert ("ok 1900" in seen, page.cut_off) == (False, [])
    page.click(".printed .more")
    assert "ok 1900" in page.visible("#detail")
    assert "11,907 bytes left out" in page.visible("#detail")


def test_no_output_is_called_none_and_a_start_is_not_called_the_end(page):
    crash = Ending("signal", detail="SIGSEGV")
    page.open(report_of(cell("crashed", evidence=Evidence(Side((), crash, stream(b""), stream(b""))))))
    assert page.visible(".printed").split("\n") == ["What the binary printed", "Nothing."]
    page.open(report_of(cell("crashed", evidence=Evidence(Side((), crash, stream(COUNTING, tail=0))))))
    assert page.visible(".printed p") == "stdout: 14,890 bytes, the first 1,000 shown"


def test_what_the_log_shows_is_not_shown_again(page):
    side = Side((), Ending("exit", 1), stream(b"progress\n"), stream("échec\n".encode()))
    page.open(report_of(cell("diverged", evidence=Evidence(side, log="échec"))))
    assert [page.visible("#detail").count(word) for word in ("échec", "progress")] == [1, 1]
