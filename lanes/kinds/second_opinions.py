"""Asks the other engines whether a mutant's difference is the compiler's fault."""

from collections.abc import Iterator
from enum import IntEnum
from itertools import islice

from lanes.case.context import CaseContext
from lanes.core.observation import Observation
from lanes.discover.case import Case
from lanes.discover.neighbours import with_neighbours
from lanes.discover.staging import discard, restage
from lanes.judge.latitude import first_wrong_line, line_of
from lanes.judge.votes import Vote, cast_vote
from lanes.target.open_target import OpenTarget

_SMALL_CASES = 3  # of which an engine has to run one, to show that it works


class _Shown(IntEnum):
    """How much an engine does as the oracle does, on an unchanged case."""

    NOTHING = 0
    ENDS = 1
    PRINTS = 2  # the same first line too


class SecondOpinions:
    """An engine that cannot run a case would excuse each of its mutants, so its dissent has to earn a say."""

    def __init__(self) -> None:
        self._shown: dict[tuple[str, str, str], _Shown] = {}  # by engine, target and case
        self._cases: dict[str, dict[str, Case]] = {}  # by target
        self._named: set[str] = set()

    def ask(
        self, context: CaseContext, mode: str, parent: str, oracle: Observation, binary: Observation
    ) -> tuple[tuple[Vote, ...], str]:
        """The votes, and the first engine that does not confirm the oracle, if any."""
        votes = []
        for name, family, seen in _engine_runs(context, mode):
            votes.append(cast_vote(context.rules, name, family, seen, oracle, binary))
            if family == context.tools.compiler.tool.family or _agrees(seen, oracle, binary):
                continue
            # An engine that reads no program is silent too, and passes any case that prints nothing.
            is_silent = seen.ending == oracle.ending and not seen.stdout.size
            needed = _Shown.PRINTS if is_silent else _Shown.ENDS
            if self._has_say(context, name, mode, parent, needed, _got_that_far(seen, oracle, binary)):
                return tuple(votes), name
        return tuple(votes), ""

    def _has_say(
        self, context: CaseContext, engine: str, mode: str, parent: str, needed: _Shown, got_that_far: bool
    ) -> bool:
        open_target = context.open_target
        cases = self._cases_of(context)

        def runs(case: Case) -> bool:
            key = engine, open_target.target.triple, case.id
            if key not in self._shown:
                self._shown[key] = _try_case(open_target, case, engine, mode)
            return self._shown[key] >= needed

        own = cases.get(parent)
        if not own or runs(own):
            return True
        if engine not in self._named:
            self._named.add(engine)
            open_target.toolchains.build_machine.notify(
                f"The engine '{engine}' cannot run {parent}, or prints nothing to show that it does. "
                "Its failures excuse a mutant of such a case only once that is reduced to one line."
            )
        return got_that_far and any(map(runs, islice(cases.values(), _SMALL_CASES)))

    def _cases_of(self, context: CaseContext) -> dict[str, Case]:
        """The suite's on this target, by id, and the smallest first."""
        open_target = context.open_target
        if (triple := open_target.target.triple) not in self._cases:
            cases = (
                job.case for job in open_target.workload.selected if job.case.suite is context.case.suite
            )
            self._cases[triple] = {case.id: case for case in sorted(cases, key=lambda one: one.source.size)}
        return self._cases[triple]


def _try_case(open_target: OpenTarget, case: Case, engine: str, mode: str) -> _Shown:
    copy = restage(with_neighbours(case), {}, private=True)
    try:
        with CaseContext.open(open_target, copy) as context:
            trial = context.reference(mode).trial
            seen = next((seen for name, _, seen in _engine_runs(context, mode) if name == engine), None)
            context.cache_writes.clear()
            if not (seen and trial and trial.oracle):
                return _Shown.NOTHING
            ours, theirs = (line_of(side.stdout.read(), 0) for side in (seen, trial.oracle))
            if seen.ending != trial.oracle.ending or ours != theirs:
                return _Shown.NOTHING
            return _Shown.PRINTS if ours else _Shown.ENDS
    finally:
        discard(copy)


def _engine_runs(context: CaseContext, mode: str) -> Iterator[tuple[str, str, Observation]]:
    for name, tool in context.open_target.project.settings.engines.items():
        engine = context.open_target.toolchains.engine(name)
        deployed = None if isinstance(engine, str) else context.build(engine, mode)
        if deployed and not deployed.program.failure:
            yield name, tool.family or name, context.run_once(deployed)


def _agrees(engine: Observation, oracle: Observation, binary: Observation) -> bool:
    """With the oracle, where the binary first differs."""
    expected, actual, own = (side.stdout.read() for side in (oracle, binary, engine))
    if expected == actual or binary.ending != oracle.ending:
        return engine.ending == oracle.ending
    index = first_wrong_line(expected, actual)
    return line_of(own, index) == line_of(expected, index)


def _got_that_far(engine: Observation, oracle: Observation, binary: Observation) -> bool:
    """For one that disagrees: whether it ran to the end, and was right until the binary went wrong."""
    expected, actual, own = (side.stdout.read() for side in (oracle, binary, engine))
    if engine.ending != oracle.ending or not own:
        return False
    return first_wrong_line(expected, own) == first_wrong_line(expected, actual)
