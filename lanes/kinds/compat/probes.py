"""The cells that a profile adds to its evidence: the census, and each probe in each build."""

from collections.abc import Iterator

import msgspec
from msgspec.structs import replace

from lanes.case.context import CaseContext
from lanes.case.outcome import Outcome
from lanes.core.patterns import compile_pattern
from lanes.discover.case import Case
from lanes.judge.finding import Finding
from lanes.kinds.base import Suite
from lanes.kinds.compat.profile import Profile


class _Printed(msgspec.Struct, frozen=True):
    versions: dict[str, str]
    members: list[str]


class Census(Suite):
    """The oracle alone lists its members. The case's `detail` is the profile that must have them."""

    def execute(self, context: CaseContext, case: Case, mode: str) -> Outcome:
        outcome = context.reference(mode, under_test=True)
        if outcome.finding or not (outcome.trial and outcome.trial.oracle):
            return outcome
        try:
            census = msgspec.json.decode(outcome.trial.oracle.stdout.read(), type=_Printed)
            faults = list(_mismatches(case.detail, census))
        except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
            faults = [f'the census must print {{"versions": {{...}}, "members": [...]}} as JSON: {error}']
        finding = Finding("oracle-failed", "\n".join(faults), "census", tuple(faults))
        return replace(outcome, finding=finding) if faults else outcome


class Probes(Suite):
    """Where a case has a `detail`, the compiler must refuse it in words that match that pattern."""

    def execute(self, context: CaseContext, case: Case, mode: str) -> Outcome:
        if case.detail is None:
            return super().execute(context, case, mode)
        program = context.build(context.tools.compiler, mode).program
        failure = program.failure
        if failure is None:
            failure = _wrong("the compiler accepts it")
        elif failure.verdict == "refused" and compile_pattern(case.detail.encode(), "refusal").search(
            program.log
        ):
            # A probe with a mistake in it is refused too, so the oracle must run it.
            return replace(context.reference(mode), binary=program)
        elif failure.verdict == "refused":
            wrong = _wrong(f"it is refused for another reason: {failure.reason}", failure.log)
            failure = replace(wrong, facts=failure.facts) if failure.errors[1:] else wrong
        return Outcome(failure, program)


def _wrong(reason: str, log: str = "") -> Finding:
    return Finding("diverged", reason, "refusal", (reason,), log=log)


def _mismatches(profile: Profile, census: _Printed) -> Iterator[str]:
    for part, pinned in profile.oracle.items():
        if (version := census.versions.get(part)) != pinned:
            yield f"the oracle's {part} is {version or 'not in the census'}, and the pin is {pinned}"
    for member in sorted(set(census.members) - profile.members.keys()):
        if not profile.excludes(member):
            yield f"{member} is in the census, but not in the profile"
    for member in sorted(profile.members.keys() - set(census.members)):
        yield f"{member} is in the profile, but not in the census"
