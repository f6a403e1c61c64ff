"""Opens each target of a plan, executes its cells and emits events. Every cell gets exactly one result."""

import threading
import time
from collections.abc import Iterable, Sequence
from contextlib import ExitStack, closing
from pathlib import Path

from msgspec.structs import replace

from lanes.core.errors import HarnessError, UsageError
from lanes.core.interrupts import interrupt_deferred
from lanes.core.targets import Target
from lanes.core.verdicts import status_of
from lanes.discover.case import Case
from lanes.plan import Job, Plan, check_tools
from lanes.report.builder import ReportBuilder
from lanes.report.events import Event, Finished, Listener, Note, Planned, Problem, Started, Tick
from lanes.report.folder import RunFolder, new_run_id
from lanes.report.model import Report, Result, Run
from lanes.report.overview import Headline
from lanes.run.boxes import open_on_hosts
from lanes.run.cells import CellRunner
from lanes.run.context import CaseContext
from lanes.run.expectations import Expectations
from lanes.run.kind import kind_of
from lanes.run.open_target import OpenTarget
from lanes.run.outcome import Outcome
from lanes.run.scheduler import Scheduler, Task
from lanes.run.watched_files import watch_plan
from lanes.run.workers import Work


class Pipeline:
    """A lane, as it stands. A recording, a scoreboard or a fuzz campaign overrides the first six members."""

    applies_expectations = True  # otherwise only their skips apply
    overlaps_targets = True
    keeps_long_outputs = True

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
        self.folder = RunFolder(out, keeps_long_outputs=self.keeps_long_outputs)
        self.expectations = Expectations(plan)
        self._id = run_id or new_run_id(plan.lane.name)
        self._watcher = watch_plan(plan, [out])
        self._jobs = {target.triple: plan.jobs(target) for target in plan.targets}
        self._builder = ReportBuilder()
        self._listeners: list[Listener] = [self._builder, *listeners]
        self._lock = threading.RLock()
        self._stop = threading.Event()  # by --fail-fast

    def run(self) -> Report:
        scheduler = Scheduler(self.plan.options, in_turn=not self.overlaps_targets)
        scheduler.run(self.task(scheduler))
        return self.report

    def task(self, scheduler: Scheduler) -> Task:
        """Sets `report`, even after an interruption or an error."""
        began, interrupted, fault, plan = time.monotonic(), False, None, self.plan
        run = replace(plan.as_run(self._id), cells=sum(self._planned().cells.values()))
        try:
            self.emit(
                Started(run), self._planned(), *map(Note, self.expectations.orphans() + plan.warnings())
            )
            targets = (target for target in plan.targets if self._jobs[target.triple])
            yield from scheduler.together(
                (self._run_target(one, scheduler), bool(plan.boxes(one))) for one in targets
            )
            self.emit(*map(Problem, self._watcher.changes()), *map(Note, self.expectations.closing_notes()))
        except KeyboardInterrupt:
            interrupted = True
        except Exception as error:  # bad usage, or a bug of our own, must not cost the results so far
            fault = error
            self.emit(
                Problem(str(error) if isinstance(error, UsageError) else f"Crosslane failed: {error!r}")
            )
        ending = {"interrupted": interrupted, "stopped_early": self._stop.is_set()}
        run = replace(run, seconds=round(time.monotonic() - began, 3), **ending)
        with interrupt_deferred(), self._lock:
            self._finish(run, fault)

    def _run_target(self, target: Target, scheduler: Scheduler) -> Task:
        if self._stop.is_set():
            return
        try:
            with ExitStack() as opened:
                hosts = open_on_hosts(self.plan, target, self.emit, self._watcher, scheduler.machines, opened)
                how = self.expectations, self.folder, self.execute, self.applies_expectations
                cells = [opened.enter_context(closing(CellRunner(host, *how))) for host in hosts]
                self._replan(target, cells[0])
                for work in self.rounds(hosts[0], self._jobs[target.triple]):
                    yield from scheduler.execute(cells, work, self.emit, self._stop)
            self.emit(*(Problem(text) for host in hosts for text in host.stale_hits()))
        except (HarnessError, OSError) as error:
            self.emit(Problem(str(error)))

    def _replan(self, target: Target, cells: CellRunner) -> None:
        plan = self.plan
        self._jobs[target.triple] = cells.list_tests(self._jobs[target.triple], lambda: self.emit(Tick()))
        self.emit(self._planned())
        anything = bool(plan.options.shard) or any(self._jobs.values())
        plan.selection.check(anything, plan.seen_cases | cells.listed_ids, plan.seen_files)

    def _planned(self) -> Planned:
        return Planned({triple: sum(len(job.modes) for job in jobs) for triple, jobs in self._jobs.items()})

    def _finish(self, run: Run, fault: Exception | None) -> None:
        self.emit(*map(Note, self.folder.notes()))
        jobs = ((triple, job) for triple, jobs in self._jobs.items() for job in jobs)
        planned = (
            self.plan.blank_result(triple, job.case, mode) for triple, job in jobs for mode in job.modes
        )
        self.report, headline = self.conclude(self._builder.report(run, planned))
        self.folder.write(self.report, headline)
        if fault:
            raise fault
        self.emit(Finished(self.report))
        self._listeners = []

    def emit(self, *events: Event) -> None:
        with self._lock:
            for event in events:
                if isinstance(event, Result) and self._stop.is_set():
                    continue
                if not self._builder.has_heard(event):
                    for listener in self._listeners:
                        listener(event)
                if self.plan.options.fail_fast and isinstance(event, Result) and status_of(event.verdict):
                    self._stop.set()
