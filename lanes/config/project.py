"""Finds a project, loads its `lanes.toml`, and resolves the tools that a lane and a suite use."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal

import msgspec

from lanes.config import placeholders
from lanes.config.lanes import find_lane
from lanes.config.presets import with_presets
from lanes.config.schema import LaneSettings, ProjectSettings, Tool, listed
from lanes.core.documents import convert, load_toml
from lanes.core.errors import UsageError, suggest
from lanes.core.folders import CHECKOUT
from lanes.core.patterns import compile_pattern
from lanes.core.targets import Target, load_targets

FILE_NAME = "lanes.toml"
Role = Literal["compiler", "oracle"]
ROLES: tuple[Role, ...] = ("compiler", "oracle")


class Project(msgspec.Struct, frozen=True):
    root: Path
    settings: ProjectSettings
    targets: dict[str, Target]

    @property
    def file(self) -> Path:
        return self.root / FILE_NAME

    def where(self, key: str) -> str:
        """How an error names a key."""
        return f"{self.file}: '{key}'"

    def lane(self, name: str) -> LaneSettings:
        return self.settings.lanes.get(name, _NO_SETTINGS)

    def tool(self, role: Role, lane: str = "", suite: str = "") -> Tool | None:
        """`[compiler]` or `[oracle]`, overridden by the lane and then by the suite."""
        layers = {
            role: getattr(self.settings, role),
            f"lanes.{lane}.{role}": getattr(self.lane(lane), role),
            f"suites.{suite}.{role}": self.settings.suites.get(suite, {}).get(role, {}),
        }
        merged: dict[str, Any] = {}
        source_of: dict[str, str] = {}
        for key, layer in layers.items():
            convert(layer, Tool, self.file, key)
            if "build" in layer:
                # They described the command that this one replaces.
                merged = {name: value for name, value in merged.items() if name not in ("version", "inputs")}
            merged |= layer
            source_of |= dict.fromkeys(layer, key)
        if not merged:
            return None
        tool = convert(merged, Tool, self.file, role)
        suites = [self.settings.suites.get(suite, {})] if suite else self.settings.suites.values()
        log_only = role == "compiler" and any(one.get("kind") == "diagnostics" for one in suites)
        self.check_tool(tool, role, source_of, needs_output=not log_only)
        return tool

    def check_tool(
        self, tool: Tool, table: str, source_of: Mapping[str, str] | None = None, *, needs_output: bool = True
    ) -> None:
        def where(key: str) -> str:
            return self.where(f"{(source_of or {}).get(key, table)}.{key}")

        if not tool.build and not tool.run:
            raise UsageError(f"{self.where(table)} has no command.", "Give it `build`, `run` or both.")
        anywhere = {"target", "zig", "python", *(f"pack:{name}" for name in tool.packs)}
        per_case = anywhere | {"source", "output", "tmp"}
        placeholders.check(tool.version, anywhere, where("version"))
        placeholders.check(tool.build, per_case | {"flags", "depfile"}, where("build"))
        placeholders.check(
            tool.run, (per_case | {"flags"}) - (set() if tool.build else {"output"}), where("run")
        )
        placeholders.check(tool.env.values(), per_case, where("env"))
        for key in ("refusal", "crash"):
            compile_pattern(getattr(tool, key).encode(), where(key))
        has_output = "output" in placeholders.names_in((*tool.build, *tool.env.values()))
        if tool.build and needs_output and not has_output:
            raise UsageError(f"{where('build')} has no {{output}}.", "Make it write the program there.")
        if len(tool.modes) > 1 and "{flags}" not in tool.build + tool.run:
            raise UsageError(
                f"{where('modes')} has several modes, but the command has no {{flags}}: all would be alike.",
                'Add "{flags}" where the mode\'s arguments go.',
            )


_NO_SETTINGS = LaneSettings()


def find_project(folder: str | os.PathLike[str] | None, fallback: str = "") -> Path:
    """The folder given, else the nearest project, else `fallback`, else the checkout's C example."""
    start = Path(folder or ".").resolve()
    if start.name == FILE_NAME and start.is_file():
        return start.parent
    for candidate in [start] if folder else [start, *start.parents]:
        if (candidate / FILE_NAME).is_file():
            return candidate
        for other_spelling in candidate.glob("[Ll][Aa][Nn][Ee][Ss].[Tt][Oo][Mm][Ll]"):
            raise UsageError(
                f"{other_spelling} is not a file named {FILE_NAME}, in lower case.", "Rename it."
            )
    if not folder and fallback and Path(fallback, FILE_NAME).is_file():
        return Path(fallback)
    if not folder and CHECKOUT and start.is_relative_to(CHECKOUT.resolve()):
        return CHECKOUT.resolve() / "examples" / "c"
    raise UsageError(
        f"No {FILE_NAME} in {start}{'' if folder else ' or above it'}.",
        "Name the project's folder with --project, or start one with the task `init`.",
    )


def load_project(folder: str | os.PathLike[str] | None = None, fallback: str = "") -> Project:
    """Checks the whole file, but for the suites, whose keys depend on their kind."""
    root = find_project(folder, fallback)
    settings = load_toml(root / FILE_NAME, ProjectSettings)
    settings = msgspec.structs.replace(settings, suites=with_presets(settings.suites, root / FILE_NAME))
    project = Project(root, settings, load_targets(root))
    for name, lane in project.settings.lanes.items():
        find_lane(name, project.where(f"lanes.{name}"))
        for key in ("audit", "chatter", "gated"):
            for pattern in listed(getattr(lane, key)):
                compile_pattern(pattern.encode(), project.where(f"lanes.{name}.{key}"))
        for triple in (*lane.targets, *(lane.image if isinstance(lane.image, dict) else ())):
            if triple not in project.targets:
                problem = f"{project.where(f'lanes.{name}')} names the unknown target '{triple}'."
                raise UsageError(problem, suggest(triple, project.targets))
    for name in ("", *project.settings.lanes):
        for role in ROLES:
            project.tool(role, name)
    for name, engine in project.settings.engines.items():
        project.check_tool(engine, f"engines.{name}")
    for name, directive in project.settings.directives.items():
        placeholders.check(
            directive.compiler + directive.oracle, ["value"], project.where(f"directives.{name}")
        )
    return project
