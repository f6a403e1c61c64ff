"""Has the other engines vote on a bug, and says what their votes come to."""

from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from lanes.case.context import CaseContext
from lanes.case.outcome import Outcome
from lanes.core.observation import Observation
from lanes.core.verdicts import NOT_THE_COMPILERS
from lanes.judge.votes import Vote

# No program excuses these, whatever other engines make of it.
_ALWAYS_BUGS = ("crashed", "sanitizer", "build-failed")


def with_all_votes(context: CaseContext, outcome: Outcome, mode: str) -> Outcome:
    """A lane asks the engines only about wrong output. A bug's report asks them about any failure."""
    finding, engines = outcome.finding, context.open_target.project.settings.engines
    if outcome.votes or not (finding and engines and context.tools.oracle):
        return outcome
    if finding.verdict in NOT_THE_COMPILERS:
        return outcome
    return replace(outcome, votes=_votes(context, mode, outcome.trial.binary if outcome.trial else None))


def confirmations(context: CaseContext, mode: str) -> dict[str, bool]:
    """For each engine of another family that runs the program to its end, whether it does as the oracle."""
    family = context.tools.compiler.tool.family
    votes = (vote for vote in _votes(context, mode, None) if not vote.note and vote.family != family)
    return {vote.engine: vote.agrees_with == "oracle" for vote in votes}


def _votes(context: CaseContext, mode: str, binary: Observation | None) -> tuple[Vote, ...]:
    """There are none if the oracle fails. With no binary, none can agree with it."""
    reference, engines = context.reference(mode), context.open_target.project.settings.engines
    oracle = reference.trial.oracle if reference.trial and not reference.finding else None
    if not oracle:
        return ()
    return tuple(
        context.vote(name, one.family or name, mode, oracle, binary or oracle)
        for name, one in engines.items()
    )


def doubt_of(verdict: str, votes: Sequence[Vote], compiler_family: str) -> str:
    """Why it may be no bug of the compiler's. The compiler's own family does not vote."""
    others = [vote for vote in votes if not compiler_family or vote.family != compiler_family]
    sides = {vote.agrees_with for vote in others if not vote.note}
    if not others or sides == {"oracle"} or verdict in _ALWAYS_BUGS:
        return ""
    if not sides:
        return "no other engine can run the program"
    return "the engines side with the compiler" if sides == {"binary"} else "the engines do not agree"


def vote_lines(votes: Sequence[Vote], oracle: str, binary: str) -> Iterator[str]:
    """`oracle` and `binary` are what to call the two sides."""
    for vote in votes:
        side = "agrees with " + {"oracle": oracle, "binary": binary}.get(vote.agrees_with, "neither")
        reason = vote.note.partition("\n")[0]
        yield f"{vote.engine} {f'did not vote: {reason}' if vote.note else side}"
