"""Exit statuses, and the errors that end a command with a message instead of a traceback."""

from collections.abc import Iterable
from enum import IntEnum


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
        super().__init__(problem, remedy)
        self.problem = problem
        self.remedy = remedy

    def __str__(self) -> str:
        return f"{self.problem}\n{self.remedy}" if self.remedy else self.problem


class UsageError(CrosslaneError):
    """Bad flags or configuration."""

    status = Status.USAGE


class HarnessError(CrosslaneError):
    """The harness or a host broke. Never the fault of the compiler under test."""


class ConnectionLostError(HarnessError):
    """The pipe to a runner ended, stalled or carried nonsense. Reopening the host may help."""


def suggest(word: str, valid: Iterable[str]) -> str:
    """The remedy for a misspelt name: the nearest valid one, and the others."""
    from difflib import get_close_matches

    names = sorted(valid)
    if not names:
        return "None is defined."
    nearest = get_close_matches(word.lower(), names, n=1, cutoff=0.4)
    guess = f"Did you mean '{nearest[0]}'? " if nearest else ""
    return f"{guess}Valid: {', '.join(names)}."


def describe_error(error: Exception) -> str:
    """An expected error has a message of its own. Any other is a bug, and is shown with its type."""
    return str(error) if isinstance(error, CrosslaneError | OSError) else repr(error)
