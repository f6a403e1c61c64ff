"""Exit statuses, and the errors that end a command with a message instead of a traceback."""

from collections.abc import Iterable
from enum import IntEnum

from lanes.core.passwords import without_passwords

_MOST_LISTED = 60
_MOST_TYPOS = 2


class Status(IntEnum):
    FINE = 0
    FAILED = 1
    USAGE = 2
    BROKEN = 3
    INTERRUPTED = 130


class CrosslaneError(Exception):
    """What went wrong, and what to do about it."""

    status = Status.BROKEN

    def __init__(self, problem: str, remedy: str = "") -> None:
        problem, remedy = without_passwords(problem), without_passwords(remedy)
        super().__init__(problem, remedy)
        self.problem = problem
        self.remedy = remedy

    def __str__(self) -> str:
        return f"{self.problem}\n{self.remedy}" if self.remedy else self.problem


class UsageError(CrosslaneError):
    """Bad flags or configuration."""

    status = Status.USAGE


class UnbuiltError(UsageError):
    """A revision has no compiler that works."""

    advice = ""  # where the cause is in how it was built, and not in the revision


class HarnessError(CrosslaneError):
    """The harness or a host broke. Never the fault of the compiler under test."""


class ConnectionLostError(HarnessError):
    """The pipe to a runner ended, stalled or carried nonsense. Reopening the host may help."""


def suggest(word: str, valid: Iterable[str]) -> str:
    """The remedy for a wrong name: the valid ones, after a guess if one is close."""
    names = sorted(set(valid))
    if not names:
        return "None is defined."
    more = f" and {len(names) - _MOST_LISTED} more" if len(names) > _MOST_LISTED else ""
    return f"{did_you_mean(word, names)}Valid: {', '.join(names[:_MOST_LISTED])}{more}."


def did_you_mean(word: str, names: Iterable[str]) -> str:
    """A sentence with the name that `word` misspells or is a part of, if there is one."""
    from difflib import SequenceMatcher

    typed, close, longer = _spelling(word), [], []
    for name in names:
        right = _spelling(name)
        if typed and f"-{typed}-" in f"-{right}-":
            longer.append(name)
        if abs(len(typed) - len(right)) <= _MOST_TYPOS:
            matcher = SequenceMatcher(None, typed, right, autojunk=False)
            typos = max(len(typed), len(right)) - sum(block.size for block in matcher.get_matching_blocks())
            swapped = typos == 1 and sorted(typed) == sorted(right)
            if swapped or (typos <= _MOST_TYPOS and matcher.ratio() >= 0.75):
                close.append((-matcher.ratio(), name))
    guess = min(close)[1] if close else longer[0] if len(longer) == 1 else ""
    return guess and f"Did you mean '{guess}'? "


def _spelling(name: str) -> str:
    """Without the dashes or braces that all flags or placeholders share, which make any two look alike."""
    return name.lower().strip("-{}").replace("_", "-").replace(".", "-")


def describe_error(error: Exception) -> str:
    """An expected error has a message of its own. Any other is a bug, and is shown with its type."""
    return without_passwords(str(error) if isinstance(error, CrosslaneError | OSError) else repr(error))
