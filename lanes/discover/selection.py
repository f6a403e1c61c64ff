"""Which suites and cases the flags of a run select."""

from collections.abc import Sequence

from lanes.config.options import Options
from lanes.config.patterns import compile_pattern
from lanes.config.project import Project
from lanes.config.schema import listed
from lanes.discover import globs
from lanes.discover.case import Suite
from lanes.errors import UsageError, suggest


class Selection:
    """A case must pass each flag that is given."""

    def __init__(self, project: Project, options: Options) -> None:
        self._options = options
        self._filter = compile_pattern(options.filter, "--filter")
        lists = project.settings.lists
        if options.list_name and options.list_name not in lists:
            raise UsageError(
                f"{project.file} has no list '{options.list_name}'.", suggest(options.list_name, lists)
            )
        self._globs = [globs.Globs(options.select)] if options.select else []
        self._globs += [globs.Globs(listed(lists[options.list_name]))] if options.list_name else []

    def suites(self, suites: Sequence[Suite]) -> list[Suite]:
        names = [suite.name for suite in suites]
        for name in self._options.suites:
            if name not in names:
                raise UsageError(
                    f"The {self._options.lane} lane has no suite '{name}'.", suggest(name, names)
                )
        return [suite for suite in suites if suite.name in (self._options.suites or names)]

    def wants(self, case_id: str) -> bool:
        return bool(self._filter.search(case_id)) and all(group.cover(case_id) for group in self._globs)

    def check(self, anything_selected: bool) -> None:
        if anything_selected:
            return
        options = self._options
        given = [("--filter", options.filter), ("--list-name", options.list_name)]
        given += [("--select", glob) for glob in options.select] + [
            ("--mode", mode) for mode in options.modes
        ]
        flags = " ".join(f"{flag} '{value}'" for flag, value in given if value)
        raise UsageError(
            f"{flags or 'The selection'} matches no case.",
            "A case's id is its path from the project folder. The task `cases` lists them.",
        )
