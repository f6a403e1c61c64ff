"""Opens each target of a plan, executes its cells and emits events. Every cell gets exactly one result."""

import threading
import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import closing
from pathlib import Path

from msgspec.structs import replace

from lanes.core.errors import HarnessError, UsageError
from lanes.core.interrupts import interrupt_deferred, interrupted_once
from lanes.core.targets import Target
from lanes.core.terminal_text import say
from lanes.core.verdicts import status_of
from lanes.discover.case import Case
from lanes.plan import Job, Plan, check_tools
from lanes.report.builder import ReportBuilder
from lanes.report.events import Event, Finished, Listener, Note, Planned, Problem, Started, Tick
from lanes.report.folder import RunFolder, default_folder, new_run_id
from lanes.report.history import update_history
from lanes.report.model import Report, Run
from lanes.report.overview import Headline
from lanes.report.terminal import Terminal
from lanes.run.canary import check_canary
from lanes.run.cells import CellRunner
from lanes.run.context import CaseContext
from lanes.run.expectations import Expectations
from lanes.run.kind import kind_of
from lanes.run.lock import lane_lock
from lanes.run.open_target import OpenTarget
from lanes.run.outcome import Outcome
from lanes.run.scheduler import Scheduler, Work
from lanes.run.watched_files import watch_plan


class Pipeline:
    """A lane, as it stands. A recording, a scoreboard or a fuzz campaign overrides the first four members."""

    applies_expectations = True  # otherwise only their skips apply

    def execute(self, context: CaseContext, case: Case, mode: str) -> Outcome:
        return kind_of(case.suite).execute(context, case, mode)

    def rounds(self, open_target: OpenTarget, planned: list[Job]) -> Iterable[Iterable[Work]]:
        """The work for a target. Each round ends before the next begins."""
        return [self.plan.urgent_first(planned, open_target.target)]

    def conclude(self, report: Report) -> tuple[Report, Headline | None]:
        return report, None

    def __init__(self, plan: Plan, out: Path, listeners: Sequence[Listener] = (), run_id: str = "") -> None:
        check_tools(plan)
        self.plan = plan
        self.folder = RunFolder(out)
        self.expectations = Expectations(plan)
        self._id = run_id or new_run_id(plan.lane.name)
        self._watcher = watch_plan(plan, [out])
        self._jobs = {target.triple: plan.jobs(target) for target in plan.targets}
        self._builder = ReportBuilder()
        self._listeners: list[Listener] = [self._builder, *listeners]
        self._lock = threading.RLock()
        self._scheduler = Scheduler(
            self.emit, lambda one: plan.options.fail_fast and bool(status_of(one.verdict))
        )

    def run(self) -> Report:
        began, interrupted, fault = time.monotonic(), False, None
        run = replace(self.plan.as_run(self._id), cells=self._cell_count())
        with interrupted_once():
            try:
                self.emit(Started(run), *map(Note, self.expectations.orphans() + self.plan.warnings()))
                for target in self.plan.targets:
                    if self._jobs[target.triple] and not self._scheduler.stopped:
                        self._run_target(target)
                self.emit(
                    *map(Problem, self._watcher.changes()), *map(Note, self.expectations.closing_notes())
                )
            except KeyboardInterrupt:
                interrupted = True
            except Exception as error:  # bad usage, or a bug of our own, must not cost the results so far
                fault = error
                self.emit(
                    Problem(str(error) if isinstance(error, UsageError) else f"Crosslane failed: {error!r}")
                )
            ending = {"interrupted": interrupted, "stopped_early": self._scheduler.stopped}
            run = replace(run, seconds=round(time.monotonic() - began, 3), **ending)
            with interrupt_deferred(), self._lock:
                return self._finish(run, fault)

    def _run_target(self, target: Target) -> None:
        try:
            with OpenTarget(
                self.plan, target, lambda text: self.emit(Note(text)), self._watcher
            ) as open_target:
                self.emit(open_target.record)
                for suite in self.plan.suites:
                    kind_of(suite).preflight(open_target)
                check_canary(open_target)
                cells = CellRunner(
                    open_target, self.expectations, self.folder, self.execute, self.applies_expectations
                )
                with closing(cells):
                    self._replan(target, cells)
                    for work in self.rounds(open_target, self._jobs[target.triple]):
                        self._scheduler.run(cells, work)
                self.emit(*map(Problem, open_target.stale_hits()))
        except (HarnessError, OSError) as error:
            self.emit(Problem(str(error)))

    def _replan(self, target: Target, cells: CellRunner) -> None:
        plan = self.plan
        self._jobs[target.triple] = cells.list_tests(self._jobs[target.triple], lambda: self.emit(Tick()))
        self.emit(Planned(self._cell_count()))
        anything = bool(plan.options.shard) or any(self._jobs.values())
        plan.selection.check(anything, plan.seen_cases | cells.listed_ids, plan.seen_files)

    def _cell_count(self) -> int:
        return sum(len(job.modes) for jobs in self._jobs.values() for job in jobs)

    def _finish(self, run: Run, fault: Exception | None) -> Report:
        self.emit(*map(Note, self.folder.notes()))
        jobs = ((triple, job) for triple, jobs in self._jobs.items() for job in jobs)
        planned = (
            self.plan.blank_result(triple, job.case, mode) for triple, job in jobs for mode in job.modes
        )
        report, headline = self.conclude(self._builder.report(run, planned))
        self.folder.write(report, headline)
        if fault:
            raise fault
        self.emit(Finished(report))
        self._listeners = []
        return report

    def emit(self, *events: Event) -> None:
        with self._lock:
            for event in events:
                if not self._builder.has_heard(event):
                    for listener in self._listeners:
                        listener(event)


def run_plan(plan: Plan, out: Path | None = None) -> Report:
    """Runs it in the terminal, and remembers what failed and what was slow."""
    run_id = new_run_id(plan.lane.name)
    out = out or default_folder(plan.project.root, run_id)
    report = Pipeline(plan, out, [Terminal(out)], run_id).run()
    update_history(plan.project.root, plan.lane.name, report)
    return report


def run_lane(plan_now: Callable[[], Plan], out: Path | None = None) -> Report:
    """The same, under the lane's lock. Files may be saved during a wait, so it then plans again."""
    plan = plan_now()
    with lane_lock(plan, say) as waited:
        return run_plan(plan_now() if waited else plan, out)
