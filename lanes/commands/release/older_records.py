"""Upgrades a record of format 1 as it is read. No other module knows of that format."""

from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from lanes.commands.release.decision import Decision
from lanes.commands.release.model import Place, Qualification, Requirements, Sources
from lanes.commands.release.provenance import changed_inputs
from lanes.report.model import Report, Run, TargetRecord, ToolRecord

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


def decision_of(record: Qualification, reports: Sequence[Report]) -> Decision:
    """The decision that follows from a stored record's requirements."""
    return Decision(record.demand, reports, _stale_faults)


def _stale_faults(required: Requirements, sources: Sources, run: Run) -> Iterator[str]:
    """Format 1 has digests in place of a record of inputs. None can be made of them, so they are compared."""
    if sources.cases:
        return changed_inputs(required, sources, run)
    return _digest_faults(run, sources, required.places_of(run.options.lane), required.compiler)


def _digest_faults(
    run: Run, sources: Sources, places: Sequence[Place], compiler: ToolRecord | None
) -> Iterator[str]:
    """`places` are the required ones of the run's lane."""
    lane = run.options.lane
    if sources.corpus != run.corpus:
        yield f"{lane}: its cases are not those that the project had"
    elif sources.settings != run.settings:
        yield f"{lane}: its settings or expectations are not those that the project had"
    for target in run.targets:
        if compiler and target.compiler != compiler.digest:
            had, has = target.compiler[:12] or "unknown", compiler.digest[:12]
            yield f"{lane}: its compiler was {had}, and the project's was {has}"
            continue
        expected = [
            tool
            for place in places
            if place.triple == target.triple
            for suite, tools in place.tools.items()
            if suite in sources.covers
            for tool in tools
        ]
        yield from (f"{lane} on {target.triple}: {text}" for text in _tool_faults(expected, target))


def _tool_faults(expected: list[ToolRecord], target: TargetRecord) -> Iterator[str]:
    for wanted in expected:
        gaps = [_gap(wanted, tool) for tool in target.tools if tool.role == wanted.role]
        if not gaps:
            yield f"it had no live {wanted.role}"
        elif all(gaps):
            nearest = min(gaps, key=len)
            yield f"its {wanted.role} is not the project's: {', '.join(nearest)} changed"
        elif wanted.pin:
            for tool in target.tools:
                if not _gap(wanted, tool) and not tool.pinned:
                    yield f"its {tool.role} was {tool.version!r}, not the pinned {tool.pin!r}"


def _gap(wanted: ToolRecord, tool: ToolRecord) -> list[str]:
    """The parts in which a tool is not the one wanted."""
    differs = {
        "the command": (tool.role, tool.command) != (wanted.role, wanted.command),
        "`native`": tool.native != wanted.native,
        "the pin": tool.pin != wanted.pin,
        "its files": tool.inputs != wanted.inputs,
        "the executable": wanted.executable not in ("", tool.executable),
        **{f"the pack '{pack.name}'": True for pack in {*tool.packs} ^ {*wanted.packs}},
    }
    parts = sorted(part for part, different in differs.items() if different)
    return parts or (["the version"] if wanted.digest not in ("", tool.digest) else [])
