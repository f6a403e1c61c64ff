"""Opens the targets of a plan. Nothing else does."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import TypeVar

from lanes.core.errors import HarnessError
from lanes.core.targets import Target
from lanes.kinds.base import kind_of
from lanes.report.events import Note
from lanes.session.canary import check_canary
from lanes.session.log import RunLog
from lanes.session.plan import Plan
from lanes.target.open_target import OpenTarget
from lanes.target.steps import Machines
from lanes.target.watched_files import observe_builds, watch_workload

T = TypeVar("T")


class Opener:
    """`own_folders` are those that the run itself writes to. Whoever opens a target closes it."""

    def __init__(self, plan: Plan, log: RunLog, machines: Machines, own_folders: Sequence[Path] = ()) -> None:
        self._plan, self._log, self._machines = plan, log, machines
        self.watcher = watch_workload(plan, own_folders)
        self.observed = observe_builds(plan, self.watcher, own_folders)

    def on_one_host(self, target: Target, alias: str = "") -> OpenTarget:
        """Without an `alias`, on the first of its hosts that answers."""
        aliases = [alias] if alias else self._plan.host_aliases(target)
        return first_that_answers(aliases, lambda one: self._open(target, one), self._notify)

    def on_every_host(self, target: Target, opened: ExitStack) -> list[OpenTarget]:
        """Each is ready for its suites, and `opened` closes it. Of several equal hosts, one is enough."""
        ready, errors = [], []
        for alias in self._plan.host_aliases(target) or [""]:
            try:
                ready.append(self._open(target, alias))
                opened.callback(ready[-1].close)
            except HarnessError as error:
                errors.append((alias, error))
        if not ready:
            raise errors[0][1]
        for alias, failure in errors:
            self._notify(_left_out(alias, failure))
        for open_target in ready:
            _check_same_tools(ready[0], open_target)
            self._log.emit(open_target.record)
            for suite in self._plan.suites:
                kind_of(suite).preflight(open_target)
            check_canary(open_target)
        return ready

    def _open(self, target: Target, alias: str) -> OpenTarget:
        return OpenTarget(
            self._plan, target, alias, self._machines, self.watcher, self.observed, self._notify
        )

    def _notify(self, text: str) -> None:
        self._log.emit(Note(text))


def first_that_answers(
    aliases: Sequence[str], connect: Callable[[str], T], notify: Callable[[str], None]
) -> T:
    """With no aliases, `connect` gets an empty one. If none answers, the first one's error is raised."""
    errors: list[tuple[str, HarnessError]] = []
    for alias in aliases or [""]:
        try:
            connected = connect(alias)
        except HarnessError as error:
            errors.append((alias, error))
            continue
        for failed, failure in errors:
            notify(_left_out(failed, failure))
        return connected
    raise errors[0][1]


def _left_out(alias: str, error: HarnessError) -> str:
    return f"{alias} is left out: {error.problem}"


def _check_same_tools(first: OpenTarget, other: OpenTarget) -> None:
    libraries = {one.record.host.libc for one in (first, other) if one.record.host}
    if len(libraries) > 1:
        raise HarnessError(
            f"The hosts {first.hosts.alias} and {other.hosts.alias} have different C libraries, "
            "so a verdict would depend on which one ran the case.",
            "Give each host a lane of its own.",
        )
    if other.record.tools != first.record.tools:
        raise HarnessError(
            f"The hosts {first.hosts.alias} and {other.hosts.alias} have different tools, "
            "so a verdict would depend on which one ran the case.",
            "Install the same oracle on both, ship it as a pack, or give each host a lane of its own.",
        )
