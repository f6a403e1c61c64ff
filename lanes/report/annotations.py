"""Turns the failures of a command into annotations of GitHub Actions.

The escapes are those of ActionCommand.cs in actions/runner, and the limits those of its ExecutionContext.cs.
"""

import sys
from collections.abc import Iterator
from pathlib import Path

from lanes.core.terminal_text import counted, one_line, printable, without_workflow_commands
from lanes.report.comparison import CellFigures
from lanes.report.comparison_text import describe_loss
from lanes.report.model import Report, Result, Run
from lanes.report.overview import Headline, overview_of
from lanes.report.text import alike, failures, in_full, title

# GitHub keeps 10 errors of a step. The last is left for its own, which says that the step failed.
_MOST = 9
_MESSAGE_UNITS = 4096  # of UTF-16
_TITLE = 200
_NAMED_ALIKE = 5
_IN_MESSAGE = str.maketrans({"%": "%25", "\r": "%0D", "\n": "%0A"})
_IN_PROPERTY = _IN_MESSAGE | str.maketrans({":": "%3A", ",": "%2C"})


class Annotations:
    """Reads the reports that a command writes."""

    def __init__(self) -> None:
        self._reports: dict[Path, tuple[Report, Headline | None]] = {}

    def __call__(self, folder: Path, report: Report, headline: Headline | None) -> None:
        if headline:  # it is the command's conclusion from the runs before it
            self._reports.clear()
        self._reports[folder] = report, headline

    def print(self) -> None:
        """Past the text layer of stdout, which lets no command through."""
        sys.stdout.flush()
        for line in self.lines():
            sys.stdout.buffer.write(f"{line}\n".encode(errors="replace"))
        sys.stdout.buffer.flush()

    def lines(self) -> Iterator[str]:
        """One for what fails the command as a whole, then for each group of cells that fail alike.

        Cells that are worse only in a measure come last.
        """
        objections: dict[str, None] = {}
        blamed: list[Result] = []
        for report, headline in self._reports.values():
            answer = overview_of(report, headline)
            objections |= dict.fromkeys(answer.objections)
            if answer.status is not None:
                blamed += _new_failures(report)
        if objections:
            yield _command("error", "\n".join(objections), title="Crosslane")
        runs = [run for report, _ in self._reports.values() for run in report.runs]
        groups, room = alike(blamed), _MOST - bool(objections)
        for group in groups[:room]:
            yield _failure(Report(runs=runs, results=[]), group)
        worse = _worse_cells(runs)
        yield from map(_loss, worse[: max(room - len(groups), 0)])
        if len(groups) + len(worse) > room:
            left = counted(len(groups) + len(worse) - room, "more different failure")
            yield _command("notice", f"The report has {left}.", title="Crosslane")


def _new_failures(report: Report) -> list[Result]:
    """In a comparison, a cell that fails as it did with the base is not this change's fault."""
    comparisons = [run.comparison for run in report.runs if run.comparison]
    if not comparisons:
        return failures(report)
    changed = {(one.target, one.suite, one.case, one.mode) for each in comparisons for one in each.changes}
    return [one for one in failures(report) if (one.target, one.suite, one.case, one.mode) in changed]


def _worse_cells(runs: list[Run]) -> list[CellFigures]:
    """The worst first."""
    cells = (cell for run in runs if run.comparison for cell in run.comparison.cells)
    worse = (cell for cell in cells if any(one.fails for one in cell.figures))
    return sorted(worse, key=lambda cell: -max(one.ratio or 0 for one in cell.figures if one.fails))


def _loss(cell: CellFigures) -> str:
    heading, lines = describe_loss(cell)
    place = {"file": cell.file, "line": "1"} if cell.file else {}
    return _command("error", "\n".join([heading, *lines]), **place, title=heading[:_TITLE])


def _failure(report: Report, group: list[Result]) -> str:
    first, *rest = sorted(group, key=lambda result: not result.file)
    others = [f"also: {title(result)}" for result in rest[:_NAMED_ALIKE]]
    if rest[_NAMED_ALIKE:]:
        others.append(f"and {len(rest) - _NAMED_ALIKE} more")
    place = {"file": first.file, "line": str(first.line or 1)} if first.file else {}
    heading = f"{one_line(first.verdict)}: {title(first)}"
    # A job's log shows only the message, so that names the cell too.
    message = "\n".join([heading, in_full(report, first), *others])
    return _command("error", message, **place, title=heading[:_TITLE])


def _command(name: str, message: str, **properties: str) -> str:
    fields = ",".join(f"{key}={value.translate(_IN_PROPERTY)}" for key, value in properties.items())
    text = _fitted(without_workflow_commands(printable(message)))
    return f"::{name} {without_workflow_commands(fields)}::{text.translate(_IN_MESSAGE)}"


def _fitted(message: str) -> str:
    """GitHub would cut off the end, which has the command to rerun the cell. This cuts the middle."""
    units, gap = message.encode("utf-16-le"), "\n...\n"
    if len(units) <= 2 * _MESSAGE_UNITS:
        return message
    end = _MESSAGE_UNITS // 4
    start = _MESSAGE_UNITS - end - len(gap)
    return gap.join(part.decode("utf-16-le", "ignore") for part in (units[: 2 * start], units[-2 * end :]))
