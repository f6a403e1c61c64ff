"""Whether runs were whole, and made from the required sources with the required tools."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from lanes.commands.release.model import Requirements
from lanes.commands.release.requirements import selection_of
from lanes.core.terminal_text import some
from lanes.report.merging import differences, run_name
from lanes.report.model import Run, TargetRecord, ToolRecord


def unfit_runs(required: Requirements, runs: Sequence[Run]) -> Iterator[str]:
    found: dict[str, list[str]] = defaultdict(list)
    for run in runs:
        for text in dict.fromkeys(_run_faults(required, run)):
            found[text].append(run_name(run))
    for text, names in found.items():
        yield f"{text} (run {some(names)})."
    if not found:  # what only runs on a target cannot be held to the project's, so it is held to itself
        for what, run, other in differences(runs):
            yield f"{run_name(run)} had {what} than {run_name(other)}."


def _run_faults(required: Requirements, run: Run) -> Iterator[str]:
    options, lane = run.options, run.options.lane
    sources = next((one for one in required.sources if selection_of(one) == selection_of(options)), None)
    if run.crosslane != required.crosslane:
        yield f"{lane}: it was run by Crosslane {run.crosslane}, not {required.crosslane}"
    if options.filter or options.select or options.list_name or options.failed:
        yield f"{lane}: it was filtered"
    elif options.seed is not None or options.count is not None:
        yield f"{lane}: --seed or --count chose its generated cases"
    elif options.timeout_factor > 1:
        yield f"{lane}: --timeout-factor gave it longer than the project allows"
    elif sources is None or sources.corpus != run.corpus:
        yield f"{lane}: its cases are not those that the project has now"
    elif sources.settings != run.settings:
        yield f"{lane}: its settings or expectations are not those that the project has now"
    places = [
        place for requirement in required.needs if requirement.lane == lane for place in requirement.places
    ]
    for target in run.targets:
        if required.compiler and target.compiler != required.compiler.digest:
            had, has = target.compiler[:12] or "unknown", required.compiler.digest[:12]
            yield f"{lane}: its compiler was {had}, and the project's is {has}"
            continue
        expected = [
            tool
            for place in places
            if place.triple == target.triple
            for suite, tools in place.tools.items()
            if sources and suite in sources.covers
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


def artifact_faults(required: Requirements) -> Iterator[str]:
    """Each artifact must be a pack of the compiler, and no suite may be built without one of those packs."""
    compilers = [
        (requirement, suite, tool.packs)
        for requirement in required.needs
        for place in requirement.places
        for suite, tools in place.tools.items()
        for tool in tools
        if tool.role != "oracle"
    ]
    names: set[str] = set()  # not digests: a pack may be another file for each target
    for artifact in required.artifacts:
        found = {pack.name for *_, packs in compilers for pack in packs if pack.digest == artifact.sha256}
        if not found:
            yield f"{artifact.name} (SHA-256 {artifact.sha256[:12]}) is not a pack of the qualified compiler."
        names |= found
    for requirement, suite, packs in compilers if names else ():
        if not requirement.libraries and names.isdisjoint(pack.name for pack in packs):
            yield f"{requirement.lane}: the suite '{suite}' is built without the artifact."
