"""Whether a run tested what the project has now, by its record of inputs. It is pure, as the decision is."""

from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from lanes.commands.release.model import Place, Sources
from lanes.core.inputs import Comparison, Inputs
from lanes.report.model import HostRecord, TargetRecord


def why_not_current(
    places: Sequence[Place],
    sources: Sources,
    target: TargetRecord,
    comparison: Comparison,
    *,
    is_earlier: bool,
) -> Iterator[str]:
    """`places` are the required ones of the run's lane and target. `is_earlier`: another command made it."""
    if not target.inputs:
        yield "its report does not record what was tested, so it must run again"
        return
    for place in places:
        yield from _host_faults(place, target.host)
        for suite in (name for name in place.inputs if name in sources.cases):
            now = replace(place.inputs[suite], case=sources.cases[suite])
            then = target.inputs.get(suite)
            if then is None:
                yield f"it did not have the suite '{suite}'"
                continue
            yield from changes(suite, then, now, comparison)
            if is_earlier:
                yield from unseen_changes(suite, then, now)
        yield from _tool_faults(place, sources, target)


def changes(suite: str, then: Inputs, now: Inputs, comparison: Comparison) -> Iterator[str]:
    changed = comparison.changes(then, now)
    if not changed:
        return
    text = f"since the suite '{suite}' ran, this has changed: {', '.join(changed)}"
    if comparison.view(then).compiler.environment != comparison.view(now).compiler.environment:
        text += "; `hide_env` withholds a variable that the tools do not need"
    yield text


def unseen_changes(suite: str, then: Inputs, now: Inputs) -> Iterator[str]:
    undeclared = now.undeclared or then.undeclared
    if undeclared:
        yield f"a change to the suite '{suite}' could go unseen: {undeclared}"


def _host_faults(place: Place, host: HostRecord | None) -> Iterator[str]:
    if host is None:
        return
    if place.hosts and not (host.is_remote and host.name in place.hosts):
        yield f"it ran on {host.name or 'this machine'}, and the lane's host is {' or '.join(place.hosts)}"
    elif place.image and host.kind != "docker":
        yield f"it ran on {host.name or 'this machine'}, and not in the lane's image {place.image}"


def _tool_faults(place: Place, sources: Sources, target: TargetRecord) -> Iterator[str]:
    """What the record leaves to the host: that it had the oracle, in the version of its `pin`."""
    wanted = (tool for suite, tools in place.tools.items() if suite in sources.cases for tool in tools)
    for expected in wanted:
        had = [tool for tool in target.tools if tool.role == expected.role]
        if not had:
            yield f"it had no live {expected.role}"
        for tool in had:
            if (tool.command, tool.pin) == (expected.command, expected.pin) and tool.pin and not tool.pinned:
                yield f"its {tool.role} was {tool.version!r}, not the pinned {tool.pin!r}"
