"""Runs generated programs and mutants on a lane until the time is up."""

import time
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack
from functools import partial
from itertools import islice

from msgspec.structs import replace

from lanes.case.context import CaseContext
from lanes.case.outcome import Outcome
from lanes.case.results import with_outcome
from lanes.commands.fuzz.backlog import Backlog
from lanes.commands.fuzz.time_share import TimeShare
from lanes.config.options import MAX_SEED
from lanes.config.schema import listed
from lanes.core.errors import HarnessError, Status, UsageError
from lanes.core.interrupts import interrupt_deferred
from lanes.core.targets import Target
from lanes.core.terminal_text import counted, say
from lanes.core.verdicts import ORACLE_FAULTS
from lanes.discover.case import BaseSuite, Case, Job
from lanes.discover.seeds import Seeds
from lanes.discover.staging import discard
from lanes.kinds.mutants import EXCUSED, UNCOMPARED, can_be_mutated
from lanes.report.events import Event, Finished, Note, Problem, Started, Tick
from lanes.report.folder import RunFolder
from lanes.report.model import Report, Result, TargetRecord
from lanes.report.overview import Headline
from lanes.report.terminal import show_notes
from lanes.session.cell_runner import CellRunner
from lanes.session.plan import Plan, check_tools
from lanes.session.planning import plan_lane
from lanes.session.session import Session
from lanes.session.workers import Work
from lanes.triage.grouping.bugs import Bugs
from lanes.triage.grouping.findings import Findings
from lanes.triage.grouping.state import CampaignFolder
from lanes.triage.grouping.summary import progress_line, summarize
from lanes.triage.grouping.targets import TriageTargets
from lanes.triage.mutation.corpus import CONFINED, Corpus

_PINNED_SHARE = 0.25
_FAILED_SEEDS_IN_A_ROW = 10
_PROGRESS_SECONDS = 30


def _pinned_jobs(plan: Plan) -> tuple[Job, ...]:
    """The cases that the expectations pin. Running them shows what the known bugs look like."""
    names = tuple(glob for entry in plan.expectations.xfail for glob in listed(entry.case))
    options = replace(plan.options, suites=(), select=names, seed=None, count=None, mutate=False)
    try:
        jobs = plan_lane(plan.project, options).selected if names else ()
    except UsageError as error:
        if "matches no case" not in error.problem:
            say(f"No pinned case is run: {error.problem}")
        return ()
    return tuple(job for job in jobs if not job.case.suite.lists_tests)


class Campaign:
    """The targets take turns, so that each gets its share of the time."""

    def __init__(self, plan: Plan, folder: CampaignFolder, seconds: float) -> None:
        self._generators = {
            suite: suite.make_generator() for suite in plan.suites if suite.settings.generator
        }
        self._parents = {
            suite: [job for job in plan.selected if job.case.suite is suite]
            for suite in plan.suites
            if plan.options.mutate and can_be_mutated(suite)
        }
        self._pinned = _pinned_jobs(plan)
        suites = tuple(dict.fromkeys([*plan.suites, *(job.case.suite for job in self._pinned)]))
        options = replace(plan.options, no_cache=plan.options.no_cache or not self._pinned)
        self._plan = plan = replace(
            plan, options=options, suites=suites, selected=plan.selected + self._pinned
        )
        check_tools(plan)
        self._session = Session.with_plan(plan, [show_notes, self._listen])
        self._log = self._session.log
        self._run_folder = RunFolder(folder.path, keeps_long_outputs=False)
        self._campaign_folder, self._state = folder, folder.state
        expectations = self._session.expectations
        self._findings = findings = Findings(expectations, folder, self._run_folder)
        self._deadline = time.monotonic() + seconds
        bugs = Bugs(plan, folder, findings, expectations)
        self._backlog = Backlog(plan, folder, findings, bugs, self._generators, self._deadline)
        self._failed_seeds = dict.fromkeys(self._generators, 0)
        self._seeds: dict[tuple[str, str], int] = {}  # of the cases in flight, by suite and id
        self._unfinished: Counter[int] = Counter()  # by seed: the programs and cells that are still to run
        self._broken = False
        self._failing: dict[str, str] = {}  # as in `Corpus`
        self._shown = time.monotonic()

    def close(self) -> None:
        for generator in self._generators.values():
            generator.close()

    def run(self, run_id: str) -> tuple[Report, Headline]:
        """Writes its report however it ends. Bad usage is raised only if there is no work to show."""
        log, run = self._log, self._plan.as_run(run_id)
        compared_before = self._compared()
        self._session.leave_unwatched(self._run_folder.path)
        self._campaign_folder.save()  # a kill must not lose what it was asked to do
        with log.keeping_results():
            log.emit(Started(run), *map(Note, self._session.expectations.orphans() + self._plan.warnings()))
            log.emit(*map(Note, self._references()))
            for target in self._plan.targets:
                with self._session.taking_turn():
                    self._fuzz(target)
        with interrupt_deferred(), log.lock:
            log.emit(*map(Note, self._run_folder.notes()))
            conclusion = self._conclude(self._session.report(run, ()))
            if conclusion[0].status == Status.FINE and (problem := self._why_no_pass(compared_before)):
                log.emit(Problem(problem))
                conclusion = self._conclude(self._session.report(run, ()))
            self._run_folder.write(*conclusion)
            log.emit(Finished(conclusion[0]))
            log.close()
        if log.fault and not (isinstance(log.fault, UsageError) and self._compared()):
            raise log.fault
        return conclusion

    def _why_no_pass(self, compared_before: int) -> str:
        """For a campaign that has found nothing."""
        if self._failing:
            case, verdict = min(self._failing.items())
            return (
                f"{counted(len(self._failing), 'case')} failed unchanged and with no expectation, such as "
                f"{case} ({verdict}).\nRun the lane, then fix or `bless` what fails."
            )
        if self._compared() == compared_before:
            return "No program was compared this time: the seeds are used up. Start a new campaign."
        return ""

    def _references(self) -> Iterator[str]:
        """What mutants are judged by, where that is not the oracle."""
        for suite, jobs in self._parents.items():
            mode, start = suite.reference_mode, f"'{suite.name}' has no oracle"
            if mode and any(job.modes != (mode,) for job in jobs):
                yield f"{start}, so the compiler's other modes are compared with '{mode}'."
            elif mode:
                yield f"{start} and no second mode, so its mutants are only checked for crashes."

    def _compared(self) -> int:
        return sum(self._state.counts.get(what, 0) for what in ("pass", "known", "new"))

    def _fuzz(self, target: Target) -> None:
        triple, plan = target.triple, self._plan
        targets = TriageTargets(self._session, self._pass_on_notes)
        self._session.on_target_closing(target, targets.close)
        targets_left = len(plan.targets) - plan.targets.index(target)
        began, compared, self._broken = time.monotonic(), self._compared(), False
        share = (self._deadline - began) / targets_left
        is_resumed = bool(self._state.seeds_done.setdefault(triple, 0))
        self._unfinished.clear()

        def work_until(deadline: float, stream: Iterator[Work]) -> None:
            self._session.work(target, self._until(deadline, stream), self._count)

        pinned = (partial(self._learn, job) for job in self._pinned)
        work_until(began + share * _PINNED_SHARE, pinned)
        if next(pinned, None):
            self._log.emit(Note("There was no time to run every pinned case: a finding may be a known one."))
        # The last target's turn also takes up what the others left.
        only = triple if targets_left > 1 else ""
        is_cut_off = partial(self._is_cut_off, began + share)
        corpora = [Corpus(jobs, self._session.expectations, is_cut_off) for jobs in self._parents.values()]
        programs = self._programs(triple, corpora)
        work_until(began + share, self._with_backlog(programs, targets, only, began + share))
        self._log.emit(*filter(None, (corpus.remark() for corpus in corpora)))
        self._log.emit(*(Note(corpus.caution) for corpus in corpora if corpus.caution))
        for corpus in corpora:
            self._failing |= corpus.failing
        self._broken |= not (self._generators or any(not corpus.is_barren for corpus in corpora))
        while not (self._backlog.is_empty or self._is_over(began + share)):
            work_until(began + share, iter(partial(self._backlog.take, targets), None))
        has_excuse = self._broken or self._campaign_folder.full or is_resumed
        if self._compared() == compared and not has_excuse:
            raise HarnessError(
                f"On {triple}, no program was compared with the oracle.",
                "Give lanes.toml an [oracle], or the compiler two `modes`."
                if self._state.counts.get(UNCOMPARED)
                else "Run the suite in a lane to see why.",
            )

    def _is_over(self, deadline: float) -> bool:
        return self._broken or self._campaign_folder.full or time.monotonic() >= deadline

    def _until(self, deadline: float, stream: Iterator[Work]) -> Iterator[Work]:
        """A program that has begun by the deadline is finished, and so is the first."""
        for work in stream:
            yield work
            if self._is_over(deadline):
                return

    def _with_backlog(
        self, programs: Iterator[Work], targets: TriageTargets, only: str, deadline: float
    ) -> Iterator[Work]:
        """Failures that wait go before more programs, for as long as these keep their share of the time."""
        share = TimeShare(deadline, self._plan.options.jobs)
        for program in programs:
            yield program
            yield from iter(partial(self._backlog.take, targets, only, share), None)

    def _is_cut_off(self, deadline: float) -> bool:
        return self._is_over(deadline) or self._log.stop.is_set()

    def _programs(self, triple: str, corpora: list[Corpus]) -> Iterator[Work]:
        """The suites take turns, and every target gets the same seeds."""
        options, done = self._state.options, self._state.seeds_done[triple]
        seeds = Seeds().seeds(options.seed, options.count)
        for number, seed in islice(enumerate(seeds, 1), done, None):
            corpora = [corpus for corpus in corpora if not corpus.is_barren]
            if not (corpora or self._generators):
                return
            ids = [
                (suite, name) for suite, generator in self._generators.items() for name in generator.ids(seed)
            ]
            self._state.seeds_begun = max(self._state.seeds_begun, number)
            self._count_unfinished(triple, seed, len(ids) + len(corpora))
            yield from (partial(self._try_program, triple, suite, case_id, seed) for suite, case_id in ids)
            yield from (partial(self._try_mutants, triple, corpus, seed) for corpus in corpora)

    def _count_unfinished(self, triple: str, seed: int, change: int) -> None:
        """A resumed campaign goes on from the first seed that was not finished."""
        done, first = self._state.seeds_done, self._state.options.seed or 0
        with self._campaign_folder.lock:
            self._unfinished[seed] += change
            while self._unfinished.get(oldest := (first + done[triple]) % (MAX_SEED + 1)) == 0:
                del self._unfinished[oldest]
                done[triple] += 1

    def _try_program(
        self, triple: str, suite: BaseSuite, case_id: str, seed: int, runner: CellRunner
    ) -> Iterator[Result]:
        try:
            case = self._generators[suite].case(case_id, seed, private=True)
        except HarnessError as error:
            self._failed_seeds[suite] += 1
            if self._failed_seeds[suite] >= _FAILED_SEEDS_IN_A_ROW:
                raise
            self._log.emit(Note(error.problem))
            self._count_unfinished(triple, seed, -1)
            return
        self._failed_seeds[suite] = 0
        with ExitStack() as cleanup:
            cleanup.callback(discard, case)  # or a long campaign would fill the disk
            jobs = [Job(variant, self._plan.modes_of(variant)) for variant in suite.variants(case)]
            self._count_unfinished(triple, seed, sum(len(job.modes) for job in jobs) - 1)
            for job in jobs:
                self._seeds[suite.name, job.case.id] = seed
                cleanup.callback(self._seeds.pop, (suite.name, job.case.id))
                yield from runner.visit(job, partial(self._sort, case, seed))

    def _try_mutants(self, triple: str, corpus: Corpus, seed: int, runner: CellRunner) -> Iterator[Result]:
        yield from corpus.results(seed, runner, partial(self._sort_mutant, seed))
        if not corpus.is_over():
            self._count_unfinished(triple, seed, -1)

    def _sort_mutant(
        self, seed: int, mutant: Case, context: CaseContext, cell: Result, outcome: Outcome
    ) -> Result:
        result = with_outcome(cell, outcome, None)
        context.cache_writes.clear()
        why_skipped = outcome.finding.symptom if outcome.finding and result.verdict == "skipped" else ""
        if why_skipped == CONFINED:
            return self._left_out(result)
        if result.verdict in ("pass", "skipped"):
            self._findings.count(why_skipped or result.verdict)
            if why_skipped == EXCUSED:
                self._campaign_folder.note_excused(result.reason, result.case, mutant)
        elif result.verdict != "error":
            self._keep(result, outcome, mutant, seed, context)
        return result

    def _keep(self, result: Result, outcome: Outcome, program: Case, seed: int, context: CaseContext) -> None:
        groups = len(self._state.groups)
        self._findings.sort(result, outcome, program, seed, context.open_target.hosts.emulated)
        if len(self._state.groups) > groups:
            self._campaign_folder.save()

    def _learn(self, pinned: Job, runner: CellRunner) -> Iterator[Result]:
        def step(context: CaseContext, cell: Result) -> Result:
            outcome = context.outcome(cell.mode)
            result = with_outcome(cell, outcome, None)
            if context.hindered:
                return self._left_out(result)
            if result.verdict != "error":
                self._findings.learn(result, outcome, context.case, context.open_target.hosts.emulated)
            return result

        return runner.visit(pinned, step)

    def _sort(self, program: Case, seed: int, context: CaseContext, cell: Result) -> Result:
        """Tests a generated program. Only the example of a finding keeps its evidence."""
        outcome = context.outcome(cell.mode)
        result = with_outcome(cell, outcome, None)
        context.cache_writes.clear()  # no later run has this program at this path
        if context.hindered:
            return self._left_out(result)
        if result.verdict == "error":
            return result
        if result.verdict in ("pass", "skipped"):
            self._findings.count(result.verdict)
        elif _oracle_cannot(context, result):
            self._findings.count("unusable")
        else:
            self._keep(result, outcome, program, seed, context)
        return result

    def _left_out(self, result: Result) -> Result:
        """For a program that confinement hindered."""
        if not self._state.counts.get("confined"):
            self._log.emit(Note(f"{result.case} is left out. {result.reason}"))
        self._findings.count("confined")
        return replace(result, verdict="skipped")

    def _count(self, result: Result) -> None:
        """Results are counted and dropped, so that memory does not grow through the night."""
        self._log.tell_listeners(result)
        seed = self._seeds.get((result.suite, result.case))
        if result.verdict == "error":  # a broken host, or a bug of our own, is no finding
            self._broken = True
            self._log.emit(Problem(result.reason))
        elif seed is not None and not self._campaign_folder.full:
            self._count_unfinished(result.target, seed, -1)

    def _pass_on_notes(self, event: Event) -> None:
        if isinstance(event, Note):
            self._log.emit(event)

    def _conclude(self, report: Report) -> tuple[Report, Headline]:
        self._campaign_folder.save()
        options = replace(self._plan.options, count=self._state.seeds_begun)
        run = replace(report.runs[0], options=options)
        with self._campaign_folder.lock:
            return summarize(run, self._campaign_folder, len(self._backlog.unbisected()))

    def _listen(self, event: Event) -> None:
        match event:
            case TargetRecord():
                say(f"{event.triple}: {event.host}")
            case Tick() if time.monotonic() - self._shown >= _PROGRESS_SECONDS:
                self._shown = time.monotonic()
                self._campaign_folder.save()
                say(progress_line(self._state))


def _oracle_cannot(context: CaseContext, result: Result) -> bool:
    """A build's verdict comes before the oracle has run, and a compiler is right to decline a bad program."""
    if result.verdict in ("refused", "build-failed") and context.tools.oracle:
        return context.reference(result.mode).finding is not None
    return result.verdict in ORACLE_FAULTS
