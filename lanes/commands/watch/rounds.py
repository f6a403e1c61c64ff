"""Runs a part of a lane at a time, and keeps in each report the failures that were not run again."""

import shutil
from collections.abc import Iterator, Set
from contextlib import suppress
from functools import partial
from pathlib import Path

from msgspec.structs import astuple, replace

from lanes.build.reads import ReadsByCase
from lanes.core import globs
from lanes.core.errors import Status
from lanes.core.terminal_text import counted
from lanes.core.verdicts import status_of
from lanes.report.events import Note
from lanes.report.folder import RunFolder
from lanes.report.history import update_history
from lanes.report.model import Report, Result, Stream
from lanes.report.terminal import Terminal
from lanes.session.changed_cases import Key, key_of
from lanes.session.plan import Plan
from lanes.session.session import Session


def owner_of(result: Result, keys: Set[Key]) -> Key | None:
    """Its case among `keys`. A test that a program lists belongs to that program."""
    candidates = ((result.suite, name) for name in globs.names_of(result.case))
    return next((key for key in candidates if key in keys), None)


class Rounds:
    """Each round clears the folder `out`, so the long outputs of the failures wait in `stash`."""

    def __init__(self, out: Path, stash: Path) -> None:
        self._out, self.stash = out, stash
        self._failures: list[Result] = []

    def run(self, plan: Plan, keys: Set[Key], reads: ReadsByCase) -> Report:
        """Runs those cases of the plan, and adds to `reads` what their builds read."""
        others = {key_of(job.case) for job in plan.selected} - keys
        kept = self._failures = [result for result in self._failures if owner_of(result, others)]
        if others:  # so that the report does not pass for one of the whole lane
            jobs = tuple(job for job in plan.selected if key_of(job.case) in keys)
            options = replace(plan.options, select=tuple(job.case.id for job in jobs))
            suites = tuple(dict.fromkeys(job.case.suite for job in jobs))
            plan = replace(plan, options=options, selected=jobs, suites=suites)
        terminal = Terminal(self._out)
        conclude = partial(_with_kept_failures, kept, self.stash, terminal)
        report = Session.with_plan(replace(plan, records_reads=True)).run(
            self._out, [terminal], conclude=conclude, reads=reads
        )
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


def _with_kept_failures(
    kept: list[Result], stash: Path, terminal: Terminal, report: Report, folder: RunFolder
) -> tuple[Report, None]:
    if not kept:
        return report, None
    for stream in _stored_streams(kept):
        with suppress(OSError):
            content = (stash / stream.sha256).read_bytes()
            if len(content) == stream.size:
                folder.outputs.store(stream.sha256, stream.size, [content])
    note = f"Kept from earlier rounds, and not run again: {counted(len(kept), 'failure')}."
    terminal(Note(note))
    (run,) = report.runs
    run = replace(run, cells=run.cells + len(kept), notes=(*run.notes, note))
    return replace(report, runs=[run], results=[*report.results, *kept]), None


def _stored_streams(results: list[Result]) -> Iterator[Stream]:
    """The outputs that are files of the run's folder."""
    for evidence in filter(None, (result.evidence for result in results)):
        for side in filter(None, (evidence.binary, evidence.oracle)):
            yield from (field for field in astuple(side) if isinstance(field, Stream) and field.file)
