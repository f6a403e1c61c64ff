"""Picks a literal to take another's place: a boundary value, a neighbour, or one from the corpus."""

import re
from collections.abc import Sequence
from random import Random

_SMALL = (0, 0, 1, 1, 2, 3, 7, 8, 10, 15, 16, 17, 20, 21, 31, 32, 33, 36, 37, 63, 64, 65, 100)
_EDGES = tuple(2**bits + step for bits in (7, 8, 15, 16, 30, 31, 32, 53, 63, 64) for step in (-1, 0, 1))
_FRACTIONS = b"0.0 0.5 1.5 2.5 0.1 0.9 0.49999999999999994 0.000001 123.456 999.9999 4294967295.5".split()
_POWERS = b"1e-7 1e15 1e21 1e100 1e308 5e-324".split()
_NUMBERS_AS_TEXT = b"0 -0 1 -1 +1 01 1. .5 1e3 1e 0x10 0x -".split()
_PLAIN_INTEGER = re.compile(rb"0|[1-9]\d{0,30}")
# An escape, a run of digits, or a character of UTF-8.
_CHARACTER = re.compile(rb"\\(?:x\w\w|u\w{4}|\d{1,3}|.)|\d+|[\xc0-\xff][\x80-\xbf]*|.", re.DOTALL)
_LONGEST_STRING = 200


def other_number(random: Random, old: bytes, seen: Sequence[bytes]) -> bytes:
    """It has a fraction or an exponent only if one of those `seen` has."""
    pools: list[Sequence[bytes]] = [_spelled(_SMALL), _spelled(_SMALL), _spelled(_EDGES), seen or [old]]
    if _PLAIN_INTEGER.fullmatch(old):
        pools.append(_spelled((int(old) + 1, abs(int(old) - 1), int(old) * 2)))
    if any(b"." in number for number in seen):
        pools += [_FRACTIONS] * (3 if b"." in old else 1)
    if any(re.fullmatch(rb"[\d.]+e[-+]?\d+", number) for number in seen):
        pools.append(_POWERS)
    return random.choice(random.choice(pools))


def _spelled(numbers: Sequence[int]) -> list[bytes]:
    return [b"%d" % number for number in numbers]


def other_string(random: Random, old: bytes, seen: Sequence[bytes]) -> bytes:
    """It keeps the quotes of `old`, and gets no escape that none of those `seen` has."""
    quote = old[:1]
    own, lent = characters(old, quote), characters(random.choice(seen or [old]), quote)
    at, start = random.randint(0, len(own)), random.randint(0, len(lent))
    before, after = own[:at], own[at:]
    choices: tuple[list[bytes], ...] = (
        [],
        lent,
        own + own,
        before,
        after,
        before + after[1:],
        before + after[:1] + after,
        before + lent[start : start + 1] + after[1:],
        before + lent[start : start + 3] + after,
        [b" ", *own, b" "],
        [one if one[:1] == b"\\" else one.swapcase() for one in own],
        [b"%d" % random.choice(_SMALL) if one.isdigit() else one for one in own],
        [random.choice(_NUMBERS_AS_TEXT)],
    )
    return quote + b"".join(random.choice(choices)) + quote


def characters(literal: bytes, quote: bytes) -> list[bytes]:
    """Those of a string literal that may stand between `quote`s."""
    found = _CHARACTER.findall(literal[1:-1][: _LONGEST_STRING * 8])[:_LONGEST_STRING]
    return [one for one in found if one not in (quote, b"\n", b"\r", b"\\")]
