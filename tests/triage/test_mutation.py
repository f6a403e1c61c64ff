"""The mutations, and what a seed learns from its mutants."""

import ast
from random import Random

import pytest

from lanes.triage.mutation.lineage import Lineage
from lanes.triage.mutation.mutator import MUTATIONS, Mutator
from lanes.triage.mutation.parts import Parts
from lanes.triage.passes.keyword_blocks import syntax_of
from lanes.triage.tokens import tokens

HEAD = b'# @args: ["1"]\n'
PROGRAM = HEAD + b"total = 1\nif total < 2:\n    print(total + 2, 'a b')\nprint(len('xy'.upper()) * 3)\n"
DONOR = b"secret = [4, 5]\nfor i in range(2):\n    print(abs(-7), 'q'.lower())\nprint(secret)\n"


def parts(text, name="a.py"):
    return Parts(text, syntax_of(name, text))


def mutants(mutation, count=60):
    mutator = Mutator(Random(1), parts(PROGRAM), [parts(DONOR)])
    return {mutator.mutant([mutation]) for _ in range(count)} - {PROGRAM}


def parses(text):
    try:
        ast.parse(text)
    except SyntaxError:
        return False
    return True


@pytest.mark.filterwarnings("ignore::SyntaxWarning")
@pytest.mark.parametrize("mutation", MUTATIONS)
def test_a_mutation_mostly_keeps_the_syntax_and_uses_only_what_the_cases_have(mutation):
    found = mutants(mutation)
    known = {token.text for token in tokens(PROGRAM + DONOR)}

    assert sum(map(parses, found)) > len(found) * 0.6
    for text in found:
        assert text.startswith(HEAD)
        assert {one.text for one in tokens(text) if one.kind in ("word", "operator")} <= known
        assert b"secret" not in text or b"secret =" in text


def test_no_definition_of_a_function_is_moved_into_a_block():
    program = parts(b"def f():\n    print(1)\nif f:\n    f()\n")
    mutator = Mutator(Random(1), program, [])

    found = {mutator.mutant([one]) for one in ("statement", "wrap statement") for _ in range(100)}

    assert len(found) > 3
    assert not any(b" def " in text for text in found)


def test_a_statement_is_wrapped_with_its_indentation():
    assert any(
        b"for i in range(2):\n    if total < 2:\n        print(" in one for one in mutants("wrap statement")
    )


@pytest.mark.parametrize("name", ["a.py", "a.lua", "a.js", "a.c"])
def test_any_bytes_can_be_mutated(name):
    random = Random(name)
    pieces = [
        *b"( ) { } [ ] , ; = . : + 1 x 'a' \" if for do end else return function # \\ \xff".split(),
        b"\n",
        b"\n  ",
    ]
    for _ in range(100):
        program, donor = (
            parts(b" ".join(random.choices(pieces, k=random.randrange(40))), name) for _ in "ab"
        )
        assert isinstance(Mutator(random, program, [donor]).mutant(list(MUTATIONS)), bytes)


def test_a_seed_goes_on_longer_while_its_mutants_do_something_new():
    def length(tell):
        lineage = Lineage(Random(1), parts(PROGRAM), "old", [parts(DONOR)])
        while lineage.next_mutant():
            tell(lineage)
        return lineage.count

    new = length(lambda lineage: lineage.accepted(lineage.count))
    old = length(lambda lineage: lineage.accepted("old"))
    looping = length(lambda lineage: lineage.rejected(slow=True))

    assert new > old > looping
