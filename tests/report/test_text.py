"""A failure as plain text."""

import re
import shlex

import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from reporting import HOSTILE, cell, diverged, run_of

from lanes.report.model import Evidence
from lanes.report.text import diff_lines, explanation, rerun_command


def diff(expected, actual):
    return list(diff_lines(diverged(expected, actual).evidence.difference))


@pytest.mark.parametrize(
    ("expected", "actual", "lines"),
    [
        (b"a", b"a  ", ["- a", r"+ a\x20\x20"]),
        (b"a\n", b"a\r\n", [r"- a\n", r"+ a\r\n"]),
        (b"\xfe", b"\xff", [r"- \xfe", r"+ \xff"]),
        (b"1\n2\n3\n4\n", b"1\n3\n4\n", [r"  1\n", r"- 2\n", r"  3\n"]),
        (b"1\n", b"1\n2\n", [r"  1\n", "- (nothing more)", r"+ 2\n"]),
        (b"", b"1\n2\n3\n4\n", ["- (nothing more)", r"+ 1\n", r"+ 2\n", r"+ 3\n", r"+ 4\n"]),
        (b"0\n0\n0\n", b"1\n0\n0\n", [r"- 0\n", r"+ 1\n", r"  0\n"]),
        (
            b"a\n1\n2\n3\n4\nb\n",
            b"A\n1\n2\n3\n4\nB\n",
            [r"- a\n", r"+ A\n", r"  1\n", "  ...", r"  4\n", r"- b\n", r"+ B\n"],
        ),
        (("€" * 90 + "a").encode(), ("€" * 90 + "b").encode(), [f"- ...{'€' * 17}a", f"+ ...{'€' * 17}b"]),
    ],
)
def test_a_diff_hides_nothing(expected, actual, lines):
    assert diff(expected, actual) == lines


def numbered(word, count):
    return "".join(f"{word} {number}\n" for number in range(count)).encode()


def test_every_line_of_a_long_change_is_shown():
    lines = diff(numbered("old", 40), numbered("new", 40))
    assert lines == [rf"{side} {number}\n" for side in ("- old", "+ new") for number in range(40)]


def test_the_end_of_an_excerpt_is_not_taken_for_a_change():
    same = numbered("line", 500)
    assert diff(b"lost\n" + same, same) == [r"- lost\n", r"  line 0\n", "  (the rest is not shown)"]
    *lines, last = diff(numbered("older", 500), numbered("newer", 500))
    assert all(line.endswith(r"\n") for line in lines)
    assert last == "  (the rest is not shown)"


@pytest.mark.parametrize(
    ("verdict", "reason", "opening"),
    [
        ("refused", "error: no goto", []),
        ("oracle-failed", "nothing to compare with: error: no goto", ["nothing to compare with"]),
        ("build-failed", "it exited 0, but crashed: error: no goto", ["it exited 0, but crashed"]),
        ("refused", "error: another", ["error: another"]),
    ],
)
def test_a_builds_first_error_is_printed_once(verdict, reason, opening):
    result = cell(verdict, reason=reason, evidence=Evidence(log="a.c:3: error: no goto\n"))
    assert list(explanation(result)) == [*opening, "| a.c:3: error: no goto"]


def test_an_error_that_is_cut_from_the_log_stays_the_reason():
    log = "noise\n" * 30 + "a.c:3: error: no goto\n" + "noise\n" * 30
    lines = explanation(cell("refused", reason="error: no goto", evidence=Evidence(log=log)))
    assert [line for line in lines if "goto" in line] == ["error: no goto"]


@given(st.binary(max_size=300), st.binary(), st.binary())
def test_different_bytes_never_look_alike(shared, expected, actual):
    if expected != actual:
        lines = diff(shared + expected, shared + actual)
        assert all(line.isprintable() for line in lines)
        ours, theirs = ([line[2:].rstrip() for line in lines if line[0] == sign] for sign in "-+")
        assert ours != theirs


def test_letters_that_look_alike_are_told_apart_by_their_bytes():
    assert "(- expected: 0x61, + actual: 0xd0)" in explanation(diverged(b"a", "\u0430".encode()))


@given(st.text(min_size=1))
@example(HOSTILE)
def test_the_rerun_command_selects_the_case_alone(case):
    command = rerun_command(run_of(), cell(case=case))
    assert command.isprintable()
    pattern = shlex.split(command)[-1]
    assert re.search(pattern, case)
    assert not re.search(pattern, f"{case}x")
