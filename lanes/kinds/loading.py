"""Makes a project's suites, each of the kind that it names."""

from typing import Any

from lanes.config.options import Options
from lanes.config.presets import load_preset
from lanes.config.project import ROLES, Project
from lanes.core.documents import convert
from lanes.core.errors import UsageError, suggest
from lanes.kinds.base import Suite
from lanes.kinds.built_in import KINDS, shipped_kind, shipped_kinds


def find_kind(name: str, project: Project, key: str) -> type[Suite]:
    if name in KINDS:
        return shipped_kind(name)
    if ":" in name or name.lower().endswith(".py"):
        from lanes.kinds.plugin import load_kind

        return load_kind(name, project, key)
    raise UsageError(
        f"{project.where(key)} names the unknown kind '{name}'.",
        f"{suggest(name, KINDS)} A project's own is written as FILE.py:CLASS.",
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
