"""Makes a project's suites, each of the kind that it names, and plans a lane with them."""

from importlib import import_module
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from lanes.build.prepare import run_prepare
from lanes.config.options import Options
from lanes.config.presets import load_preset
from lanes.config.project import ROLES, Project, load_project
from lanes.core.documents import convert
from lanes.core.errors import UsageError, suggest
from lanes.kinds.differential import Suite
from lanes.plan import Plan, make_plan
from lanes.run.host import targets_of_run

# Each is imported when a suite names it, so that a run pays only for the kinds that it has.
_KINDS = {
    "differential": "lanes.kinds.differential:Suite",
    "assertion": "lanes.kinds.assertion:Assertion",
    "benchmark": "lanes.kinds.benchmark:Benchmark",
    "contract": "lanes.kinds.contract.suite:ContractSuite",
    "diagnostics": "lanes.kinds.diagnostics.suite:Diagnostics",
    "external": "lanes.kinds.external.suite:External",
    "golden": "lanes.kinds.golden:Golden",
    "inline": "lanes.kinds.inline:Inline",
    "inputs": "lanes.kinds.inputs:Inputs",
    "message": "lanes.kinds.message:Message",
    "test262": "lanes.kinds.test262.suite:Test262",
    "unit": "lanes.kinds.unit:Unit",
}


def shipped_kinds() -> dict[str, type[Suite]]:
    return {name: _shipped_kind(name) for name in _KINDS}


def _shipped_kind(name: str) -> type[Suite]:
    module, _, member = _KINDS[name].partition(":")
    kind: type[Suite] = getattr(import_module(module), member)
    return kind


def find_kind(name: str, project: Project, key: str) -> type[Suite]:
    if name in _KINDS:
        return _shipped_kind(name)
    if ":" in name or name.lower().endswith(".py"):
        from lanes.kinds.plugin import load_kind

        return load_kind(name, project, key)
    raise UsageError(
        f"{project.where(key)} names the unknown kind '{name}'.",
        f"{suggest(name, _KINDS)} A project's own is written as FILE.py:CLASS.",
    )


def load_suites(project: Project) -> list[Suite]:
    suites = []
    for name, table in project.settings.suites.items():
        try:
            suites.append(_load_suite(project, name, table))
        except UsageError as error:
            if "preset" not in table:
                raise
            files = ", ".join(map(str, load_preset(table["preset"], project.root, "").files))
            raise UsageError(
                error.problem, f"{error.remedy} The suite also has the keys of {files}."
            ) from None
    return suites


def _load_suite(project: Project, name: str, table: dict[str, Any]) -> Suite:
    key = f"suites.{name}"
    kind = find_kind(str(table.get("kind", "differential")), project, f"{key}.kind")
    _check_kind(project, key, table, kind)
    settings = convert(table, kind.Settings, project.file, key)
    for lane in settings.lanes or ():
        project.find_lane(lane, project.where(f"{key}.lanes"))
    for role in ROLES:
        project.tool(role, suite=name)
    return kind(name, settings, project)


def _check_kind(project: Project, key: str, table: dict[str, Any], kind: type[Suite]) -> None:
    """A key of another kind is no misspelling: `kind` is more likely wrong or missing."""
    for stray in (name for name in table if name not in kind.Settings.__struct_fields__):
        if owners := [
            name for name, one in shipped_kinds().items() if stray in one.Settings.__struct_fields__
        ]:
            raise UsageError(
                f"{project.file}: unknown key '{key}.{stray}' for this suite's kind.",
                f"Remove it, or set `kind` to one that has it: {', '.join(owners)}.",
            )


def lane_suites(project: Project, options: Options, suites: list[Suite]) -> list[Suite]:
    """Those of the project's `suites` that the lane has. One with `lanes = []` runs only when it is named."""
    lane = project.find_lane(options.lane)
    if lane.table == "libraries":
        from lanes.kinds.library.suite import LibrarySuite

        return [LibrarySuite(name, project) for name in project.settings.libraries]
    return [
        suite
        for suite in suites
        if suite.runs_on(lane.name) or (not suite.settings.lanes and suite.name in options.suites)
    ]


def plan_lane(project: Project, options: Options) -> Plan:
    """It opens no connection, and runs no `prepare`."""
    project = project.with_params(options.params)
    suites = load_suites(project)
    return make_plan(project, options, lane_suites(project, options, suites), suites)


def plan_afresh(root: Path, options: Options) -> Plan:
    """From the project as it is on disk now."""
    return plan_lane(load_project(root), options)


def plan_run(project: Project, options: Options) -> Plan:
    """The plan of a run that is about to start, once its tools are prepared.

    Where an SSH box decides the target, it is asked.
    """
    targets = targets_of_run(project, options)
    run_prepare(project, [(options, targets)])
    return replace(plan_lane(project, options), targets=targets)
