"""Opens a target on each of its hosts, and readies it for its cases."""

from contextlib import ExitStack

from lanes.build.input_watcher import InputWatcher
from lanes.core.errors import HarnessError
from lanes.core.targets import Target
from lanes.plan import Plan
from lanes.report.events import Listener, Note
from lanes.run.canary import check_canary
from lanes.run.kind import kind_of
from lanes.run.open_target import OpenTarget
from lanes.run.steps import Machines


def open_on_hosts(
    plan: Plan, target: Target, emit: Listener, watcher: InputWatcher, machines: Machines, opened: ExitStack
) -> list[OpenTarget]:
    """Of several equal boxes, one is enough. `opened` closes them."""
    boxes, ready, errors = plan.boxes(target), [], []
    for box in boxes or [""]:
        try:
            ready.append(
                opened.enter_context(
                    OpenTarget(plan, target, lambda text: emit(Note(text)), watcher, machines, box)
                )
            )
        except HarnessError as error:
            errors.append((box, error))
    if not ready:
        raise errors[0][1]
    for box, failure in errors:
        emit(Note(f"{box} is left out: {failure.problem}"))
    for open_target in ready:
        if open_target.record.tools != ready[0].record.tools:
            raise HarnessError(
                f"The hosts {ready[0].box} and {open_target.box} have different tools, "
                "so a verdict would depend on which one ran the case.",
                "Install the same oracle on both, ship it as a pack, or give each host a lane of its own.",
            )
        emit(open_target.record)
        for suite in plan.suites:
            kind_of(suite).preflight(open_target)
        check_canary(open_target)
    return ready
