"""A run's folder: `report.json`, its other formats, and the outputs that are too long to stand in it."""

import os
import time
from pathlib import Path

import msgspec

from lanes.errors import HarnessError, UsageError
from lanes.files import write_atomically
from lanes.observation import Output
from lanes.report.answer import answer_of
from lanes.report.headline import Headline
from lanes.report.junit import junit
from lanes.report.model import SCHEMA, Report, Stream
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
    def __init__(self, path: Path) -> None:
        self.path = path
        try:
            path.mkdir(parents=True, exist_ok=True)
            # An older run's pass must not stand for this one if this one is killed.
            write_atomically(path / FILE_NAME, b"")
            for name in (FILE_NAME, *_FORMATS):
                (path / name).unlink(missing_ok=True)
        except OSError as error:
            raise UsageError(
                f"Cannot write to {path}: {error.strerror}.", "Name another folder with --out."
            ) from None

    def keep(self, output: Output, *, whole: bool = True) -> Stream:
        """Stores an output as evidence."""
        head = output.read(0, _HEAD_BYTES)
        if output.size <= _HEAD_BYTES or not whole:
            return Stream(output.size, output.digest, head)
        name = f"outputs/{output.digest[:32]}"
        (self.path / "outputs").mkdir(exist_ok=True)
        with open(self.path / name, "wb") as stream:
            stream.writelines(output.chunks())
        return Stream(output.size, output.digest, head, name)

    def write(self, report: Report, headline: Headline | None = None) -> None:
        try:
            self._write(report, headline)
        except UnicodeEncodeError:  # a path that is not UTF-8, in some message, must not cost the report
            import json

            text = json.dumps(msgspec.to_builtins((report, headline)), ensure_ascii=False)
            mended = msgspec.json.decode(text.encode(errors="replace"), type=tuple[Report, Headline | None])
            self._write(*mended)

    def _write(self, report: Report, headline: Headline | None) -> None:
        self._put(FILE_NAME, msgspec.json.encode(report) + b"\n")
        answer = answer_of(report, headline)
        for name, render in _FORMATS.items():
            self._put(name, render(report, answer))

    def _put(self, name: str, content: bytes) -> None:
        try:
            write_atomically(self.path / name, content)
        except OSError as error:
            raise HarnessError(
                f"Cannot write the report to {self.path}: {error.strerror}.", "Make room."
            ) from None


class _Versioned(msgspec.Struct):
    schema: int


def read_report(folder: str | os.PathLike[str]) -> Report:
    """Opens a run's folder, or its `report.json`."""
    path = Path(folder) if Path(folder).is_file() else Path(folder, FILE_NAME)
    try:
        data = path.read_bytes().removeprefix(b"\xef\xbb\xbf")
        if (schema := msgspec.json.decode(data, type=_Versioned).schema) > SCHEMA:
            raise UsageError(f"{path} has schema {schema}, from a later Crosslane.", "Upgrade Crosslane.")
        return msgspec.json.decode(data, type=Report)
    except OSError as error:
        raise UsageError(f"{path}: {error.strerror}.", "Name the folder that a run wrote.") from None
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise UsageError(f"{path} is not a report: {error}.", "Name the folder that a run wrote.") from None
