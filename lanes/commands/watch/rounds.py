"""Runs a part of a lane at a time, and keeps in each report the failures that were not run again."""

import shutil
from collections.abc import Iterator, Set
from contextlib import suppress
from pathlib import Path

from msgspec.structs import astuple, replace

from lanes.core import globs
from lanes.core.errors import Status
from lanes.core.terminal_text import counted
from lanes.core.verdicts import status_of
from lanes.discover.case import Case
from lanes.pipeline import Pipeline
from lanes.plan import Plan
from lanes.report.events import Note
from lanes.report.folder import new_run_id
from lanes.report.history import update_history
from lanes.report.model import Report, Result, Stream
from lanes.report.overview import Headline
from lanes.report.terminal import Terminal

Key = tuple[str, str]  # a suite and a case


def key_of(case: Case) -> Key:
    return case.suite.name, case.id


def owner_of(result: Result, keys: Set[Key]) -> Key | None:
    """Its case among `keys`. A test that a program lists belongs to that program."""
    candidates = ((result.suite, name) for name in globs.names_of(result.case))
    return next((key for key in candidates if key in keys), None)


class Rounds:
    """Each round clears the folder `out`, so the long outputs of the failures wait in `stash`."""

    def __init__(self, out: Path, stash: Path) -> None:
        self._out, self.stash = out, stash
        self._failures: list[Result] = []

    def run(self, plan: Plan, keys: Set[Key]) -> Report:
        """Runs those cases of the plan."""
        others = {key_of(job.case) for job in plan.selected} - keys
        kept = self._failures = [result for result in self._failures if owner_of(result, others)]
        if others:  # so that the report does not pass for one of the whole lane
            jobs = tuple(job for job in plan.selected if key_of(job.case) in keys)
            options = replace(plan.options, select=tuple(job.case.id for job in jobs))
            suites = tuple(dict.fromkeys(job.case.suite for job in jobs))
            plan = replace(plan, options=options, selected=jobs, suites=suites)
        report = _Round(plan, self._out, kept, self.stash).run()
        update_history(plan.project.root, plan.lane.name, report)
        self._failures = [result for result in report.results if status_of(result.verdict) == Status.FAILED]
        self._stash_outputs()
        return report

    def _stash_outputs(self) -> None:
        files = {stream.sha256: stream.file for stream in _stored_streams(self._failures)}
        stashed = {path.name for path in self.stash.glob("*")}
        for digest in stashed - files.keys():
            (self.stash / digest).unlink()
        for digest in files.keys() - stashed:
            with suppress(OSError):  # a report is good without its outputs, since it has the start of each
                shutil.copyfile(self._out / files[digest], self.stash / digest)


class _Round(Pipeline):
    def __init__(self, plan: Plan, out: Path, kept: list[Result], stash: Path) -> None:
        super().__init__(plan, out, [Terminal(out)], new_run_id(plan.lane.name))
        self._kept, self._stash = kept, stash

    def conclude(self, report: Report) -> tuple[Report, Headline | None]:
        if not self._kept:
            return report, None
        for stream in _stored_streams(self._kept):
            with suppress(OSError):
                content = (self._stash / stream.sha256).read_bytes()
                if len(content) == stream.size:
                    self.folder.outputs.store(stream.sha256, stream.size, [content])
        note = f"Kept from earlier rounds, and not run again: {counted(len(self._kept), 'failure')}."
        self.emit(Note(note))
        (run,) = report.runs
        run = replace(run, cells=run.cells + len(self._kept), notes=(*run.notes, note))
        return replace(report, runs=[run], results=[*report.results, *self._kept]), None


def _stored_streams(results: list[Result]) -> Iterator[Stream]:
    """The outputs that are files of the run's folder."""
    for evidence in filter(None, (result.evidence for result in results)):
        for side in filter(None, (evidence.binary, evidence.oracle)):
            yield from (field for field in astuple(side) if isinstance(field, Stream) and field.file)
