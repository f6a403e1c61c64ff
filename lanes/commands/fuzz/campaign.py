"""Runs generated programs on a lane until the time is up."""

import secrets
import time
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from functools import partial
from pathlib import Path

from msgspec.structs import replace

from lanes.commands.fuzz.findings import Findings
from lanes.commands.fuzz.summary import show, summarize
from lanes.config.options import MAX_COUNT, Options
from lanes.config.project import Project
from lanes.config.schema import listed
from lanes.core.errors import HarnessError, UsageError
from lanes.core.terminal_text import say
from lanes.discover.case import BaseSuite, Case
from lanes.discover.staging import discard
from lanes.kinds.loading import load_suites, plan_lane, plan_run
from lanes.pipeline import Pipeline
from lanes.plan import Job, Plan
from lanes.report.events import Event, Note, Problem, Tick
from lanes.report.folder import default_folder, new_run_id
from lanes.report.model import Report, Result, TargetRecord
from lanes.report.overview import Headline
from lanes.report.terminal import show_notes
from lanes.run.context import CaseContext
from lanes.run.open_target import OpenTarget
from lanes.run.outcome import Outcome
from lanes.run.results import with_outcome
from lanes.run.workers import Work

MAX_MINUTES = 7 * 24 * 60
_PINNED_SHARE = 0.25
_FAILED_SEEDS_IN_A_ROW = 10
_PROGRESS_SECONDS = 30


def parse_minutes(text: str) -> float:
    with suppress(ValueError):
        if 0 < (minutes := float(text)) <= MAX_MINUTES:
            return minutes
    raise UsageError(
        f"--minutes is '{text}'.", f"Give a number above 0 and at most {MAX_MINUTES}, such as 0.5."
    )


def run_campaign(project: Project, options: Options, minutes: float, out: Path | None = None) -> Report:
    """What `inv fuzz` does."""
    plan = _first_plan(project, options)
    run_id = new_run_id(f"fuzz-{plan.lane.name}")
    out = out or default_folder(project.root, run_id)
    say(f"Fuzzing {', '.join(plan.options.suites)} on {plan.lane.name}, from seed {plan.options.seed}.")
    with closing(Campaign(plan, out, run_id, minutes * 60, options.count or MAX_COUNT)) as campaign:
        try:
            campaign.run()
        except UsageError:
            if not campaign.compared():  # otherwise there is work to show
                raise
    show(*campaign.conclusion, campaign.findings, campaign.folder)
    return campaign.conclusion[0]


def _first_plan(project: Project, options: Options) -> Plan:
    """The plan of the first seed, which proves the generators before any host is opened."""
    lane = project.find_lane(options.lane)
    suites = [suite for suite in load_suites(project) if suite.settings.generator and not suite.lists_tests]
    names = options.suites or tuple(suite.name for suite in suites if suite.runs_on(lane.name))
    if lane.builds_only or not names or set(names) - {suite.name for suite in suites}:
        raise UsageError(
            f"The {lane.name} lane has no suite with a generator{' by that name' if options.suites else ''}.",
            f"Name one with --suite, or add one to {project.file}. "
            f"It has: {', '.join(suite.name for suite in suites) or 'none'}.",
        )
    seed = secrets.randbelow(10**9) if options.seed is None else options.seed
    return plan_run(project, replace(options, suites=names, seed=seed, count=1))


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

    def __init__(self, plan: Plan, out: Path, run_id: str, seconds: float, most_seeds: int) -> None:
        self._generators = {suite: suite.make_generator() for suite in plan.suites}
        self._pinned = _pinned_jobs(plan)
        suites = tuple(dict.fromkeys([*plan.suites, *(job.case.suite for job in self._pinned)]))
        plan = replace(plan, suites=suites, selected=plan.selected + self._pinned)
        super().__init__(plan, out, [show_notes, self._listen], run_id)
        self.findings = Findings(self.expectations, self.folder, say)
        self._seconds = seconds / len(plan.targets)
        self._most_seeds = most_seeds
        self._seeds_begun = 1
        self._failed_seeds = dict.fromkeys(self._generators, 0)
        self._generated: dict[tuple[str, str], tuple[Case, int]] = {}  # those in flight, with their seeds
        self._broken = False
        self._shown = time.monotonic()

    def close(self) -> None:
        for generator in self._generators.values():
            generator.close()

    def compared(self) -> int:
        return sum(self.findings.counts[what] for what in ("pass", "known", "new"))

    def rounds(self, open_target: OpenTarget, planned: list[Job]) -> Iterator[Iterable[Work]]:
        began, compared, self._broken = time.monotonic(), self.compared(), False
        pinned = iter(self._pinned)
        yield self._until(began + self._seconds * _PINNED_SHARE, pinned)
        if next(pinned, None):
            self.emit(Note("There was no time to run every pinned case: a finding may be a known one."))
        yield self._until(began + self._seconds, self._programs())
        if self.compared() == compared and not self._broken:
            raise HarnessError(
                f"On {open_target.target.triple}, no program was compared with the oracle.",
                "Run the suite in a lane to see why.",
            )

    def _until(self, deadline: float, stream: Iterator[Work]) -> Iterator[Work]:
        """What has begun by the deadline is finished, and so is the first."""
        for work in stream:
            yield work
            if self._broken or time.monotonic() >= deadline:
                return

    def _programs(self) -> Iterator[Work]:
        """The suites take turns, and every target gets the same seeds."""
        first = next(iter(self._generators.values())).settings
        for number, seed in enumerate(first.seeds(self.plan.options.seed, self._most_seeds), 1):
            self._seeds_begun = max(self._seeds_begun, number)
            for suite, generator in self._generators.items():
                yield from (partial(self._generate, suite, case_id, seed) for case_id in generator.ids(seed))

    @contextmanager
    def _generate(self, suite: BaseSuite, case_id: str, seed: int) -> Iterator[list[Job]]:
        try:
            case = self._generators[suite].case(case_id, seed, private=True)
        except HarnessError as error:
            self._failed_seeds[suite] += 1
            if self._failed_seeds[suite] >= _FAILED_SEEDS_IN_A_ROW:
                raise
            self.emit(Note(error.problem))
            yield []
            return
        self._failed_seeds[suite] = 0
        with ExitStack() as cleanup:
            cleanup.callback(discard, case)  # or a long campaign would fill the disk
            jobs = [Job(variant, self.plan.modes_of(variant)) for variant in suite.variants(case)]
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
        if not (generated := self._generated.get((case.suite.name, case.id))):
            self.findings.learn(result, outcome, emulated)
        elif result.verdict in ("pass", "skipped"):
            self.findings.count(result.verdict)
        elif _oracle_cannot(context, result):
            self.findings.count("unusable")
        else:
            self.findings.sort(result, outcome, *generated, emulated)
        return Outcome(None)

    def conclude(self, report: Report) -> tuple[Report, Headline]:
        options = replace(self.plan.options, count=self._seeds_begun)
        self.conclusion = summarize(replace(report.runs[0], options=options), self.findings)
        return self.conclusion

    def _listen(self, event: Event) -> None:
        match event:
            case TargetRecord():
                say(f"{event.triple}: {event.host}")
            case Result(verdict="error"):  # a broken host, or a bug of our own, is no finding
                self._broken = True
                self.emit(Problem(event.reason))
            case Tick() if time.monotonic() - self._shown >= _PROGRESS_SECONDS:
                self._shown = time.monotonic()
                say(f"[{self._seeds_begun} seeds | {len(self.findings.groups)} findings]")


def _oracle_cannot(context: CaseContext, result: Result) -> bool:
    """A build's verdict comes before the oracle has run, and a compiler is right to decline a bad program."""
    if result.verdict in ("refused", "build-failed") and context.tools.oracle:
        return context.reference(result.mode).finding is not None
    return result.verdict in ("oracle-failed", "oracle-unstable")
