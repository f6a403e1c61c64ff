"""Identifies a project's compiler and oracles as this machine has them now."""

import os
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from functools import cache

import msgspec
from msgspec.structs import replace

from lanes.build.machine import BuildMachine
from lanes.build.reads import ObservedFiles, Reads
from lanes.build.store import Store
from lanes.build.toolchain import Toolchain
from lanes.config.project import ROLES, Project, Role
from lanes.config.schema import Tool
from lanes.core.errors import CrosslaneError, HarnessError
from lanes.core.files import describe
from lanes.core.inputs import Inputs, ToolInputs, is_same_on_every_machine
from lanes.core.targets import Target, native_target
from lanes.core.terminal_text import say
from lanes.discover.case import BaseSuite
from lanes.report.model import Run, ToolRecord
from lanes.report.terminal import show_notes
from lanes.session.plan import Plan
from lanes.session.session import Session
from lanes.target.identity import Identity
from lanes.target.inputs import cell_inputs, files_of, inputs_without_tools

_Cells = tuple[str, str, str]  # a lane, a triple and a suite


class _Seen(msgspec.Struct):
    """The tools of a suite in a lane on a target."""

    tools: list[Identity]  # the compiler, then any oracle
    project_compiler: ToolRecord | None
    installed: str = ""  # that part of the compiler's record, where its host was asked


def changed_read(project: Project, read: Mapping[str, str]) -> str:
    """A file that is not as a report says that its builds read it, if any."""
    observed = ObservedFiles(project.root, None, [project.root / "reports"], [])
    return observed.difference(Reads((frozenset(read.items()),)), str(project.root))


def _without_programs(tool: Tool) -> Tool:
    """It names the same files of the project, and needs no pack or program that this machine may lack."""

    def without_packs(words: Iterable[str]) -> tuple[str, ...]:
        return tuple(re.sub(r"\{pack:[^}]*\}", os.devnull, word) for word in words)

    return replace(
        tool,
        build=("{python}", *without_packs(tool.build_words)) if tool.build else (),
        run=without_packs(tool.run),
        env=dict(zip(tool.env, without_packs(tool.env.values()), strict=True)),
        packs=(),
    )


class Tools:
    """Remembers each suite's tools as they were last seen, since the next `prepare` may replace them."""

    def __init__(self, project: Project, store: Store | None = None) -> None:
        """A `store` remembers the digests of large files."""
        self._project = project
        self._describe = cache(store.describe if store else describe)
        self._build_machine = BuildMachine(native_target(project.targets), say, self._describe)
        self._identities: dict[bytes, Identity] = {}  # since the last look began
        self.changed_reads: dict[str, str] = {}  # by the id of a run
        self._seen: dict[_Cells, _Seen | CrosslaneError] = {}

    def look_at(self, places: Iterable[tuple[Plan, Target]]) -> None:
        """Identifies their tools afresh, without opening a host."""
        self._describe.cache_clear()
        self._identities = {}
        for plan, target in places:
            for suite in plan.suites:
                self._look_at(plan, suite, target)

    def ask_host(self, plan: Plan, target: Target, alias: str) -> None:
        """Adds what only the host can tell: which of its own programs a compiler's `run` starts."""
        cells = {suite.name: (plan.lane.name, target.triple, suite.name) for suite in plan.suites}
        try:
            with Session.with_plan(plan, [show_notes]) as session:
                for name, inputs in session.open(target, alias).record.inputs.items():
                    seen = self._seen[cells[name]]
                    if isinstance(seen, _Seen):
                        seen.installed = inputs.compiler.installed
        except CrosslaneError as error:
            problem = (
                f"The compiler runs on the host for {target.triple}, which must be asked: {error.problem}"
            )
            self._seen.update(dict.fromkeys(cells.values(), HarnessError(problem, error.remedy)))

    def check_reads(self, run: Run, *, only_the_projects: bool = False) -> None:
        """For a run that may have been made on another machine, which may have more installed."""
        read = {
            name: state
            for name, state in run.read.items()
            if is_same_on_every_machine(name)
            and (name[0] != "/" or os.path.exists(name))
            and (name[0] == "." or not only_the_projects)
        }
        if changed := changed_read(self._project, read):
            self.changed_reads[run.id] = changed

    def records(self, plan: Plan, suite: BaseSuite, target: Target) -> tuple[ToolRecord, ...]:
        return tuple(identity.record for identity in self._last_seen(plan, suite, target).tools)

    def toolchains(self, plan: Plan, suite: BaseSuite, target: Target) -> list[Toolchain]:
        return [identity.toolchain for identity in self._last_seen(plan, suite, target).tools]

    def inputs(self, plan: Plan, suite: BaseSuite, target: Target) -> Inputs:
        """The record that a run would have, less its cases and its host."""
        seen = self._last_seen(plan, suite, target)
        project_compiler = seen.project_compiler.digest if seen.project_compiler else ""
        inputs = cell_inputs(plan, suite, target, seen.tools, project_compiler, host="")
        return replace(inputs, compiler=replace(inputs.compiler, installed=seen.installed))

    def inputs_elsewhere(self, plan: Plan, suite: BaseSuite, target: Target) -> Inputs:
        """The parts that a run on another builder would have too. This machine may lack its tools."""
        compiler, oracle = (self._files_of(role, plan, suite, target) for role in ROLES)
        return replace(inputs_without_tools(plan, suite, target), compiler=compiler, oracle=oracle)

    def _files_of(self, role: Role, plan: Plan, suite: BaseSuite, target: Target) -> ToolInputs:
        tool = suite.tool(role, plan.lane.name)
        with suppress(CrosslaneError):  # it lists a file that only that builder has
            if tool:
                return files_of(
                    Toolchain(role, _without_programs(tool), self._project, target, self._build_machine)
                )
        return ToolInputs()

    def project_compiler(self) -> ToolRecord | None:
        """`[compiler]` with no overrides, as it was for a suite that has it so, or else for the first."""
        tool = self._project.tool("compiler")
        looks = [seen for seen in self._seen.values() if isinstance(seen, _Seen) and seen.project_compiler]
        if not looks:
            return self._identify_project_compiler()
        return min(looks, key=lambda seen: seen.tools[0].toolchain.tool != tool).project_compiler

    def close(self) -> None:
        self._build_machine.close()

    def _last_seen(self, plan: Plan, suite: BaseSuite, target: Target) -> _Seen:
        cells = (plan.lane.name, target.triple, suite.name)
        if cells not in self._seen:
            self._look_at(plan, suite, target)
        seen = self._seen[cells]
        if isinstance(seen, CrosslaneError):
            raise seen
        return seen

    def _look_at(self, plan: Plan, suite: BaseSuite, target: Target) -> None:
        cells = (plan.lane.name, target.triple, suite.name)
        tables = {"compiler": suite.compiler_table, "oracle": "oracle"}
        tools = {tables[role]: suite.tool(role, plan.lane.name) for role in ROLES}
        project_compiler = None
        with suppress(CrosslaneError):  # a lane with a build of its own can run without it
            project_compiler = self._identify_project_compiler()
        try:
            identities = [self._identify(table, tool, target) for table, tool in tools.items() if tool]
            self._seen[cells] = _Seen(identities, project_compiler)
        except CrosslaneError as error:
            self._seen[cells] = error

    def _identify_project_compiler(self) -> ToolRecord | None:
        tool = self._project.tool("compiler")
        return self._identify("compiler", tool, self._build_machine.target).record if tool else None

    def _identify(self, table: str, tool: Tool, target: Target) -> Identity:
        key = msgspec.json.encode((table, tool, target.triple))
        if key not in self._identities:
            made = Toolchain(table, tool, self._project, target, self._build_machine)
            _ = made.programs  # they are read on first use, and that must be now
            self._identities[key] = Identity(made, None)
        return self._identities[key]
