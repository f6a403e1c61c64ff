"""The targets that a campaign opens to try candidates on, with no cache."""

import threading
from contextlib import suppress

from msgspec.structs import replace

from lanes.core.errors import CrosslaneError
from lanes.core.terminal_text import Notify
from lanes.plan import Plan
from lanes.run.open_target import OpenTarget
from lanes.run.steps import Machines


class StoppedError(Exception):
    """The time is up, or the campaign was interrupted."""


class TriageTargets:
    """Each is opened on first use. Any number of threads may use them, and another may close them."""

    def __init__(self, plan: Plan, machines: Machines, notify: Notify) -> None:
        self._plan = replace(plan, options=replace(plan.options, no_cache=True, recorded=False, live=True))
        self._machines, self._notify = machines, notify
        self._opened: dict[tuple[str, bool], OpenTarget | CrosslaneError] = {}
        self._opening = threading.Lock()
        self.closed = False

    def get(self, triple: str, *, votes: bool = False) -> OpenTarget:
        """Other engines vote on a finished report, and not on each candidate."""
        key = triple, votes and bool(self._plan.project.settings.engines)
        if key not in self._opened:
            with self._opening:
                if key not in self._opened and not self.closed:
                    self._opened[key] = self._open(*key)
        if self.closed:
            self.close()  # for one that was being opened
            raise StoppedError
        if isinstance(found := self._opened[key], CrosslaneError):
            raise found
        return found

    def _open(self, triple: str, votes: bool) -> OpenTarget | CrosslaneError:
        plan = self._plan if votes else replace(self._plan, project=self._plan.project.without_engines())
        target = next(target for target in plan.targets if target.triple == triple)
        try:
            return OpenTarget(plan, target, self._notify, machines=self._machines)
        except CrosslaneError as error:
            return error

    def close(self) -> None:
        self.closed = True
        for opened in list(self._opened.values()):
            if isinstance(opened, OpenTarget):
                with suppress(CrosslaneError, OSError):
                    opened.close()
