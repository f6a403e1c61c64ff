"""Tries what each lane does before its first case, and says how to fix what fails."""

from lanes.config.options import Options
from lanes.config.project import Project, find_project, load_project
from lanes.core.errors import CrosslaneError, Status, UsageError
from lanes.core.folders import DATA
from lanes.core.terminal_text import say
from lanes.session.planning import plan_run
from lanes.session.session import Session


def check_lanes(folder: str) -> Status:
    """Fails only if no lane can run: few machines have every host."""
    try:
        root = find_project(folder)
    except UsageError:
        if folder:
            raise
        say("There is no lanes.toml here, so the hosts are tried with the project that `init` writes.")
        root = DATA / "examples" / "starter"
    project = load_project(root)
    say(f"Project: {project.root}")
    ready = [_check_lane(project, lane.name) for lane in project.all_lanes]
    return Status.FINE if any(ready) else Status.BROKEN


def _check_lane(project: Project, lane: str) -> bool:
    try:
        plan = plan_run(project, Options(lane))
    except CrosslaneError as error:
        _refusal(lane, error)
        return False
    ready, said = False, set()
    for target in plan.targets:
        try:
            with Session.with_plan(plan) as session:
                host = session.open(target).record.host
                say(f"ok  {lane} {target.triple}: {host or 'build only'}")
            ready = True
        except CrosslaneError as error:
            _refusal(f"{lane} {target.triple}", CrosslaneError("as above") if str(error) in said else error)
            said.add(str(error))
    return ready


def _refusal(what: str, error: CrosslaneError) -> None:
    say(f"no  {what}: {error}".replace("\n", "\n    "))
