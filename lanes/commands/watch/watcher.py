"""Reruns the cases that a saved file affects. It compares digests, so an event only says when to look."""

import os
from collections.abc import Iterator
from contextlib import closing, suppress
from itertools import takewhile
from pathlib import Path
from tempfile import TemporaryDirectory

import watchfiles
from msgspec.structs import replace

from lanes.commands.watch.rounds import Rounds, owner_of
from lanes.config.options import Options
from lanes.config.project import ROLES, find_project, load_project
from lanes.config.schema import listed
from lanes.core import globs
from lanes.core.errors import CrosslaneError, Status
from lanes.core.folders import home
from lanes.core.terminal_text import complain, say
from lanes.core.verdicts import status_of
from lanes.report.folder import default_folder, new_run_id
from lanes.session.changed_cases import ChangedCases, Key
from lanes.session.plan import Plan
from lanes.session.planning import plan_run

_QUIET_MS = 100  # an editor's save, or a build of the compiler, is several events


def watch_lane(project_folder: str, options: Options, out: Path | None) -> int:
    root = find_project(project_folder)
    out = out or default_folder(root, new_run_id(options.lane))
    with TemporaryDirectory(prefix="crosslane-watch-") as stash:
        watcher = _Watcher(root, options, out, Rounds(out, Path(stash)))
        watcher.start()
        while True:
            watcher.wait()


class _Watcher:
    def __init__(self, root: Path, options: Options, out: Path, rounds: Rounds) -> None:
        self._root, self._options, self._rounds = root, options, rounds
        self._ignored = (out.resolve(), root / "reports", home(), rounds.stash)
        self._places = {str(root)}
        self._changed_cases = ChangedCases(root, out)
        self._undecided: set[Key] = set()  # those that a broken host or --fail-fast left without a verdict
        self._problem = ""

    def start(self) -> None:
        """A mistake in the flags ends it here. No later one does."""
        plan = plan_run(load_project(self._root), self._options)
        self._options = replace(self._options, failed=False, changed=True)
        self._run(plan, self._affected(plan))

    def wait(self) -> None:
        """Returns after a change, since that may have replaced a watched file or named another."""
        places = set(self._places)
        events = watchfiles.watch(
            *{_nearest(place) for place in places},
            watch_filter=lambda _, path: self._matters(path),
            step=_QUIET_MS,
            rust_timeout=_QUIET_MS,
            yield_on_timeout=True,
            ignore_permission_denied=True,
        )
        with closing(events), suppress(FileNotFoundError):  # a place went before it was watched
            next(events)
            self._look()  # for what was saved while nothing watched
            if places == self._places:
                next(filter(None, events))

    def _matters(self, path: str) -> bool:
        own = (folder for folder in self._ignored if not self._root.is_relative_to(folder))
        return "/.git/" not in path and not any(map(Path(path).is_relative_to, own))

    def _look(self) -> None:
        try:
            plan = plan_run(load_project(self._root), self._options)
            affected = self._affected(plan)
        except (CrosslaneError, OSError) as error:
            if self._problem != str(error):
                complain(error)
            self._problem = str(error)
            return
        if affected:
            say(f"\nA change may affect {len(affected)} of {len(plan.selected)} cases.")
            self._run(plan, affected | self._undecided)
        elif self._problem:
            say("That is fixed, and no case is affected.")
        self._problem = ""

    def _affected(self, plan: Plan) -> set[Key]:
        affected = self._changed_cases.look(plan)
        self._find_places(plan)
        return affected

    def _find_places(self, plan: Plan) -> None:
        paths = {*_glob_roots(plan), *self._changed_cases.paths()}
        self._places = _outermost({str(self._root), *filter(self._matters, paths)})

    def _run(self, plan: Plan, keys: set[Key]) -> None:
        self._undecided = keys
        try:
            report = self._rounds.run(plan, keys, self._changed_cases.reads)
        except (CrosslaneError, OSError) as error:
            complain(error)
        else:
            if report.status == Status.INTERRUPTED:
                raise KeyboardInterrupt
            broken = (result for result in report.results if status_of(result.verdict) == Status.BROKEN)
            if not report.runs[0].problems:  # such as a file that was saved meanwhile
                self._undecided = set(filter(None, (owner_of(result, keys) for result in broken)))
        self._find_places(plan)  # with what its builds have read
        say("Watching for changes. Ctrl-C ends it.")


def _glob_roots(plan: Plan) -> Iterator[str]:
    """Where a new file could come to match."""
    for suite in plan.suites:
        globbed = [suite.settings.files, suite.settings.uses]
        tools = filter(None, (suite.tool(role, plan.lane.name) for role in ROLES))
        globbed += [patterns for tool in tools for patterns in (tool.inputs, tool.uses)]
        for pattern in (pattern for patterns in globbed for pattern in listed(patterns)):
            fixed = takewhile(lambda part: not globs.is_glob(part), Path(pattern).parts)
            yield os.path.normpath(plan.project.root.joinpath(*fixed))


def _outermost(paths: set[str]) -> set[str]:
    return {path for path in paths if paths.isdisjoint(map(str, Path(path).parents))}


def _nearest(path: str) -> Path:
    """A compiler's files are gone for a while when it is rebuilt from clean."""
    return next(place for place in (Path(path), *Path(path).parents) if place.exists())
