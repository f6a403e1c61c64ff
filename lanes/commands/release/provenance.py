"""Whether runs were whole, and made from the required sources with the required tools."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from itertools import product

from lanes.commands.release.builders import why_not_one_revision
from lanes.commands.release.current_runs import why_not_current
from lanes.commands.release.model import Requirement, Requirements, Sources
from lanes.commands.release.requirements import selection_of
from lanes.core.inputs import ACROSS_BUILDERS, ACROSS_MACHINES, AFTER_A_RUN, AT_ONE_REVISION, Comparison
from lanes.core.terminal_text import some
from lanes.report.merging import differences, run_name
from lanes.report.model import Run

StaleFaults = Callable[[Requirements, Sources, Run], Iterator[str]]  # why a run did not test those sources


def unfit_runs(required: Requirements, runs: Sequence[Run], stale_faults: StaleFaults) -> Iterator[str]:
    found: dict[str, list[str]] = defaultdict(list)
    for run in runs:
        for text in dict.fromkeys(_run_faults(required, run, stale_faults)):
            found[text].append(run_name(run))
    for text, names in found.items():
        yield f"{text} (run {some(names)})."
    if not found:  # what only runs on a target cannot be held to the project's, so it is held to itself
        for what, run, other in differences(runs, by_builder=any(one.builder for one in required.needs)):
            yield f"{run_name(run)} had {what} than {run_name(other)}."


def _run_faults(required: Requirements, run: Run, stale_faults: StaleFaults) -> Iterator[str]:
    options, lane = run.options, run.options.lane
    sources = next((one for one in required.sources if selection_of(one) == selection_of(options)), None)
    if run.crosslane != required.crosslane:
        yield f"{lane}: it was run by Crosslane {run.crosslane}, not {required.crosslane}"
    if options.changed:
        yield f"{lane}: it was run with --changed"
    elif options.filter or options.select or options.list_name or options.failed:
        yield f"{lane}: it was filtered"
    elif options.seed is not None or options.count is not None:
        yield f"{lane}: --seed or --count chose its generated cases"
    elif options.timeout_factor > 1:
        yield f"{lane}: --timeout-factor gave it longer than the project allows"
    elif sources is None:
        yield f"{lane}: it ran a mode or a suite that the project no longer has"
    else:
        yield from stale_faults(required, sources, run)


def changed_inputs(required: Requirements, sources: Sources, run: Run) -> Iterator[str]:
    lane = run.options.lane
    is_from_elsewhere = any(one.is_built_elsewhere and one.builder == run.builder for one in required.needs)
    may_have_its_own_files = is_from_elsewhere and not why_not_one_revision(required, [run])
    if (changed := required.changed_reads.get(run.id)) and not may_have_its_own_files:
        yield f"{lane}: since it ran, this file that its builds read has changed: {changed}"
    for requirement, target in product(required.needs, run.targets):
        own = [place for place in requirement.places if place.triple == target.triple]
        if requirement.lane != lane or not own:
            continue
        shares_a_suite = any(cases.suite in sources.cases for cases in requirement.cases)
        if shares_a_suite and requirement.builder not in ("", run.builder):
            builder = run.builder or "a machine that its report does not name"
            yield f"{lane} on {target.triple}: it was built on {builder}, and not on {requirement.builder}"
            continue
        comparison = _comparison(required, requirement, run)
        for text in why_not_current(own, sources, target, comparison, is_earlier=required.earlier_runs):
            yield f"{lane} on {target.triple}: {text}"


def _comparison(required: Requirements, requirement: Requirement, run: Run) -> Comparison:
    if requirement.is_built_elsewhere:
        return ACROSS_BUILDERS if why_not_one_revision(required, [run]) else AT_ONE_REVISION
    return ACROSS_MACHINES if required.earlier_runs else AFTER_A_RUN


def artifact_faults(required: Requirements, runs: Sequence[Run] = ()) -> Iterator[str]:
    """Each artifact must be a pack of the compiler, and no suite may be built without one of those packs.

    Only its `runs` show the packs of another builder.
    """
    elsewhere = {requirement.builder for requirement in required.needs if requirement.is_built_elsewhere}
    tools_elsewhere = (
        tool for run in runs if run.builder in elsewhere for one in run.targets for tool in one.tools
    )
    packs_elsewhere = {
        pack.digest for tool in tools_elsewhere if tool.role != "oracle" for pack in tool.packs
    }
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
        if not found and artifact.sha256 not in packs_elsewhere:
            yield f"{artifact.name} (SHA-256 {artifact.sha256[:12]}) is not a pack of the qualified compiler."
        names |= found
    for requirement, suite, packs in compilers if names else ():
        if not requirement.libraries and names.isdisjoint(pack.name for pack in packs):
            yield f"{requirement.lane}: the suite '{suite}' is built without the artifact."
