"""The listener that gathers a run's events into its report."""

from collections.abc import Iterable

from msgspec.structs import replace

from lanes.core.verdicts import status_of
from lanes.report.events import Event, Note, Problem
from lanes.report.model import Report, Result, Run, TargetRecord


class ReportBuilder:
    def __init__(self) -> None:
        self._results: dict[tuple[str, ...], Result] = {}
        self._targets: list[TargetRecord] = []
        self._remarks: dict[Note | Problem, None] = {}

    def has_heard(self, event: Event) -> bool:
        return isinstance(event, Note | Problem) and event in self._remarks

    def __call__(self, event: Event) -> None:
        match event:
            case Result():
                # Should a kind give two cases one id, a pass must not hide the other's failure.
                twin = self._results.get(event.cell, event)
                self._results[event.cell] = max(event, twin, key=lambda one: status_of(one.verdict))
            case TargetRecord():
                self._targets.append(event)
            case Note() | Problem():
                self._remarks[event] = None

    def report(self, run: Run, planned: Iterable[Result]) -> Report:
        """Each `planned` cell gets its result, or stays `not-run`."""
        results = [self._results.get(cell.cell, cell) for cell in planned]
        run = replace(
            run,
            cells=len(results),
            targets=tuple(self._targets),
            notes=tuple(one.text for one in self._remarks if isinstance(one, Note)),
            problems=tuple(one.text for one in self._remarks if isinstance(one, Problem)),
        )
        return Report(runs=[run], results=results)
