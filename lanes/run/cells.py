"""Takes the cells of one open target from their jobs to their results."""

import threading
import time
from collections.abc import Callable, Generator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import ExitStack

from msgspec.structs import replace

from lanes.core.errors import describe_error
from lanes.discover.case import BaseSuite, Case
from lanes.plan import Job
from lanes.report.folder import RunFolder
from lanes.report.model import Result
from lanes.run.context import CaseContext, Execute
from lanes.run.executor import Built
from lanes.run.expectations import Expectations
from lanes.run.kind import Listing, kind_of
from lanes.run.open_target import OpenTarget
from lanes.run.results import with_case_digest, with_outcome

_TICK_SECONDS = 0.25


class CellRunner:
    """Any number of threads may use it. Without `expect`, only the skips of expectations apply."""

    def __init__(
        self,
        open_target: OpenTarget,
        expectations: Expectations,
        folder: RunFolder,
        execute: Execute | None,
        expect: bool,
    ) -> None:
        self.open_target = open_target
        self._expectations = expectations
        self._folder = folder
        self._execute = execute
        self._expect = expect
        self._shared_contexts = ExitStack()
        self._built: dict[str, Built] = {}  # by source, for the programs that list their tests
        self._builders: dict[BaseSuite, CaseContext] = {}
        self._sharing = threading.Lock()
        self._decided: dict[tuple[str, ...], Result] = {}
        self.listed_ids: set[str] = set()

    def close(self) -> None:
        self._shared_contexts.close()
        self.open_target.cache_writes.flush()

    def list_tests(self, jobs: list[Job], tick: Callable[[], None]) -> list[Job]:
        """Puts the tests of each case that lists them in its place. `tick` is called while that lasts."""
        # Not the target's pool: under --repeat a listing waits for that.
        pool = ThreadPoolExecutor(max(2, self.open_target.plan.options.jobs))
        listings = {id(job): pool.submit(self._tests_of, job) for job in jobs if job.case.suite.lists_tests}
        try:
            for listing in listings.values():
                while wait([listing], _TICK_SECONDS).not_done:
                    tick()
                listing.result()
        finally:
            pool.shutdown(wait=False, cancel_futures=True)
        return [
            one for job in jobs for one in (listings[id(job)].result() if id(job) in listings else (job,))
        ]

    def _tests_of(self, job: Job) -> list[Job]:
        """Where the listing fails or is skipped, the case stays a cell of its own."""
        plan, target, case = self.open_target.plan, self.open_target.target, job.case
        kind, modes, found = kind_of(case.suite), job.modes, []
        failed = plan.history.failed
        if kind.runs_tests_together:  # then the shard is chosen before the listing, and no time is wasted
            modes = replace(plan, options=replace(plan.options, failed=False)).narrowed(job, target).modes
            plan = replace(plan, options=replace(plan.options, shard=None))
            if plan.options.failed:
                before = {key: some for key, some in failed.items() if key[:2] == (target.triple, kind.name)}
                modes = tuple(mode for mode in modes if any(mode in some for some in before.values()))
        context = self._shared_contexts.enter_context(CaseContext.open(self.open_target, case))
        self._built[case.source.origin] = context.built
        for mode in modes:
            cell, own = self._cell(case, mode), Job(case, (mode,))
            skipped = self._skipped(case, cell)
            tests, outcome = Listing([]) if skipped else kind.list_tests(context, case, mode, self._execute)
            self.listed_ids.update(test.id for test in tests)
            jobs = [Job(test, (mode,)) for test in tests if plan.selection.wants(test.id)]
            if outcome:
                self._decided[cell.cell] = with_outcome(cell, outcome, self._folder)
            jobs += [own] if skipped or outcome else []
            # Under --failed, all the tests of a case that failed as a whole are due, and it may fail anew.
            whole = mode in failed.get((target.triple, kind.name, case.id), ())
            whole |= bool(outcome and outcome.finding and outcome.finding.verdict != "skipped")
            chooser = replace(plan, options=replace(plan.options, failed=False)) if whole else plan
            found += [one for one in jobs if chooser.narrowed(one, target).modes]
        return found

    def results(self, job: Job) -> Generator[Result, None, None]:
        with ExitStack() as opened:
            context = None
            for mode in job.modes:
                cell, began = self._cell(job.case, mode), time.monotonic()
                try:
                    if not (result := self._skipped(job.case, cell) or self._decided.get(cell.cell)):
                        context = context or opened.enter_context(
                            CaseContext.open(self.open_target, job.case, self._programs(job))
                        )
                        result = with_outcome(cell, context.outcome(mode, self._execute), self._folder)
                    if self._expect:
                        result = self._expectations.apply(result, self.open_target.emulated)
                    result = with_case_digest(result, job.case)
                except Exception as error:  # even a bug of our own is no verdict on the compiler
                    if context:  # whatever broke may have damaged what was built
                        context.cache_writes.clear()
                    result = replace(cell, verdict="error", reason=describe_error(error))
                yield replace(result, seconds=round(result.seconds + time.monotonic() - began, 4))

    def _programs(self, job: Job) -> Built | None:
        """What is already built of the case. The first case of a suite that shares a build makes it."""
        case = job.case
        if not case.suite.shares_build:
            return self._built.get(case.source.origin)
        with self._sharing:
            if case.suite not in self._builders:
                context = CaseContext.open(self.open_target, case)
                self._builders[case.suite] = self._shared_contexts.enter_context(context)
            builder = self._builders[case.suite]
            for mode in job.modes:
                builder.build(builder.tools.compiler, mode)
            return dict(builder.built)

    def _cell(self, case: Case, mode: str) -> Result:
        return self.open_target.plan.blank_result(self.open_target.target.triple, case, mode)

    def _skipped(self, case: Case, cell: Result) -> Result | None:
        reason = self._expectations.skip_reason(case, cell, self.open_target.emulated)
        return replace(cell, verdict="skipped", reason=reason) if reason else None
