"""Asks the other engines whether a mutant's difference is the compiler's fault."""

from collections.abc import Iterator, Sequence

from lanes.case.context import CaseContext
from lanes.core.observation import Observation
from lanes.discover.case import Case
from lanes.discover.neighbours import with_neighbours
from lanes.discover.staging import discard, restage
from lanes.judge.latitude import first_wrong_line, line_of
from lanes.judge.votes import Vote, cast_vote
from lanes.target.open_target import OpenTarget

_SMALL_CASES = 3  # of which an engine has to run one, to show that it works


class SecondOpinions:
    """An engine that cannot run a case would excuse each of its mutants, so its dissent has to earn a say."""

    def __init__(self) -> None:
        self._able: dict[tuple[str, str, str], bool] = {}  # by engine, target and case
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
            if self._has_say(context, name, mode, parent, got_that_far=_got_that_far(seen, oracle, binary)):
                return tuple(votes), name
        return tuple(votes), ""

    def _has_say(
        self, context: CaseContext, engine: str, mode: str, parent: str, *, got_that_far: bool
    ) -> bool:
        open_target = context.open_target
        cases = [job.case for job in open_target.workload.selected if job.case.suite is context.case.suite]
        parents = [case for case in cases if case.id == parent][:1]
        if not parents or self._runs_any(open_target, parents, engine, mode):
            return True
        if engine not in self._named:
            self._named.add(engine)
            open_target.toolchains.build_machine.notify(
                f"The engine '{engine}' cannot run {parent}. "
                "Its failures excuse no mutant of a case that it cannot run."
            )
        smallest = sorted(cases, key=lambda case: case.source.size)[:_SMALL_CASES]
        return got_that_far and self._runs_any(open_target, smallest, engine, mode)

    def _runs_any(self, open_target: OpenTarget, cases: Sequence[Case], engine: str, mode: str) -> bool:
        for case in cases:
            key = engine, open_target.target.triple, case.id
            if key not in self._able:
                self._able[key] = _runs_as_oracle(open_target, case, engine, mode)
            if self._able[key]:
                return True
        return False


def _runs_as_oracle(open_target: OpenTarget, case: Case, engine: str, mode: str) -> bool:
    """Whether the engine ends as the oracle does, and begins with the same output."""
    copy = restage(with_neighbours(case), {}, private=True)
    try:
        with CaseContext.open(open_target, copy) as context:
            trial = context.reference(mode).trial
            seen = next((seen for name, _, seen in _engine_runs(context, mode) if name == engine), None)
            context.cache_writes.clear()
            if not (seen and trial and trial.oracle):
                return False
            ours, theirs = (line_of(side.stdout.read(), 0) for side in (seen, trial.oracle))
            return seen.ending == trial.oracle.ending and ours == theirs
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
