"""Turns the traces of a run's builds into the files that each depends on, and follows those files.

A note of a trace is a letter, a stamp, a space and a path:

    R  it read the path, or looked for it        W  it wrote, made or removed it
    K  it looked at the link itself              P  it appended to it
    L  it listed the folder                      T  it changed its times, mode or number of links
    X  it ran the program                        A  it found the path there, after finding it absent

After `?` stands a reason why the trace may lack something, and after `!` one why tracing hindered it.
"""

import os
import threading
from collections import deque
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

import msgspec
import platformdirs

from lanes.build.binary_format import interpreter_of
from lanes.build.file_states import (
    ABSENT,
    FOLDER,
    FOLDER_STAMP,
    LINK,
    LISTING,
    TIME,
    Look,
    is_file,
    look_at,
    shown,
    stamp_of,
)
from lanes.build.local_paths import is_the_users
from lanes.build.places import Places, is_within
from lanes.build.rewritten_files import RewrittenFiles
from lanes.build.store import Store
from lanes.core.files import describe
from lanes.core.inputs import is_same_on_every_machine
from lanes.core.zig import zig_cache

Read = tuple[str, str]  # a name as `Places` gives it, and a state
Group = frozenset[Read]
_SUFFIXES = {"R": "", "X": "", "K": LINK, "L": LISTING}
_WRITTEN = "written "  # before the state in which the build itself left a path
_GO_BY_TIMES = ("/make", "/gmake", "/bmake", "/ninja")
_MOST_INTERPRETERS = 5
_MOST_CORES = 16


class Reads(msgspec.Struct, frozen=True):
    """What one build depends on, beside its case's own files."""

    groups: tuple[Group, ...] = ()  # many builds have the same
    nearby: tuple[Read, ...] = ()  # in and below the folder of its source
    doubt: str = ""  # why they may not be all


ReadsByCase = dict[tuple[str, str], list[Reads]]  # by suite and id


def hindrance(trace: Iterable[str]) -> str:
    """Why the build may have behaved otherwise for being traced, if so."""
    return next((note[2:] for note in trace if note[0] == "!"), "")


class ObservedFiles:
    """Hashes each file once for as long as it stays the same. Any thread may use it.

    The run itself writes to `own_folders`, and no build depends on what is in `unobserved` ones.
    """

    def __init__(
        self, root: Path, store: Store | None, own_folders: Iterable[Path], unobserved: Iterable[Path]
    ) -> None:
        self.places = Places(root)
        self._describe = store.describe if store else describe
        self._unlisted = {str(folder.resolve()) for folder in own_folders}
        self._ignored = [*map(str, unobserved), *_compiler_caches()]
        self._lock = threading.RLock()
        self._looks: dict[str, Look] = {}  # by path
        self._notes: dict[str, tuple[Read, ...]] = {}  # what each note comes to
        self._groups: dict[Group, Group] = {}
        self._cores: deque[Group] = deque(maxlen=_MOST_CORES)
        self._checked: dict[tuple[Group, str], str] = {}
        self._moved: dict[tuple[Group, str], Group] = {}
        self._changed: dict[str, None] = {}
        self._rewritten = RewrittenFiles(store)
        self._used: set[Group] = set()
        self._used_nearby: set[Read] = set()
        self.by_case: ReadsByCase | None = None  # if a client asks

    def take(self, trace: Sequence[str], scratch: str, own_files: Sequence[str]) -> Reads:
        """For a build that has just ended, and had `scratch` to itself. `own_files` begin with its source."""
        with self._lock:
            found: set[Read] = set()
            new_notes = []
            for note in trace:
                known = self._notes.get(note)
                if known is None:
                    new_notes.append(note)
                else:
                    found.update(known)
            doubt = self._take_new(new_notes, scratch, own_files, found)
            if any(note[0] == "X" and note.endswith(_GO_BY_TIMES) for note in trace):
                found.update(self._times(found))
            folder = os.path.dirname(own_files[0]).rstrip("/")
            nearby = [read for read in found if read[0].startswith(f"{folder}/")]
            common = frozenset(found.difference(nearby))
            from_root = f"./{os.path.relpath(folder or '/', self.places.root)}".removesuffix("/.")
            return Reads(
                self._split(common),
                tuple(sorted((from_root + name[len(folder) :], state) for name, state in nearby)),
                doubt,
            )

    def _times(self, reads: Iterable[Read]) -> list[Read]:
        """Those of the user's own files among them."""
        files = ((name, self.places.path_of(name)) for name, state in reads if is_file(state))
        own = [(name, path) for name, path in files if is_the_users(os.path.normpath(path), self.places)]
        return [(name + TIME, self._look(path + TIME, "").state) for name, path in own]

    def _split(self, reads: Group) -> tuple[Group, ...]:
        """Into the toolchain's own files, which are most and which every build has, and the rest."""
        core = max((one for one in self._cores if one <= reads), key=len, default=frozenset())
        if len(core) * 2 < len(reads):
            core = max((one & reads for one in self._cores), key=len, default=core)
            core = core if len(core) * 2 >= len(reads) else reads
            self._cores.append(core)
        return tuple(self.shared(group) for group in (core, reads - core) if group)

    def shared(self, group: Group) -> Group:
        """The one copy of it that is kept."""
        return self._groups.setdefault(group, group)

    def _take_new(self, notes: list[str], scratch: str, own_files: Sequence[str], found: set[Read]) -> str:
        """Adds to `found`, and returns any doubt."""
        doubts = [note[2:] for note in notes if note[0] in "?!"]
        ignored = tuple(f"{folder}/" for folder in (scratch, *self._ignored))
        outside = []
        for note in notes:
            if note[0] in "?!" or f" {scratch}/" in note:
                continue
            stamp, _, path = note[1:].partition(" ")
            plain = os.path.normpath(path)
            is_ignored = f"{plain}/".startswith(ignored) or "/__pycache__" in plain
            if not (is_ignored or (plain in own_files and note[0] in "RT")):
                outside.append((note, stamp, path, plain))
            elif is_ignored and note[0] in _SUFFIXES and stamp != "-" and not is_within(plain, scratch):
                self._notes[note] = ()
        altered = self._take_writes(outside, own_files[0], found)
        for note, stamp, path, plain in outside:
            if note[0] == "A" and plain not in altered and not self._rewritten.has(plain):
                doubts.append(f"another process wrote {shown(self.places.name_of(path))} meanwhile")
            if note[0] not in _SUFFIXES or self._leads_to_a_place(note, plain, scratch):
                continue
            suffix = _SUFFIXES[note[0]]
            is_altered, is_rewritten = plain + suffix in altered, self._rewritten.has(plain + suffix)
            look = self._look(path + suffix, stamp)
            state = self._left_state(plain + suffix, look) if is_altered and is_rewritten else look.state
            interpreters = self._interpreters(path) if note[0] == "X" else []
            reads = ((self.places.name_of(path) + suffix, state), *interpreters)
            found.update(reads)
            if not is_altered and look.stamp != stamp:
                doubts.append(f"{shown(reads[0][0])} changed during the build")
                if is_file(look.state):
                    self._changed[path] = None
            elif not (is_altered or is_rewritten):
                self._notes[note] = reads
        return next(iter(doubts), "")

    def _take_writes(self, notes: list[tuple[str, str, str, str]], source: str, found: set[Read]) -> set[str]:
        """What a build leaves outside its folder must still be there for a hit, since a program may use it.

        Returns the paths whose stamps the build itself has changed.
        """
        read = {plain for note, _, _, plain in notes if note[0] == "R"}
        altered = {plain for note, _, _, plain in notes if note[0] in "WPT"}
        for note, stamp, path, plain in notes:
            if note[0] not in "WP":
                continue
            parent = f"{os.path.dirname(plain)}{LISTING}"
            if parent not in altered:
                altered.add(parent)
                self._note_write(parent, source, is_output=False)
            is_log = note[0] == "P" and plain not in read
            is_temporary = stamp == "-" and not os.path.lexists(path)
            if is_log or is_temporary:
                self._rewritten.expect(plain)
                continue
            self._note_write(plain, source, is_output=True)
            found.add((self.places.name_of(path), self._left_state(plain, self._look(plain, ""))))
        return altered

    def _note_write(self, path: str, source: str, *, is_output: bool) -> None:
        """A folder such as /tmp is listed only if some build has listed it."""
        is_new = not self._rewritten.has(path)
        if is_output or path in self._looks:
            self._rewritten.add(path, source, self._look(path, "").state)
        else:
            self._rewritten.expect(path)
        if is_new and path in self._looks:
            self._checked.clear()

    def _leads_to_a_place(self, note: str, folder: str, scratch: str) -> bool:
        """Such a folder is there wherever the build runs, though under another name."""
        if not note.startswith(f"R{FOLDER_STAMP}"):
            return False
        places = (self.places.root, scratch, *self.places.folders.values(), *self._ignored)
        return any(is_within(place, folder) for place in places)

    def _interpreters(self, program: str) -> list[Read]:
        """The kernel opens these by itself, so no trace has them."""
        reads = []
        with suppress(OSError):
            for _ in range(_MOST_INTERPRETERS):
                interpreter = interpreter_of(program)
                if not interpreter:
                    break
                program = interpreter if interpreter[0] == "/" else f"{self.places.root}/./{interpreter}"
                reads.append((self.places.name_of(program), self._look(program).state))
        return reads

    def _look(self, path: str, stamp: str | None = None) -> Look:
        """It looks again unless the last look had that `stamp`."""
        known = self._looks.get(path)
        if known and (stamp is None or known.stamp == (stamp or stamp_of(path))):
            return known
        look = self._looks[path] = look_at(path, self._describe, self._unlisted)
        if known and known.state != look.state:
            self._checked.clear()
            if is_file(known.state):
                self._changed[path] = None
        return look

    def _left_state(self, path: str, look: Look) -> str:
        return _WRITTEN + (self._rewritten.first_state(path) or look.state)

    def _has_state(self, name: str, state: str) -> bool:
        path = self.places.path_of(name)
        look = self._look(path)
        return state == (self._left_state(path, look) if state.startswith(_WRITTEN) else look.state)

    def state(self, name: str) -> str:
        with self._lock:
            return self._look(self.places.path_of(name)).state

    def difference(self, reads: Reads, built_in: str) -> str:
        """A file that is not as a build found it, if any. `built_in` is that build's project."""
        name = self.changed_in(reads.groups, built_in) or self._nearby_difference(reads, built_in)
        return name and shown(self.places.in_work_tree(name))

    def _nearby_difference(self, reads: Reads, built_in: str) -> str:
        with self._lock:
            return self._first_difference(reads.nearby, built_in)

    def changed_in(self, groups: Iterable[Group], built_in: str) -> str:
        with self._lock:
            for group in groups:
                name = self._checked.get((group, built_in))
                if name is None:
                    name = self._checked[group, built_in] = self._first_difference(sorted(group), built_in)
                if name:
                    return name
            return ""

    def _first_difference(self, reads: Iterable[Read], built_in: str) -> str:
        for name, state in reads:
            names = [name]
            if name[0] == "/" and built_in != self.places.root:
                names = self.places.counterparts(name, built_in, was_absent=state == ABSENT)
            for one in names:
                if not self._has_state(one, state):
                    return one
        return ""

    def moved(self, reads: Reads, built_in: str) -> Reads:
        """The same, with the paths that they have in this checkout."""
        if built_in == self.places.root:
            return reads
        twin = partial(self.places.counterparts, other_root=built_in, was_absent=False)
        for group in reads.groups:
            if (group, built_in) not in self._moved:
                moved = ((twin(name)[0] if name[0] == "/" else name, state) for name, state in group)
                self._moved[group, built_in] = frozenset(moved)
        return Reads(tuple(self._moved[group, built_in] for group in reads.groups), reads.nearby)

    def note_use(self, reads: Reads, suite: str, case: str) -> None:
        """The run has a program that was built from these."""
        with self._lock:
            self._used.update(reads.groups)
            self._used_nearby.update(reads.nearby)
            if self.by_case is not None:
                self.by_case.setdefault((suite, case), []).append(reads)

    def record(self) -> dict[str, str]:
        """For a report: every file that a build read, and all else that one looked for in the work tree."""
        with self._lock:
            reads = self._used_nearby.union(*self._used)
        found = {}
        for name, state in reads:
            is_written = state.startswith(_WRITTEN) or self._rewritten.has(self.places.path_of(name))
            if is_written or state.startswith(FOLDER) or name.endswith(TIME):
                continue
            moved = self.places.in_work_tree(name)
            if moved[0] == "." or is_file(state):
                found[os.fsencode(moved).decode(errors="backslashreplace")] = state
        return dict(sorted(found.items()))

    def changes(self) -> list[str]:
        """Looks at every file again. Returns those that changed after a build had read them."""
        with self._lock:
            for path in list(self._looks):
                self._look(path, "")
            self._rewritten.save()
            # Installing any package rewrites /etc/ld.so.cache. The libraries that a build loads count.
            changed = filter(is_same_on_every_machine, self._changed)
            return [path for path in changed if not self._rewritten.has(path)]


def _compiler_caches() -> list[str]:
    """Their entries are named by inputs that the compiler looks at on every build, so those are enough."""
    go = os.environ.get("GOCACHE") or platformdirs.user_cache_dir("go-build")
    return [zig_cache(), os.path.abspath(go)]
