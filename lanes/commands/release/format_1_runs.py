"""Holds a run to a qualification of format 1, which has digests in place of a record of inputs."""

from collections.abc import Iterator, Sequence

from lanes.commands.release.model import Place, Sources
from lanes.report.model import Run, TargetRecord, ToolRecord


def digest_faults(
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
