"""The plan stage: which cells a run has."""

import hashlib
from collections.abc import Iterator

import msgspec

from lanes.config.lanes import Lane, find_lane
from lanes.config.options import Options, complete
from lanes.config.patterns import compile_pattern
from lanes.config.project import Project
from lanes.config.schema import Tool
from lanes.discover.case import Case, Suite
from lanes.discover.suites import discover, load_suites
from lanes.errors import UsageError, suggest
from lanes.files import digest_of, tree_digest
from lanes.hosts.choose import box_target
from lanes.printable import say
from lanes.targets import Target, find_target, native_target


class Job(msgspec.Struct, frozen=True, gc=False):
    """The cells of one case on one target, one for each mode. They share the reference build."""

    case: Case
    modes: tuple[str, ...]


class Plan(msgspec.Struct, frozen=True):
    project: Project
    options: Options
    lane: Lane
    targets: tuple[Target, ...]
    selected: tuple[Job, ...]  # for each target, before sharding

    def jobs(self, target: Target) -> list[Job]:
        """This shard's jobs on a target."""
        if self.options.shard is None:
            return list(self.selected)
        index, count = self.options.shard
        jobs = (
            Job(
                job.case,
                tuple(mode for mode in job.modes if shard_of(job.case, target, mode, count) == index),
            )
            for job in self.selected
        )
        return [job for job in jobs if job.modes]

    @property
    def suites(self) -> list[Suite]:
        return list(dict.fromkeys(job.case.suite for job in self.selected))

    def corpus_digest(self) -> str:
        """Covers every selected case and what it uses, and is the same for all shards and checkouts."""
        digest = hashlib.sha256(
            digest_of({suite.name: tree_digest(suite.uses) for suite in self.suites}).encode()
        )
        for job in self.selected:
            case = job.case
            files = tree_digest(case.files) if case.files else ""
            digest.update(msgspec.json.encode((case.suite.name, case.id, case.source.digest, files)))
        return digest.hexdigest()


def shard_of(case: Case, target: Target, mode: str, count: int) -> int:
    """Depends on the cell alone, so that machines agree without talking. Counts from 1."""
    cell = "\0".join((case.suite.name, case.id, target.triple, mode))
    return int.from_bytes(hashlib.sha256(cell.encode()).digest()[:8]) % count + 1


def make_plan(project: Project, options: Options) -> Plan:
    options = complete(options, project)
    lane = find_lane(options.lane)
    pattern = compile_pattern(options.filter, "--filter")
    suites = [suite for suite in load_suites(project) if lane.name in (suite.settings.lanes or [lane.name])]
    if not suites:
        raise UsageError(
            f"{project.file} has no suite for the {lane.name} lane.", "Add a table [suites.NAME]."
        )
    modes = {suite: _compiler(project, lane, suite).mode_names for suite in suites}
    _check_modes(project, options, {mode for names in modes.values() for mode in names})
    selected = tuple(
        job for suite in suites for job in _jobs(discover(suite, pattern.search), modes[suite], options)
    )
    if not selected:
        given = f"--filter '{options.filter}'" if options.filter else "The selection"
        raise UsageError(
            f"{given} matches no case{' in the modes asked for' if options.modes else ''}.",
            "A filter is a regular expression, searched in each case's path from the project folder.",
        )
    return Plan(project, options, lane, _targets(project, lane, options), selected)


def _jobs(cases: Iterator[Case], modes: tuple[str, ...], options: Options) -> Iterator[Job]:
    modes = tuple(mode for mode in modes if mode in (options.modes or modes))
    for case in cases:
        allowed = case.directives.modes
        own = modes if allowed is None else tuple(mode for mode in modes if mode in allowed)
        if own:
            yield Job(case, own)


def _compiler(project: Project, lane: Lane, suite: Suite) -> Tool:
    compiler = project.tool("compiler", lane.name, suite.name)
    if compiler is None:
        raise UsageError(
            f"{project.file} has no [compiler].", "Add one, with the command that builds a case."
        )
    if suite.needs_oracle and project.tool("oracle", lane.name, suite.name) is None:
        raise UsageError(
            f"{project.file} has no [oracle], which the suite '{suite.name}' is compared with.",
            "Add one, with `run` for a command or `build` for a reference build.",
        )
    return compiler


def _check_modes(project: Project, options: Options, known: set[str]) -> None:
    for mode in options.modes:
        if mode not in known:
            raise UsageError(f"Unknown mode '{mode}'.", suggest(mode, known))
    tools = (
        project.tool("compiler", lane, suite)
        for lane in ("", *project.settings.lanes)
        for suite in project.settings.suites
    )
    anywhere = {mode for tool in tools if tool for mode in tool.mode_names}
    for name, directive in project.settings.directives.items():
        for mode in set(directive.modes or ()) - anywhere:
            where = project.where(f"directives.{name}.modes")
            raise UsageError(f"{where} names the unknown mode '{mode}'.", suggest(mode, anywhere))


def _targets(project: Project, lane: Lane, options: Options) -> tuple[Target, ...]:
    if lane.os == "native":
        served = [native_target(project.targets)]
    else:
        served = [target for target in project.targets.values() if target.os == lane.os]
    chosen = [find_target(triple, project.targets) for triple in options.targets]
    for target in chosen:
        if target not in served:
            raise UsageError(
                f"The {lane.name} lane does not run {target.triple}.",
                f"It runs {', '.join(one.triple for one in served)}.",
            )
    if not chosen and options.host and len(served) > 1:
        chosen = [box_target(options.host, served, say)]
    image = project.lane(lane.name).image
    return tuple(
        msgspec.structs.replace(
            target, image=(image if isinstance(image, str) else image.get(target.triple)) or target.image
        )
        for target in chosen or served
    )
