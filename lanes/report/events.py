"""The events of a run, in the order in which they come. Listeners get one at a time."""

from collections.abc import Callable

import msgspec

from lanes.report.model import Report, Result, Run, TargetRecord


class Started(msgspec.Struct, frozen=True):
    run: Run


class Planned(msgspec.Struct, frozen=True):
    """The number of cells on each target. It comes again once programs have listed their tests."""

    cells: dict[str, int]


class Note(msgspec.Struct, frozen=True):
    text: str


class Problem(msgspec.Struct, frozen=True):
    """What makes the run incomplete."""

    text: str


class Tick(msgspec.Struct, frozen=True):
    """Time has passed."""


class Finished(msgspec.Struct, frozen=True):
    report: Report


Event = Started | Planned | TargetRecord | Note | Problem | Result | Tick | Finished
Listener = Callable[[Event], None]
