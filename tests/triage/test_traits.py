"""What a reduced program needs for its failure, and which two programs count as one bug by that."""

import random
from contextlib import nullcontext
from types import SimpleNamespace

import pytest
from msgspec.structs import replace

from lanes.judge.fingerprint import Fingerprint
from lanes.triage.grouping.bugs import Bugs
from lanes.triage.grouping.likeness import Likeness
from lanes.triage.grouping.parts import surrounding_edit
from lanes.triage.grouping.traits import (
    Traits,
    find_inputs,
    find_marks,
    general_message,
    needs_odd_space,
    numbers_read_as_text,
    possible_marks,
    prints_only_a_number,
    with_lists_as_text,
)

SHARES = {
    "print": 1.0,
    "<<": 0.3,
    "try": 0.4,
    "Math": 0.3,
    "pad": 0.02,
    "sign": 0.02,
    "round": 0.05,
    "let": 0.03,
}


def traits(marks, message="", change="", verdict="diverged"):
    return Traits(
        verdict, message, change, {mark: SHARES[mark] for mark in marks.split()}, is_generated=False
    )


@pytest.mark.parametrize(
    ("one", "other", "same"),
    [
        (traits("pad", "not callable"), traits("Math sign", "not callable"), False),
        (traits("pad", "not callable"), traits("print try pad", change="a>a"), True),
        (traits("print Math round", change="0>0"), traits("print Math sign", change="0>0"), False),
        (traits("print Math round", change="0>0"), traits("print try round", change="->"), True),
        (traits("print", change=".0>"), traits("print Math sign", change=".0>"), True),
        (traits("print", change=".0>"), traits("print", change="0>0"), False),
        (traits("print", change="0>0"), traits("print Math sign", change="0>0"), False),
        (traits("print", change="0>0"), traits("print <<", change="0>0"), False),
        (traits("print", change="0>0"), traits("print", change="0>0"), True),
        (traits("print round", change="0>0"), traits("round", verdict="crashed"), False),
        (traits("round", "out of range"), traits("round", "not a number"), False),
        (traits("let", "Error: unexpected token"), traits("try let", "Error: unexpected token in try"), True),
    ],
)
def test_which_programs_have_one_bug(one, other, same):
    assert one.matches(other) == other.matches(one) == same


def test_more_words_in_a_string_make_no_other_bug():
    one = traits("print Math", change="0>a")
    other = replace(one, change="a>a", marks=one.marks | {"string pad": 0.01})

    assert (one.matches(other), other.matches(one)) == (True, True)


def test_a_name_of_the_programs_own_and_a_word_that_can_go_are_no_marks():
    def still_fails(text, _):
        return b"union" in text and b"%q" in text

    assert find_marks(b'static union mine = f("%q", "text");', {}, still_fails) == {"union", "string q"}


def test_a_division_and_a_numbers_method_are_code():
    assert possible_marks(b"f(7 // x, 0.5.round); // a comment") == {"f", "//", "x", "round"}


def test_a_message_keeps_only_the_quoted_names_that_matter():
    assert general_message("can't find 'pad' of 'abc'", {"pad"}) == "can't find 'pad' of _"


def test_the_marks_of_any_bytes_are_among_those_that_they_could_have():
    rng = random.Random(1)
    for _ in range(300):
        text = bytes(rng.choices(b"ab1.5 -<=(\"'#/*\n\r\\\xc3\xa9\xff", k=rng.randrange(40)))
        assert find_marks(text, {}, lambda *_: False) <= possible_marks(text)


@pytest.mark.parametrize(
    ("one", "other", "change", "same"),
    [
        ("strip", "lstrip", "a>0", True),
        ("getHours", "getUTCHours", "a>0", True),
        ("getHours", "getUTCHours", "0>0", False),
        ("slice", "splice", "a>0", False),
        ("parse", "parseInt", "a>0", False),
        ("sin", "asin", "a>0", False),
    ],
)
def test_variants_of_a_function_that_fail_alike_have_one_bug(one, other, change, same):
    ours = Traits("diverged", "", "a>0", {one: 0.01}, is_generated=False)
    theirs = Traits("diverged", "", change, {other: 0.01}, is_generated=False)

    assert ours.matches(theirs) == theirs.matches(ours) == same


def test_outputs_that_lack_the_same_odd_text_have_one_bug():
    def lacking(word, expected, actual):
        edit = surrounding_edit(expected, actual, b"show(x)")
        return Traits("diverged", "", "a>0", {word: 0.01}, is_generated=False, edit=edit)

    assert lacking("add", b"Some(1)\n", b"1\n").matches(lacking("pop", b"Some(-25)\n", b"-25\n"))
    assert not lacking("add", b"Some(1)\n", b"1\n").matches(lacking("pop", b"1\n", b"Some(1)\n"))
    assert not lacking("add", b"[1]\n", b"1\n").matches(lacking("pop", b"[2]\n", b"2\n"))
    assert not lacking("add", b"-1.5\n", b"1\n").matches(lacking("pop", b"-2.5\n", b"2\n"))


def test_a_list_is_taken_for_its_text_only_if_that_fails_too():
    assert with_lists_as_text(b"f([-1], [-2])", lambda text, _: b"[-2]" in text) == b'f("-1", [-2])'


def test_inputs_that_differ_only_in_digits_signs_and_case_are_one():
    texts = (b"'-0xc'", b'"+0X12"', b"'-12'")

    one, other, decimal = (find_inputs(b"print(2 * %s)" % text, lambda _: True) for text in texts)

    assert one == other != decimal


def test_digits_are_an_input_only_if_no_double_holds_them():
    assert not find_inputs(b"print('123' - 0)", lambda _: True)
    assert find_inputs(b"print('12345678901234567890' - 0)", lambda _: True) == ("9",)


def test_a_character_is_one_input_however_it_is_escaped():
    texts = (rb"'1\0'", rb"'23\u0000'", rb"'4\x00'", rb"'1\u2004'", rb"'\ud800'")

    assert len({find_inputs(b"print(2 * %s)" % text, lambda _: True) for text in texts}) == 3


def likeness(*programs):
    """Each is its marks, and what else it needs."""
    found = [replace(traits(marks, change="0>a"), **needs) for marks, needs in programs]
    return Likeness(Fingerprint(("diverged", "stdout", "")), [("t", "m")], "", {}, traits=found)


@pytest.mark.parametrize(
    ("marks", "needs", "same"),
    [
        ("print round", {"inputs": ("-0.0",)}, True),
        ("print round", {"numbers": ("-0",)}, True),
        ("print", {"inputs": ("0e",)}, False),
        ("print pad", {}, False),
    ],
)
def test_a_text_that_is_misread_explains_only_programs_that_read_it(marks, needs, same):
    bug = likeness(("print", {"inputs": ("-0",)}), ("print pad", {"inputs": ("-0",)}))

    assert bug.matches(likeness((marks, needs))) == likeness((marks, needs)).matches(bug) == same


def test_a_line_is_new_only_for_a_name_that_no_earlier_line_had():
    bugs = Bugs(None, SimpleNamespace(state=None, lock=nullcontext()), None, None)
    programs = (b"print(pad(1))", b"print(pad(2))", b"print(sign(pad(1)))", b"a = 1\nprint(round(a))")

    assert list(map(bugs.has_new_name, programs)) == [True, False, True, False]


def test_a_number_is_taken_for_its_text_only_if_that_fails_too():
    assert numbers_read_as_text(b"print(parse(-16))", lambda text, _: b'("-16")' in text) == ("-0",)
    assert not numbers_read_as_text(b"print(parse(-16))", lambda *_: False)


@pytest.mark.parametrize(
    ("value", "is_number"), [(b"5e-324", True), (b"-1.5", True), (b"1 - 2", False), (b"f(1)", False)]
)
def test_a_number_by_itself(value, is_number):
    assert prints_only_a_number(b"print(%s);" % value) == is_number


def test_an_odd_space_is_one_input_however_it_is_written():
    values = {b"show(chr(8194))": "\u2002\n", b"show('\\u1680')": "\u1680\n", b"show(chr(233))": "\xe9\n"}

    def needs(text, *, is_cured=True):
        return needs_odd_space(text, lambda one: (values.get(one, "").encode(),) * 2, lambda _: is_cured)

    assert needs(b"show(trim(chr(8194)))")
    assert needs(b"show(1 / '\\u1680')")
    assert not needs(b"show(trim(chr(233)))")
    assert not needs(b"show(trim(chr(8194)))", is_cured=False)
