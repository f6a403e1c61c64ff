"""Expands globs to paths, the same way on every file system.

Wildcards ignore letter case, so that no case drops out between a Mac and Linux, and pass over names
that start with a dot. `**` is any number of folders.
"""

import fnmatch
import os
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import lru_cache
from pathlib import Path

from lanes.core.files import collapse
from lanes.core.patterns import compile_pattern

_QUICK_WILDCARDS = 3  # each further one multiplies the time that a failing match can take


def is_glob(pattern: str) -> bool:
    return any(wildcard in pattern for wildcard in "*?[")


def expand(root: Path, patterns: Iterable[str], *, folders: bool = False) -> list[str]:
    """The absolute paths of the files that match, sorted.

    A folder stands for the files in it, unless `folders` is set: then a pattern that ends in a slash
    gives folders, and others only files.
    """
    found: set[str] = set()
    for pattern in patterns:
        if os.path.isfile(root / pattern):  # so that a name with brackets in it can be written as it is
            found.add(collapse(root / pattern))
            continue
        parts = [part for part in pattern.split("/") if part]
        if not (folders and pattern.endswith("/")) and parts[-1:] == ["**"]:
            parts.append("*")
        for path, is_folder in _walk("/" if pattern.startswith("/") else str(root), parts, ()):
            if is_folder and not folders and not is_glob(pattern.rstrip("/").rpartition("/")[2]):
                found.update(expand(Path(path), ["**"]))
            elif is_folder == (folders and pattern.endswith("/")):
                found.add(collapse(path))
    return sorted(found)


def _walk(folder: str, parts: list[str], above: tuple[str, ...]) -> Iterator[tuple[str, bool]]:
    if not parts:
        yield folder, True
        return
    part, rest = parts[0], parts[1:]
    if part == "**":
        real = os.path.realpath(folder)
        if real not in above:  # a link back up would never end
            yield from _walk(folder, rest, ())
            for path, is_folder in _entries(folder, "*"):
                if is_folder:
                    yield from _walk(path, parts, (*above, real))
        return
    for path, is_folder in _entries(folder, part):
        if not rest:
            yield path, is_folder
        elif is_folder:
            yield from _walk(path, rest, ())


def _entries(folder: str, part: str) -> list[tuple[str, bool]]:
    if not is_glob(part):
        path = os.path.join(folder, part)
        return [(path, os.path.isdir(path))] if os.path.exists(path) else []
    pattern = _segment(part)
    with os.scandir(folder) as entries:
        return [(entry.path, entry.is_dir()) for entry in entries if pattern.match(entry.name)]


@lru_cache(maxsize=1024)
def _segment(part: str) -> re.Pattern[str]:
    return re.compile(("" if part.startswith(".") else r"(?!\.)") + fnmatch.translate(part), re.IGNORECASE)


def has_wildcard(pattern: str) -> bool:
    """In a glob of case ids only `*` and `?` are special, since the names of tests often have brackets."""
    return "*" in pattern or "?" in pattern


def escape(case_id: str) -> str:
    """The glob that matches this id and no other. A backslash is special only before a wildcard."""
    return re.sub(r"[*?]", r"\\\g<0>", case_id)


def names_of(case_id: str) -> list[str]:
    """The id, and the file that it is a `#variant` of."""
    return [case_id, *(case_id[: mark.start()] for mark in re.finditer("#", case_id))]


def matches(pattern: str, case_id: str) -> bool:
    """Whether a glob covers a case. One that names a file covers its variants too."""
    names = names_of(case_id)
    return any(map(_id_matcher(pattern), names)) if has_wildcard(pattern) else pattern in names


class Globs:
    """Many globs of case ids. An id is tried only against those that share a piece of plain text with it."""

    def __init__(self, patterns: Iterable[str]) -> None:
        patterns = set(patterns)
        pieces = {one: _plain_pieces(one) for one in patterns if has_wildcard(one)}
        self._names = patterns - pieces.keys()
        uses = Counter(piece for own in pieces.values() for piece in own)
        self._by_piece: dict[str, list[str]] = {}  # each under its rarest
        for pattern, own in pieces.items():
            rarest = min(own, key=lambda piece: (uses[piece], -len(piece)), default="")
            self._by_piece.setdefault(rarest, []).append(pattern)
        self._lengths = {*map(len, self._by_piece)}

    def covering(self, case_id: str) -> Iterator[str]:
        """The globs that match it. One may come twice."""
        yield from self._names.intersection(names_of(case_id))
        found = {case_id[at : at + size] for size in self._lengths for at in range(len(case_id) - size + 1)}
        for piece in self._by_piece.keys() & found:
            yield from (pattern for pattern in self._by_piece[piece] if matches(pattern, case_id))

    def cover(self, case_id: str) -> bool:
        return any(True for _ in self.covering(case_id))


def _plain_pieces(pattern: str) -> set[str]:
    return {*filter(None, re.split(r"\\[*?]|\*\*/|[*?]", pattern))}


def unmatched(patterns: Iterable[str], case_ids: Sequence[str]) -> set[str]:
    left = set(patterns)
    index = Globs(left)
    for case_id in case_ids:
        if not left:
            break
        left.difference_update(index.covering(case_id))
    return left


@lru_cache(maxsize=65536)
def _id_matcher(pattern: str) -> Callable[[str], object]:
    wild = {"**/": "(?:.*/)?", "**": ".*", "*": "[^/]*", "?": "[^/]", r"\*": r"\*", r"\?": r"\?"}
    pieces = re.split(r"(\\[*?]|\*\*/|\*\*|\*|\?)", pattern)
    text = "".join(wild.get(piece) or re.escape(piece) for piece in pieces)
    if sum("*" in piece for piece in pieces) > _QUICK_WILDCARDS:
        return compile_pattern(rf"(?s)\A{text}\Z", f"The glob '{pattern}'").search
    return re.compile(text, re.DOTALL).fullmatch
