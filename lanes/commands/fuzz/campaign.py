"""Runs generated programs on a lane until the time is up."""

import time
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from itertools import islice

from msgspec.structs import replace

from lanes.commands.fuzz.backlog import Backlog
from lanes.commands.fuzz.bugs import Bugs
from lanes.commands.fuzz.findings import Findings
from lanes.commands.fuzz.state import CampaignFolder
from lanes.commands.fuzz.summary import progress_line, summarize
from lanes.commands.fuzz.targets import TriageTargets
from lanes.config.options import MAX_SEED
from lanes.config.schema import listed
from lanes.core.errors import HarnessError, UsageError
from lanes.core.terminal_text import say
from lanes.core.verdicts import ORACLE_FAULTS
from lanes.discover.case import BaseSuite, Case
from lanes.discover.staging import discard
from lanes.judge.finding import Finding
from lanes.kinds.loading import plan_lane
from lanes.pipeline import Pipeline
from lanes.plan import Job, Plan
from lanes.report.events import Event, Note, Problem, Tick
from lanes.report.model import Report, Result, TargetRecord
from lanes.report.overview import Headline
from lanes.report.terminal import show_notes
from lanes.run.context import CaseContext
from lanes.run.open_target import OpenTarget
from lanes.run.outcome import Outcome
from lanes.run.results import with_outcome
from lanes.run.scheduler import Scheduler, Task
from lanes.run.workers import Work

_PINNED_SHARE = 0.25
_FAILED_SEEDS_IN_A_ROW = 10
_PROGRESS_SECONDS = 30


def _pinned_jobs(plan: Plan) -> tuple[Job, ...]:
    """The cases that the expectations pin. Running them shows what the known bugs look like."""
    names = tuple(glob for entry in plan.expectations.xfail for glob in listed(entry.case))
    options = replace(plan.options, suites=(), select=names, seed=None, count=None)
    try:
        jobs = plan_lane(plan.project, options).selected if names else ()
    except UsageError as error:  # as when this lane has none of them
        say(f"No pinned case is run: {error.problem}")
        return ()
    return tuple(job for job in jobs if not job.case.suite.lists_tests)


class Campaign(Pipeline):
    applies_expectations = False
    overlaps_targets = False  # each gets its share of the time
    keeps_long_outputs = False

    def __init__(self, plan: Plan, folder: CampaignFolder, run_id: str, seconds: float) -> None:
        self._generators = {suite: suite.make_generator() for suite in plan.suites}
        self._pinned = _pinned_jobs(plan)
        suites = tuple(dict.fromkeys([*plan.suites, *(job.case.suite for job in self._pinned)]))
        options = replace(plan.options, no_cache=plan.options.no_cache or not self._pinned)
        plan = replace(plan, options=options, suites=suites, selected=plan.selected + self._pinned)
        super().__init__(plan, folder.path, [show_notes, self._listen], run_id)
        self._campaign_folder, self._state = folder, folder.state
        self._findings = findings = Findings(self.expectations, folder, self.folder)
        self._deadline = time.monotonic() + seconds
        bugs = Bugs(plan, folder, findings, self.expectations)
        self._backlog = Backlog(plan, folder, findings, bugs, self._generators, self._deadline)
        self._failed_seeds = dict.fromkeys(self._generators, 0)
        self._generated: dict[tuple[str, str], tuple[Case, int]] = {}  # those in flight, with their seeds
        self._unfinished: Counter[int] = Counter()  # by seed: the programs and cells that are still to run
        self._broken = False
        self._shown = time.monotonic()

    def close(self) -> None:
        for generator in self._generators.values():
            generator.close()

    def compared(self) -> int:
        return sum(self._state.counts.get(what, 0) for what in ("pass", "known", "new"))

    def task(self, scheduler: Scheduler) -> Task:
        self._machines = scheduler.machines
        return super().task(scheduler)

    def rounds(self, open_target: OpenTarget, planned: list[Job]) -> Iterator[Iterable[Work]]:
        triple, state = open_target.target.triple, self._state
        targets_left = len(self.plan.targets) - self.plan.targets.index(open_target.target)
        began, compared, self._broken = time.monotonic(), self.compared(), False
        share = (self._deadline - began) / targets_left
        targets = TriageTargets(self.plan, self._machines, lambda text: self.emit(Note(text)))
        open_target.on_close(targets.close)
        is_resumed = bool(state.seeds_done.setdefault(triple, 0))
        self._unfinished.clear()
        pinned = iter(self._pinned)
        yield self._until(began + share * _PINNED_SHARE, pinned)
        if next(pinned, None):
            self.emit(Note("There was no time to run every pinned case: a finding may be a known one."))
        # The last target's turn also takes up what the others left.
        yield self._until(
            began + share, self._with_backlog(triple, targets, triple if targets_left > 1 else "")
        )
        while not (self._backlog.is_empty or self._is_over(began + share)):
            yield self._until(began + share, iter(partial(self._backlog.take, targets, alone=True), None))
        if self.compared() == compared and not (self._broken or is_resumed or self._campaign_folder.full):
            raise HarnessError(
                f"On {triple}, no program was compared with the oracle.",
                "Run the suite in a lane to see why.",
            )

    def _is_over(self, deadline: float) -> bool:
        return self._broken or self._campaign_folder.full or time.monotonic() >= deadline

    def _until(self, deadline: float, stream: Iterator[Work]) -> Iterator[Work]:
        """A program that has begun by the deadline is finished, and so is the first."""
        for work in stream:
            yield work
            if self._is_over(deadline):
                return

    def _with_backlog(self, triple: str, targets: TriageTargets, only: str) -> Iterator[Work]:
        """More programs are of no use while failures wait and a worker is free to reduce them."""
        for program in self._programs(triple):
            yield program
            yield from iter(partial(self._backlog.take, targets, only), None)

    def _programs(self, triple: str) -> Iterator[Work]:
        """The suites take turns, and every target gets the same seeds."""
        options, done = self._state.options, self._state.seeds_done[triple]
        seeds = next(iter(self._generators.values())).settings.seeds(options.seed, options.count)
        for number, seed in islice(enumerate(seeds, 1), done, None):
            ids = [
                (suite, name) for suite, generator in self._generators.items() for name in generator.ids(seed)
            ]
            self._state.seeds_begun = max(self._state.seeds_begun, number)
            self._count_unfinished(triple, seed, len(ids))
            yield from (partial(self._generate, triple, suite, case_id, seed) for suite, case_id in ids)

    def _count_unfinished(self, triple: str, seed: int, change: int) -> None:
        """A resumed campaign goes on from the first seed that was not finished."""
        done, first = self._state.seeds_done, self._state.options.seed or 0
        with self._campaign_folder.lock:
            self._unfinished[seed] += change
            while self._unfinished.get(oldest := (first + done[triple]) % (MAX_SEED + 1)) == 0:
                del self._unfinished[oldest]
                done[triple] += 1

    @contextmanager
    def _generate(self, triple: str, suite: BaseSuite, case_id: str, seed: int) -> Iterator[list[Job]]:
        try:
            case = self._generators[suite].case(case_id, seed, private=True)
        except HarnessError as error:
            self._failed_seeds[suite] += 1
            if self._failed_seeds[suite] >= _FAILED_SEEDS_IN_A_ROW:
                raise
            self.emit(Note(error.problem))
            self._count_unfinished(triple, seed, -1)
            yield []
            return
        self._failed_seeds[suite] = 0
        with ExitStack() as cleanup:
            cleanup.callback(discard, case)  # or a long campaign would fill the disk
            jobs = [Job(variant, self.plan.modes_of(variant)) for variant in suite.variants(case)]
            self._count_unfinished(triple, seed, sum(len(job.modes) for job in jobs) - 1)
            for job in jobs:
                self._generated[suite.name, job.case.id] = case, seed
                cleanup.callback(self._generated.pop, (suite.name, job.case.id))
            yield jobs

    def execute(self, context: CaseContext, case: Case, mode: str) -> Outcome:
        """Sorts the cell's outcome. Only the example of a finding keeps its evidence."""
        outcome, emulated = context.outcome(mode), context.open_target.emulated
        result = with_outcome(
            self.plan.blank_result(context.open_target.target.triple, case, mode), outcome, None
        )
        counted = Outcome(Finding("skipped", "the campaign has counted it"))
        if context.hindered:
            if not self._state.counts.get("confined"):
                self.emit(Note(f"{case.id} is left out. {result.reason}"))
            self._findings.count("confined")
            return counted
        if result.verdict == "error":
            return outcome
        if not (generated := self._generated.get((case.suite.name, case.id))):
            self._findings.learn(result, outcome, case, emulated)
            return counted
        if result.verdict in ("pass", "skipped"):
            self._findings.count(result.verdict)
        elif _oracle_cannot(context, result):
            self._findings.count("unusable")
        else:
            self._findings.sort(result, outcome, *generated, emulated)
        context.cache_writes.clear()  # no later run has this program at this path
        return counted

    def emit(self, *events: Event) -> None:
        """Results are counted and dropped, so that memory does not grow through the night."""
        for event in events:
            if not isinstance(event, Result):
                super().emit(event)
            elif event.verdict == "error":  # a broken host, or a bug of our own, is no finding
                self._broken = True
                super().emit(Problem(event.reason))
            elif (
                generated := self._generated.get((event.suite, event.case))
            ) and not self._campaign_folder.full:
                self._count_unfinished(event.target, generated[1], -1)

    def conclude(self, report: Report) -> tuple[Report, Headline]:
        self._campaign_folder.save()
        options = replace(self.plan.options, count=self._state.seeds_begun)
        run = replace(report.runs[0], options=options)
        with self._campaign_folder.lock:
            self.conclusion = summarize(run, self._campaign_folder, len(self._backlog.unbisected()))
        return self.conclusion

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
