"""The events of a run, in the order in which they come. Listeners get one at a time."""

from collections.abc import Callable

import msgspec

from lanes.report.model import Report, Result, Run, TargetRecord


class Started(msgspec.Struct, frozen=True):
    run: Run


class Note(msgspec.Struct, frozen=True):
    text: str


class Tick(msgspec.Struct, frozen=True):
    """Time has passed."""


class Finished(msgspec.Struct, frozen=True):
    report: Report


Event = Started | TargetRecord | Note | Result | Tick | Finished
Listener = Callable[[Event], None]
