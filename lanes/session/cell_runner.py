"""Takes the cells of one open target from their jobs to their results."""

import threading
import time
from collections.abc import Callable, Generator, Sequence
from contextlib import ExitStack
from functools import partial

from msgspec.structs import replace

from lanes.build.cache.builds import Reuse
from lanes.case.backtraces import Backtracer
from lanes.case.builder import Built
from lanes.case.context import CaseContext
from lanes.case.locations import with_location
from lanes.case.results import with_case_digest, with_outcome
from lanes.core.errors import describe_error
from lanes.core.files import tree_digest
from lanes.discover.case import BaseSuite, Case, Job
from lanes.kinds.base import Listing, kind_of
from lanes.report.folder import RunFolder
from lanes.report.model import Result
from lanes.session.expectations import Expectations
from lanes.session.last_passes import UNCHANGED, LastPasses, UnchangedError
from lanes.session.plan import Listings, Plan
from lanes.target.open_target import OpenTarget
from lanes.target.toolchains import SuiteTools

# Fills in a blank cell, in the context of its case.
Step = Callable[[CaseContext, Result], Result]


class CellRunner:
    """For one host of a target. Any number of threads may use it. Without a `folder`, no output is kept."""

    def __init__(
        self,
        plan: Plan,
        open_target: OpenTarget,
        expectations: Expectations,
        folder: RunFolder | None,
        passes: LastPasses | None,
    ) -> None:
        self._passes = passes
        self.open_target = open_target
        self._plan = plan
        self._expectations = expectations
        self._folder = folder
        self._shared_contexts = ExitStack()
        self._built: dict[str, Built] = {}  # by source, for the programs that list their tests
        self._builders: dict[BaseSuite, CaseContext] = {}
        self._backtracer = Backtracer(open_target, self._shared_contexts)
        self._sharing = threading.Lock()
        self.listings = Listings()  # the hosts of a target share one

    def close(self) -> None:
        self._shared_contexts.close()
        self.open_target.toolchains.cache_writes.flush()

    def results(
        self, job: Job, test: Step | None = None, keep: ExitStack | None = None
    ) -> Generator[Result, None, None]:
        """Tests each cell of the job as its kind does, and applies the expectations.

        A client that wants to look at the context meanwhile passes its own `test`.
        """

        def step(context: CaseContext, cell: Result) -> Result:
            return with_case_digest(test(context, cell) if test else self._test(job, context, cell), job.case)

        for result in self.visit(job, step, keep=keep):
            if result.verdict == UNCHANGED:
                yield result
                continue
            if self._passes and result.verdict != "pass":
                self._passes.note_other(result)
            yield with_location(self._expectations.apply(result, self.open_target.hosts.emulated), job.case)

    def _test(self, job: Job, context: CaseContext, cell: Result) -> Result:
        emulated = self.open_target.hosts.emulated
        # A pass of a cell that is expected to fail is news every time.
        passes = None if self._expectations.may_fail(cell, emulated) else self._passes
        may_leave_out = passes and self._plan.options.changed and not job.case.suite.runs_tests_together
        context.before_running = (
            partial(passes.stop_if_unchanged, context, cell) if passes and may_leave_out else None
        )
        context.reuse = Reuse.ANYWHERE
        try:
            result = self._result(context, cell)
            if result.verdict == "pass" and result.only_compiled and context.before_running:
                context.before_running()
        except UnchangedError:
            return replace(cell, verdict=UNCHANGED)
        if passes and result.verdict == "pass":
            passes.note_pass(context, cell)
        is_foreign = any(program.built_elsewhere for program in context.programs.values())
        if is_foreign and not self._expectations.apply(result, emulated).ok:
            return self._with_own_builds(job, context, cell, result)
        return result

    def _result(self, context: CaseContext, cell: Result) -> Result:
        outcome = context.explained_outcome(cell.mode)
        result = with_outcome(cell, outcome, self._folder, show_output=self._plan.options.show_output)
        if not (result.evidence and self._wants_backtrace(context, result)):
            return result
        backtrace = self._backtracer.backtrace(context, outcome)
        return replace(result, evidence=replace(result.evidence, backtrace=backtrace))

    def _wants_backtrace(self, context: CaseContext, result: Result) -> bool:
        """Only a failure that is news, in a run that is reported. One with a foreign build is run again."""
        if result.ok or not (self._folder and self._expectations.expects_failures):
            return False
        is_foreign = any(program.built_elsewhere for program in context.programs.values())
        return not (is_foreign or self._expectations.apply(result, self.open_target.hosts.emulated).ok)

    def _with_own_builds(self, job: Job, first: CaseContext, cell: Result, failure: Result) -> Result:
        """A program from elsewhere may fail for the paths in it. If it comes out the same, it has failed."""
        with CaseContext.open(self.open_target, job.case) as context:
            context.reuse = Reuse.HERE
            result = self._result(context, cell)
        is_the_same = _contents(context) <= _contents(first)
        return replace(failure, build_cache=result.build_cache) if is_the_same and result.ok else result

    def visit(
        self, job: Job, step: Step, tools: SuiteTools | None = None, keep: ExitStack | None = None
    ) -> Generator[Result, None, None]:
        """Calls `step` for each cell of the job that is not skipped. `tools` replace those of its suite.

        Whatever goes wrong in it, even by a bug of our own, is an `error` and no verdict on the compiler.
        With `keep`, the context stays open until that closes.
        """
        with ExitStack() as opened:
            context = None
            for mode in job.modes:
                cell, began = self.blank_result(job.case, mode), time.monotonic()
                try:
                    result = self._skipped(job.case, cell)
                    if result is None and self._has_own_compiler(job, tools):
                        result = self.listings.results.get(cell.cell)
                    if result is None:
                        if context is None:
                            opening = CaseContext.open(self.open_target, job.case, self._programs(job), tools)
                            context = (keep or opened).enter_context(opening)
                        result = step(context, cell)
                except Exception as error:
                    if context:  # whatever broke may have damaged what was built
                        context.cache_writes.clear()
                    result = replace(cell, verdict="error", reason=describe_error(error))
                yield replace(result, seconds=round(result.seconds + time.monotonic() - began, 4))

    def list_tests(self, job: Job) -> list[Job]:
        """The jobs that take the place of one that `must_list`.

        Where the listing fails or is skipped, the case stays a cell of its own.
        """
        context = self._shared_contexts.enter_context(CaseContext.open(self.open_target, job.case))
        self._built[job.case.source.origin] = context.built
        modes = self._plan.modes_to_list(job, self.open_target.target)
        if modes != job.modes:  # another shard lists the rest
            self.listings.may_select = True
        return [test for mode in modes for test in self._list_in_mode(context, job.case, mode)]

    def _list_in_mode(self, context: CaseContext, case: Case, mode: str) -> list[Job]:
        cell = self.blank_result(case, mode)
        skipped = self._skipped(case, cell)
        tests, outcome = Listing([]) if skipped else kind_of(case.suite).list_tests(context, case, mode)
        self.listings.ids.update(test.id for test in tests)
        cases = [test for test in tests if self._plan.selection.wants(test.id)]
        if outcome:
            self.listings.results[cell.cell] = with_outcome(cell, outcome, self._folder)
        if skipped or outcome:
            cases.append(case)
        if cases:
            self.listings.may_select = True
        listing_failed = bool(outcome and outcome.finding and outcome.finding.verdict != "skipped")
        jobs = [Job(one, (mode,), listed=True) for one in cases]
        return self._plan.due_tests(Job(case, (mode,)), jobs, self.open_target.target, failed=listing_failed)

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

    def _has_own_compiler(self, job: Job, tools: SuiteTools | None) -> bool:
        return (
            tools is None or tools.compiler is self.open_target.toolchains.of_suite[job.case.suite].compiler
        )

    def blank_result(self, case: Case, mode: str) -> Result:
        return self._plan.blank_result(self.open_target.target.triple, case, mode)

    def _skipped(self, case: Case, cell: Result) -> Result | None:
        reason = self._expectations.skip_reason(case, cell, self.open_target.hosts.emulated)
        if case.interaction and not reason:
            reason = self.open_target.hosts.why_unable(case.interaction)
        return replace(cell, verdict="skipped", reason=reason) if reason else None


def _contents(context: CaseContext) -> set[tuple[str, bytes]]:
    return {(tree_digest(program.all_files), program.log) for program in context.programs.values()}


def cell_runners(
    plan: Plan,
    hosts: Sequence[OpenTarget],
    expectations: Expectations,
    folder: RunFolder | None,
    opened: ExitStack,
    passes: LastPasses | None = None,
) -> list[CellRunner]:
    """One for each host of a target. `opened` closes them."""
    runners = [CellRunner(plan, host, expectations, folder, passes) for host in hosts]
    for runner in runners:
        opened.callback(runner.close)
        runner.listings = runners[0].listings
    return runners
