"""Judges the cells that a profile adds to its evidence: the census, and each probe in each build."""

from collections.abc import Iterator

import msgspec

from lanes.kinds.compat.profile import Profile
from lanes.core.patterns import compile_pattern
from lanes.generate.oracle_alone import run_oracle
from lanes.judge.finding import Finding
from lanes.run.context import CaseContext
from lanes.run.executor import Outcome


class Refusal(msgspec.Struct, frozen=True):
    """The detail of a case that the compiler must decline, in words that match `pattern`."""

    pattern: str


class Census(msgspec.Struct, frozen=True):
    versions: dict[str, str]
    members: list[str]


class Inspection(CaseContext):
    """The census has the profile as its detail. Evidence is compared as in any lane."""

    def examine(self, mode: str) -> Outcome:
        match self.case.detail:
            case Profile() as profile:
                return self._census(profile, mode)
            case Refusal(pattern):
                return self._refusal(pattern, mode)
        return super().examine(mode)

    def _census(self, profile: Profile, mode: str) -> Outcome:
        outcome = run_oracle(self, mode)
        if outcome.finding:
            return outcome
        assert outcome.trial
        assert outcome.trial.oracle
        try:
            census = msgspec.json.decode(outcome.trial.oracle.stdout.read(), type=Census)
            faults = list(_mismatches(profile, census))
        except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
            faults = [f'the census must print {{"versions": {{...}}, "members": [...]}} as JSON: {error}']
        finding = Finding("oracle-failed", "\n".join(faults), "census", tuple(faults))
        return msgspec.structs.replace(outcome, finding=finding) if faults else outcome

    def _refusal(self, pattern: str, mode: str) -> Outcome:
        program = self.build(self.sides.compiler, mode).program
        failure = program.failure
        if failure is None:
            failure = _wrong("the compiler accepts it")
        elif failure.verdict == "refused" and compile_pattern(pattern.encode(), "refusal").search(
            failure.whole_log
        ):
            # A probe with a slip in it is refused too, so the oracle must vouch for it.
            return msgspec.structs.replace(run_oracle(self, mode), binary=program)
        elif failure.verdict == "refused":
            failure = _wrong(f"it is refused for another reason: {failure.reason}", failure.log)
        return Outcome(failure, program, paths=self.paths())


def _wrong(reason: str, log: str = "") -> Finding:
    return Finding("diverged", reason, "refusal", (reason,), log=log)


def _mismatches(profile: Profile, census: Census) -> Iterator[str]:
    for part, pinned in profile.oracle.items():
        if (version := census.versions.get(part)) != pinned:
            yield f"the oracle's {part} is {version or 'not in the census'}, and the pin is {pinned}"
    for member in sorted(set(census.members) - profile.members.keys()):
        if not profile.excludes(member):
            yield f"{member} is in the census, but not in the profile"
    for member in sorted(profile.members.keys() - set(census.members)):
        yield f"{member} is in the profile, but not in the census"
