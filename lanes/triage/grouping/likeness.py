"""Says whether two reduced programs show the same bug."""

from difflib import SequenceMatcher

import msgspec

from lanes.core.files import digest_of
from lanes.judge.fingerprint import Fingerprint
from lanes.triage.grouping.traits import Traits
from lanes.triage.trigger import Trigger, shape

_MOST_TOKENS = 500
_SIMILAR = 0.85
_MOST_TRAITS, _MOST_HINTS = 6, 20


class Likeness(msgspec.Struct):
    fingerprint: Fingerprint  # of the group that it came from
    cells: list[tuple[str, str]]  # the targets and modes in which it fails
    shape: str  # a digest of its tokens
    trigger: Trigger
    tokens: list[str] = []  # the first of them
    traits: list[Traits] = []  # its own, then those of programs that were merged with it
    hints: list[str] = []  # of the failures that were reduced to it

    @classmethod
    def of(
        cls, text: bytes, fingerprint: Fingerprint, cells: list[tuple[str, str]], trigger: Trigger
    ) -> "Likeness":
        tokens = shape(text)
        # A reduction leaves names of one letter, and which it takes is chance.
        unnamed = ["name" if len(one) == 1 and one.isalpha() else one for one in tokens[:_MOST_TOKENS]]
        return cls(fingerprint, cells, digest_of(tokens), trigger, unnamed)

    @property
    def misread_texts(self) -> list[str]:
        return [one.misread_text for one in self.traits if one.misread_text]

    def _reads(self, texts: list[str]) -> bool:
        return any(one.reads(text) for one in self.traits for text in texts)

    def matches(self, other: "Likeness") -> bool:
        """Where both came with a clue and the clues differ, it takes more to say that they are one."""
        if not set(self.cells) & set(other.cells):
            return False
        is_crash = self.fingerprint.kind[0] in ("crashed", "sanitizer")
        if is_crash and self.fingerprint.has_clue and self.fingerprint.kind == other.fingerprint.kind:
            return True  # unlike a parser's complaint, its message names one place in the compiler
        # The functions through which such a bug has shown are chance, and may have bugs of their own.
        if self.misread_texts or other.misread_texts:
            is_alike = self.fingerprint.kind[0] == other.fingerprint.kind[0]
            return is_alike and (self._reads(other.misread_texts) or other._reads(self.misread_texts))
        pairs = [(ours, theirs) for ours in self.traits for theirs in other.traits]
        if any(ours.matches(theirs) for ours, theirs in pairs):
            return True
        if pairs and not all(one.is_generated for one in pairs[0]):
            return False
        if pairs and self.traits[0].contradicts(other.traits[0]):
            return False
        both_have_clues = self.fingerprint.has_clue and other.fingerprint.has_clue
        if self.shape == other.shape or (both_have_clues and self.fingerprint == other.fingerprint):
            return True
        fewer, more = sorted((set(self.trigger), set(other.trigger)), key=len)
        if not (fewer and both_have_clues):
            return bool(fewer) and fewer <= more
        # Many bugs need a `struct` or a `double`, so equal triggers alone prove little.
        ours, theirs = sorted((self.tokens, other.tokens))
        return fewer == more and SequenceMatcher(None, ours, theirs, autojunk=False).ratio() >= _SIMILAR

    def is_surely(self, other: "Likeness") -> bool:
        """For an expected failure. A wrong match with one would leave nothing to report."""
        if self.traits and self.traits[0].is_generated:
            return self.matches(other)
        return self.matches(other) and all(
            any(ours.is_surely(theirs) for theirs in other.traits) for ours in self.traits
        )

    def absorb(self, other: "Likeness") -> None:
        """Tokens that only one of two such programs needs are not the bug's."""
        self.cells += [cell for cell in other.cells if cell not in self.cells]
        self.traits += [one for one in other.traits if one not in self.traits]
        self.hints += [one for one in other.hints if one not in self.hints]
        del self.traits[_MOST_TRAITS:], self.hints[_MOST_HINTS:]
        self.trigger = {key: one for key, one in self.trigger.items() if key in other.trigger} or self.trigger
