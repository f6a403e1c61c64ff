"""Says what regressed, was fixed or disappeared between two runs."""

from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from lanes.commands.release.model import CellChange
from lanes.core.errors import Status, UsageError
from lanes.core.terminal_text import one_line, say
from lanes.report.change_kinds import KINDS, change_kind
from lanes.report.comparison import LOSSES
from lanes.report.folder import read_report
from lanes.report.merging import cell_name, repeated_cells
from lanes.report.model import Report


def diff_runs(before: Path, after: Path) -> Status:
    """What `inv diff` does."""
    found = changes(comparable(before), comparable(after))
    for line in change_lines(found):
        say(line)
    say(summary(found))
    return Status.FAILED if any(change.kind in LOSSES for change in found) else Status.FINE


def comparable(path: Path) -> Report:
    report = read_report(path)
    for problem in repeated_cells([report]):
        raise UsageError(f"{path}: {problem}", "Name a run with one result for each cell.")
    return report


def changes(before: Report, after: Report) -> tuple[CellChange, ...]:
    old, new = ({result.cell: result for result in report.results} for report in (before, after))
    found = (
        CellChange(
            kind, *cell, *(result.verdict if result else "" for result in (old.get(cell), new.get(cell)))
        )
        for cell in sorted(old.keys() | new.keys())
        if (kind := change_kind(old.get(cell), new.get(cell)))
    )
    return tuple(sorted(found, key=lambda change: KINDS.index(change.kind)))


def change_lines(found: Sequence[CellChange]) -> Iterator[str]:
    """New cells that do not fail are only counted: there may be thousands."""
    for change in found:
        if change.kind != "new":
            place = cell_name(change.lane, change.target, change.suite, change.case, change.mode)
            verdicts = f"{change.before or 'absent'} -> {change.after or 'absent'}"
            yield one_line(f"{change.kind:12} {place}: {verdicts}")


def summary(found: Sequence[CellChange]) -> str:
    counts = Counter(change.kind for change in found)
    return f"Changes: {', '.join(f'{counts[kind]} {kind}' for kind in KINDS if counts[kind]) or 'none'}."
