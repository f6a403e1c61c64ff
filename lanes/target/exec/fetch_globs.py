"""Says which paths of this machine the globs of `--fetch` cover."""

import os
from collections.abc import Sequence
from fnmatch import fnmatchcase
from itertools import takewhile
from typing import NamedTuple

from lanes.build.places import is_within
from lanes.core.errors import UsageError
from lanes.core.globs import is_glob


class _Rule(NamedTuple):
    base: str  # the folder that the glob starts from
    parts: tuple[str, ...]
    place: str  # it covers nothing outside this path


class FetchGlobs:
    """They cover only the working directory and the paths that the arguments name, which are the `places`."""

    def __init__(self, patterns: Sequence[str], directory: str, named: Sequence[str]) -> None:
        self.places = tuple(dict.fromkeys((directory, *named))) if patterns else ()
        self._rules: list[_Rule] = []
        for pattern in patterns:
            parts = os.path.normpath(pattern).split("/")
            climbs = list(takewhile(lambda part: part in ("", ".", ".."), parts))
            base = "/" if pattern.startswith("/") else os.path.normpath(os.path.join(directory, *climbs))
            # As with --file, a folder's name stands for all that is in it.
            rest = (*parts[len(climbs) :], *([] if is_glob(parts[-1]) else ["**"]))
            rules = [_Rule(base, rest, place) for place in self.places]
            if not any(_may_reach(rule, rule.place) for rule in rules):
                raise UsageError(
                    f"--fetch '{pattern}' is outside the working directory and the paths in the arguments.",
                    "Files come back only to those. Start the program in a folder that holds it.",
                )
            if not climbs:
                rules += [
                    _Rule(start, rest, path) for path in named for start in (path, os.path.dirname(path))
                ]
            self._rules += rules

    def __bool__(self) -> bool:
        return bool(self._rules)

    def cover(self, path: str) -> bool:
        return any(
            is_within(path, rule.place) and len(rule.parts) in _positions(rule, path) for rule in self._rules
        )

    def match(self, path: str) -> bool:
        """As `cover`, but also outside the places, as beside a file that an argument names."""
        return any(len(rule.parts) in _positions(rule, path) for rule in self._rules)

    def may_cover_below(self, folder: str) -> bool:
        return any(is_within(folder, rule.place) and _may_reach(rule, folder) for rule in self._rules)


def _may_reach(rule: _Rule, path: str) -> bool:
    return is_within(rule.base, path) or bool(_positions(rule, path))


def _positions(rule: _Rule, path: str) -> set[int]:
    """How many of the glob's parts the path may have used up."""
    if not is_within(path, rule.base):
        return set()
    parts = rule.parts
    positions = _past_empty_matches(parts, {0})
    for name in filter(None, path[len(rule.base) :].split("/")):
        matched = (at for at in positions if at < len(parts) and _matches(parts[at], name))
        positions = _past_empty_matches(parts, {at if parts[at] == "**" else at + 1 for at in matched})
    return positions


def _past_empty_matches(parts: Sequence[str], positions: set[int]) -> set[int]:
    for at, part in enumerate(parts):
        if part == "**" and at in positions:
            positions.add(at + 1)
    return positions


def _matches(part: str, name: str) -> bool:
    """As in other globs, wildcards ignore letter case, and pass over names that start with a dot."""
    if name == part:
        return True
    is_hidden = name.startswith(".") and not part.startswith(".")
    return is_glob(part) and not is_hidden and fnmatchcase(name.lower(), part.lower())
