"""Finds the files that a command names: as arguments, in options, in shell text and in response files."""

import os
import re
import shlex
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from lanes.core.files import collapse

_SEPARATORS = re.compile(r"""[\s=,:;()|&<>"'`]+""")
_REDIRECTION = re.compile(r""">>?\s*(?:"[^"]*"|'[^']*'|[^\s;|&)]+)""")
_OPTION = re.compile(r"-(?:isystem|iquote|idirafter|include|imacros|\w)")
_VIRTUAL = ("/proc/", "/sys/", "/dev/")
_RESPONSE_BYTES = 1 << 20


def names_in(words: Iterable[str]) -> Iterator[str]:
    """Every piece of the words that could be a path or the name of a program."""
    for word in words:
        text = _REDIRECTION.sub(" ", re.sub(r"\$PWD\b|\$\{PWD\}", ".", word))  # what it writes is no input
        pieces = [word, *_SEPARATORS.split(text)]
        with suppress(ValueError):  # it is no shell text
            lexer = shlex.shlex(text, posix=True, punctuation_chars=True)
            lexer.whitespace_split, lexer.commenters = True, ""
            pieces += lexer
        for piece in pieces:
            yield from filter(None, (piece, piece.partition("=")[2]))
            if option := _OPTION.match(piece):
                yield piece[option.end() :]


def named_files(root: Path, words: Iterable[str]) -> list[str]:
    """The absolute paths of those that exist. Relative names start at `root`."""
    found: dict[str, None] = {}
    names = list(dict.fromkeys(names_in(words)))
    for name in names:  # response files add to the list
        for spelling in {name, name.removeprefix("@")}:
            path = collapse(os.path.join(root, spelling))
            if path.startswith(_VIRTUAL) or not os.path.isfile(path):
                continue
            found[path] = None
            if spelling != name:
                with open(path, "rb") as stream:
                    more = names_in([os.fsdecode(stream.read(_RESPONSE_BYTES)).replace("\0", " ")])
                names += sorted({*more} - {*names})
    return sorted(found)
