"""What a campaign has done so far, as `campaign.json` holds it for `--resume`."""

import itertools
import os
import threading
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import msgspec

from lanes.config.options import Options
from lanes.core.disk import read_file
from lanes.core.errors import UsageError
from lanes.core.files import write_atomically
from lanes.core.formats import check_version
from lanes.core.passwords import redacted
from lanes.core.saved_text import without_mark
from lanes.discover.case import Case
from lanes.judge.fingerprint import Fingerprint
from lanes.report.model import Result
from lanes.report.ownership import check_replaceable, subfolder, write_own, writing_to
from lanes.triage.grouping.likeness import Likeness

FILE_NAME = "campaign.json"
FINISHED_FILE_NAME = "bugs.json"  # the same for `reduce --all` and `merge`, which leave nothing to resume
FORMAT = 1
_NAMED = 5
_WHY = "why.txt"


class Programs(msgspec.Struct):
    """Those that failed in one way. Only the first few are named, so that a long campaign does not grow."""

    first: list[str] = []
    cells: int = 0

    def add(self, case_id: str) -> None:
        self.cells += 1
        if len(self.first) < _NAMED and case_id not in self.first:
            self.first.append(case_id)

    def extend(self, other: "Programs") -> None:
        self.cells += other.cells
        self.first = list(dict.fromkeys([*self.first, *other.first]))[:_NAMED]

    def __str__(self) -> str:
        more = len(self.first) == _NAMED < self.cells
        return ", ".join(self.first) + (f" ({self.cells} cells in all)" if more else "")


class Group(msgspec.Struct):
    """The failures with one fingerprint."""

    fingerprint: Fingerprint
    example: Result
    file: str  # the example's program, in the campaign's folder
    seed: int
    programs: Programs = msgspec.field(default_factory=Programs)
    explained_on: list[tuple[str, str]] = []  # the targets and modes where a bug accounts for some
    problem: str = ""  # why one could not be reduced
    fruitless: int = 0  # reductions in a row that gave no new bug
    passed_over: int = 0  # since the last reduction


class Suspect(msgspec.Struct, eq=False):
    """A failure of a generated program that waits to be reduced."""

    fingerprint: Fingerprint
    cell: Result  # with no outcome
    program: str  # the generator's id for it, of which the cell's case may be a variant
    seed: int
    best: dict[str, bytes] = {}  # its files, as far as they have been reduced


class Bug(msgspec.Struct, eq=False):
    title: str
    file: str  # the reduced program, in the bug's own folder
    lines: int
    seed: int
    results: list[Result]  # of the reduced program: where it was reduced, then in the other cells
    likeness: Likeness
    programs: Programs = msgspec.field(default_factory=Programs)
    duplicates: int = 0
    commit: str | None = None  # what the bisection came to, once it has run
    doubt: str = ""  # why the engines' votes leave it open whether the compiler is wrong
    cases: list[str] = []  # all that it explains of an ordinary run's
    validity: str = ""  # what the validity check left unchecked, if anything
    reference_mode: str = ""  # the mode that it differs from, where there is no oracle
    wrong_mode: str = ""  # which of the two the engines vote against, if they agree

    @property
    def folder(self) -> str:
        return os.path.dirname(self.file)

    def absorb(self, other: "Bug") -> None:
        """`other` is a second report of it."""
        self.likeness.absorb(other.likeness)
        self.programs.extend(other.programs)
        self.cases += [case for case in other.cases if case not in self.cases]
        self.duplicates += 1 + other.duplicates
        self.commit = self.commit or other.commit
        tried = {(one.target, one.mode) for one in self.results}
        self.results += [one for one in other.results if (one.target, one.mode) not in tried]


class Unexplained(msgspec.Struct):
    """A failure of an ordinary run that no bug accounts for."""

    result: Result
    reason: str


class State(msgspec.Struct, kw_only=True):
    format: int = FORMAT
    options: Options  # `seed` and `count` are this shard's
    shard: tuple[int, int] | None = None
    reduce: bool = False
    max_mb: int
    seeds_begun: int = 1
    seeds_done: dict[str, int] = {}  # by target, from the first with no gap
    counts: dict[str, int] = {}  # of cells
    known: dict[str, Programs] = {}  # by what they are taken for
    excused: dict[str, Programs] = {}  # mutants, by the cause
    groups: list[Group] = []
    waiting: list[Suspect] = []
    bugs: list[Bug] = []
    unexamined: int = 0  # failures that were neither reduced nor matched with a bug
    stored_bytes: int = 0
    of_run: bool = False  # the failures are those of an ordinary run
    unexplained: list[Unexplained] = []
    campaigns: int = 1  # that have been merged into it


def read_state(
    folder: Path,
    name: str = FILE_NAME,
    remedy: str = "Leave out --resume, or name another folder with --out.",
) -> State | None:
    if not (path := folder / name).exists():
        return None
    try:
        data = without_mark(read_file(path))
        check_version(path, data, "format", FORMAT)
        return msgspec.json.decode(data, type=State)
    except OSError as error:
        raise UsageError(f"{path}: {error.strerror}.", remedy) from None
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise UsageError(f"{path} is not the state of a campaign: {error}.", remedy) from None


def check_no_campaign(out: Path) -> None:
    if (out / FILE_NAME).exists():
        raise UsageError(f"{out} holds a campaign, whose report would be lost.", "Name another --out.")


class CampaignFolder:
    """Hold `lock` to change `state`."""

    def __init__(self, path: Path, state: State, file_name: str = FILE_NAME) -> None:
        self._file = path / file_name
        check_replaceable(self._file)
        self.path, self.state = path, state
        self.lock = threading.RLock()
        self.full = False
        self._numbers: dict[str, Iterator[int]] = defaultdict(lambda: itertools.count(1))
        for name in ("findings", "bugs"):
            subfolder(path, name)
        own = {os.path.dirname(one.file) for one in state.groups} | {bug.folder for bug in state.bugs}
        present = (f"{name}/{one.name}" for name in ("bugs", "findings") for one in path.glob(f"{name}/*/"))
        self.earlier = sorted(set(present) - own, key=lambda name: (len(name), name))  # another campaign's

    def save(self) -> None:
        with self.lock, writing_to(self.path):
            write_own(self._file, msgspec.json.encode(redacted(self.state)) + b"\n")

    def note_known(self, what: str, case_id: str, program: Case | None = None) -> None:
        with self.lock:
            self._keep(self.state.known.setdefault(what, Programs()), what, case_id, program)

    def note_excused(self, cause: str, case_id: str, program: Case) -> None:
        with self.lock:
            self._keep(
                self.state.excused.setdefault(cause, Programs()), f"excused, as {cause}", case_id, program
            )

    def _keep(self, programs: Programs, why: str, case_id: str, program: Case | None) -> None:
        """The programs that are named are kept, in case they have a new bug after all."""
        is_new = case_id not in programs.first
        programs.add(case_id)
        if program and is_new and case_id in programs.first and self.has_room_for(program.source.size):
            subfolder(self.path, "known")
            folder = self.path / self.new_folder("known")
            write_atomically(folder / _WHY, f"{case_id}: {why}\n".encode(errors="replace"))
            write_atomically(folder / Path(program.source.path).name, Path(program.source.origin))

    def new_folder(self, parent: str) -> str:
        """Those of an earlier campaign stay: someone may be at work on them."""
        with self.lock:
            names = (f"{parent}/{number}" for number in self._numbers[parent])
            name = next(name for name in names if not os.path.lexists(self.path / name))
            (self.path / name).mkdir(parents=True)
            return name

    def has_room_for(self, size: int) -> bool:
        """Counts that many bytes as stored, if they fit. Once some do not, the campaign ends."""
        with self.lock:
            self.full |= self.state.stored_bytes + size > self.state.max_mb << 20
            self.state.stored_bytes += 0 if self.full else size
            return not self.full
