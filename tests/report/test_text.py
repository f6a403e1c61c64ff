"""A failure as plain text."""

import re
import shlex

import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from reporting import HOSTILE, cell, diverged, run_of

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
        (b"", b"1\n2\n3\n4\n", ["- (nothing more)", r"+ 1\n", r"+ 2\n", r"+ 3\n", "+ (more lines)"]),
        (("€" * 90 + "a").encode(), ("€" * 90 + "b").encode(), [f"- ...{'€' * 17}a", f"+ ...{'€' * 17}b"]),
    ],
)
def test_a_diff_is_short_and_hides_nothing(expected, actual, lines):
    assert diff(expected, actual) == lines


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
