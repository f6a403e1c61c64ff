"""Which suites and cases the flags of a run select."""

import re
from collections.abc import Collection, Iterable, Sequence

from lanes.config.options import Options
from lanes.config.project import Project
from lanes.config.schema import listed
from lanes.core import globs
from lanes.core.errors import UsageError, suggest
from lanes.core.patterns import compile_pattern
from lanes.discover.case import BaseSuite
from lanes.discover.suites import case_paths

_IDS = "A case's id is its path from the project folder. The task `cases` lists them."
# The text that an anchored regular expression starts with, less a last letter that may be left out.
_ANCHOR = re.compile(r"\^((?:(?:\\[^\w]|[\w/#-])(?![?*{]))*)[^|]*")


class Selection:
    """A case must pass each flag that is given."""

    def __init__(
        self,
        project: Project,
        options: Options,
        lane_suites: Sequence[BaseSuite],
        project_suites: Sequence[BaseSuite],
    ) -> None:
        self._project = project
        self._options = options
        self._filter = compile_pattern(options.filter, "--filter")
        anchor = _ANCHOR.fullmatch(options.filter)
        self._start = re.sub(r"\\(.)", r"\1", anchor[1]) if anchor else ""
        self._patterns = {"--select": _plain(options.select)} if options.select else {}
        if name := options.list_name:
            lists = project.settings.lists
            if name not in lists:
                raise UsageError(
                    f"{project.file} has no list '{name}'.", f"{suggest(name, lists)} Lists go under [lists]."
                )
            self._patterns[project.where(f"lists.{name}")] = _plain(listed(lists[name]))
        self._globs = [globs.Globs(patterns) for patterns in self._patterns.values()]
        self._holders = [_holders(patterns) for patterns in self._patterns.values()]
        self._project_suites = project_suites
        names = [suite.name for suite in lane_suites]
        if not names:
            lane = project.find_lane(options.lane)
            raise UsageError(
                f"{project.file} has nothing for the {lane.name} lane.", f"Add a table [{lane.table}.NAME]."
            )
        for name in options.suites:
            if name not in names:
                raise UsageError(f"The {options.lane} lane has no suite '{name}'.", suggest(name, names))
        self.suites = [suite for suite in lane_suites if suite.name in (options.suites or names)]

    def wants(self, case_id: str) -> bool:
        return bool(self._filter.search(case_id)) and all(group.cover(case_id) for group in self._globs)

    def may_hold(self, file_id: str) -> bool:
        """Whether a file, or some `#variant` of it, may be wanted. If not, it is neither read nor built."""
        stem = f"{file_id}#"
        anchored = stem.startswith(self._start) or self._start.startswith(stem)
        return anchored and all(group.cover(stem) for group in self._holders)

    def check(self, anything_selected: bool, cases: Collection[str], files: Collection[str]) -> None:
        """Refuses a name that matches no case, and an empty selection. Called again once tests are listed.

        `cases` and `files` are the ids that discovery came across, selected or not.
        """
        for where, patterns in self._patterns.items():
            if strays := self._strays(patterns, cases, files):
                names = ", ".join(f"'{name}'" for name in strays[:10]) + (", ..." if len(strays) > 10 else "")
                raise UsageError(f"{where}: {names} matches no case.", _IDS)
        if anything_selected:
            return
        options = self._options
        given = [("--filter", options.filter), ("--list-name", options.list_name)]
        repeated = {"--suite": options.suites, "--select": options.select, "--mode": options.modes}
        given += [(flag, value) for flag, values in repeated.items() for value in values]
        flags = " ".join(f"{flag} '{value}'" for flag, value in given if value)
        raise UsageError(f"{flags or 'The selection'} matches no case.", _IDS)

    def _strays(self, patterns: Sequence[str], cases: Collection[str], files: Collection[str]) -> list[str]:
        left = globs.unmatched(patterns, list(cases))
        if not left:
            return []
        others = (suite for suite in self._project_suites if suite not in self.suites)
        if any(not suite.settings.files for suite in others):  # only discovery knows the ids of such a suite
            return []
        explored = {name for case_id in cases for name in globs.names_of(case_id)}
        stems = [f"{name}#" for name in {*files, *case_paths(self._project, self._project_suites)} - explored]
        beginnings = {pattern: _beginnings(pattern) for pattern in left}
        hopeless = globs.unmatched((one for some in beginnings.values() for one in some), stems)
        return sorted(pattern for pattern, some in beginnings.items() if hopeless.issuperset(some))


def _plain(patterns: Iterable[str]) -> list[str]:
    """As a shell completes a path: `./` is dropped, and a folder that ends in `/` stands for all in it."""
    return [pattern.removeprefix("./") + ("**" if pattern.endswith("/") else "") for pattern in patterns]


def _beginnings(pattern: str) -> list[str]:
    """One of these matches `FILE#` if the pattern matches the file or any variant of it."""
    return [pattern, *(pattern[: mark.end()] for mark in re.finditer(r"\*+|[#?]", pattern))]


def _holders(patterns: Iterable[str]) -> globs.Globs:
    return globs.Globs(beginning for pattern in patterns for beginning in _beginnings(pattern))
