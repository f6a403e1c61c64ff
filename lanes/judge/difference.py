"""Finds where two outputs part, in flat memory."""

from itertools import zip_longest

import msgspec

from lanes.core.observation import Output

_BEFORE, _AFTER = 400, 800


class Difference(msgspec.Struct, frozen=True):
    """`offset` counts bytes from 0, and `line` from 1. Both excerpts begin at the byte `start`."""

    stream: str
    offset: int
    line: int
    start: int
    expected: bytes
    actual: bytes
    expected_size: int
    actual_size: int


def first_difference(stream: str, expected: Output, actual: Output) -> Difference | None:
    if expected == actual:
        return None
    offset, line = 0, 1
    for ours, theirs in zip_longest(expected.chunks(), actual.chunks(), fillvalue=b""):
        shared = len(ours) if ours == theirs else _shared_length(ours, theirs)
        offset += shared
        line += ours.count(b"\n", 0, shared)
        if ours != theirs:
            break
    before = expected.read(max(0, offset - _BEFORE), min(offset, _BEFORE))
    start = offset - len(b"\n".join(before.split(b"\n")[-3:]))
    size = offset - start + _AFTER
    return Difference(
        stream,
        offset,
        line,
        start,
        expected.read(start, size),
        actual.read(start, size),
        expected.size,
        actual.size,
    )


def _shared_length(ours: bytes, theirs: bytes) -> int:
    pairs = enumerate(zip(ours, theirs, strict=False))
    return next((index for index, (one, other) in pairs if one != other), min(len(ours), len(theirs)))
