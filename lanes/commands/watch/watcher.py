"""Reruns the cases that a saved file affects. It compares digests, so an event only says when to look."""

import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import closing, suppress
from functools import lru_cache
from itertools import takewhile
from pathlib import Path
from tempfile import TemporaryDirectory

import msgspec
import watchfiles
from msgspec.structs import replace

from lanes.case.recordings import path_for_lane
from lanes.commands.watch.rounds import Key, Rounds, key_of, owner_of
from lanes.config.options import Options
from lanes.config.project import ROLES, find_project, load_project
from lanes.config.schema import SuiteSettings, Tool, listed
from lanes.core import globs
from lanes.core.errors import CrosslaneError, Status
from lanes.core.files import describe, digest_of
from lanes.core.folders import home
from lanes.core.terminal_text import complain, say
from lanes.core.verdicts import status_of
from lanes.discover.case import BaseSuite, Job
from lanes.discover.neighbours import tool_paths, with_neighbours
from lanes.report.folder import default_folder, new_run_id
from lanes.session.expectations import Expectations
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
        self._digests: dict[Key, str] = {}
        self._undecided: set[Key] = set()  # those that a broken host or --fail-fast left without a verdict
        self._problem = ""

    def start(self) -> None:
        """A mistake in the flags ends it here. No later one does."""
        plan = plan_run(load_project(self._root), self._options)
        self._options = replace(self._options, failed=False)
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
            say(f"\nA change affects {len(affected)} of {len(plan.selected)} cases.")
            self._run(plan, affected | self._undecided)
        elif self._problem:
            say("That is fixed, and no case is affected.")
        self._problem = ""

    def _affected(self, plan: Plan) -> set[Key]:
        expectations = Expectations(plan)
        paths = {suite: set(filter(self._matters, _suite_paths(plan, suite))) for suite in plan.suites}
        shared = {suite: _suite_digest(plan, suite, paths[suite]) for suite in plan.suites}
        before, self._digests = (
            self._digests,
            {
                key_of(job.case): _digest([shared[job.case.suite], *_case_parts(plan, job, expectations)])
                for job in plan.selected
            },
        )
        named = (*_glob_roots(plan), *(path for own in paths.values() for path in own))
        self._places = _outermost({str(self._root), *filter(self._matters, named)})
        return {key for key, digest in self._digests.items() if before.get(key) != digest}

    def _run(self, plan: Plan, keys: set[Key]) -> None:
        self._undecided = keys
        try:
            report = self._rounds.run(plan, keys)
        except (CrosslaneError, OSError) as error:
            complain(error)
        else:
            if report.status == Status.INTERRUPTED:
                raise KeyboardInterrupt
            broken = (result for result in report.results if status_of(result.verdict) == Status.BROKEN)
            if not report.runs[0].problems:  # such as a file that was saved meanwhile
                self._undecided = set(filter(None, (owner_of(result, keys) for result in broken)))
        say("Watching for changes. Ctrl-C ends it.")


def _digest(value: object) -> str:
    return digest_of(msgspec.to_builtins(value, enc_hook=repr))


def _tools(plan: Plan, suite: BaseSuite) -> list[Tool]:
    own = filter(None, (suite.tool(role, plan.lane.name) for role in ROLES))
    return [*own, *plan.project.settings.engines.values()]


def _suite_paths(plan: Plan, suite: BaseSuite) -> Iterator[str]:
    """The files that all its cases depend on."""
    project = plan.project
    yield from (file.origin for file in suite.uses)
    for tool in _tools(plan, suite):
        yield from tool_paths(project, tool)
        programs = (argv[0] for argv in (*tool.build_commands, tool.run) if argv and "/" not in argv[0])
        yield from map(os.path.realpath, filter(None, map(shutil.which, programs)))
    # What else its table names: a file of rules, the project's own kind, or a kind's harness.
    table = project.settings.suites.get(suite.name, {})
    own = (value for key, value in table.items() if key not in SuiteSettings.__struct_fields__)
    words = [*_strings([*own, table.get("normalize")]), suite.settings.kind.rpartition(":")[0]]
    words.append(project.lane(plan.lane.name).canary)
    named = [word for word in words if word.strip("./") and os.path.exists(project.root / word)]
    yield from globs.expand(project.root, [*named, "runtime-packs/*.toml", "containers/**"])


def _strings(values: Iterable[object]) -> Iterator[str]:
    for value in values:
        if isinstance(value, str):
            yield value
        elif isinstance(value, list):
            yield from _strings(value)


def _suite_digest(plan: Plan, suite: BaseSuite, paths: set[str]) -> str:
    lane = replace(plan.project.lane(plan.lane.name), compiler={}, oracle={})
    settings = replace(suite.settings, files=(), exclude=())
    files = {path: _content(path) for path in paths}
    return _digest([settings, lane, _tools(plan, suite), plan.targets, plan.project.settings.params, files])


def _case_parts(plan: Plan, job: Job, expectations: Expectations) -> Iterator[object]:
    case = with_neighbours(job.case)
    yield job.modes, case.directives, case.skip, case.source, case.files
    if case.suite.lists_tests:  # the ids of its tests are not known until it has run
        yield expectations.entries
    for triple in (target.triple for target in plan.targets):
        if plan.recorded(case.suite) != "never":
            yield _content(str(path_for_lane(case, plan.lane.name, triple)))
        for cell in (plan.blank_result(triple, case, mode) for mode in job.modes):
            for index in (expectations.skips, expectations.xfails):
                yield [
                    entry for emulated in (False, True) for _, entry in index.covering(cell.cell, emulated)
                ]


def _content(path: str) -> str:
    try:
        return _read(path, os.stat(path).st_ctime_ns)
    except FileNotFoundError:
        return ""


@lru_cache(maxsize=1 << 17)
def _read(path: str, changed: int) -> str:
    return describe(path, "").digest


def _glob_roots(plan: Plan) -> Iterator[str]:
    """Where a new file could come to match."""
    for suite in plan.suites:
        globbed = [suite.settings.files, suite.settings.uses]
        globbed += [patterns for tool in _tools(plan, suite) for patterns in (tool.inputs, tool.uses)]
        for pattern in (pattern for patterns in globbed for pattern in listed(patterns)):
            fixed = takewhile(lambda part: not globs.is_glob(part), Path(pattern).parts)
            yield os.path.normpath(plan.project.root.joinpath(*fixed))


def _outermost(paths: set[str]) -> set[str]:
    return {path for path in paths if paths.isdisjoint(map(str, Path(path).parents))}


def _nearest(path: str) -> Path:
    """A compiler's files are gone for a while when it is rebuilt from clean."""
    return next(place for place in (Path(path), *Path(path).parents) if place.exists())
