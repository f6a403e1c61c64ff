"""`survey.jsonl`: a header, then a line for each cell as it ends, so a killed survey loses nothing."""

from pathlib import Path

import msgspec

from lanes.core.disk import read_file
from lanes.core.errors import UsageError
from lanes.core.formats import check_version
from lanes.core.passwords import redacted

FILE_NAME = "survey.jsonl"
VERSION = 1


class Header(msgspec.Struct, frozen=True, tag="survey"):
    """What must stay the same for a survey to go on."""

    version: int
    suite: str
    commit: str
    lane: str
    targets: tuple[str, ...]
    modes: tuple[str, ...]
    settings: str  # a digest of the suite's table, its compiler's, and the harness
    stand_ins: tuple[str, ...] = ()  # the harness files that the project replaces


class EngineRecord(msgspec.Struct, frozen=True, tag="engine"):
    target: str
    digest: str


class Cell(msgspec.Struct, frozen=True, tag="cell", omit_defaults=True, gc=False):
    case: str  # as a profile names it
    target: str
    mode: str
    verdict: str
    features: tuple[str, ...] = ()
    code: str = ""  # of a refusal
    reason: str = ""


class Journal:
    def __init__(self, path: Path, header: Header) -> None:
        self.path = path
        self.header = header
        self.engines: dict[str, str] = {}
        self.cells: dict[tuple[str, str, str], Cell] = {}
        self._size = 0  # up to the end of the last whole line

    @classmethod
    def read(cls, folder: Path) -> "Journal":
        path, remedy = folder / FILE_NAME, "Name the folder that the task `test262.survey` wrote."
        try:
            data = read_file(path)
            size = data.rfind(b"\n") + 1
            first, _, rest = data[:size].partition(b"\n")
            check_version(path, first, "version", VERSION)
            journal = cls(path, msgspec.json.decode(first, type=Header))
            for entry in msgspec.json.Decoder(EngineRecord | Cell).decode_lines(rest):
                journal._note(entry)
        except OSError as error:
            raise UsageError(f"{path}: {error.strerror}.", remedy) from None
        except (msgspec.DecodeError, UnicodeDecodeError) as error:
            raise UsageError(f"{path} is not a survey: {error}.", remedy) from None
        journal._size = size
        return journal

    def add(self, entry: EngineRecord | Cell) -> None:
        entry = redacted(entry)
        lines = msgspec.json.Encoder().encode_lines([entry] if self._size else [self.header, entry])
        with open(self.path, "ab") as stream:
            stream.truncate(self._size)
            stream.write(lines)
        self._size += len(lines)
        self._note(entry)

    def _note(self, entry: EngineRecord | Cell) -> None:
        if isinstance(entry, EngineRecord):
            self.engines[entry.target] = entry.digest
        else:
            self.cells[entry.case, entry.target, entry.mode] = entry

    def passes(self) -> set[str]:
        """The cases that passed in every mode on every target."""
        places = [(target, mode) for target in self.header.targets for mode in self.header.modes]
        passed = {key for key, cell in self.cells.items() if cell.verdict == "pass"}
        return {case for case, _, _ in passed if all((case, *place) in passed for place in places)}
