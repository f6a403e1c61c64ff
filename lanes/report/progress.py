"""The progress line, which the runs of a qualification share, and the text that scrolls above it."""

import sys
import threading
import time
from collections import Counter
from typing import TYPE_CHECKING

from lanes.core.terminal_text import one_line
from lanes.core.verdicts import status_of
from lanes.report.history import last_pace
from lanes.report.model import Result, Run, TargetRecord

if TYPE_CHECKING:
    from rich.live import Live

_PLAIN_SECONDS = 10


class RunProgress:
    def __init__(self, run: Run) -> None:
        self.lane = run.options.lane
        self.cells = run.cells
        self.planned: dict[str, int] = {}
        self.verdicts: Counter[str] = Counter()
        self.began = time.monotonic()
        self._pace = last_pace(run)
        self._done: Counter[tuple[str, str]] = Counter()  # by target and host
        self._hosts: dict[str, list[str]] = {}  # by open target

    def opened(self, target: TargetRecord) -> None:
        alias = target.host.name if target.host and target.host.is_remote else ""
        self._hosts.setdefault(target.triple, []).append(alias)

    def add(self, result: Result) -> None:
        if result.verdict != "not-run":
            self.verdicts[result.verdict] += 1
            self._done[result.target, result.host] += 1

    @property
    def seconds_left(self) -> float:
        return self._pace * (self.cells - self.verdicts.total())

    def hosts(self) -> list[str]:
        """Each that still has work, with the cells that it has done."""
        shown = []
        for triple, hosts in self._hosts.items():
            done = {host: self._done[triple, host if hosts[1:] else ""] for host in hosts}
            if sum(done.values()) < (planned := self.planned.get(triple, 0)):
                shown.append(
                    f"{' + '.join(f'{host or triple} {count}' for host, count in done.items())}/{planned}"
                )
        return shown


def totals(runs: list[RunProgress]) -> str:
    verdicts, cells = sum((run.verdicts for run in runs), Counter[str]()), sum(run.cells for run in runs)
    failed = sum(count for verdict, count in verdicts.items() if status_of(verdict))
    percent = 100 * verdicts.total() // cells if cells else 100
    elapsed = _clock(time.monotonic() - min(run.began for run in runs))
    return f"[{elapsed} | {percent:3}% | {verdicts['pass']} passed | {failed} failed]"


def _clock(seconds: float) -> str:
    return "{:02}:{:02}".format(*divmod(int(seconds), 60))


class Progress:
    """When stdout is no terminal, the line is printed now and then."""

    def __init__(self) -> None:
        self.lock = threading.RLock()  # held for each event, so that two runs' lines do not mix
        self.runs: list[RunProgress] = []  # those under way
        self._live: Live | None = None
        self._shown = time.monotonic()

    def start(self, run: Run) -> RunProgress:
        if not self._live and sys.stdout.isatty() and not run.options.verbose:
            from rich.live import Live  # slow to import, and a CI log has no use for it

            self._live = Live(
                auto_refresh=False, transient=True, redirect_stdout=False, redirect_stderr=False
            )
            self._live.start()
        self.runs.append(RunProgress(run))
        return self.runs[-1]

    def finish(self, run: RunProgress) -> None:
        self.runs.remove(run)
        if not self.runs:
            self.close()

    def close(self) -> None:
        if self._live:
            self._live.stop()
            self._live = None

    def say(self, text: str, style: str = "") -> None:
        if self._live:
            self._live.console.print(
                text, style=style, markup=False, highlight=False, emoji=False, soft_wrap=True
            )
        else:
            print(text, flush=True)

    def line(self) -> str:
        left = max(run.seconds_left for run in self.runs)
        parts = [f"about {_clock(left)} left"] if left >= 1 else []
        for run in self.runs:
            parts += [f"{run.lane} {host}" if self.runs[1:] else host for host in run.hosts()]
        return one_line(f"{totals(self.runs)} {', '.join(parts)}".rstrip())

    def refresh(self) -> None:
        if self._live:
            from rich.text import Text

            self._live.update(Text(self.line(), no_wrap=True, overflow="ellipsis"), refresh=True)
        elif time.monotonic() - self._shown >= _PLAIN_SECONDS:
            self._shown = time.monotonic()
            self.say(self.line())
