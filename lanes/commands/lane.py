"""The command `lane`."""

from pathlib import Path

from lanes.config.options import Options
from lanes.config.project import find_project
from lanes.core.errors import Status
from lanes.report.folder import default_folder, new_run_id
from lanes.report.terminal import Terminal
from lanes.session.session import Session


def run(project: str, options: Options, out: Path | None) -> Status:
    run_id = new_run_id(options.lane)
    out = out or default_folder(find_project(project), run_id)
    with Session.with_options(project, options) as session:
        return session.run(out, [Terminal(out)], run_id=run_id).status
