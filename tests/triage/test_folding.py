"""One-line programs in Python, whose compiler loses the sign of a text in `int`."""

from contextlib import suppress
from random import Random

import pytest

from lanes.triage.mutation.folding import folded
from lanes.triage.mutation.printing_line import PrintingLine


def output(program, **library):
    lines = []
    with suppress(Exception):
        exec(program, {"print": lambda *values: lines.append(" ".join(map(str, values)) + "\n"), **library})
    return "".join(lines).encode()


def run(program):
    return output(program), output(program, int=lambda x: abs(int(x)) if isinstance(x, str) else int(x))


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (b"print(int(str(-4)))", b'print(int("-4"))'),
        (b"print(int('-' + '4'))", b'print(int("-4"))'),
        (b"print(len('abc') * int('-4'))", b"print(int('-4'))"),
        (b"print(int('-4'))", b"print(int('-4'))"),
        (b"print(int(' -4_0 '))", b"print(int('-4'))"),
        (b"print(int('-4567'))", b"print(int('-1'))"),
        (b"print('first')\nif 1:\n    print(int('-4'))\n", b"print(int('-4'))\n"),
        (b"a = '-4'\nprint(int(a + ''))", b"a = '-4'\nprint(int(a + ''))"),
    ],
)
def test_only_the_operation_that_fails_is_left(before, after):
    assert folded(before, run, lambda one: len(set(run(one))) == 2) == after


def test_a_number_that_the_parser_misreads_too_is_the_cause():
    def misread(program):
        return output(program), output(program.replace(b"1e30", b"1e29"))

    def fails(program):
        return len(set(misread(program))) == 2

    assert folded(b"print(float('1e30'))", misread, fails) == b"print(1e30)"


@pytest.mark.parametrize(
    ("program", "is_one"),
    [
        (b"print(f(1)\n);\n", True),
        (b"a = 1\nprint(a)", False),
        (b"print(1)\nprint(2)", False),
        (b"f(1)\nb", False),
    ],
)
def test_a_line_may_break_only_at_its_outer_brackets(program, is_one):
    assert bool(PrintingLine.of(program)) == is_one


def test_the_parts_of_any_line_lie_inside_it():
    random, pieces = Random(1), b"( ) [ ] { } , . + - 1 x 'a' \" \xff".split()
    for _ in range(500):
        line = PrintingLine.of(b"print(%s)" % b" ".join(random.choices(pieces, k=random.randrange(12))))
        assert not line or all(6 <= start < end < len(line.text) for start, end in line.parts())
