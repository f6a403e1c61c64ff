"""The workers of one target. Each takes a case from build to verdict, so cases run while others compile."""

import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack
from itertools import takewhile
from typing import Self

import msgspec

from lanes.discover.case import Case, Suite
from lanes.core.errors import CrosslaneError, HarnessError
from lanes.run.expectations import Expectations
from lanes.core.verdicts import status_of
from lanes.plan import Job, Plan
from lanes.report.events import Listener, Tick
from lanes.report.folder import RunFolder
from lanes.report.model import Result
from lanes.run.results import with_outcome
from lanes.run.executor import Built, CaseExecutor
from lanes.run.open_target import OpenTarget

_TICK_SECONDS = 0.25
_WIND_DOWN_SECONDS = 10
# After a streak of brief cases, spare workers keep the target from waiting for this process or for the link.
# The runners hold back what would pass `--jobs`. They cannot hold back a fixture, so none may be left to run.
_BRIEF_SECONDS = 0.25
_STREAK = 8
_SPARES = 4


def blank_result(plan: Plan, triple: str, case: Case, mode: str) -> Result:
    return Result(case.id, case.suite.name, plan.lane.name, triple, mode, "not-run")


def _was_brief(result: Result) -> bool:
    return result.binary_seconds + result.oracle_seconds < _BRIEF_SECONDS and not result.build_seconds


class Crew:
    def __init__(
        self,
        open_target: OpenTarget,
        examiner: type[CaseExecutor],
        expectations: Expectations,
        expect: bool,
        folder: RunFolder,
        emit: Listener,
    ) -> None:
        self._open_target = open_target
        self._examiner = examiner
        self._expectations = expectations
        self._expect = expect
        self._folder = folder
        self._emit = emit
        self._emulated = bool(open_target.record.host and open_target.record.host.emulation)
        self._stop = threading.Event()
        self._workers: list[threading.Thread] = []
        options = open_target.plan.options
        self._spares = threading.Semaphore(_SPARES if options.jobs > 1 and options.repeat == 1 else 0)
        self._fixtures_left: set[int] = set()
        self._streak = 0
        self._listings = ExitStack()
        self._built: dict[str, Built] = {}  # by source, for the programs that list their tests
        self._builders: dict[Suite, CaseExecutor] = {}
        self._sharing = threading.Lock()
        self._decided: dict[tuple[str, ...], Result] = {}
        self._failed_fast = False
        self.problem: HarnessError | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        """Closing the session wakes the workers that wait for a process."""
        self._stop.set()
        self._open_target.close()
        deadline = time.monotonic() + _WIND_DOWN_SECONDS
        for worker in filter(threading.Thread.is_alive, self._workers):
            worker.join(max(0, deadline - time.monotonic()))
        self._listings.close()
        self._open_target.cache_writes.flush()

    def list_tests(self, jobs: list[Job]) -> list[Job]:
        """Puts the tests of each program that lists them in its place."""
        open_target = self._open_target
        listers = [job for job in jobs if job.case.suite.lists_tests]
        listed = dict(zip(map(id, listers), open_target.pool.map(self._tests_of, listers), strict=True))
        return [one for job in jobs for one in listed.get(id(job), (job,))]

    def _tests_of(self, job: Job) -> list[Job]:
        """Where the listing fails or is skipped, the program stays a cell of its own."""
        open_target, case, found = self._open_target, job.case, []
        context = self._listings.enter_context(self._examiner.of(open_target, case))
        self._built[case.source.origin] = context.built
        for mode in job.modes:
            cell = self._cell(case, mode)
            outcome = None if self._skipped(case, cell) else context.outcome(mode)
            if outcome and outcome.trial and outcome.trial.binary and not outcome.finding:
                tests = case.suite.tests(case, outcome.trial.binary)
                found += [Job(test, (mode,)) for test in tests if open_target.plan.selection.wants(test.id)]
                continue
            if outcome:
                self._decided[cell.cell] = with_outcome(cell, outcome, self._folder)
            found.append(Job(case, (mode,)))
        return [one for job in found if (one := open_target.plan.narrowed(job, open_target.target)).modes]

    def work(self, jobs: list[Job]) -> bool:
        """Returns whether `--fail-fast` ended it."""
        plan = self._open_target.plan
        queue = iter(plan.urgent_first(jobs, self._open_target.target))
        self._fixtures_left = {id(job) for job in jobs if job.case.fixture}
        for _ in range(min(plan.options.jobs, len(jobs))):
            self._hire(queue)
        for worker in self._workers:  # spares join the list meanwhile
            while worker.is_alive() and not self._stop.is_set():
                worker.join(_TICK_SECONDS)
                self._emit(Tick())
        return self._failed_fast

    def _hire(self, queue: Iterator[Job], *, spare: bool = False) -> None:
        worker = threading.Thread(target=self._take, args=(queue, spare), daemon=True)
        worker.start()
        self._workers.append(worker)

    def _take(self, queue: Iterator[Job], spare: bool) -> None:
        for job in queue:
            for result in self._results(job):
                if self._stop.is_set():  # what was in flight was cut off, and proves nothing
                    return
                self._record(self._expectations.apply(result, self._emulated) if self._expect else result)
                self._streak = self._streak + 1 if _was_brief(result) else 0
            self._fixtures_left.discard(id(job))
            if self._streak >= _STREAK and not self._fixtures_left and self._spares.acquire(blocking=False):
                self._hire(queue, spare=True)
            elif spare and self._streak < _STREAK:
                self._spares.release()
                return

    def _record(self, result: Result) -> None:
        self._emit(result)
        if result.verdict == "error" and self._open_target.down:
            self.problem = self._open_target.down
            self._stop.set()
        elif self._open_target.plan.options.fail_fast and status_of(result.verdict):
            self._failed_fast = True
            self._stop.set()

    def _results(self, job: Job) -> Iterator[Result]:
        with ExitStack() as opened:
            context = None
            for mode in takewhile(lambda _: not self._stop.is_set(), job.modes):
                cell, began = self._cell(job.case, mode), time.monotonic()
                try:
                    if not (result := self._skipped(job.case, cell) or self._decided.get(cell.cell)):
                        built = self._programs(job)
                        context = context or opened.enter_context(
                            self._examiner.of(self._open_target, job.case, built)
                        )
                        result = with_outcome(cell, context.outcome(mode), self._folder)
                except Exception as error:  # even a bug of our own is no verdict on the compiler
                    if context:  # whatever broke may have spoilt what was built
                        context.cache_writes.clear()
                    reason = str(error) if isinstance(error, CrosslaneError | OSError) else repr(error)
                    result = msgspec.structs.replace(cell, verdict="error", reason=reason)
                yield msgspec.structs.replace(result, seconds=round(time.monotonic() - began, 4))

    def _programs(self, job: Job) -> Built | None:
        """What is already built of the case. The first case of a suite that shares a build makes it."""
        case = job.case
        if not case.suite.shares_build:
            return self._built.get(case.source.origin)
        with self._sharing:
            if case.suite not in self._builders:
                self._builders[case.suite] = self._listings.enter_context(
                    self._examiner.of(self._open_target, case)
                )
            builder = self._builders[case.suite]
            for mode in job.modes:
                builder.build(builder.sides.compiler, mode)
            return dict(builder.built)

    def _cell(self, case: Case, mode: str) -> Result:
        return blank_result(self._open_target.plan, self._open_target.target.triple, case, mode)

    def _skipped(self, case: Case, cell: Result) -> Result | None:
        reason = self._expectations.skip_reason(case, cell, self._emulated)
        return msgspec.structs.replace(cell, verdict="skipped", reason=reason) if reason else None
