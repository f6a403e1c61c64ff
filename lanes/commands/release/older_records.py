"""Upgrades a record of format 1 as it is read. No other module knows of that format."""

from collections.abc import Sequence

from msgspec.structs import replace

from lanes.commands.release.decision import Decision
from lanes.commands.release.model import Qualification
from lanes.report.model import Report

_FORMAT_1_RULES = (
    "The record has format 1, whose rules were looser: allow_stand_in was true by default. "
    "A missing canary and an erased output were always allowed, and the first release did not record them."
)


def upgraded(record: Qualification, reports: Sequence[Report]) -> Qualification:
    """Spells out what format 1 allowed unasked, and lists the intermittent xfails that it left out."""
    if record.format > 1:
        return record
    policy = replace(record.demand.policy, allow_no_canary=True, allow_erased_output=True)
    required = replace(record.demand, policy=policy)
    waivers = Decision(required, reports).waivers
    listed_then = tuple(waiver for waiver in waivers if waiver.verdict != "pass")
    # Any other list was edited. It stays as it is, for `verify` to find.
    return replace(
        record, demand=required, waivers=waivers if record.waivers == listed_then else record.waivers
    )


def older_rules(record: Qualification) -> list[str]:
    """What a reader must know of the rules under which the record was made."""
    return [] if record.format > 1 else [_FORMAT_1_RULES]
