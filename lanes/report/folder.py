"""A run's folder: `report.json`, its other formats, and the outputs that are too long to stand in it."""

import errno
import os
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import msgspec
from msgspec.structs import replace

from lanes.core.disk import PARTIAL_PREFIX, read_file
from lanes.core.errors import HarnessError, UsageError
from lanes.core.formats import check_version
from lanes.core.interrupts import interrupt_deferred
from lanes.core.observation import Output
from lanes.core.passwords import redacted
from lanes.core.saved_text import without_mark
from lanes.report.audience import report_readers
from lanes.report.junit import junit
from lanes.report.model import SCHEMA, Report, Stream
from lanes.report.outputs import OutputStore
from lanes.report.overview import Headline, overview_of
from lanes.report.ownership import remove_old_run, write_own, writing_to
from lanes.report.page import page
from lanes.report.summary import summary

FILE_NAME = "report.json"
_FORMATS = {"junit.xml": junit, "summary.md": summary, "index.html": page}
_HEAD_BYTES = 1000


def new_run_id(name: str) -> str:
    return f"{time.strftime('%Y%m%d-%H%M%S')}-{name}-{os.urandom(2).hex()}"


def default_folder(project: Path, run_id: str) -> Path:
    here = Path.cwd()
    return (project if here.is_relative_to(project) else here) / "reports" / run_id


class RunFolder:
    """Opening one removes the older run in it, and refuses it if a file of the user's would be lost."""

    def __init__(self, path: Path, *, keeps_long_outputs: bool = True) -> None:
        self.path = path
        self._keeps_long_outputs = keeps_long_outputs
        remove_old_run(path)
        with writing_to(path):
            path.mkdir(parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=path, prefix=PARTIAL_PREFIX).close()
            self.outputs = OutputStore(path)

    def keep(self, output: Output, *, whole: bool = True) -> Stream:
        """Stores an output as evidence: its start, and all of it where the budget allows."""
        head = output.read(0, _HEAD_BYTES)
        if output.size <= _HEAD_BYTES or not (whole and self._keeps_long_outputs):
            return Stream(output.size, output.digest, head)
        return Stream(
            output.size, output.digest, head, self.outputs.store(output.digest, output.size, output.chunks())
        )

    def notes(self) -> tuple[str, ...]:
        """What a report should say of its evidence."""
        if not (count := self.outputs.left_out):
            return ()
        return (
            f"Stored outputs reached their size limit: the report has only parts of {count} long outputs.",
        )

    def write(self, report: Report, headline: Headline | None = None) -> None:
        """On a full disk, evidence gives way to the verdicts."""
        with interrupt_deferred():
            with suppress(DiskFullError):
                return write_report(self.path, report, headline)
            self.outputs.discard()
            try:
                return write_report(self.path, report, headline)
            except DiskFullError:
                if headline:  # a qualification's report has to equal those that it judged
                    raise
            results = [replace(result, evidence=None) for result in report.results]
            remove_old_run(self.path)
            note = "The disk was full, so this report has no evidence."
            runs = [replace(run, notes=(*run.notes, note)) for run in report.runs]
            return write_report(self.path, Report(runs=runs, results=results))


class DiskFullError(HarnessError):
    """There is no room for a report."""


def write_report(folder: Path, report: Report, headline: Headline | None = None) -> None:
    """Writes the four files of a report into a run's folder, and leaves its outputs as they are."""
    with interrupt_deferred():
        report, headline = redacted(report), redacted(headline)
        try:
            _write(folder, report, headline)
        except UnicodeEncodeError:  # a path that is not UTF-8, in some message, must not cost the report
            import json

            text = json.dumps(msgspec.to_builtins((report, headline)), ensure_ascii=False)
            valid = msgspec.json.decode(text.encode(errors="replace"), type=tuple[Report, Headline | None])
            _write(folder, *valid)
        for read in report_readers.members:
            read(folder, report, headline)


def _write(folder: Path, report: Report, headline: Headline | None) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)  # a build's `make clean` may have removed it
        write_own(folder / FILE_NAME, msgspec.json.encode(report) + b"\n")
        answer = overview_of(report, headline)
        for name, render in _FORMATS.items():
            write_own(folder / name, render(report, answer))
    except OSError as error:
        problem = f"Cannot write the report to {folder}: {error.strerror}."
        if error.errno in (errno.ENOSPC, errno.EDQUOT):
            raise DiskFullError(problem, f"Free some space in {folder}.") from None
        raise HarnessError(problem, "Name another folder with --out.") from None


def read_report(folder: str | os.PathLike[str]) -> Report:
    """Opens a run's folder, or its `report.json`."""
    path = Path(folder) if Path(folder).is_file() else Path(folder, FILE_NAME)
    try:
        data = without_mark(read_file(path))
        check_version(path, data, "schema", SCHEMA)
        return _checked(msgspec.json.decode(data, type=Report))
    except OSError as error:
        raise UsageError(f"{path}: {error.strerror}.", "Name the folder that a run wrote.") from None
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise UsageError(f"{path} is not a report: {error}.", "Name the folder that a run wrote.") from None


def _checked(report: Report) -> Report:
    """Refuses the numbers that have the right type and still cannot be shown."""
    for result in report.results:
        one = result.evidence.difference if result.evidence else None
        if one and not 0 <= one.start <= one.offset <= one.start + min(len(one.expected), len(one.actual)):
            raise msgspec.ValidationError(f"the offset of the difference in {result.case} is out of range")
    return report
