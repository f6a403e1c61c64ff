"""Identifies a project's compiler and oracles as this machine has them now, without opening a host."""

from functools import cache

import msgspec

from lanes.build.machine import BuildMachine
from lanes.build.toolchain import Toolchain
from lanes.config.project import Project
from lanes.config.schema import Tool
from lanes.core.files import describe
from lanes.core.targets import Target, native_target
from lanes.core.terminal_text import say
from lanes.report.model import ToolRecord
from lanes.run.identity import Identity


class Tools:
    """Each file and each tool is looked at once, so make a new one to see a change."""

    def __init__(self, project: Project) -> None:
        self._project = project
        self._build_machine = BuildMachine(native_target(project.targets), say, cache(describe))
        self._known: dict[bytes, ToolRecord] = {}

    def identify(self, role: str, tool: Tool, target: Target) -> ToolRecord:
        key = msgspec.json.encode((role, tool, target.triple))
        if key not in self._known:
            made = Toolchain(role, tool, self._project, target, self._build_machine)
            self._known[key] = Identity(made, None).record
        return self._known[key]

    def project_compiler(self) -> ToolRecord | None:
        """`[compiler]` with no overrides, whose digest a report gives for each of its targets."""
        tool = self._project.tool("compiler")
        return self.identify("compiler", tool, self._build_machine.target) if tool else None

    def close(self) -> None:
        self._build_machine.close()
