"""Passes that give numbers, strings and generated names their simplest spelling."""

import re
import string
from collections.abc import Iterator

from lanes.triage.passes.edits import Edit, Splice, halves
from lanes.triage.passes.names import Program

_INTEGER = re.compile(rb"(0[xX][\da-fA-F]+|[1-9]\d*|0)([a-zA-Z]*)")
_PIECE = re.compile(rb"(?P<kept>%[-+#.*\w]*|\$?\{[^{}]*\}|\\n(?=.\Z))|\\.|\w+ ?|[\x80-\xff]+|.", re.DOTALL)
_NUMBERED = re.compile(rb"\d")
_LONGEST_NUMBER = 100


def numbers(program: Program) -> Iterator[Edit]:
    """0, 1, 2, or else a power of two, with no suffix if it needs none."""
    places = [at for at, token in enumerate(program.tokens) if token.kind == "number"]
    for at in reversed(places):
        word = program.word(at)
        is_length = program.word(at - 1) == b"[" and at - 2 in program.declared
        simpler = [b"1", b"2"] if is_length else [b"0", b"1", b"2"]
        if len(word) < _LONGEST_NUMBER and (match := _INTEGER.fullmatch(word)):
            value, suffix = int(match[1], 0), match[2]
            powers = [1 << bits for bits in (7, 8, 15, 16, 31, 32, 63) if 1 << bits < value]
            simpler += [b"1" + suffix] if suffix else []
            simpler += [*(b"%d" % power for power in powers), b"%d" % value, b"%d" % value + suffix]
        yield from ((program.replace(at, at + 1, new),) for new in dict.fromkeys(simpler))


def strings(program: Program) -> Iterator[Edit]:
    """Words of a string. Its placeholders and its closing line break stay."""
    for at, token in reversed(list(enumerate(program.tokens))):
        if token.kind == "string" and program.word(program.owner[at].low) not in (b"#", b"import"):
            quote = 3 if token.text.startswith(b'"""') else 1
            pieces = _PIECE.finditer(program.text, token.start + quote, token.end)
            cuts = [
                Splice(*one.span()) for one in pieces if not one["kept"] and one.end() <= token.end - quote
            ]
            yield from map(tuple, halves(cuts))
            if program.used.get(program.parent[at] - 1):  # the program's own function may ignore it
                yield (Splice(token.start + quote, token.end - quote),)


def numbered_names(program: Program) -> Iterator[Edit]:
    """A name such as `func_12` becomes a letter, so that two reductions of one bug look alike."""
    places: dict[bytes, list[int]] = {}
    for at, token in enumerate(program.tokens):
        if token.kind == "word":
            places.setdefault(token.text, []).append(at)
    free = (letter for letter in map(str.encode, string.ascii_lowercase) if letter not in places)
    free = (letter for letter in free if letter not in program.elsewhere)
    old = dict.fromkeys(name.text for name in program.names if _NUMBERED.search(name.text))
    renames = list(zip((word for word in old if word not in program.elsewhere), free, strict=False))
    for run in halves(renames):
        yield tuple(program.replace(at, at + 1, new) for word, new in run for at in places[word])
