"""The entries of `expectations.toml`, and which cells each covers."""

from collections.abc import Iterator
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Annotated, Generic, TypeVar

import msgspec
from msgspec.structs import replace

from lanes.config.project import Project
from lanes.config.schema import Strings, Text, listed
from lanes.core import globs
from lanes.core.documents import Table, convert, read_toml
from lanes.core.errors import UsageError, suggest
from lanes.core.formats import check_version

FILE_NAME = "expectations.toml"
FORMAT = 2  # it goes up whenever some signatures come to cover more
MAY_BE_OUTDATED = "It is expected to fail, but in another way, or its entry has an outdated signature."
Signature = Annotated[
    str,
    msgspec.Meta(
        pattern=r"^[a-z-]+:[0-9a-f]{12}$",
        extra={"must": "be as a report gives it, such as diverged:0123456789ab"},
    ),
]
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
        names_case = not self.case or any(globs.matches(glob, cell[3]) for glob in listed(self.case))
        return names_case and self.covers_but_for_case(cell, emulated)

    def covers_but_for_case(self, cell: Cell, emulated: bool) -> bool:
        lane, target, suite, _, mode = cell
        exact = ((self.suite, suite), (self.lane, lane), (self.mode, mode))
        return (
            all(not names or name in listed(names) for names, name in exact)
            and self.emulated in (None, emulated)
            and (not self.target or any(fnmatchcase(target, glob) for glob in listed(self.target)))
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
    format: Annotated[int, msgspec.Meta(ge=0, le=FORMAT)] = 0  # once loaded, never below the file's

    @property
    def may_be_outdated(self) -> bool:
        """Whether its signature may differ from that of the same failure today."""
        return self.format < FORMAT

    def pins(self, verdict: str, signature: str, runs: tuple[str, ...]) -> bool:
        """`runs` are the signatures of a failure's failed runs, if they were not alike."""
        pinned = {*listed(self.signature)}
        if self.intermittent and runs:
            return pinned.issuperset(runs) and (verdict == "flaky" or signature in pinned)
        return signature in pinned


class Entries(Table, frozen=True):
    format: int = 1
    skip: tuple[Skip, ...] = ()
    xfail: tuple[Xfail, ...] = ()


E = TypeVar("E", bound=Scope)


class Index(Generic[E]):
    """Finds a cell's entries without trying each one that names another case."""

    def __init__(self, entries: tuple[E, ...]) -> None:
        self._entries = entries
        self._by_glob: dict[str, list[int]] = {}
        for number, entry in enumerate(entries):
            for glob in listed(entry.case or "**"):
                self._by_glob.setdefault(glob, []).append(number)
        self._globs = globs.Globs(self._by_glob)
        self._unless = {
            number: Index(entry.unless)
            for number, entry in enumerate(entries)
            if isinstance(entry, Skip) and entry.unless
        }

    def covering(self, cell: Cell, emulated: bool) -> Iterator[tuple[int, E]]:
        """Each with its place in the file."""
        for number in sorted({one for glob in self._globs.covering(cell[3]) for one in self._by_glob[glob]}):
            entry, unless = self._entries[number], self._unless.get(number)
            if entry.covers_but_for_case(cell, emulated) and not (
                unless and any(unless.covering(cell, emulated))
            ):
                yield number, entry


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
    dated = (replace(entry, format=max(entry.format, entries.format)) for entry in entries.xfail)
    return replace(entries, xfail=tuple(dated))
