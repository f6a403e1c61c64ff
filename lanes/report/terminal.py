"""Shows a run as it happens: a progress line, each failure, and a summary."""

import sys
import time
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING

from lanes.core.errors import Status
from lanes.core.terminal_text import one_line, printable, progress, say
from lanes.core.verdicts import status_of
from lanes.report.events import Event, Finished, Note, Planned, Started
from lanes.report.model import Report, Result, Run, TargetRecord
from lanes.report.overview import WORDS, tally
from lanes.report.text import explanation, failed_build, failures, program_name, rerun_command, timings, title

if TYPE_CHECKING:
    from rich.live import Live

_PLAIN_PROGRESS_SECONDS = 10
_RECAP = 20
_IN_FULL = 50  # different failures; later ones get their title alone
_STYLES = {Status.FINE: "green", Status.FAILED: "red", Status.BROKEN: "magenta", Status.INTERRUPTED: "yellow"}


class Terminal:
    def __init__(self, folder: Path, *, live: bool = True) -> None:
        """Without `live`, or when stdout is no terminal, progress comes as a plain line now and then."""
        self._folder = folder
        self._wants_live = live and sys.stdout.isatty()
        self._live: Live | None = None
        self._run: Run | None = None
        self._cells = 0
        self._counts: Counter[str] = Counter()
        self._explained: dict[tuple[str, ...], Result] = {}
        self._started = self._shown = time.monotonic()

    def __call__(self, event: Event) -> None:
        match event:
            case Result():
                self._counts[event.verdict] += 1
                if event.verdict != "not-run" and status_of(event.verdict):
                    self._failure(event)
            case Started(run):
                self._start(run)
            case Planned(cells):
                self._cells = cells
            case TargetRecord():
                self._target(event)
            case Note(text):
                self._say(printable(text), "dim")
            case Finished(report):
                self._finish(report)
            case _:
                self._progress()

    def _say(self, text: str, style: str = "") -> None:
        if self._live:
            self._live.console.print(
                text, style=style, markup=False, highlight=False, emoji=False, soft_wrap=True
            )
        else:
            print(text, flush=True)

    def _start(self, run: Run) -> None:
        self._run, self._cells = run, run.cells
        if self._wants_live and not run.options.verbose:
            from rich.live import Live  # slow to import, and a CI log has no use for it

            self._live = Live(
                auto_refresh=False, transient=True, redirect_stdout=False, redirect_stderr=False
            )
            self._live.start()
        self._say(
            printable(
                f"Lane {run.options.lane}: {run.cells} cell{'s' if run.cells != 1 else ''} from {run.project}"
            ),
            "bold",
        )

    def _target(self, target: TargetRecord) -> None:
        self._say(printable(f"{target.triple}: {target.host or 'build only'}"))
        if target.host and target.host.limits:
            self._say(f"  limits: {target.host.limits}", "dim")
        for tool in target.tools:
            facts = [*tool.version.splitlines()[:1], *(["native, on this machine"] if tool.native else [])]
            if facts:
                self._say(printable(f"  {tool.role}: {', '.join(facts)}"), "dim")

    def _failure(self, result: Result) -> None:
        assert self._run
        heading = f"{one_line(result.verdict.upper())} {title(result)}"
        if len(self._explained) >= _IN_FULL:
            self._say(heading, "red")
            return
        self._say(f"\n{heading}", "bold red")
        lines = tuple(explanation(result))
        first = self._explained.setdefault(lines, result)
        if first is not result and len(lines) > 2:
            lines = (lines[0], f"the rest as in {title(first)}")
        for line in (*lines, *failed_build(result)):
            self._say(f"    {line}", {"- ": "green", "+ ": "red"}.get(line[:2], ""))
        self._say(one_line(f"    rerun: {rerun_command(self._run, result, program_name())}"), "dim")
        if len(self._explained) == _IN_FULL:
            self._say("\nThe report explains any further failures.")

    def _progress_line(self) -> str:
        minutes, seconds = divmod(int(time.monotonic() - self._started), 60)
        done = self._counts.total() - self._counts["not-run"]
        failed = (
            sum(count for verdict, count in self._counts.items() if status_of(verdict))
            - self._counts["not-run"]
        )
        percent = 100 * done // self._cells if self._cells else 100
        return f"[{minutes:02}:{seconds:02} | {percent:3}% | {self._counts['pass']} passed | {failed} failed]"

    def _progress(self) -> None:
        if self._live:
            from rich.text import Text

            self._live.update(Text(self._progress_line()), refresh=True)
        elif time.monotonic() - self._shown >= _PLAIN_PROGRESS_SECONDS:
            self._shown = time.monotonic()
            self._say(self._progress_line())

    def _finish(self, report: Report) -> None:
        if self._live:
            self._live.stop()
        if times := timings(report):
            self._say(f"\n{'binary':>12}{'oracle':>12}", "dim")
        for cell, binary, oracle in times:
            self._say(f"{binary:>12}{oracle:>12}  {cell}")
        if self._counts:
            self._say(f"\n{self._progress_line()}")
        failed = failures(report)
        for result in failed[:_RECAP]:
            self._say(f"  {one_line(result.verdict):15} {title(result)}")
        if len(failed) > _RECAP:
            self._say(f"  and {len(failed) - _RECAP} more")
        answer = f"{WORDS[report.status].upper()}: {tally(report.counts)}. Report: {self._folder}"
        self._say(one_line(answer), f"bold {_STYLES[report.status]}")
        for run in report.runs:
            for problem in run.problems:  # last, since each ends on its remedy
                progress(f"error: {problem}")


def show_notes(event: Event) -> None:
    """The listener of a command that prints its own results."""
    if isinstance(event, Note):
        say(event.text)
