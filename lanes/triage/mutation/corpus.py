"""Tests the mutants of a seed, and finds out as it goes which cases may be their parents."""

import threading
import time
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property, lru_cache, partial
from os.path import dirname
from pathlib import Path
from random import Random
from typing import cast

from msgspec.structs import replace

from lanes.case.context import CaseContext
from lanes.case.outcome import Outcome
from lanes.case.results import with_outcome
from lanes.core.errors import HarnessError, Status
from lanes.core.observation import Observation
from lanes.core.saved_text import without_mark
from lanes.core.syntax import Syntax
from lanes.core.terminal_text import one_line
from lanes.core.verdicts import NOT_THE_COMPILERS, status_of
from lanes.discover.case import Case, Job
from lanes.discover.neighbours import with_neighbours
from lanes.discover.staging import discard, restage
from lanes.judge.finding import Finding
from lanes.kinds.mutants import (
    EXCUSED,
    INVALID,
    UNCOMPARED,
    Mutants,
    is_compilers_crash,
    make_mutant,
    mutant_id,
)
from lanes.report.events import Note, Problem
from lanes.report.model import Result
from lanes.session.cell_runner import CellRunner
from lanes.session.expectations import Expectations
from lanes.target.confinement import ConfinedBuildError
from lanes.target.open_target import OpenTarget
from lanes.triage.check import leading_comments
from lanes.triage.mutation.lineage import Lineage
from lanes.triage.mutation.parts import Parts
from lanes.triage.mutation.probes import Probes
from lanes.triage.mutation.screening import Frame, Screening, find_frame
from lanes.triage.mutation.vocabulary import HOLE, Vocabulary
from lanes.triage.passes.keyword_blocks import syntax_of
from lanes.triage.validity import Validity, validity_check

CONFINED = "confined"
_LARGEST_PARENT = 256 << 10
_PARENT_SECONDS, _PARENT_CPU_SECONDS = 5.0, 1.0
# A parent that needs more CPU time than this gets only so many mutants for each seed.
_COSTLY_SECONDS, _MOST_COSTLY_MUTANTS = 0.25, 12
# A mutant may take this many times as long as its parent did, and at least this many seconds.
_SLOWER, _LEAST_SECONDS, _LEAST_CPU_SECONDS = 5, 0.5, 0.15
_GREEDY_BYTES = 256 << 20
_SHARE_FOR_HANGS = 0.1
_NEAR_DONORS, _FAR_DONORS, _NEAR = 2, 2, 6
_SHARE_OF_PROBING_SEEDS = 0.9
_LARGEST_LENDER, _LENDERS_OF_FRAME = 32 << 10, 60

# Hears of each cell of a mutant, and returns its result. A skipped one has the reason as its symptom.
Sort = Callable[[Case, CaseContext, Result, Outcome], Result]


class _Parent:
    """A case that passes as a confined copy."""

    def __init__(self, job: Job, runs: Sequence[Observation], refused: set[str], target: OpenTarget) -> None:
        self.case, self.modes, self._target = with_neighbours(job.case), job.modes, target
        self.behaviour, self.ending, self.refused = _behaviour(runs[0]), runs[0].ending, refused
        # The times have the host's slowness in them already, and the deadline is multiplied again.
        slowest = max(seen.seconds for seen in runs) / target.hosts.timeout_factor
        self.seconds = min(_own_timeout(job.case), max(_LEAST_SECONDS, _SLOWER * slowest))
        needed = [seen.usage.cpu_seconds for seen in runs]
        is_known = all(needed) and not (job.case.fixture and job.case.fixture.companions)
        self.cpu_limit = max(_LEAST_CPU_SECONDS, _SLOWER * max(needed)) if is_known else 0.0
        self.is_costly = max(needed) > _COSTLY_SECONDS * target.hosts.timeout_factor

    @cached_property
    def validity(self) -> Validity:
        """One that rejects the case itself would excuse each of its mutants."""
        validity = validity_check(self._target, self.case)
        copy = restage(self.case, {}, private=True)
        try:
            with CaseContext.open(self._target, copy) as context:
                complaint = validity.complaint(context) if validity.is_own else None
        finally:
            discard(copy)
        if complaint:
            raise HarnessError(
                f"The validity check has to accept each unchanged case. {complaint.problem}", complaint.remedy
            )
        return validity


class Corpus:
    """The cases of one suite on one target. Any number of threads may use it.

    A case is tested only when a seed first draws it, so a large corpus starts as quickly as a small one.
    """

    def __init__(self, jobs: Sequence[Job], expectations: Expectations, is_over: Callable[[], bool]) -> None:
        self._suite = jobs[0].case.suite
        self._jobs = [job for job in jobs if job.case.source.size <= _LARGEST_PARENT]
        self.is_over = is_over
        self._parents: dict[int, _Parent | None] = {}
        self._first_refusal = ""
        self._expectations = expectations
        self.failing: dict[str, str] = {}  # the verdicts of the cases that fail, though nothing expects it
        self.caution = ""  # about the first failure that its validity check could not look at
        self._parts = lru_cache(256)(lambda parent: _parts_in(parent.case))
        self._vocabulary = lru_cache(256)(lambda index: Vocabulary(_parts_in(self._jobs[index].case)))
        self._probing: list[tuple[_Parent, Frame] | None] = []  # one entry, once it is known
        self._probing_lock = threading.Lock()
        self._began, self._seconds_on_hangs = time.monotonic(), 0.0

    def results(self, seed: int, runner: CellRunner, sort: Sort) -> Iterator[Result]:
        """They end early once `is_over`."""
        random = Random(f"probes {seed}")
        probing = self._how_to_probe(runner) if random.random() < _SHARE_OF_PROBING_SEEDS else None
        if probing:
            return self._probe(*probing, random, seed, runner, sort)
        return self._mutate(seed, runner, sort)

    def _how_to_probe(self, runner: CellRunner) -> tuple[_Parent, Frame] | None:
        """Probes stand at the path of the smallest case that passes."""
        with self._probing_lock:
            if not self._probing:
                by_size = sorted(range(len(self._jobs)), key=lambda at: self._jobs[at].case.source.size)
                found = None
                for parent in self._passing(by_size, 1, runner).values():
                    lenders = self._lenders(range(len(self._jobs)), parent)
                    sources = list(map(self._vocabulary, lenders[:: len(lenders) // _LENDERS_OF_FRAME + 1]))
                    syntax = self._parts(parent).tree.syntax
                    frame = find_frame(sources, syntax, partial(self._outputs, parent, runner))
                    found = (parent, frame) if frame else None
                    if lack := _lack_in(frame, syntax):
                        runner.open_target.notify(f"For the suite '{self._suite.name}', {lack}")
                self._probing.append(found)
            return self._probing[0]

    def _lenders(self, indexes: Iterable[int], parent: _Parent) -> list[int]:
        """They need not pass, since each part of theirs is tried before it is relied on."""
        cases = ((index, self._jobs[index].case) for index in indexes)
        return [at for at, case in cases if case.source.size <= _LARGEST_LENDER and _alike(case, parent.case)]

    def _probe(
        self, parent: _Parent, frame: Frame, random: Random, seed: int, runner: CellRunner, sort: Sort
    ) -> Iterator[Result]:
        order = self._lenders(random.sample(range(len(self._jobs)), len(self._jobs)), parent)
        near = [index for index in order if 0 < abs(index - order[0]) <= _NEAR]
        lenders = order[: 1 + _FAR_DONORS] + near[:_NEAR_DONORS]
        sources, syntax = list(map(self._vocabulary, lenders)), self._parts(parent).tree.syntax
        probes = Probes(random, sources, syntax, frame.printer.partition(HOLE)[0])
        screening = Screening(frame, probes, partial(self._outputs, parent, runner), self.is_over)
        number, has_compared = 0, False
        for number, probe in enumerate(screening.suspects(), 1):
            text = _head(parent) + frame.printing(probe.text) + b"\n"
            results, _ = self._try(parent, mutant_id(parent.case.id, seed, number), text, runner, sort)
            yield from results
            if not all(result.ok for result in results):
                probes.drop(probe.name)
            has_compared |= any(result.verdict != "skipped" for result in results)
        if not has_compared:  # screening itself judges nothing
            yield from self._mutate(seed, runner, sort, numbers_taken=number)

    def _outputs(self, parent: _Parent, runner: CellRunner, text: bytes) -> tuple[bytes, bytes]:
        """In the last mode, which is not the one that others are compared with."""
        outputs = b"", b""

        def step(context: CaseContext, cell: Result) -> Result:
            nonlocal outputs
            with suppress(ConfinedBuildError):
                outputs = cast(Mutants, self._suite).outputs(context, cell.mode)
            context.cache_writes.clear()
            return replace(cell, verdict="pass")

        mutant = make_mutant(parent.case, mutant_id(parent.case.id, 0, 0), _head(parent) + text)
        try:
            job = Job(_with_limits(mutant, parent.seconds, parent.cpu_limit), parent.modes[-1:])
            for result in runner.visit(job, step):
                if result.verdict == "error":
                    raise HarnessError(result.reason)
        finally:
            discard(mutant)
        return outputs

    def _try(
        self, parent: _Parent, case_id: str, text: bytes, runner: CellRunner, sort: Sort
    ) -> tuple[list[Result], list[Outcome]]:
        mutant, outcomes = make_mutant(parent.case, case_id, text), list[Outcome]()
        try:
            job = Job(_with_limits(mutant, parent.seconds, parent.cpu_limit), parent.modes)
            return list(runner.visit(job, partial(self._test, parent, sort, outcomes))), outcomes
        finally:
            discard(mutant)

    def _mutate(self, seed: int, runner: CellRunner, sort: Sort, numbers_taken: int = 0) -> Iterator[Result]:
        """They end with the first failure."""
        random = Random(seed)
        order = random.sample(range(len(self._jobs)), len(self._jobs))
        drawn = self._passing(order, 1 + _FAR_DONORS, runner)
        if not drawn:
            return
        # Cases with like names tend to test like things, so their parts fit together.
        near = [index for index in order if 0 < abs(index - min(drawn, key=order.index)) <= _NEAR]
        parent, *donors = (drawn | self._passing(near, _NEAR_DONORS, runner)).values()
        own, *lent = (self._parts(one) for one in (parent, *donors) if _alike(one.case, parent.case))
        lineage = Lineage(random, own, parent.behaviour, lent)
        while not self.is_over() and (text := lineage.next_mutant()):
            case_id = mutant_id(parent.case.id, seed, numbers_taken + lineage.count)
            results, outcomes = self._try(parent, case_id, text, runner, sort)
            yield from results
            has_had_enough = parent.is_costly and lineage.count == _MOST_COSTLY_MUTANTS
            if has_had_enough or not all(result.ok for result in results):
                return
            _tell(lineage, parent, outcomes)

    @property
    def is_barren(self) -> bool:
        """Whether it is known that no case can be a parent."""
        return len(self._parents) == len(self._jobs) and not any(list(self._parents.values()))

    def remark(self) -> Note | Problem | None:
        """About the cases that were not mutated. Call it once the work is done."""
        name, unfit = self._suite.name, list(self._parents.values()).count(None)
        if self.is_barren:
            return Problem(
                f"No case of the suite '{name}' can be mutated. {self._first_refusal}\n"
                f"It needs one of at most {_LARGEST_PARENT >> 10} KB that passes as a confined copy within "
                f"{_PARENT_SECONDS:g} s, and {_PARENT_CPU_SECONDS:g} s of CPU time. "
                "Check its `uses`, or allow more time with --timeout-factor."
            )
        if not unfit:
            return None
        return Note(
            f"Of {len(self._parents)} cases drawn from '{name}', {unfit} failed, skipped or were too slow, "
            f"so they were not mutated. {self._first_refusal}"
        )

    def _passing(self, order: Sequence[int], wanted: int, runner: CellRunner) -> dict[int, _Parent]:
        found: dict[int, _Parent] = {}
        for index in order:
            if len(found) == wanted or self.is_over():
                break
            if index not in self._parents:
                self._parents[index] = self._as_parent(self._jobs[index], runner)
            if parent := self._parents[index]:
                found[index] = parent
        return found

    def _as_parent(self, job: Job, runner: CellRunner) -> _Parent | None:
        runs: list[Observation] = []
        refused: set[str] = set()

        def step(context: CaseContext, cell: Result) -> Result:
            try:
                outcome = context.outcome(cell.mode)
            except ConfinedBuildError as error:
                return replace(cell, verdict="skipped", reason=str(error))
            context.cache_writes.clear()
            refused.update(map(dirname, context.refused))
            if outcome.finding and outcome.finding.symptom != UNCOMPARED:
                result, emulated = with_outcome(cell, outcome, None), context.open_target.hosts.emulated
                is_expected = result.gated or self._expectations.may_fail(cell, emulated)
                if not is_expected and self._fails_in_lane(job.case, context, cell.mode, outcome):
                    self.failing[result.case] = result.verdict
                return result
            runs.extend(_runs(outcome))
            return replace(cell, verdict="pass")

        copy = restage(with_neighbours(job.case), {}, private=True)
        try:
            cpu_limit = _PARENT_CPU_SECONDS * runner.open_target.hosts.timeout_factor
            limited = _with_limits(copy, min(_own_timeout(copy), _PARENT_SECONDS), cpu_limit)
            results = list(runner.visit(Job(limited, job.modes), step))
        finally:
            discard(copy)
        for result in results:
            if result.verdict == "error":
                raise HarnessError(result.reason)
            if result.verdict != "pass":
                said = f"{result.case} is {result.verdict}: {one_line(result.reason).removesuffix('.')}."
                self._first_refusal = self._first_refusal or said
                return None
        return _Parent(job, runs, refused, runner.open_target) if runs else None

    def _fails_in_lane(self, case: Case, context: CaseContext, mode: str, outcome: Outcome) -> bool:
        """A parent is held to more than a case is: to tighter limits, and to an oracle in any kind."""
        # It may be merely slow. One failure decides the campaign's status, so no more time goes into that.
        if _timed_out(outcome):
            if self.failing:
                return False
            outcome = _with_own_timeout(case, context, mode)
        if not outcome.finding:
            return False
        verdict, runs, suite = outcome.finding.verdict, _runs(outcome), cast(Mutants, self._suite).corpus
        floods = [seen.ending.kind == "output-limit" for seen in runs]
        if any(floods):
            return suite.needs_oracle and floods == [True, False]
        only_prints_otherwise = verdict == "diverged" and len(runs) == 2 and runs[0].ending == runs[1].ending
        if only_prints_otherwise and not suite.needs_oracle:
            return bool(suite.check(case, runs[0]))
        return status_of(verdict) == Status.FAILED and verdict not in NOT_THE_COMPILERS

    def _test(
        self, parent: _Parent, sort: Sort, outcomes: list[Outcome], context: CaseContext, cell: Result
    ) -> Result:
        try:
            outcome = self._outcome(parent, context, cell.mode)
        except ConfinedBuildError as error:
            outcome = Outcome(Finding("skipped", error.problem, CONFINED))
        outcomes.append(outcome)
        return sort(context.unprepared, context, cell, outcome)

    def _outcome(self, parent: _Parent, context: CaseContext, mode: str) -> Outcome:
        outcome = context.outcome(mode)
        if set(map(dirname, context.refused)) - parent.refused:
            return Outcome(Finding("skipped", context.explain_refusals(context.refused), CONFINED))
        if not outcome.finding or outcome.finding.verdict in ("skipped", "error"):
            return outcome
        if not is_compilers_crash(outcome) and parent.validity.complaint(context):
            return replace(outcome, finding=Finding("skipped", _REJECTED, INVALID))
        if not (self.caution or is_compilers_crash(outcome)) and parent.validity.is_given_up:
            self.caution = f"For the mutants of {parent.case.id}: {parent.validity.note}"
        return self._confirm_hang(parent, context, mode, outcome) if _timed_out(outcome) else outcome

    def _confirm_hang(self, parent: _Parent, context: CaseContext, mode: str, outcome: Outcome) -> Outcome:
        """It may be merely slower. Only the case's own timeout tells, and there is little time for that."""
        began = time.monotonic()
        is_greedy = any(seen.usage.peak_bytes > _GREEDY_BYTES for seen in _runs(outcome))
        if not is_greedy and self._seconds_on_hangs <= _SHARE_FOR_HANGS * (began - self._began):
            again = _with_own_timeout(parent.case, context, mode)
            self._seconds_on_hangs += time.monotonic() - began
            if again.finding:
                return again
        return replace(outcome, finding=Finding("skipped", "it is slower than its parent", EXCUSED))


_REJECTED = "the validity check rejects it"


def _lack_in(frame: Frame | None, syntax: Syntax) -> str:
    """Only where the syntax was meant to make up for the corpus."""
    if not frame and syntax.printers:
        return "none of the syntax's `printers` prints a line on both sides, so the library is not probed."
    if frame and frame.guard == HOLE and syntax.guards:
        return "none of the syntax's `guards` catches an error on both sides, so few probes run."
    return ""


def _tell(lineage: Lineage, parent: _Parent, outcomes: Sequence[Outcome]) -> None:
    """A mutant is worth going on from if it passed, and ended as its parent did."""
    findings = [one.finding for one in outcomes if one.finding and one.finding.symptom != UNCOMPARED]
    runs = [seen for outcome in outcomes for seen in _runs(outcome)]
    if runs and not findings and runs[0].ending == parent.ending:
        lineage.accepted(_behaviour(runs[0]))
        return
    lineage.rejected(slow=any(seen.ending.kind in ("timeout", "output-limit") for seen in runs))
    if any(finding.reason == _REJECTED for finding in findings):
        lineage.start_again()


def _head(parent: _Parent) -> bytes:
    """The comments that hold its directives."""
    text = without_mark(Path(parent.case.source.origin).read_bytes())
    return text[: leading_comments(text)]


def _parts_in(case: Case) -> Parts:
    source = case.source
    text = Path(source.origin).read_bytes()
    return Parts(text, syntax_of(source.path, text, case.suite.project.root))


def _alike(donor: Case, parent: Case) -> bool:
    """A suite may hold several languages."""
    return Path(donor.source.path).suffix == Path(parent.source.path).suffix


def _runs(outcome: Outcome) -> list[Observation]:
    return list(filter(None, (outcome.trial.binary, outcome.trial.oracle))) if outcome.trial else []


def _behaviour(seen: Observation) -> Hashable:
    """A program that only checks itself prints nothing, so then each that passes counts as new."""
    return seen.stdout.digest if seen.stdout.size else object()


def _timed_out(outcome: Outcome) -> bool:
    return bool(outcome.finding and outcome.finding.verdict == "timeout")


def _own_timeout(case: Case) -> float:
    return case.directives.timeout or case.suite.settings.timeout


def _with_own_timeout(case: Case, context: CaseContext, mode: str) -> Outcome:
    """Runs the context's program again, with all the time that `case` has in a lane."""
    patient = _with_limits(context.unprepared, _own_timeout(case), 0)
    with CaseContext.open(context.open_target, patient) as second:
        outcome = second.outcome(mode)
        second.cache_writes.clear()
    return outcome


def _with_limits(case: Case, seconds: float, cpu_limit: float) -> Case:
    return replace(case, directives=replace(case.directives, timeout=seconds), cpu_limit=cpu_limit)
