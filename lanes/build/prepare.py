"""Runs the `prepare` commands of a run's tools, such as `make`, before anything is read."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing

from lanes.build.machine import BuildMachine
from lanes.build.project_command import ProjectCommand
from lanes.config.options import Options
from lanes.config.project import ROLES, Project
from lanes.config.schema import Tool
from lanes.core.disk import locked_folder
from lanes.core.errors import HarnessError
from lanes.core.observation import SUCCESS
from lanes.core.targets import Target, command_list, native_target
from lanes.core.terminal_text import progress, shell_line

_SECONDS = 6 * 3600  # enough to build LLVM


def run_prepare(project: Project, runs: Iterable[tuple[Options, Sequence[Target]]]) -> None:
    """Each different command runs once, however many lanes, suites and targets have it."""
    native = native_target(project.targets)
    due = [
        (project.with_params(options.params), name, tool, target)
        for options, targets in runs
        for name, tool in _tools(project, options)
        if tool.prepare and not options.no_prepare
        for target in ([native] if tool.native else targets)
    ]
    if not due:
        return
    done = set()
    with (
        locked_folder(project.root, lambda: progress(f"Waiting for another task in {project.root}.")),
        closing(BuildMachine(native, progress)) as build_machine,
    ):
        for configured, name, tool, target in due:
            key, commands = f"{name}.prepare", []
            for words in command_list(tool.prepare):
                configured.check_vars(words, target, f"'{key}'")
                commands.append(
                    ProjectCommand(configured, build_machine, key, words, tool.packs, (), tool.env, target)
                )
            if (spelt := tuple(command.argv() for command in commands)) not in done:
                done.add(spelt)
                for command in commands:
                    _run(command, project)


def _run(command: ProjectCommand, project: Project) -> None:
    progress(f"Preparing: {shell_line(command.argv())}")
    seen = command.run(project.root, _SECONDS)
    if seen.ending != SUCCESS:
        error = command.failed(seen, "this machine, so nothing was tested")
        raise HarnessError(error.problem, error.remedy)


def _tools(project: Project, options: Options) -> Iterator[tuple[str, Tool]]:
    lanes = {*project.find_lane(options.lane).names}
    suites = [
        name
        for name, table in project.settings.suites.items()
        if name in options.suites or not (options.suites or _excludes(table.get("lanes"), lanes))
    ]
    for suite in suites or [""]:
        for role in ROLES[:1] if options.recorded else ROLES:
            if tool := project.tool(role, options.lane, suite):
                yield role, tool
    yield from ((f"engines.{name}", tool) for name, tool in project.settings.engines.items())


def _excludes(named: object, lanes: set[str]) -> bool:
    return isinstance(named, list) and not any(name in named for name in lanes)
