"""Compiles the regular expressions that users write, and gives each use of one a deadline."""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cached_property, lru_cache
from typing import Any, AnyStr, Generic

from lanes.core.errors import HarnessError, UsageError
from lanes.core.regex_dialect import for_regex

# `regex` counts the processor time of this process, so a busy machine does not use up a deadline.
DEADLINE_SECONDS = 2.0
SECONDS_PER_MB = 3.0
_MAX_GIL_SECONDS = 20.0  # for so long a signal may have to wait


class PatternTimeoutError(HarnessError):
    """A pattern ran out of time, so nothing is known of whether it matches."""


class Pattern(Generic[AnyStr]):
    """The part of `re.Pattern` that Crosslane uses. Each method may raise PatternTimeoutError."""

    def __init__(self, pattern: AnyStr, where: str) -> None:
        self.pattern: AnyStr = pattern
        self._where = where
        self._plain: re.Pattern[AnyStr] = re.compile(pattern, re.MULTILINE)
        self.groups = self._plain.groups
        self.groupindex = self._plain.groupindex
        self._text = pattern.decode("latin-1") if isinstance(pattern, bytes) else pattern
        # Without a choice there is no backtracking. Most runs have no other pattern, and never load `regex`.
        self._has_choices = any(sign in self._text for sign in "*+?{|")

    def search(self, text: AnyStr) -> re.Match[AnyStr] | None:
        match: re.Match[AnyStr] | None = self._run(text, lambda one, **limits: one.search(text, **limits))
        return match

    def finditer(self, text: AnyStr) -> Iterator[re.Match[AnyStr]]:
        found: list[re.Match[AnyStr]] = self._run(text, lambda one, **limits: [*one.finditer(text, **limits)])
        return iter(found)

    def sub(self, replacement: AnyStr, text: AnyStr) -> AnyStr:
        self._plain.sub(replacement, text[:0])  # raises what `re` does for a bad replacement
        result: AnyStr = self._run(text, lambda one, **limits: one.sub(replacement, text, **limits))
        return result

    def _run(self, text: AnyStr, use: Callable[..., Any]) -> Any:
        if not self._has_choices:
            return use(self._plain)
        compiled = self._with_deadline
        deadline = DEADLINE_SECONDS + SECONDS_PER_MB * len(text) / 1e6
        try:
            # Holding the GIL is far quicker among busy threads. Only a slow match lets the others run.
            with suppress(TimeoutError):
                return use(compiled, concurrent=False, timeout=min(deadline / 5, _MAX_GIL_SECONDS))
            return use(compiled, concurrent=True, timeout=deadline)
        except (TimeoutError, MemoryError) as error:
            lacking = "memory" if isinstance(error, MemoryError) else "time"
            shown = self.pattern.decode(errors="replace") if isinstance(self.pattern, bytes) else self.pattern
            raise PatternTimeoutError(
                f"{self._where} ran out of {lacking} on a text of length {len(text)}: {shown}",
                "Make the pattern backtrack less. Nested repeats, as in (a+)+, are the usual cause.",
            ) from None

    @cached_property
    def _with_deadline(self) -> Any:
        import regex

        text = for_regex(self._text, is_bytes=isinstance(self.pattern, bytes))
        return regex.compile(
            text.encode("latin-1") if isinstance(self.pattern, bytes) else text, regex.MULTILINE
        )

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Pattern) and self._plain == other._plain

    def __hash__(self) -> int:
        return hash(self._plain)

    def __repr__(self) -> str:
        return f"Pattern({self.pattern!r})"


_cached = lru_cache(maxsize=512, typed=True)(Pattern)


def compile_pattern(pattern: AnyStr, where: str) -> Pattern[AnyStr]:
    """The syntax and meaning are those of `re`. `^` and `$` match at each line."""
    try:
        return _cached(pattern, where)
    except (re.error, OverflowError, RecursionError, ValueError) as error:
        raise UsageError(
            f"{where} is not a valid regular expression: {error}.",
            "Use Python's syntax, with a backslash before a special character that is meant as itself.",
        ) from None
