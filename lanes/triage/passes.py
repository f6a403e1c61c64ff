"""Proposes what to cut from a source. It goes by brackets, lines and indentation, and knows no language."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

Span = tuple[int, int]
Cut = tuple[Span, ...]

_TOKEN = re.compile(
    rb"""/\*.*?\*/ | (?<![^\s;])//[^\n]* | \#[ \t][^\n]*
    | "(?:\\.|[^"\\\n])*" | '(?:\\.|[^'\\\n])*' | `(?:\\.|[^`\\])*`
    | \\\r?\n | [][(){};\n]""",
    re.DOTALL | re.VERBOSE,
)
_COMMENTS = re.compile(rb"(?:\s*(?:/\*.*?\*/|(?://|#(?![a-zA-Z])|--|;|%)[^\n]*))*\s*", re.DOTALL)
_LINE_END = re.compile(rb"[ \t]*\r?\n")
_BRACE_NEXT = re.compile(rb"\s*\{")
_INDENT = re.compile(rb"[ \t]*")
_RETURN = re.compile(rb"\s*return\b")
_CLOSER = {b"(": b")", b"[": b"]", b"{": b"}"}
_MAX_DEPTH = 100


@dataclass
class _Item:
    """A statement, a declaration, or a line of a list, with all that nests in it."""

    start: int
    end: int = 0
    blocks: list["_Block"] = field(default_factory=list)


@dataclass
class _Block:
    closer: bytes  # none for the whole file and for indented lines, and `;` for the statements of one line
    items: list[_Item]


def leading_comments(text: bytes) -> int:
    """Where the comments at the top end."""
    match = _COMMENTS.match(text)
    return match.end() if match else 0


def _parse(text: bytes) -> _Block:
    stack, at = [_Block(b"", [_Item(0)])], 0

    def past_line_end(position: int) -> int:
        return match.end() if (match := _LINE_END.match(text, position)) else position

    while token := _TOKEN.search(text, at):
        word, block, at = token[0], stack[-1], token.end()
        if word in _CLOSER and len(stack) < _MAX_DEPTH:
            at = past_line_end(at)
            stack.append(_Block(_CLOSER[word], [_Item(at)]))
            block.items[-1].blocks.append(stack[-1])
        elif word == block.closer:
            _finish(stack.pop(), text, token.start())
        elif (word == b"\n" and not _BRACE_NEXT.match(text, at)) or (word == b";" and block.closer != b")"):
            block.items[-1].end = at = past_line_end(at) if word == b";" else at
            block.items.append(_Item(at))
    for block in stack:  # all but the first were never closed
        _finish(block, text, len(text))
    return stack[0]


def _finish(block: _Block, text: bytes, end: int) -> None:
    """Ends the last item, and puts lines that are indented further under the item before them."""
    block.items[-1].end = end
    if not text[block.items[-1].start : end].strip():
        del block.items[-1]
    items, block.items = _by_line(block.items, text), []
    above: list[tuple[int, _Item]] = []
    for item in items:
        indent = _INDENT.match(text, item.start)
        depth = len(indent[0]) if indent else 0
        if above and not text[item.start : item.end].strip():
            depth = above[-1][0]
        while above and (above[-1][0] >= depth or len(above) >= _MAX_DEPTH):
            above.pop()
        if above and (not (blocks := above[-1][1].blocks) or blocks[-1].closer):
            blocks.append(_Block(b"", []))
        (above[-1][1].blocks[-1] if above else block).items.append(item)
        for _, parent in above:
            parent.end = item.end
        above.append((depth, item))


def _by_line(items: list[_Item], text: bytes) -> list[_Item]:
    groups: list[list[_Item]] = []
    for item in items:
        if not groups or text[item.start - 1] == ord("\n"):
            groups.append([])
        groups[-1].append(item)
    return [_Item(one[0].start, one[-1].end, [_Block(b";", one)]) if one[1:] else one[0] for one in groups]


def _returns(item: _Item, text: bytes) -> bool:
    several = item.blocks and item.blocks[0].closer == b";"
    return bool(_RETURN.match(text, (item.blocks[0].items[-1] if several else item).start))


def blocks(text: bytes, *, gently: bool = False) -> Iterator[Cut]:
    """Runs of whole items, halved until single, then what is inside each.

    It goes from the end, so that a use is gone by the time that its definition is tried. `gently` leaves
    alone what most often makes a program's values undefined: arguments, and a block's closing `return`.
    """
    # A stack, since each level of nesting is several levels of halving.
    pending: list[tuple[list[_Item], int, int]] = []

    def enter(block: _Block) -> None:
        items, count = block.items, len(block.items)
        last = next((at for at in reversed(range(count)) if text[items[at].start : items[at].end].strip()), 0)
        if block.closer in (b")", b"]") and (gently or count == 1):
            count = 0
        elif gently and items and _returns(items[last], text):
            count = last
        if count:
            pending.append((items[:count], 0, count))
        for inner in (inner for item in items[count:] for inner in item.blocks):
            enter(inner)

    enter(_parse(text))
    while pending:
        items, low, high = pending.pop()
        yield ((items[low].start, items[high - 1].end),)
        if high - low > 1:
            pending += [(items, low, (low + high) // 2), (items, (low + high) // 2, high)]
            continue
        # Its `else`, `end` or `fi` may be an item of its own.
        if high < len(items) and any(not block.closer for block in items[low].blocks):
            yield ((items[low].start, items[high].end),)
        for block in items[low].blocks:
            enter(block)


def wrappers(text: bytes) -> Iterator[Cut]:
    """All of an item but what one of its blocks holds: the loop around a statement, or the `if`."""
    pending = [_parse(text)]
    while pending:
        outer = pending.pop()
        for item, following in zip(outer.items, [*outer.items[1:], None], strict=False):
            pending += item.blocks
            for block in item.blocks:
                if block.items and block.closer in (b"}", b""):
                    head, body_end = (item.start, block.items[0].start), block.items[-1].end
                    yield head, (body_end, item.end)
                    if following:  # its closing word, or the call of a function
                        yield head, (body_end, following.end)


def lines(text: bytes) -> Iterator[Cut]:
    """One, two or three lines in a row, whatever their brackets."""
    spans = [line.span() for line in re.finditer(rb"[^\n]*\n|[^\n]+", text)]
    for last in reversed(range(len(spans))):
        for first in range(last, max(last - 3, -1), -1):
            if _balanced(text[spans[first][0] : spans[last][1]]):
                yield ((spans[first][0], spans[last][1]),)


def _balanced(text: bytes) -> bool:
    """Whether cutting it leaves as many of each bracket open as before. Any other cut would waste a build."""
    words = _TOKEN.findall(text)
    return all(words.count(opener) == words.count(closer) for opener, closer in _CLOSER.items())


def without(text: bytes, spans: Iterable[Span]) -> bytes:
    kept, at = [], 0
    for start, end in sorted(spans):
        kept.append(text[at:start])
        at = max(at, end)
    return b"".join((*kept, text[at:]))


def line_count(text: bytes) -> int:
    return len(text.splitlines())
