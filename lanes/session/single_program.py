"""Opens a target's host for one program. All that it prints is the program's, unless something fails."""

import os
from contextlib import closing
from pathlib import Path

from lanes.config.options import Options, complete
from lanes.config.project import Project
from lanes.core.observation import Observation
from lanes.session.opening import first_that_answers
from lanes.session.targets import chosen_targets
from lanes.target.case_files import source_folders
from lanes.target.exec.program import ProgramRunner
from lanes.target.exec.relay import Streams
from lanes.target.exec.request import Request
from lanes.target.exec.signals import own_signals_forwarded
from lanes.target.hosts import host_for
from lanes.target.open_host import OpenHost
from lanes.target.sanitizer import Sanitizer
from lanes.target.workload import host_aliases

_OUTPUT_LIMIT = 4000 << 20


def run_single_program(project: Project, options: Options, request: Request) -> Observation:
    options = complete(options, project)
    lane, settings = project.find_lane(options.lane), project.lane(options.lane)
    [target] = chosen_targets(project, lane, options)
    writable = _mirrored_folders(request)

    def connect(alias: str) -> OpenHost:
        return OpenHost(host_for(project, lane, target, alias, writable, _keep_quiet), target)

    host = first_that_answers(host_aliases(lane, options, target), connect, _keep_quiet)
    with closing(host.connection):
        sanitizer = Sanitizer(settings, host.machine.emulation, _keep_quiet) if lane.sanitized else None
        runner = ProgramRunner(host, target, settings.env, _OUTPUT_LIMIT, writable, sanitizer=sanitizer)
        return runner.run(request, Streams(0, 1, 2), own_signals_forwarded)


def _mirrored_folders(request: Request) -> list[str]:
    """Where a container must be able to hold copies at the paths that they have here."""
    named = (one.path for one in request.named if one.is_absolute and os.path.exists(one.path))
    inside = [f"{path}/" if os.path.isdir(path) else path for path in (*named, *request.embedded)]
    paths = [*request.files, *inside]
    folders = source_folders(Path(request.directory), paths) if paths else []
    return [folder for folder in folders if folder != "/"]


def _keep_quiet(note: str) -> None:
    """A harness compares the output, so no note may enter it."""
