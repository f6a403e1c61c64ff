"""Runs several lanes in the terminal, on one scheduler."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

import msgspec

from lanes.build.prepare import Preparer
from lanes.config.options import Options
from lanes.core.errors import Status, UsageError
from lanes.core.terminal_text import complain, say
from lanes.report.folder import RunFolder, new_run_id
from lanes.report.history import update_history
from lanes.report.progress import Progress
from lanes.report.terminal import Terminal
from lanes.session.lane_run import LaneRun
from lanes.session.lock import lane_lock
from lanes.session.log import RunLog
from lanes.session.plan import Plan, check_tools
from lanes.session.scheduler import Scheduler, Task


@contextmanager
def lane_locks(plans: Iterable[Plan], preparer: Preparer) -> Iterator[None]:
    """All take them in one order, so that two never wait for each other."""
    with ExitStack() as locks:
        for _, plan in sorted({plan.lane.name: plan for plan in plans}.items()):
            waited = locks.enter_context(lane_lock(plan, say))
            if waited:
                preparer.forget()
        yield


class QueuedLane(msgspec.Struct, frozen=True):
    plan_now: Callable[[], Plan]
    out: Path
    starts_at_once: bool  # or else once this machine has idle cores
    prefix: str = ""  # for each line that it prints


def run_together(options: Options, runs: Sequence[QueuedLane]) -> set[Path]:
    """Each writes its own report. Returns the folders of those that bad usage ended: the others go on."""
    scheduler, refused = Scheduler(options), set[Path]()

    def task(run: QueuedLane) -> Task:
        plan = run.plan_now()
        check_tools(plan)
        log = RunLog([Terminal(run.out, progress, run.prefix)], fail_fast=plan.options.fail_fast)
        lane_run = LaneRun(plan, RunFolder(run.out), log, scheduler)
        try:
            yield from lane_run.task(new_run_id(plan.lane.name))
            update_history(plan.project.root, plan.lane.name, lane_run.report)
        except UsageError as error:  # such as a missing oracle
            complain(error)
            refused.add(run.out)
        if lane_run.report.status == Status.INTERRUPTED:
            raise KeyboardInterrupt

    with closing(Progress()) as progress:
        scheduler.run(scheduler.together((task(run), run.starts_at_once) for run in runs))
    return refused
