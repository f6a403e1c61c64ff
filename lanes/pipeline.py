"""Takes a plan through build, ship, run, judge and report. Every planned cell gets exactly one result."""

import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path

import msgspec

from lanes import __version__
from lanes.config.options import Options
from lanes.config.project import Project
from lanes.errors import CrosslaneError, UsageError
from lanes.interrupts import interrupted_once
from lanes.plan import Job, Plan, make_plan
from lanes.report.events import Event, Finished, Listener, Note, Started, Tick
from lanes.report.folder import RunFolder, default_folder, new_run_id
from lanes.report.model import Report, Result, Run, TargetRecord
from lanes.report.results import with_outcome
from lanes.report.terminal import Terminal
from lanes.run.examination import Examination, examining
from lanes.run.session import Session, check_packs
from lanes.targets import Target

_TICK_SECONDS = 0.25
_WIND_DOWN_SECONDS = 10


def run_lane(project: Project, options: Options, out: Path | None = None) -> Report:
    """What `inv lane` does."""
    plan = make_plan(project, options)
    run_id = new_run_id(plan.lane.name)
    out = out or default_folder(project.root, run_id)
    return Pipeline(plan, out, [Terminal(out)], run_id).run()


class Pipeline:
    def __init__(self, plan: Plan, out: Path, listeners: Sequence[Listener] = (), run_id: str = "") -> None:
        check_packs(plan)
        self.plan = plan
        self.folder = RunFolder(out)
        self._listeners = listeners
        self._id = run_id or new_run_id(plan.lane.name)
        self._lock = threading.RLock()
        self._results: dict[tuple[str, ...], Result] = {}
        self._targets: list[TargetRecord] = []
        self._notes: list[str] = []
        self._problems: list[str] = []
        self._mistake: UsageError | None = None

    def run(self) -> Report:
        plan, began, interrupted = self.plan, time.monotonic(), False
        work = [(target, plan.jobs(target)) for target in plan.targets]
        run = Run(
            id=self._id,
            crosslane=__version__,
            project=str(plan.project.root),
            options=plan.options,
            started=datetime.now(UTC).isoformat(timespec="seconds"),
            corpus=plan.corpus_digest(),
            cells=sum(len(job.modes) for _, jobs in work for job in jobs),
        )
        with interrupted_once():
            try:
                self._emit(Started(run))
                for target, jobs in work:
                    if jobs and not self._mistake:
                        self._run_target(target, jobs)
            except KeyboardInterrupt:
                interrupted = True
            with self._lock:
                cells = (
                    self._cell(target, job, mode)
                    for target, jobs in work
                    for job in jobs
                    for mode in job.modes
                )
                results = [self._results.get(cell.cell, cell) for cell in cells]
                run = msgspec.structs.replace(
                    run,
                    seconds=round(time.monotonic() - began, 3),
                    targets=tuple(self._targets),
                    notes=tuple(self._notes),
                    problems=tuple(self._problems),
                    interrupted=interrupted,
                )
                report = Report(runs=[run], results=results)
                self.folder.write(report)
                if self._mistake:
                    raise self._mistake
                self._emit(Finished(report))
                self._listeners = ()
        return report

    def _cell(self, target: Target, job: Job, mode: str) -> Result:
        return Result(job.case.id, job.case.suite.name, self.plan.lane.name, target.triple, mode, "not-run")

    def _run_target(self, target: Target, jobs: list[Job]) -> None:
        try:
            with closing(Session(self.plan, target, self._note)) as session:
                self._targets.append(session.record)
                self._emit(session.record)
                self._spread(session, jobs)
        except (CrosslaneError, OSError) as error:
            self._problem(error)
            if isinstance(error, UsageError):
                self._mistake = error

    def _spread(self, session: Session, jobs: list[Job]) -> None:
        """Each worker takes a case from build to verdict, so cases run while others compile."""
        queue, stop = iter(jobs), threading.Event()
        count = min(self.plan.options.jobs, len(jobs))
        workers = [
            threading.Thread(target=self._work, args=(session, queue, stop), daemon=True)
            for _ in range(count)
        ]
        try:
            for worker in workers:
                worker.start()
            for worker in workers:
                while worker.is_alive():
                    worker.join(_TICK_SECONDS)
                    self._emit(Tick())
        finally:
            stop.set()
            session.close()
            deadline = time.monotonic() + _WIND_DOWN_SECONDS
            for worker in filter(threading.Thread.is_alive, workers):
                worker.join(max(0, deadline - time.monotonic()))

    def _work(self, session: Session, queue: Iterator[Job], stop: threading.Event) -> None:
        for job in queue:
            with examining(session, job.case) as examination:
                for mode in job.modes:
                    result = self._examine(examination, self._cell(session.target, job, mode))
                    if stop.is_set():  # what was in flight was cut off, and proves nothing
                        return
                    self._record(result)
                    if result.verdict == "error" and session.site.down:
                        self._problem(session.site.down)
                        stop.set()
                        return

    def _examine(self, examination: Examination, cell: Result) -> Result:
        began = time.monotonic()
        try:
            result = with_outcome(
                cell, examination.outcome(cell.mode), str(self.plan.project.root), self.folder
            )
        except Exception as error:  # even a bug of our own is no verdict on the compiler
            reason = str(error) if isinstance(error, CrosslaneError | OSError) else repr(error)
            result = msgspec.structs.replace(cell, verdict="error", reason=reason)
        return msgspec.structs.replace(result, seconds=round(time.monotonic() - began, 4))

    def _record(self, result: Result) -> None:
        with self._lock:
            self._results[result.cell] = result
            self._emit(result)

    def _note(self, text: str) -> None:
        with self._lock:
            if text not in self._notes:
                self._notes.append(text)
                self._emit(Note(text))

    def _problem(self, error: Exception) -> None:
        with self._lock:
            if str(error) not in self._problems:
                self._problems.append(str(error))

    def _emit(self, event: Event) -> None:
        with self._lock:
            for listener in self._listeners:
                listener(event)
