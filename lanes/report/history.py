"""What failed and what was slow in a project's earlier runs of a lane. Losing it loses nothing else."""

from contextlib import suppress
from pathlib import Path

import msgspec

from lanes.core.files import digest_of, write_atomically
from lanes.core.folders import home
from lanes.core.globs import names_of
from lanes.core.verdicts import status_of
from lanes.report.model import Report, Run

_SLOW_SECONDS = 0.5


class History(msgspec.Struct, frozen=True):
    """By target, suite and case."""

    failed: dict[tuple[str, str, str], list[str]] = {}  # the modes
    seconds: dict[tuple[str, str, str], float] = {}


_Row = tuple[tuple[str, str, str], list[str], float]


def history_path(project: Path, lane: str) -> Path:
    return home() / "history" / f"{digest_of([str(project), lane])[:24]}.json"


def read_history(project: Path, lane: str) -> History:
    with suppress(OSError, ValueError):
        rows = msgspec.json.decode(history_path(project, lane).read_bytes(), type=list[_Row])
        return History(
            {key: modes for key, modes, _ in rows if modes}, {key: seconds for key, _, seconds in rows}
        )
    return History()


def update_history(project: Path, lane: str, report: Report) -> None:
    """A cell that did not run keeps what was known of it."""
    history = read_history(project, lane)
    # A case whose listing failed has no cell of its own once it lists its tests again.
    for result in report.results if history.failed else ():
        for holder in names_of(result.case)[1:]:
            key = (result.target, result.suite, holder)
            if result.verdict != "not-run" and result.mode in history.failed.get(key, ()):
                history.failed[key].remove(result.mode)
    for result in report.results:
        if result.verdict != "not-run":
            key = (result.target, result.suite, result.case)
            modes = [mode for mode in history.failed.pop(key, ()) if mode != result.mode]
            history.seconds.pop(key, None)
            if modes := modes + ([result.mode] if status_of(result.verdict) else []):
                history.failed[key] = modes
            if modes or result.seconds >= _SLOW_SECONDS:
                history.seconds[key] = result.seconds
    rows = [(key, history.failed.get(key, []), seconds) for key, seconds in history.seconds.items()]
    with suppress(OSError):
        history_path(project, lane).parent.mkdir(parents=True, exist_ok=True)
        write_atomically(history_path(project, lane), msgspec.json.encode(rows))
        run = report.runs[0]
        if not (run.options.filtered or report.runs[1:] or "not-run" in report.counts) and run.cells:
            write_atomically(_pace_path(run), msgspec.json.encode(run.seconds / run.cells))


def last_pace(run: Run) -> float:
    """The seconds that a cell took in the last whole run of that lane on those targets, or 0."""
    with suppress(OSError, ValueError):
        return msgspec.json.decode(_pace_path(run).read_bytes(), type=float)
    return 0


def _pace_path(run: Run) -> Path:
    return history_path(Path(run.project), " ".join((run.options.lane, *sorted(run.options.targets), "pace")))
