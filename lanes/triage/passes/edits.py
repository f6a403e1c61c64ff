"""What a pass proposes, and how it is applied."""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple, TypeVar

T = TypeVar("T")
_TWO_WORD_LETTERS = re.compile(rb"\w\w")


class Splice(NamedTuple):
    """Puts `text` in the place of these bytes."""

    start: int
    end: int
    text: bytes = b""


Edit = tuple[Splice, ...]


def apply(text: bytes, splices: Iterable[Splice]) -> bytes:
    """Splices may overlap. Two words that come together get a space between them."""
    pieces, at = [], 0
    for start, end, new in sorted(splices):
        pieces += [text[at:start], new]
        at = max(at, end)
    result = bytearray()
    for piece in (*pieces, text[at:]):
        result += b" " + piece if _TWO_WORD_LETTERS.match(result[-1:] + piece[:1]) else piece
    return bytes(result)


def halves(items: Sequence[T]) -> Iterator[Sequence[T]]:
    """All of them, then each half, and so on down to single ones. The later half goes first."""
    pending = [items] if items else []
    while pending:
        yield (run := pending.pop())
        if middle := len(run) // 2:
            pending += [run[:middle], run[middle:]]


def size(text: bytes) -> tuple[int, int, bytes]:
    """Every edit has to lower this, so a reduction ends. Of two spellings, the first in order wins."""
    return len(text.translate(None, b" \t\r\n")), len(text), text
