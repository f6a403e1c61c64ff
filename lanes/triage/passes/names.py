"""Guesses where each name is declared and used, so that no build is spent on an edit that must fail."""

from collections.abc import Set
from dataclasses import dataclass, field

from lanes.triage.passes.tree import KEYWORDS, Range, Statement, Tree

MEMBER_ACCESS = (b".", b"->", b"?.")
_AFTER_NAME = frozenset(b"= ; , ( [ ) : {".split())
_POINTERS = (b"*", b"**")


@dataclass(eq=False)
class Name:
    text: bytes
    scope: Range
    declarations: list[int]  # the last is the definition
    uses: list[int] = field(default_factory=list)
    is_public: bool = False  # something outside this source needs it
    is_parameter: bool = False


class Program(Tree):
    """`elsewhere` has the words of the case's other files."""

    def __init__(self, text: bytes, elsewhere: Set[bytes] = frozenset()) -> None:
        super().__init__(text)
        self.elsewhere = elsewhere
        self.names: list[Name] = []
        self.declared: dict[int, Name] = {}
        self.used: dict[int, Name] = {}
        self.members = {self.word(at + 1) for at, one in enumerate(self.tokens) if one.text in MEMBER_ACCESS}
        self._declaring: set[Statement] = set()
        self._resolve()

    def parameters(self, name: Name) -> list[Range] | None:
        """None unless it is a function."""
        bracket = name.declarations[-1] + 1
        return self.elements(bracket) if self.opens(bracket, b"(") else None

    def declared_in(self, low: int, high: int) -> list[Name]:
        """Outside the range's brackets."""
        return [self.declared[at] for at in self.units(low, high) if at in self.declared]

    def is_parameter_list(self, bracket: int) -> bool:
        return bracket - 1 in self.declared and self.word(bracket) == b"("

    def definition(self, name: Name) -> Statement:
        return self.statement_at(name.declarations[-1])

    def statement_at(self, at: int) -> Statement:
        """With its indented body, if it has one."""
        return self.headed.get(self.owner[at], self.owner[at])

    def _resolve(self) -> None:
        visible: dict[bytes, list[Name]] = {}
        unknown = []
        for at, token in enumerate(self.tokens):
            if token.kind != "word" or token.text in KEYWORDS or self.word(at - 1) in MEMBER_ACCESS:
                continue
            if self.word(at - 1) in (b"<", b"/") and self.word(self.owner[at].low + 1) == b"include":
                continue
            candidates = visible.setdefault(token.text, [])
            while candidates and candidates[-1].scope[1] <= at:
                candidates.pop()
            if self._declares(at, is_known=bool(candidates)):
                scope = self._scope(at)
                if not (candidates and candidates[-1].scope == scope):
                    candidates.append(name := Name(token.text, scope, []))
                    self.names.append(name)
                    name.is_parameter = self.is_parameter_list(self.parent[at])
                candidates[-1].declarations.append(at)
                self.declared[at] = candidates[-1]
            elif candidates:
                self.used[at] = candidates[-1]
            else:
                unknown.append(at)
        outermost = {name.text: name for name in self.names if self.parent[name.declarations[0]] < 0}
        self.used |= {at: outermost[self.word(at)] for at in unknown if self.word(at) in outermost}
        for at in sorted(self.used):
            self.used[at].uses.append(at)
        for name in outermost.values():
            name.is_public = name.text in self.elsewhere or (name.text == b"main" and not name.uses)

    def _declares(self, at: int, *, is_known: bool) -> bool:
        """A name is declared after a type or a word such as `let`, and before punctuation."""
        bracket, statement = self.parent[at], self.owner[at]
        if self.word(at + 1) not in _AFTER_NAME or self.word(at) == b"void":
            return False
        before = at - 1
        while self.word(before) in _POINTERS:
            before -= 1
        is_outermost = bracket < statement.low
        if self.is_parameter_list(bracket):
            is_untyped = self.word(before) in (b"(", b",") and before == at - 1
            return is_untyped or self.kind(before) == "word"
        if not is_outermost and not (self.word(bracket - 1) == b"for" and before - bracket < 4):
            return False
        if before < statement.low:
            return False
        if self.word(before) == b",":
            return statement in self._declaring
        if before < at - 1 and (is_known and before in self.used):  # a product
            return False
        follows_type = self.word(before) == b"}" or (
            self.kind(before) == "word" and self.word(before) not in KEYWORDS
        )
        if not follows_type or (before < at - 1 and self._is_in_value(before)):
            return False
        if is_outermost:
            self._declaring.add(statement)
        return True

    def _is_in_value(self, at: int) -> bool:
        """Whether anything but the words of a type stands before it."""
        low = max(self.owner[at].low, self.parent[at] + 1)
        while at > low and (self.kind(at - 1) == "word" or self.word(at - 1) in _POINTERS):
            at -= 1
        return at > low or self.word(low) in KEYWORDS

    def _scope(self, at: int) -> Range:
        bracket = self.parent[at]
        if self.word(bracket) == b"(":
            statement = self.owner[at]
            if self.word(statement.high - 1) in (b"}", b";"):
                return bracket, statement.high
            bracket = self.parent[statement.low]  # the body is indented, and ends no later than this
            return self.parent[at], self.after[bracket] if self.opens(bracket) else len(self.tokens)
        return (bracket, self.after[bracket]) if self.opens(bracket) else (0, len(self.tokens))
