"""Takes a plan through build, ship, run, judge and report. Every planned cell gets exactly one result."""

import threading
import time
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

import msgspec

from lanes.config.lanes import Lane
from lanes.config.options import Options
from lanes.config.project import Project, load_project
from lanes.run.scheduler import Crew, blank_result
from lanes.core.errors import CrosslaneError, UsageError
from lanes.run.expectations import Expectations
from lanes.report.history import update_history
from lanes.core.interrupts import interrupt_deferred, interrupted_once
from lanes.core.verdicts import status_of
from lanes.run.lock import lane_lock
from lanes.plan import Job, Plan, check_packs, make_plan
from lanes.core.terminal_text import say
from lanes.report.events import Event, Finished, Listener, Note, Planned, Started
from lanes.report.folder import RunFolder, default_folder, new_run_id
from lanes.report.model import Report, Result, Run, TargetRecord
from lanes.run.results import with_case_digest
from lanes.report.terminal import Terminal
from lanes.run.canary import check_canary
from lanes.run.context import CaseContext
from lanes.run.executor import CaseExecutor
from lanes.run.open_target import OpenTarget
from lanes.run.watched_files import watch_plan
from lanes.core.targets import Target

_MOST_WARNINGS = 50
_LEGACY_SIGNATURES = (
    "Some expected failures have signatures from an earlier Crosslane, which cover less of the evidence. "
    "The task `bless` upgrades them."
)


def run_lane(project: Project, options: Options, out: Path | None = None) -> Report:
    """What `inv lane` does."""
    plan = make_plan(project, options)
    with lane_lock(plan, say) as waited:
        # Files may have been saved during the wait.
        return run_plan(make_plan(load_project(project.root), options) if waited else plan, out)


def run_plan(plan: Plan, out: Path | None = None) -> Report:
    run_id = new_run_id(plan.lane.name)
    out = out or default_folder(plan.project.root, run_id)
    report = Pipeline(plan, out, [Terminal(out)], run_id=run_id).run()
    update_history(plan.project.root, plan.lane.name, report)
    return report


def _warnings(plan: Plan) -> list[str]:
    found = list(dict.fromkeys(f"warning: {text}" for job in plan.selected for text in job.case.warnings))
    if len(found) > _MOST_WARNINGS:
        found[_MOST_WARNINGS:] = [f"warning: {len(found) - _MOST_WARNINGS} more directives have no effect."]
    return found


def _examiner_of(lane: Lane) -> type[CaseExecutor]:
    if lane.libraries:
        from lanes.kinds.library.steps import LibraryExamination

        return LibraryExamination
    return CaseContext


class Pipeline:
    def __init__(
        self,
        plan: Plan,
        out: Path,
        listeners: Sequence[Listener] = (),
        *,
        run_id: str = "",
        examiner: type[CaseExecutor] | None = None,
        expect: bool = True,
    ) -> None:
        """`examiner` stands in for the lane's own. Without `expect`, only the skips of expectations apply."""
        check_packs(plan)
        self.plan = plan
        self._expectations = Expectations(plan.project)
        self._expect = expect
        self._examiner = examiner or _examiner_of(plan.lane)
        self._folder = RunFolder(out)
        self._watcher = watch_plan(plan, [out])
        self._listeners = listeners
        self._id = run_id or new_run_id(plan.lane.name)
        self._work = {target.triple: plan.jobs(target) for target in plan.targets}
        self._lock = threading.RLock()
        self._results: dict[tuple[str, ...], Result] = {}
        self._targets: list[TargetRecord] = []
        self._notes: dict[str, None] = {}
        self._problems: dict[str, None] = {}
        self._mistake: Exception | None = None
        self._stopped = False

    def run(self) -> Report:
        plan, began, interrupted = self.plan, time.monotonic(), False
        run = msgspec.structs.replace(plan.as_run(self._id), cells=self._cell_count())
        with interrupted_once():
            try:
                self._emit(Started(run))
                for remark in self._expectations.orphans([job.case.id for job in plan.selected]):
                    self._emit(Note(remark))
                for warning in _warnings(plan):
                    self._emit(Note(warning))
                for target in plan.targets:
                    if self._work[target.triple] and not (self._mistake or self._stopped):
                        self._run_target(target)
                self._problems |= dict.fromkeys(self._watcher.changes())
                if self._expectations.used_legacy:
                    self._emit(Note(_LEGACY_SIGNATURES))
            except KeyboardInterrupt:
                interrupted = True
            except Exception as error:  # a bug of our own must not cost the results so far
                self._problems[f"Crosslane failed: {error!r}"] = None
                self._mistake = error
            seconds = round(time.monotonic() - began, 3)
            with interrupt_deferred(), self._lock:
                return self._finish(msgspec.structs.replace(run, seconds=seconds, interrupted=interrupted))

    def _cell_count(self) -> int:
        return sum(len(job.modes) for jobs in self._work.values() for job in jobs)

    def _run_target(self, target: Target) -> None:
        try:
            with closing(
                OpenTarget(self.plan, target, lambda text: self._emit(Note(text)), self._watcher)
            ) as open_target:
                self._emit(open_target.record)
                self._examiner.preflight(open_target)
                check_canary(open_target)
                with Crew(
                    open_target, self._examiner, self._expectations, self._expect, self._folder, self._emit
                ) as crew:
                    self._replan(target, crew.list_tests(self._work[target.triple]))
                    self._stopped = crew.work(self._work[target.triple])
                self._problems |= dict.fromkeys(map(str, filter(None, [crew.problem, *open_target.stale_hits()])))
        except (CrosslaneError, OSError) as error:
            self._problems[str(error)] = None
            if isinstance(error, UsageError):
                self._mistake = error

    def _replan(self, target: Target, jobs: list[Job]) -> None:
        self._work[target.triple] = jobs
        self._emit(Planned(self._cell_count()))
        self.plan.selection.check(bool(self.plan.options.shard) or any(self._work.values()))

    def _finish(self, run: Run) -> Report:
        cells = (
            (job.case, blank_result(self.plan, triple, job.case, mode))
            for triple, jobs in self._work.items()
            for job in jobs
            for mode in job.modes
        )
        for note in self._folder.notes():
            self._emit(Note(note))
        run = msgspec.structs.replace(
            run,
            cells=self._cell_count(),
            targets=tuple(self._targets),
            notes=tuple(self._notes),
            problems=tuple(self._problems),
            stopped_early=self._stopped,
        )
        results = [with_case_digest(self._results.get(cell.cell, cell), case) for case, cell in cells]
        report = Report(runs=[run], results=results)
        self._folder.write(report)
        if self._mistake:
            raise self._mistake
        self._emit(Finished(report))
        self._listeners = ()
        return report

    def _emit(self, event: Event) -> None:
        with self._lock:
            match event:
                case Result():
                    # Should a kind give two cases one id, a pass must not hide the other's failure.
                    twin = self._results.get(event.cell, event)
                    self._results[event.cell] = max(event, twin, key=lambda one: status_of(one.verdict))
                case TargetRecord():
                    self._targets.append(event)
                case Note(text) if text in self._notes:
                    return
                case Note(text):
                    self._notes[text] = None
            for listener in self._listeners:
                listener(event)
