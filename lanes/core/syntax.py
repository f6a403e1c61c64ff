"""A file in `syntaxes/`: the comments and strings of a language, and the words around its blocks."""

import re
from functools import cache
from itertools import product
from pathlib import Path

from lanes.core.documents import Table, load_toml
from lanes.core.errors import UsageError
from lanes.core.folders import definitions


class BlockWords(Table, frozen=True):
    """Of the word that opens a block. A `head` ends at a word, after `)`, or with its line."""

    close: str
    head: tuple[str, ...] = ()
    leads: bool = False  # it opens a block only at the start of a statement or a value


class SettingsFile(Table, frozen=True):
    """A runtime reads the nearest one above a source with one of `suffixes`, and acts on `pattern` in it."""

    name: str
    pattern: str
    suffixes: tuple[str, ...]


class Syntax(Table, frozen=True, eq=False):
    suffixes: tuple[str, ...] = ()
    comments: tuple[str, ...] = ()  # patterns, in place of the common ones
    strings: tuple[str, ...] = ()  # patterns, beside the common ones
    operators: tuple[str, ...] = ()
    members: tuple[str, ...] = ()  # operators that name a member, as `.` does
    keywords: tuple[str, ...] = ()  # words that a value follows, as one follows `return`
    declarers: tuple[str, ...] = ()  # words that a new name follows
    heads: tuple[str, ...] = ()  # words that start a line whose body follows a colon
    blocks: dict[str, BlockWords] = {}
    branches: dict[str, tuple[str, ...]] = {}  # words such as `else`, each with what ends its head
    no_separators: bool = False  # statements need nothing between them, and lines mean nothing
    dynamic: bool = False  # no types are declared, and no behaviour is undefined
    ignore_case: bool = False
    # For `fuzz`, where the corpus has none: statements that print VALUE, and that do HANDLER if BODY fails.
    printers: tuple[str, ...] = ()
    guards: tuple[str, ...] = ()
    # For `fuzz`: what the language leaves to each implementation, with a pattern for the programs that do it.
    unspecified: dict[str, str] = {}
    runtime_settings: tuple[SettingsFile, ...] = ()


COMMON = Syntax()


@cache
def syntaxes(project: Path | None) -> list[Syntax]:
    """The project's own come first."""
    shipped = definitions("syntaxes", None).values()
    files = sorted(definitions("syntaxes", project).values(), key=lambda file: file in shipped)
    return [_load(file) for file in files]


def syntax_by_suffix(suffix: str, project: Path | None) -> Syntax:
    return next((syntax for syntax in syntaxes(project) if suffix.lower() in syntax.suffixes), COMMON)


def _load(file: Path) -> Syntax:
    syntax = load_toml(file, Syntax)
    settings = (one.pattern for one in syntax.runtime_settings)
    for pattern in (*syntax.comments, *syntax.strings, *syntax.unspecified.values(), *settings):
        try:
            matches_nothing = re.match(f"(?:{pattern})".encode(), b"")
        except re.error as error:
            raise UsageError(f"{file} has the faulty pattern '{pattern}': {error}.", "Correct it.") from None
        if matches_nothing:
            raise UsageError(f"{file} has the pattern '{pattern}', which matches empty text.", "Correct it.")
    for key, texts, words in (
        ("printer", syntax.printers, "VALUE"),
        ("guard", syntax.guards, "BODY HANDLER"),
    ):
        for text, word in product(texts, words.split()):
            if text.count(word) != 1:
                raise UsageError(f"{file} has the {key} '{text}'.", f"Put {word} in it once.")
    return syntax
