"""Opens a target's host for one program. All that it prints is the program's, unless something fails."""

import os
from contextlib import closing
from pathlib import Path

from lanes.config.options import Options, complete
from lanes.config.project import FILE_NAME, Project, load_project
from lanes.config.schema import ProjectSettings
from lanes.core.errors import UsageError
from lanes.core.folders import DATA
from lanes.core.observation import Observation
from lanes.core.targets import Target, find_target, load_targets, native_target
from lanes.hosts.choose import choose_host
from lanes.plan import chosen_targets
from lanes.run.case_files import source_folders
from lanes.run.exec.program import ProgramRunner
from lanes.run.exec.relay import Streams
from lanes.run.exec.request import Request
from lanes.run.host import HostSession
from lanes.run.sanitizer import Sanitizer

_OUTPUT_LIMIT = 4000 << 20


def run_program(request: Request, triple: str, lane_name: str, alias: str, folder: str) -> Observation:
    _open_standard_streams()
    project = _project(folder)
    lane = project.find_lane(lane_name or _default_lane(project, find_target(triple, project.targets), alias))
    if lane.builds_only:
        raise UsageError(f"The {lane.name} lane is for libraries.", "Leave out --lane.")
    options, settings = complete(Options(lane.name, (triple,), host=alias), project), project.lane(lane.name)
    [target] = chosen_targets(project, lane, options)
    writable = source_folders(Path(request.directory), request.files) if request.files else []
    writable = [one for one in writable if one != "/"]
    host = choose_host(
        target,
        local=lane.os == "native",
        alias=options.host,
        project=project.root,
        writable=writable,
        notify=_keep_quiet,
        emulated=lane.emulated,
        values=project.placeholders(target),
    )
    session = HostSession(host, target)
    with closing(session.connection):
        sanitizer = Sanitizer(settings, session.machine.emulation, _keep_quiet) if lane.sanitized else None
        runner = ProgramRunner(session, target, settings.env, _OUTPUT_LIMIT, writable, sanitizer=sanitizer)
        return runner.run(request, Streams(0, 1, 2))


def _open_standard_streams() -> None:
    """If the caller has closed one, the connection to the host would take its number."""
    while (descriptor := os.open(os.devnull, os.O_RDWR)) <= 2:
        pass
    os.close(descriptor)


def _project(folder: str) -> Project:
    here = Path.cwd()
    if folder or any((one / FILE_NAME).is_file() for one in (here, *here.parents)):
        return load_project(folder)
    # A folder `targets` or `containers` in the working directory has nothing to do with Crosslane.
    return Project(DATA, ProjectSettings(), load_targets())


def _default_lane(project: Project, target: Target, alias: str) -> str:
    if target.os == "windows" and (alias or not target.launcher):
        return "windows"
    in_docker = target.by_default and (target.container or target.image)
    if target.os == "linux" and (alias or in_docker or not (target.launcher or _is_native(project, target))):
        return "linux"
    return "emulated"


def _is_native(project: Project, target: Target) -> bool:
    return target.has_processor_of(native_target(project.targets))


def _keep_quiet(note: str) -> None:
    """A harness compares the output, so no note may enter it."""
