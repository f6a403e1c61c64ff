"""Says whether two reduced programs show the same bug."""

import msgspec

from lanes.judge.fingerprint import Fingerprint
from lanes.triage.trigger import Trigger


class Likeness(msgspec.Struct):
    fingerprint: Fingerprint  # of the group that it came from
    cells: list[tuple[str, str]]  # the targets and modes in which it fails
    shape: str  # a digest of its tokens
    trigger: Trigger

    def matches(self, other: "Likeness") -> bool:
        """Where both came with a clue and the clues differ, it takes more to say that they are one."""
        if not set(self.cells) & set(other.cells):
            return False
        both_have_clues = self.fingerprint.has_clue and other.fingerprint.has_clue
        if self.shape == other.shape or (both_have_clues and self.fingerprint == other.fingerprint):
            return True
        fewer, more = sorted((set(self.trigger), set(other.trigger)), key=len)
        return bool(fewer) and (fewer == more if both_have_clues else fewer <= more)

    def absorb(self, other: "Likeness") -> None:
        """Tokens that only one of two such programs needs are not the bug's."""
        self.cells += [cell for cell in other.cells if cell not in self.cells]
        self.trigger = {key: one for key, one in self.trigger.items() if key in other.trigger} or self.trigger
