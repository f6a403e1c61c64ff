"""Shows a comparison on the terminal."""

import time
from pathlib import Path

from lanes.core.passwords import redacted
from lanes.core.terminal_text import counted, one_line, progress, say
from lanes.report.comparison import LOSSES, BaseComparison
from lanes.report.comparison_text import listing_lines
from lanes.report.events import Event, Started
from lanes.report.model import Report, Result, TargetRecord
from lanes.report.overview import Headline
from lanes.report.text import alike, explanation, title

_EXPLAINED = 5
_QUIET_SECONDS = 15


class Ticker:
    """Says how far the tests are. A failure is no news until the base's result is known."""

    def __init__(self) -> None:
        self._done = 0
        self._last_said = time.monotonic()

    def __call__(self, event: Event) -> None:
        match event:
            case Started(run):
                progress(f"Lane {run.options.lane}: {counted(run.cells, 'cell')}, each with both compilers")
            case TargetRecord():
                progress(f"{event.triple}: {event.host or 'build only'}")
            case Result():
                self._done += 1
                if time.monotonic() - self._last_said > _QUIET_SECONDS:
                    self._last_said = time.monotonic()
                    progress(f"  {counted(self._done, 'cell')} tested")


def show_comparison(report: Report, comparison: BaseComparison, headline: Headline, folder: Path) -> None:
    report, headline = redacted(report), redacted(headline)
    for listing in headline.listings:
        say(f"\n{listing.title}")
        for line in listing_lines(listing):
            say(line)
    lost = {(one.target, one.suite, one.case, one.mode) for one in comparison.changes if one.kind in LOSSES}
    for first, *_ in alike([one for one in report.results if one.cell[1:] in lost])[:_EXPLAINED]:
        say(f"\n{one_line(first.verdict.upper())} {title(first)}")
        for line in explanation(first):
            say(f"    {line}")
    for line in ("", *headline.remarks, one_line(f"{headline.title}: {headline.answer}. Report: {folder}")):
        say(line)
    for problem in report.runs[0].problems:
        progress(f"error: {problem}")
