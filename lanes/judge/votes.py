"""Asks whether independent engines side with the binary against the oracle."""

from collections.abc import Sequence
from typing import Literal

import msgspec

from lanes.judge.finding import Finding
from lanes.judge.trials import Rules, divergence, oracle_failure
from lanes.observation import Observation


class Vote(msgspec.Struct, frozen=True, omit_defaults=True):
    engine: str
    family: str
    agrees_with: Literal["binary", "oracle", "neither"]
    note: str = ""  # why it has no opinion


def cast_vote(
    rules: Rules, engine: str, family: str, seen: Observation, oracle: Observation, binary: Observation
) -> Vote:
    # An engine that cannot run the case fails much as a broken binary does, which is no agreement.
    if oracle_failure(rules, seen):
        return Vote(engine, family, "neither", f"it ended with {seen.ending}")
    if divergence(rules, oracle, seen) is None:
        return Vote(engine, family, "oracle")
    return Vote(engine, family, "neither" if divergence(rules, seen, binary) else "binary")


def families(votes: Sequence[Vote], side: str) -> set[str]:
    return {vote.family for vote in votes if vote.agrees_with == side}


def with_votes(finding: Finding, votes: Sequence[Vote], compiler_family: str) -> Finding:
    """A family that is split supports the oracle, and the compiler's own is not independent of it."""
    for_oracle = families(votes, "oracle")
    for_binary = families(votes, "binary") - for_oracle - {compiler_family}
    if len(for_binary) < 2 or len(for_binary) <= len(for_oracle):
        return finding
    tally = (
        f"{len(for_binary)} families of engines side with the binary, and {len(for_oracle)} with the oracle"
    )
    return msgspec.structs.replace(finding, verdict="oracle-suspect", reason=f"{finding.reason}; {tally}")
