"""Takes the cells of one open target from their jobs to their results."""

import threading
import time
from collections.abc import Generator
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
from lanes.run.open_target import OpenTarget
from lanes.run.results import with_case_digest, with_outcome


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

    def list_tests(self, jobs: list[Job]) -> list[Job]:
        """Puts the tests of each program that lists them in its place."""
        listers = [job for job in jobs if job.case.suite.lists_tests]
        tests = dict(zip(map(id, listers), self.open_target.pool.map(self._tests_of, listers), strict=True))
        return [one for job in jobs for one in tests.get(id(job), (job,))]

    def _tests_of(self, job: Job) -> list[Job]:
        """Where the listing fails or is skipped, the program stays a cell of its own."""
        plan, case, found = self.open_target.plan, job.case, []
        context = self._shared_contexts.enter_context(CaseContext.open(self.open_target, case))
        self._built[case.source.origin] = context.built
        for mode in job.modes:
            cell = self._cell(case, mode)
            outcome = None if self._skipped(case, cell) else context.outcome(mode, self._execute)
            if outcome and outcome.trial and outcome.trial.binary and not outcome.finding:
                tests = list(case.suite.tests(case, outcome.trial.binary))
                self.listed_ids.update(test.id for test in tests)
                found += [Job(test, (mode,)) for test in tests if plan.selection.wants(test.id)]
                continue
            if outcome:
                self._decided[cell.cell] = with_outcome(cell, outcome, self._folder)
            found.append(Job(case, (mode,)))
        return [one for job in found if (one := plan.narrowed(job, self.open_target.target)).modes]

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
                yield replace(result, seconds=round(time.monotonic() - began, 4))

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
