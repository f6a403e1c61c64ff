"""Probes of a language's library, with this Python as the reference and a planted fault as the compiler."""

from contextlib import suppress
from random import Random

import pytest

from lanes.triage.grouping.traits import Traits, find_inputs
from lanes.triage.mutation.parts import Parts
from lanes.triage.mutation.probes import Probes
from lanes.triage.mutation.screening import Screening, find_frame
from lanes.triage.mutation.vocabulary import Vocabulary
from lanes.triage.passes.keyword_blocks import syntax_of

CASE = b"""text = "abc"
print(text.find("b", 1))
print(abs(3), min(4, 5))
try:
    print(len(text))
except KeyError:
    print("no")
try:
    print(len([1]))
except:
    print("no")
"""
SYNTAX = syntax_of("a.py", CASE)


def vocabulary(text=CASE, name="a.py"):
    return Vocabulary(Parts(text, syntax_of(name, text)))


def output(program, **library):
    lines = []
    with suppress(Exception):
        exec(program, {"print": lambda *values: lines.append(" ".join(map(str, values)) + "\n"), **library})
    return "".join(lines).encode()


def suspects(seed=1, **faults):
    def run(program):
        return output(program), output(program, **faults)

    sources = [vocabulary()]
    probes = Probes(Random(seed), sources, SYNTAX, b"print(")
    return [
        one.text for one in Screening(find_frame(sources, SYNTAX, run), probes, run, lambda: False).suspects()
    ]


def test_calls_are_freed_from_the_names_of_their_case():
    assert {b'("abc").find("b", 1)', b'len("abc")', b"min(4, 5)"} <= {one.text for one in vocabulary().probes}


def test_the_frame_catches_every_error():
    frame = find_frame([vocabulary()], SYNTAX, lambda program: (output(program),) * 2)

    assert b"except:" in frame.guard


@pytest.mark.parametrize("text", [b"assert abs(1)\n", b"print(abs(1))\n"])
def test_the_syntax_supplies_what_the_corpus_lacks_of_a_frame(text):
    frame = find_frame([vocabulary(text)], SYNTAX, lambda program: (output(program),) * 2)

    assert output(frame.program([b"1 / 0", b"5"])).split()[2] == b"5"


def test_a_language_whose_statements_are_no_programs_has_no_frame():
    assert find_frame([vocabulary()], SYNTAX, lambda _: (b"", b"")) is None


def test_sides_that_agree_give_no_suspect():
    assert suspects() == []


def test_a_fault_at_a_boundary_is_found_and_the_seed_repeats_it():
    def wrong(value):
        return 0 if value in (2**31, 2**32, 2**63, 2**64) else abs(value)

    found = suspects(abs=wrong)

    assert found
    assert all(one.startswith(b"abs(") for one in found)
    assert found == suspects(abs=wrong)


@pytest.mark.parametrize("other", [lambda value: 9 if value == 3 else abs(value), lambda v: 3 * (v == 3)])
def test_what_differs_in_the_corpus_or_most_of_the_time_is_no_suspect(other):
    assert not [one for one in suspects(abs=other) if one.startswith(b"abs(")]


@pytest.mark.parametrize("name", ["a.py", "a.lua", "a.js", "a.c"])
def test_any_bytes_give_probes_or_none(name):
    random = Random(name)
    pieces = [*b"( ) ( ) { } [ ] , ; = . : + 1 x f 'a' b'c' \" try catch new end \\ \xff \0".split(), b"\n"]
    for _ in range(150):
        source = vocabulary(b" ".join(random.choices(pieces, k=random.randrange(40))), name)
        probes = Probes(random, [source], SYNTAX, b"print(")
        for value in probes.candidates:
            probes.add_value(value)
        texts = [*source.printers, *source.guards(b"x"), *(one.text for one in probes.batch(10))]
        assert all(isinstance(text, bytes) for text in texts)


def test_programs_that_need_the_same_odd_string_show_one_bug():
    def traits(text, word):
        inputs = find_inputs(text, lambda changed: b"-" not in changed and b"+" not in changed)
        return Traits("diverged", "", "0>a", {word: 0.01}, is_generated=False, inputs=inputs)

    assert traits(b"cos('-1')", "cos").matches(traits(b"pad('x', '+20')", "pad"))
    assert traits(b"cos('-1e')", "cos").matches(traits(b"pad('-2E')", "pad"))
    assert not traits(b"cos('-1')", "cos").matches(traits(b"pad('-x')", "pad"))
    assert not traits(b"cos('1')", "cos").matches(traits(b"pad('1')", "pad"))
