"""The lines that `--events` writes. Fields and events may be added; none is ever renamed or removed."""

import json
import re
import time
from collections.abc import Callable

import msgspec

from lanes.core.passwords import redacted
from lanes.report import events
from lanes.report.model import Result, Run, TargetRecord

VERSION = 1
# Some readers end a line at one of these letters, and GitHub Actions takes ##[ anywhere for a command.
_UNSAFE = re.compile(r"[\x7f-\x9f\u2028\u2029]|(?<=##)\[")


class _Line(msgspec.Struct, frozen=True, kw_only=True, tag_field="event"):
    version: int
    time: float  # in seconds since 1970
    run_id: str  # empty outside a run


class StartedLine(_Line, frozen=True, tag="started"):
    """A run begins."""

    run: Run


class PlannedLine(_Line, frozen=True, tag="planned"):
    """The number of cells on each target. It comes again when that changes."""

    cells: dict[str, int]


class TargetLine(_Line, frozen=True, tag="target"):
    """A target is open."""

    target: TargetRecord


class ResultLine(_Line, frozen=True, tag="result"):
    """A cell has its verdict."""

    result: Result


class NoteLine(_Line, frozen=True, tag="note"):
    """A remark."""

    text: str


class ProblemLine(_Line, frozen=True, tag="problem"):
    """What makes the run incomplete."""

    text: str


class FinishedLine(_Line, frozen=True, tag="finished"):
    """A run has ended. `counts` are those of its report, by verdict."""

    status: int
    counts: dict[str, int]
    runs: list[Run]


class ExitLine(_Line, frozen=True, tag="exit"):
    """The last line, with the command's exit status."""

    status: int


Line = StartedLine | PlannedLine | TargetLine | ResultLine | NoteLine | ProblemLine | FinishedLine | ExitLine


class LineWriter:
    """The listener of one run."""

    def __init__(self, write: Callable[[bytes], None]) -> None:
        self._write = write
        self._run_id = ""

    def __call__(self, event: events.Event) -> None:
        match event:
            case Result():
                self._put(ResultLine, event)
            case events.Started(run):
                self._run_id = run.id
                self._put(StartedLine, run)
            case events.Planned(cells):
                self._put(PlannedLine, cells)
            case TargetRecord():
                self._put(TargetLine, event)
            case events.Note(text):
                self._put(NoteLine, text)
            case events.Problem(text):
                self._put(ProblemLine, text)
            case events.Finished(report):
                self._put(FinishedLine, int(report.status), dict(report.counts), report.runs)

    def exit(self, status: int) -> None:
        self._put(ExitLine, int(status))

    def _put(self, shape: Callable[..., Line], *fields: object) -> None:
        line = shape(*fields, version=VERSION, time=round(time.time(), 3), run_id=self._run_id)
        # `json` takes a path that is not UTF-8, which msgspec refuses.
        text = json.dumps(msgspec.to_builtins(redacted(line)), ensure_ascii=False, separators=(",", ":"))
        safe = _UNSAFE.sub(lambda letter: f"\\u{ord(letter[0]):04x}", text)
        self._write(safe.encode(errors="replace") + b"\n")
