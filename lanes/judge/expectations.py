"""The entries of `expectations.toml`, and which cells each covers."""

from collections.abc import Iterator
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Annotated, Generic, TypeVar

import msgspec

from lanes.config.project import Project
from lanes.config.schema import Strings, Text, listed
from lanes.core import globs
from lanes.core.documents import Table, convert, read_toml
from lanes.core.errors import UsageError, suggest
from lanes.core.formats import check_version

FILE_NAME = "expectations.toml"
FORMAT = 1
Signature = Annotated[str, msgspec.Meta(pattern=r"^[a-z-]+:[0-9a-f]{12}$")]
Cell = tuple[str, str, str, str, str]  # its lane, target, suite, case and mode


class Scope(Table, frozen=True, kw_only=True):
    """A key that is left out covers everything."""

    case: Strings = ()
    suite: Strings = ()
    lane: Strings = ()
    target: Strings = ()
    mode: Strings = ()
    emulated: bool | None = None

    def covers(self, cell: Cell, emulated: bool) -> bool:
        lane, target, suite, case, mode = cell
        exact = ((self.suite, suite), (self.lane, lane), (self.mode, mode))
        return (
            all(not names or name in listed(names) for names, name in exact)
            and self.emulated in (None, emulated)
            and (not self.target or any(fnmatchcase(target, glob) for glob in listed(self.target)))
            and (not self.case or any(globs.matches(glob, case) for glob in listed(self.case)))
        )


class Skip(Scope, frozen=True, kw_only=True):
    case: Text | Annotated[tuple[Text, ...], msgspec.Meta(min_length=1)]
    reason: Text
    unless: tuple[Scope, ...] = ()

    def covers(self, cell: Cell, emulated: bool) -> bool:
        return super().covers(cell, emulated) and not any(
            scope.covers(cell, emulated) for scope in self.unless
        )


class Xfail(Skip, frozen=True, kw_only=True):
    signature: Signature | Annotated[tuple[Signature, ...], msgspec.Meta(min_length=1)]
    intermittent: bool = False

    def pins(self, verdict: str, own: tuple[str, ...], runs: tuple[str, ...]) -> bool:
        """`own` are a failure's signatures. `runs` are those of its failed runs, if they were not alike."""
        pinned = {*listed(self.signature)}
        if self.intermittent and runs:
            return pinned.issuperset(runs) and (verdict == "flaky" or not pinned.isdisjoint(own))
        return not pinned.isdisjoint(own)


class Entries(Table, frozen=True):
    format: int = FORMAT
    skip: tuple[Skip, ...] = ()
    xfail: tuple[Xfail, ...] = ()


E = TypeVar("E", bound=Skip)


class Index(Generic[E]):
    """Finds a cell's entries without trying each one that names another case."""

    def __init__(self, entries: tuple[E, ...]) -> None:
        self._entries = entries
        self._by_name: dict[str, list[int]] = {}
        self._with_globs = []
        for number, entry in enumerate(entries):
            if any(map(globs.has_wildcard, listed(entry.case))):
                self._with_globs.append(number)
            for name in listed(entry.case):
                self._by_name.setdefault(name, []).append(number)

    def covering(self, cell: Cell, emulated: bool) -> Iterator[tuple[int, E]]:
        """Each with its place in the file."""
        named = (number for name in globs.names_of(cell[3]) for number in self._by_name.get(name, ()))
        for number in sorted({*named, *self._with_globs}):
            if self._entries[number].covers(cell, emulated):
                yield number, self._entries[number]


def expectations_path(project: Project) -> Path:
    """As it is spelt on disk, so that Linux reads the file that a Mac does."""
    found = (path for path in project.root.glob("[Ee]*") if path.name.lower() == FILE_NAME)
    return max(found, default=project.root / FILE_NAME)


def load_entries(project: Project) -> Entries:
    path = expectations_path(project)
    document = read_toml(path) if path.exists() else {}
    check_version(path, document, "format", FORMAT)
    entries = convert(document, Entries, path)
    for entry in (*entries.skip, *entries.xfail):
        where = f"{path}: the entry for {entry.case!r}"
        for lane in listed(entry.lane):
            project.find_lane(lane, where)
        for glob in listed(entry.target):
            if not any(fnmatchcase(triple, glob) for triple in project.targets):
                raise UsageError(
                    f"{where} names the unknown target '{glob}'.", suggest(glob, project.targets)
                )
    return entries
