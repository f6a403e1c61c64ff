"""Splits a source into tokens by rules that most languages share. It accepts any bytes."""

import re
from typing import Literal, NamedTuple, cast

from lanes.core.saved_text import mark_of

Kind = Literal["word", "number", "string", "operator", "bracket", "comment"]

_TOKEN = re.compile(
    rb"""(?P<space>\\\r?\n)
    | (?P<comment>/\* | (?<![\w:/])//[^\r\n]* | (?<!\S)\#(?=[\s!]|\Z)(?!!\[)[^\r\n]*)
    | (?P<string>\"\"\"(?:\\.|[^\\])*?\"\"\"
        | "(?:\\.|[^"\\\n])*+" | '(?:\\.|[^'\\\n])*+' | `(?:\\.|[^`\\])*+`)
    | (?P<number>0[xX](?:[pP][-+]|\.(?!\.)|\w)*+ | \.?\d(?:[eE][-+]|\.(?!\.)|\w)*+)
    | (?P<word>[A-Za-z_$\x80-\xff][\w$\x80-\xff]*)
    | (?P<bracket>[][(){}])
    | (?P<operator>\.\.[.=]? | (?:>>>|<<|>>|\*\*|&&|\|\||\?\?)=? | [=!]== | <=> | -> | => | :: | \+\+ | --
        | \#\# | \?\.(?!\d) | [-+*/%&|^<>=!:]= | \\\S | \S)""",
    re.DOTALL | re.VERBOSE,
)


class Token(NamedTuple):
    start: int
    end: int
    text: bytes
    kind: Kind


def tokens(text: bytes) -> list[Token]:
    """In order. Only white space, escaped line ends and a byte-order mark lie between them.

    A comment is `/* */`, `//`, or `#` before a space. A quote or a `/*` that is never closed is an operator.
    """
    found, last_close = [], text.rfind(b"*/")
    at = len(mark_of(text))
    text = b" " * at + text[at:]
    while match := _TOKEN.search(text, at):
        (start, at), kind = match.span(), match.lastgroup
        if match[0] == b"/*":
            at, kind = (text.index(b"*/", at) + 2, kind) if at <= last_close else (at, "operator")
        if kind != "space":
            found.append(Token(start, at, text[start:at], cast(Kind, kind)))
    return found
