"""Runs a project's own command on this machine, with the placeholders and packs that its compiler has."""

import sys
from collections.abc import Collection, Mapping
from pathlib import Path

from lanes.build.machine import BuildMachine
from lanes.build.toolchain import Toolchain
from lanes.config import placeholders
from lanes.config.project import Project
from lanes.config.schema import Argv, Strings, Tool
from lanes.core.errors import UsageError
from lanes.core.observation import Observation
from lanes.core.targets import Target
from lanes.runner.confinement import Confinement

_SAID_BYTES = 2000


class ProjectCommand:
    def __init__(
        self,
        project: Project,
        build_machine: BuildMachine,
        key: str,
        words: Argv,
        packs: Argv,
        own: Collection[str],
        env: Mapping[str, str] | None = None,
        target: Target | None = None,
        hide_env: Strings = (),
    ) -> None:
        """`key` is where `words` stand in lanes.toml, and `own` are the placeholders that `run` fills."""
        self._where, self._words, self._build_machine = project.where(key), words, build_machine
        # Any program will do here: the command's own may not exist until it is due.
        tool = Tool(build=(sys.executable,), packs=packs, env=dict(env or {}), hide_env=hide_env)
        self._tool = Toolchain(key, tool, project, target or build_machine.target, build_machine)
        placeholders.check(words, {*self._tool.build_values, *own}, self._where)

    def argv(self, **values: str) -> tuple[str, ...]:
        return placeholders.expand(self._words, {**self._tool.build_values, **values})

    def environment(self, **values: str) -> dict[str, str]:
        return self._tool.environment | self._tool.variables({**self._tool.build_values, **values})

    def run(
        self, directory: Path, timeout: float, confinement: Confinement | None = None, /, **values: str
    ) -> Observation:
        env = self.environment(**values)
        return self._build_machine.run(self.argv(**values), directory, env, timeout, confinement)

    def failed(self, seen: Observation, subject: str) -> UsageError:
        said = (output.read(max(0, output.size - _SAID_BYTES)) for output in (seen.stdout, seen.stderr))
        if seen.ending.kind == "not-started":
            return UsageError(
                f"{self._where} could not start {self._words[0]} on {subject}: {seen.ending.detail}.",
                "Check that program's path, and any #! line in it.",
            )
        return UsageError(
            f"{self._where} ended with {seen.ending} on {subject}.",
            b"".join(said).decode(errors="replace").strip() or "Run that command by hand to see why.",
        )
