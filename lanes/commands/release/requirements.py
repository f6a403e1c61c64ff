"""Works out from the project as it is now which cells a release needs, from which sources and tools."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import product
from pathlib import Path
from typing import TypeVar

import msgspec
from msgspec.structs import replace

from lanes.build.prepare import Preparer
from lanes.commands.release.model import Artifact, Cases, Place, Policy, Requirement, Requirements, Sources
from lanes.commands.release.policy import load_release, on_its_builder, options_for
from lanes.config.options import Options
from lanes.config.project import Project
from lanes.config.schema import Tool
from lanes.core.errors import CrosslaneError, UsageError
from lanes.core.files import describe
from lanes.core.targets import Target
from lanes.core.terminal_text import printable
from lanes.core.version import VERSION
from lanes.discover.case import BaseSuite
from lanes.report.model import GitRevision, Run, ToolRecord
from lanes.session.local_tools import Tools
from lanes.session.plan import Plan, check_tools
from lanes.session.planning import plan_lane
from lanes.session.revision import revision_of
from lanes.session.targets import targets_of_run

T = TypeVar("T")


def prepare_release(project: Project) -> Preparer:
    """Runs the `prepare` commands of every required lane that this machine builds."""
    asked = [options for own, options, _ in _required_runs(project) if not own.other_builder]
    return Preparer(project, [(options, targets_of_run(project, options)) for options in asked])


def _required_runs(project: Project) -> Iterator[tuple[Project, Options, str]]:
    """Each with the project as its builder has it, and its place in lanes.toml."""
    for number, requirement in enumerate(load_release(project).require, 1):
        where = project.where(f"release.require[{number}]")
        own = on_its_builder(requirement, project, where)
        yield own, options_for(requirement, own, where), where


def required_plans(project: Project) -> list[Plan]:
    """One for each `[[release.require]]`."""
    plans = []
    owners: dict[tuple[str, ...], int] = {}
    for number, (own, options, where) in enumerate(_required_runs(project), 1):
        try:
            plan = plan_lane(own, options)
            check_tools(plan)
        except UsageError as error:
            raise UsageError(f"{where}: {error.problem}", error.remedy) from None
        parts = {(job.case.suite.name, mode) for job in plan.selected for mode in job.modes}
        idle = {*options.suites} - {suite for suite, _ in parts} | {*options.modes} - {m for _, m in parts}
        if idle:
            raise UsageError(f"{where} names '{min(idle)}', but has no case in it.", "Add one, or drop it.")
        for triple, (suite, mode) in product(options.targets, sorted(parts)):
            if (first := owners.setdefault((options.lane, triple, suite, mode), number)) != number:
                raise UsageError(
                    f"{where} and require[{first}] both cover '{suite}' in the mode '{mode}' on {triple}.",
                    "A cell has one result: narrow one of them.",
                )
        plans.append(plan)
    return plans


def describe_artifacts(paths: Iterable[Path]) -> tuple[Artifact, ...]:
    try:
        return tuple(Artifact(printable(path.name), describe(path, "").digest) for path in paths)
    except OSError as error:
        raise UsageError(f"{error.filename}: {error.strerror}.", "Name the release archive.") from None


def find_requirements(
    plans: Sequence[Plan], tools: Tools, runs: Sequence[Run], artifacts: Sequence[Path] = ()
) -> Requirements:
    """`runs` are those given with --run. They only say which other selections to work out the digests of."""
    project = plans[0].project
    release = load_release(project)
    survey = _Survey(tools)
    elsewhere = [plan for plan in plans if plan.project.other_builder]
    compiler = survey.attempt(tools.project_compiler) if len(elsewhere) < len(plans) else None
    needs = tuple(
        replace(survey.requirement(plan), builder=table.builder)
        for plan, table in zip(plans, release.require, strict=True)
    )
    return Requirements(
        crosslane=VERSION,
        compiler=compiler,
        policy=msgspec.convert(release, Policy, from_attributes=True),
        needs=needs,
        sources=tuple(_sources(plans, runs)),
        artifacts=describe_artifacts(artifacts),
        obstacles=tuple(survey.obstacles),
        fresh_builds=True,
        earlier_runs=bool(runs),
        changed_reads=tools.changed_reads,
        revision=revision_of(project.root) if elsewhere else GitRevision(),
    )


def selection_of(run: Options | Sources) -> tuple[str, tuple[str, ...], tuple[str, ...]]:
    return run.lane, tuple(sorted(set(run.modes))), tuple(sorted(set(run.suites)))


def _sources(plans: Sequence[Plan], runs: Iterable[Run]) -> Iterator[Sources]:
    known = {selection_of(plan.options): plan for plan in plans}
    by_lane = {plan.lane.name: plan for plan in plans}
    for selection in sorted({selection_of(run.options) for run in runs} - known.keys()):
        lane, modes, suites = selection
        if plan := by_lane.get(lane):
            with suppress(UsageError):  # it names what the project no longer has, so it matches nothing
                options = replace(plan.options, modes=modes, suites=suites)
                known[selection] = plan_lane(plan.project, options)
    for (lane, modes, suites), plan in known.items():
        covers = tuple(suite.name for suite in plan.suites)
        cases = {suite.name: plan.case_inputs(suite) for suite in plan.suites}
        yield Sources(lane, plan.corpus_digest(), plan.settings_digest(), covers, modes, suites, cases)


class _Survey:
    """A tool that cannot be identified here is an obstacle to qualifying, and the other lanes still run."""

    def __init__(self, tools: Tools) -> None:
        self._tools = tools
        self.obstacles: dict[str, None] = {}

    def attempt(self, identify: Callable[[], T]) -> T | None:
        try:
            return identify()
        except CrosslaneError as error:
            self.obstacles[error.problem] = None
            return None

    def requirement(self, plan: Plan) -> Requirement:
        ids: dict[BaseSuite, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
        for job in plan.selected:
            for mode in job.modes:
                ids[job.case.suite][mode].append(job.case.id)
        runs_programs = any(suite.needs_host(plan.options) for suite in ids)
        has_canary = bool(plan.project.lane(plan.lane.name).canary)
        places = tuple(self._place(plan, target) for target in plan.targets)
        return Requirement(
            lane=plan.lane.name,
            places=places,
            cases=tuple(_cases(plan, suite, by_mode, places) for suite, by_mode in ids.items()),
            modes=plan.options.modes,
            suites=plan.options.suites,
            libraries=plan.lane.builds_only,
            lacks_canary=plan.lane.sanitized and runs_programs and not has_canary,
            native=plan.lane.os == "native",
            is_built_elsewhere=bool(plan.project.other_builder),
        )

    def _place(self, plan: Plan, target: Target) -> Place:
        tools, inputs = {}, {}
        for suite in plan.suites:
            if plan.project.other_builder:
                inputs[suite.name] = self._tools.inputs_elsewhere(plan, suite, target)
                tools[suite.name] = _oracle_elsewhere(plan, suite)
                continue
            records = self.attempt(partial(self._tools.records, plan, suite, target)) or ()
            tools[suite.name] = tuple(map(_as_expected, records))
            if records:
                inputs[suite.name] = self._tools.inputs(plan, suite, target)
        runnable = not (plan.lane.builds_only and target.os == "macos")
        hosts, image = _named_hosts(plan, target)
        return Place(
            target.triple, target.os, target.arch, target.libc, runnable, tools, inputs, hosts, image
        )


def _as_expected(record: ToolRecord) -> ToolRecord:
    """An oracle may be the host's own, and only a pin ties down its version."""
    return replace(record, executable="", version="", digest="") if record.role == "oracle" else record


def _oracle_elsewhere(plan: Plan, suite: BaseSuite) -> tuple[ToolRecord, ...]:
    oracle = suite.tool("oracle", plan.lane.name)
    return (ToolRecord("oracle", oracle.command, pin=oracle.pin, native=oracle.native),) if oracle else ()


def _named_hosts(plan: Plan, target: Target) -> tuple[tuple[str, ...], str]:
    """The hosts that lanes.toml gives the lane, or else its image. With neither, any host will do."""
    project, lane, hosts = plan.project, plan.lane, tuple(plan.host_aliases(target))
    settings = project.lane(lane.name)
    if hosts:
        is_named = settings.host or (lane.default_host and project.lane("windows").host)
        return (hosts if is_named else ()), ""
    if lane.os != "linux":
        return (), ""
    return (), settings.image if isinstance(settings.image, str) else settings.image.get(target.triple, "")


def _cases(plan: Plan, suite: BaseSuite, by_mode: dict[str, list[str]], places: Sequence[Place]) -> Cases:
    project = plan.project
    tool, base = suite.tool("compiler", plan.lane.name) or Tool(), project.tool("compiler") or Tool()
    replaced = (tool.build, tool.run, tool.packs) != (base.build, base.run, base.packs)
    cases = (job.case for job in plan.selected if job.case.suite is suite)
    undeclared = (place.inputs[suite.name].undeclared for place in places if suite.name in place.inputs)
    return Cases(
        suite=suite.name,
        by_mode={mode: tuple(names) for mode, names in by_mode.items()},
        lists_tests=suite.lists_tests,
        own_build=replaced and suite.compiler_table == "compiler",
        undeclared=next(filter(None, undeclared), ""),
        only_compiled=tuple(case.id for case in cases if not suite.runs_a_program(case)),
    )
