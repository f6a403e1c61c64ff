"""Finds the parts of a source that a mutation can change, or lend to another source."""

import re
from collections import defaultdict
from functools import cached_property

from lanes.core.saved_text import mark_of, without_mark
from lanes.core.syntax import Syntax
from lanes.triage.check import leading_comments
from lanes.triage.passes.tree import CONDITIONS, KEYWORDS, Block, Range, Tree

# A line that starts with one of these belongs to the statement before it.
_CONTINUATIONS = frozenset(b"else elif elseif elsif except catch finally rescue ensure end until".split())
# A name after one of these is being introduced.
_DECLARERS = frozenset(b"def function func fn fun class var let const local as for import".split())
_FUNCTION_DECLARERS = frozenset(b"def function func fn fun catch".split())
_SYNTAX = (
    KEYWORDS
    | _CONTINUATIONS
    | _DECLARERS
    | frozenset(b"try then with is lambda from raise pass del delete global repeat instanceof".split())
)
_INDENT = re.compile(rb"[ \t]*")
_LONGEST_EXPRESSION = 60  # tokens

# The tokens on either side of a name. Names that stand between the same ones are of one kind.
Surroundings = tuple[bytes, bytes]


class Parts:
    """Token numbers and ranges of them. The comments at the top are left out, as they hold directives."""

    def __init__(self, text: bytes, syntax: Syntax) -> None:
        self.text, self.tree = text, Tree(text, syntax)
        self._reserved = _SYNTAX | self.tree.keywords | self.tree.declarers | self.tree.branch_words
        start = len(mark_of(text)) + leading_comments(without_mark(text))
        self._free: set[int] = set()
        in_preprocessor = False
        for at, token in enumerate(self.tree.tokens):
            if self.tree.starts_line[at]:
                in_preprocessor = token.text == b"#"
            if token.start >= start and not in_preprocessor:
                self._free.add(at)

    def of_kind(self, kind: str) -> list[int]:
        return self._by_kind[kind]

    @cached_property
    def _by_kind(self) -> defaultdict[str, list[int]]:
        found = defaultdict(list)
        for at in sorted(self._free):
            if self.tree.word(at) in (b"and", b"or"):
                found["operator"].append(at)
            elif self.tree.word(at) not in self._reserved or self.is_member(at):
                found[self.tree.kind(at)].append(at)
        return found

    def spellings(self, kind: str) -> list[bytes]:
        return list(dict.fromkeys(map(self.tree.word, self.of_kind(kind))))

    def is_member(self, at: int) -> bool:
        return self.tree.word(at - 1) in (b".", b"->", b"::", *map(str.encode, self.tree.syntax.members))

    def is_name(self, at: int) -> bool:
        return self.tree.kind(at) == "word" and (
            self.tree.word(at) not in self._reserved or self.is_member(at)
        )

    def is_library_name(self, at: int) -> bool:
        return self.is_name(at) and self.tree.word(at) not in self.own_names

    def is_introduced(self, at: int) -> bool:
        """Whether the name is declared or assigned here."""
        tree = self.tree
        if self.is_member(at):
            return False
        follows_type = tree.kind(at - 1) == "word" and tree.word(at - 1) not in self._reserved
        return (
            tree.word(at - 1) in _DECLARERS | tree.declarers
            or tree.word(at + 1) == b"="
            or (follows_type and not tree.starts_line[at])
            or self._holds_parameters(tree.parent[at])
        )

    def defines_function(self, low: int, high: int) -> bool:
        """Languages and their editions differ on what that means inside a block."""
        tree = self.tree
        return any(
            tree.word(at) in _FUNCTION_DECLARERS and self.is_name(at + 1) for at in tree.units(low, high)
        )

    def _holds_parameters(self, bracket: int) -> bool:
        tree = self.tree
        if not tree.opens(bracket, b"("):
            return False
        has_body = tree.word(tree.after[bracket]) == b"{" and tree.word(bracket - 1) not in CONDITIONS
        return has_body or bool({tree.word(bracket - 1), tree.word(bracket - 2)} & _FUNCTION_DECLARERS)

    @cached_property
    def own_names(self) -> frozenset[bytes]:
        """Those that the source introduces. Any other is the language's or a library's."""
        return frozenset(self.tree.word(at) for at in self.of_kind("word") if self.is_introduced(at))

    def needs(self, low: int, high: int) -> set[bytes]:
        """The names that these tokens take from the rest of the source."""
        word = self.tree.word
        names = [at for at in range(low, high) if word(at) in self.own_names and not self.is_member(at)]
        return {word(at) for at in names} - {word(at) for at in names if self.is_introduced(at)}

    def surroundings(self, at: int) -> Surroundings:
        tree = self.tree
        after = tree.word(at + 1) if tree.word(at + 1) in (b"(", b".", b"[") else b""
        if not self.is_member(at):
            return b"", after
        # The members of `Math` are of one kind, and those of all the program's own values of another.
        is_library = tree.kind(at - 2) == "word" and tree.word(at - 2) not in self.own_names
        return (tree.word(at - 2) if is_library else b"") + b".", after

    @cached_property
    def used_names(self) -> list[int]:
        return [at for at in self.of_kind("word") if not self.is_introduced(at)]

    @cached_property
    def names(self) -> dict[Surroundings, list[bytes]]:
        found: dict[Surroundings, dict[bytes, None]] = defaultdict(dict)
        for at in self.used_names:
            found[self.surroundings(at)][self.tree.word(at)] = None
        return {key: list(names) for key, names in found.items()}

    @cached_property
    def lists(self) -> list[list[Range]]:
        """The arguments of each call, and the elements of each list, where there are any."""
        tree = self.tree
        brackets = (at for at in self.of_kind("bracket") if tree.opens(at, b"(["))
        found = (
            [(low, high) for low, high in tree.elements(at) if low < high]
            for at in brackets
            if tree.word(at - 1) != b"for" and not self._holds_parameters(at)
        )
        return list(filter(None, found))

    @cached_property
    def expressions(self) -> list[Range]:
        """Arguments, elements, and what is assigned or returned."""
        tree = self.tree
        found = [element for elements in self.lists for element in elements]
        for statement in tree.simple:
            low, high = tree.bare(statement)
            marks = [at for at in tree.units(low, high) if tree.word(at) in (b"=", b"return")]
            if marks and low in self._free and marks[-1] + 1 < high:
                found.append((marks[-1] + 1, high))
        return sorted(one for one in found if one[1] - one[0] <= _LONGEST_EXPRESSION)

    @cached_property
    def holes(self) -> list[tuple[Range, Range]]:
        """Each expression with an operand of it, in whose place another expression can be wrapped."""
        tree, found = self.tree, []
        for low, high in self.expressions:
            for at in tree.units(low, high):
                if tree.opens(at, b"(["):
                    found += [((low, high), one) for one in tree.elements(at) if one[0] < one[1]]
                is_value = tree.kind(at) in ("number", "string") or tree.word(at) in self.own_names
                if is_value and high - low > 1 and not self.is_member(at):
                    found.append(((low, high), (at, at + 1)))
        return found

    @cached_property
    def blocks(self) -> list[list[Range]]:
        """The statements of each block. An `if` with its `else` is one."""
        blocks = (block for block in self.tree.blocks() if block.kind not in ("head", "line"))
        return list(filter(None, map(self._statements, blocks)))

    def _statements(self, block: Block) -> list[Range]:
        found: list[Range] = []
        for statement in block.statements:
            if found and self.tree.word(statement.low) in _CONTINUATIONS:
                found[-1] = (found[-1][0], statement.high)
            elif statement.low in self._free and statement.low < statement.high:
                found.append((statement.low, statement.high))
        return found

    @cached_property
    def statements(self) -> list[Range]:
        return sorted(statement for block in self.blocks for statement in block)

    @cached_property
    def frames(self) -> list[tuple[Range, Range]]:
        """Each statement that runs a block, such as a loop, with that block."""
        tree, found = self.tree, []
        bodies = {block[0][0]: (block[0][0], block[-1][1]) for block in self.blocks}
        for low, high in self.statements:
            if tree.word(low) in _SYNTAX - (_DECLARERS - {b"for"}):
                inner = next((bodies[at] for at in range(low + 1, high) if at in bodies), None)
                found += [((low, high), inner)] if inner and inner[1] <= high else []
        return found

    def indent(self, at: int) -> bytes:
        """Of the line that holds the token."""
        match = _INDENT.match(self.text, self.text.rfind(b"\n", 0, self.tree.tokens[at].start) + 1)
        return match[0] if match else b""
