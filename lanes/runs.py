"""Runs one lane in the terminal, or several on one scheduler, and remembers what failed and what was slow."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

import msgspec

from lanes.build.prepare import Preparer
from lanes.config.options import Options
from lanes.core.errors import Status, UsageError
from lanes.core.terminal_text import complain, say
from lanes.pipeline import Pipeline
from lanes.plan import Plan
from lanes.report.folder import default_folder, new_run_id
from lanes.report.history import update_history
from lanes.report.model import Report
from lanes.report.progress import Progress
from lanes.report.terminal import Terminal
from lanes.run.lock import lane_lock
from lanes.run.scheduler import Scheduler, Task


def run_plan(plan: Plan, out: Path | None = None) -> Report:
    run_id = new_run_id(plan.lane.name)
    out = out or default_folder(plan.project.root, run_id)
    report = Pipeline(plan, out, [Terminal(out)], run_id).run()
    update_history(plan.project.root, plan.lane.name, report)
    return report


def run_lane(plan_now: Callable[[], Plan], out: Path | None = None) -> Report:
    """Under the lane's lock. Files may be saved during a wait, so it then plans again."""
    plan = plan_now()
    with lane_lock(plan, say) as waited:
        return run_plan(plan_now() if waited else plan, out)


@contextmanager
def lane_locks(plans: Iterable[Plan], preparer: Preparer) -> Iterator[None]:
    """All take them in one order, so that two never wait for each other."""
    with ExitStack() as locks:
        for _, plan in sorted({plan.lane.name: plan for plan in plans}.items()):
            waited = locks.enter_context(lane_lock(plan, say))
            if waited:
                preparer.forget()
        yield


class LaneRun(msgspec.Struct, frozen=True):
    plan_now: Callable[[], Plan]
    out: Path
    starts_at_once: bool  # or else once this machine has idle cores
    prefix: str = ""  # for each line that it prints


def run_together(options: Options, runs: Sequence[LaneRun]) -> set[Path]:
    """Each writes its own report. Returns the folders of those that bad usage ended: the others go on."""
    scheduler, refused = Scheduler(options), set[Path]()

    def task(run: LaneRun) -> Task:
        plan = run.plan_now()
        pipeline = Pipeline(plan, run.out, [Terminal(run.out, progress, run.prefix)])
        try:
            yield from pipeline.task(scheduler)
            update_history(plan.project.root, plan.lane.name, pipeline.report)
        except UsageError as error:  # such as a missing oracle
            complain(error)
            refused.add(run.out)
        if pipeline.report.status == Status.INTERRUPTED:
            raise KeyboardInterrupt

    with closing(Progress()) as progress:
        scheduler.run(scheduler.together((task(run), run.starts_at_once) for run in runs))
    return refused
