"""Which suites and cases the flags of a run select."""

import re
from collections.abc import Iterable, Sequence

from lanes.config.options import Options
from lanes.core.patterns import compile_pattern
from lanes.config.project import Project
from lanes.config.schema import listed
from lanes.core import globs
from lanes.discover.case import Suite
from lanes.discover.suites import case_paths, load_suites
from lanes.core.errors import UsageError, suggest

_IDS = "A case's id is its path from the project folder. The task `cases` lists them."
# The text that an anchored regular expression starts with, less a last letter that may be left out.
_ANCHOR = re.compile(r"\^((?:(?:\\[^\w]|[\w/#-])(?![?*{]))*)[^|]*")


class Selection:
    """A case must pass each flag that is given."""

    def __init__(self, project: Project, options: Options) -> None:
        self._project = project
        self._options = options
        self._filter = compile_pattern(options.filter, "--filter")
        anchor = _ANCHOR.fullmatch(options.filter)
        self._start = re.sub(r"\\(.)", r"\1", anchor[1]) if anchor else ""
        self._patterns = {"--select": _plain(options.select)} if options.select else {}
        if name := options.list_name:
            lists = project.settings.lists
            if name not in lists:
                raise UsageError(f"{project.file} has no list '{name}'.", suggest(name, lists))
            self._patterns[project.where(f"lists.{name}")] = _plain(listed(lists[name]))
        self._globs = [globs.Globs(patterns) for patterns in self._patterns.values()]
        self._holders = [_holders(patterns) for patterns in self._patterns.values()]
        # What discovery has asked about, which tells a misspelt name from one that another flag leaves out.
        self._suites: list[str] = []
        self._files: set[str] = set()
        self._cases: set[str] = set()

    def suites(self, suites: Sequence[Suite]) -> list[Suite]:
        names = [suite.name for suite in suites]
        for name in self._options.suites:
            if name not in names:
                raise UsageError(
                    f"The {self._options.lane} lane has no suite '{name}'.", suggest(name, names)
                )
        self._suites = list(self._options.suites or names)
        return [suite for suite in suites if suite.name in self._suites]

    def wants(self, case_id: str) -> bool:
        if self._globs:
            self._cases.add(case_id)
        return bool(self._filter.search(case_id)) and all(group.cover(case_id) for group in self._globs)

    def may_hold(self, file_id: str) -> bool:
        """Whether a file, or some `#variant` of it, may be wanted. If not, it is neither read nor built."""
        if self._globs:
            self._files.add(file_id)
        stem = f"{file_id}#"
        anchored = stem.startswith(self._start) or self._start.startswith(stem)
        return anchored and all(group.cover(stem) for group in self._holders)

    def check(self, anything_selected: bool) -> None:
        """Refuses a name that matches no case, and an empty selection. Called again once tests are listed."""
        for where, patterns in self._patterns.items():
            if strays := self._strays(patterns):
                names = ", ".join(f"'{name}'" for name in strays[:10]) + ", ..." * (len(strays) > 10)
                raise UsageError(f"{where}: {names} matches no case.", _IDS)
        if anything_selected:
            return
        options = self._options
        given = [("--filter", options.filter), ("--list-name", options.list_name)]
        repeated = {"--suite": options.suites, "--select": options.select, "--mode": options.modes}
        given += [(flag, value) for flag, values in repeated.items() for value in values]
        flags = " ".join(f"{flag} '{value}'" for flag, value in given if value)
        raise UsageError(f"{flags or 'The selection'} matches no case.", _IDS)

    def _strays(self, patterns: Sequence[str]) -> list[str]:
        left = globs.unmatched(patterns, list(self._cases))
        if not left:
            return []
        others = (suite for suite in load_suites(self._project) if suite.name not in self._suites)
        if any(not suite.settings.files for suite in others):  # only discovery knows the ids of such a suite
            return []
        explored = {name for case_id in self._cases for name in globs.names_of(case_id)}
        stems = [f"{name}#" for name in {*self._files, *case_paths(self._project)} - explored]
        beginnings = {pattern: _beginnings(pattern) for pattern in left}
        hopeless = globs.unmatched((one for some in beginnings.values() for one in some), stems)
        return sorted(pattern for pattern, some in beginnings.items() if hopeless.issuperset(some))


def _plain(patterns: Iterable[str]) -> list[str]:
    """As a shell completes a path: `./` is dropped, and a folder that ends in `/` stands for all in it."""
    return [pattern.removeprefix("./") + "**" * pattern.endswith("/") for pattern in patterns]


def _beginnings(pattern: str) -> list[str]:
    """One of these matches `FILE#` if the pattern matches the file or any variant of it."""
    return [pattern, *(pattern[: mark.end()] for mark in re.finditer(r"\*+|[#?]", pattern))]


def _holders(patterns: Iterable[str]) -> globs.Globs:
    return globs.Globs(beginning for pattern in patterns for beginning in _beginnings(pattern))
