"""The command `lane`."""

from pathlib import Path

from lanes.config.options import Options
from lanes.config.project import load_project
from lanes.core.errors import Status
from lanes.kinds.loading import plan_run
from lanes.runs import run_lane


def run(project: str, options: Options, out: Path | None) -> Status:
    return run_lane(lambda: plan_run(load_project(project), options), out).status
