"""The commit gate: the plain and the sanitized lane at once, on one scheduler."""

from contextlib import ExitStack
from functools import partial
from pathlib import Path

from msgspec.structs import replace

from lanes.build.prepare import Preparer
from lanes.config.options import Options
from lanes.config.project import Project
from lanes.core.errors import Status
from lanes.core.terminal_text import say
from lanes.report.folder import FILE_NAME, default_folder, new_run_id, read_report
from lanes.report.overview import tally
from lanes.report.ownership import remove_old_run, subfolder
from lanes.session.planning import plan_afresh, plan_lane
from lanes.session.several_lanes import QueuedLane, lane_locks, run_together
from lanes.session.targets import targets_of_run

LANES = ("plain", "sanitized")
_WIDTH = max(map(len, LANES))
_ANSWERS = {Status.FINE: "PASSED", Status.FAILED: "FAILED", Status.INTERRUPTED: "INTERRUPTED"}


def run_gate(project: Project, options: Options, out: Path | None = None) -> Status:
    asked = [replace(options, lane=lane) for lane in LANES]
    preparer = Preparer(project, [(one, targets_of_run(project, one)) for one in asked])
    # Planning here says a mistake once, and before either lane starts.
    plans = [plan_lane(project, one) for one in asked]
    out = out or default_folder(project.root, new_run_id("gate"))
    runs = [
        QueuedLane(
            partial(plan_afresh, project.root, one), subfolder(out, one.lane), True, f"{one.lane:{_WIDTH}} | "
        )
        for one in asked
    ]
    status, refused = Status.FINE, set[Path]()
    try:
        with lane_locks(plans, preparer):
            places = {number: (plan.options, plan.targets[0]) for number, plan in enumerate(plans)}
            for turn in preparer.turns(places):
                refused |= run_together(plans[0].options, [runs[number] for number in turn])
    except KeyboardInterrupt:
        status = Status.INTERRUPTED
    say("")
    for lane, run in zip(LANES, runs, strict=True):
        own, summary = Status.BROKEN, "not started"
        if (run.out / FILE_NAME).exists():
            report = read_report(run.out)
            own = Status.USAGE if run.out in refused else report.status
            summary = f"exit {own:d}: {tally(report.counts)}"
        status = max(status, own)
        say(f"{lane:{_WIDTH}}  {summary}")
    say(f"GATE {_ANSWERS.get(status, 'INCOMPLETE')}. Reports: {out}")
    return status


def remove_old_gate(out: Path) -> None:
    """Both old reports go, even where the folder of one lane is refused."""
    with ExitStack() as each:
        for lane in LANES:
            each.callback(lambda name: remove_old_run(subfolder(out, name)), lane)
