"""Sorts a campaign's failures into known ones and groups of new ones, and saves one example of each."""

import itertools
import os
import threading
from collections import Counter
from pathlib import Path

import msgspec
from msgspec.structs import replace

from lanes.config.schema import listed
from lanes.core.files import write_atomically
from lanes.core.terminal_text import Notify
from lanes.discover.case import Case
from lanes.judge.fingerprint import Fingerprint, parts
from lanes.report.folder import RunFolder
from lanes.report.model import Result
from lanes.report.ownership import subfolder
from lanes.run.expectations import Expectations
from lanes.run.outcome import Outcome
from lanes.run.results import with_outcome


class Group(msgspec.Struct):
    fingerprint: Fingerprint
    example: Result
    file: str  # the example's program, in the run's folder
    seed: int
    programs: dict[str, None]  # the ids of all that failed in this way


class Findings:
    def __init__(self, expectations: Expectations, folder: RunFolder, notify: Notify) -> None:
        self._expectations = expectations
        self._folder = folder
        self._findings = subfolder(folder.path, "findings")
        self._numbers = itertools.count(1)
        self._notify = notify
        self._lock = threading.Lock()
        self._pinned: dict[tuple[str, Fingerprint], str] = {}  # by target: the case that fails in this way
        self.groups: dict[Fingerprint, Group] = {}
        self.known: dict[str, dict[str, None]] = {}  # programs, by what they are taken for
        self.counts: Counter[str] = Counter()  # of cells

    def learn(self, result: Result, outcome: Outcome, emulated: bool) -> None:
        """Takes the fingerprints of a case in the expectations, if it still fails as they say."""
        if outcome.finding and self._expectations.apply(result, emulated).verdict == "xfail":
            for fingerprint in parts(outcome.finding, outcome.trial, outcome.paths, reduced=True):
                if fingerprint.has_clue:
                    self._pinned.setdefault((result.target, fingerprint), result.case)

    def count(self, what: str) -> None:
        with self._lock:
            self.counts[what] += 1

    def sort(self, result: Result, outcome: Outcome, case: Case, seed: int, emulated: bool) -> None:
        """`result` is a failure that the compiler is to blame for."""
        assert outcome.finding
        found = parts(outcome.finding, outcome.trial, outcome.paths, reduced=False)
        new = [fingerprint for fingerprint in found if (result.target, fingerprint) not in self._pinned]
        known = self._expected(result, emulated)
        if not (known or new):
            known = f"like {self._pinned[result.target, found[0]]}"
        with self._lock:
            self.counts["known" if known else "new"] += 1
            if known:
                self.known.setdefault(known, {})[result.case] = None
                return
            if new[0] not in self.groups:
                self.groups[new[0]] = self._save(new[0], result, outcome, case, seed)
            self.groups[new[0]].programs[result.case] = None

    def _expected(self, result: Result, emulated: bool) -> str:
        """The same signature counts whichever case it is pinned for, but not on another target or mode."""
        if self._expectations.apply(result, emulated).verdict == "skipped":
            return "gated on this lane"
        for entry in self._expectations.entries.xfail:
            anywhere = replace(entry, case=(), suite=())
            if result.is_pinned_by(entry) and anywhere.covers(result.cell, emulated):
                return f"the signature of {listed(entry.case)[0]}"
        return ""

    def _save(
        self, fingerprint: Fingerprint, result: Result, outcome: Outcome, case: Case, seed: int
    ) -> Group:
        # The findings of an earlier campaign stay: someone may be at work on them.
        number = next(one for one in self._numbers if not os.path.lexists(self._findings / str(one)))
        file = f"findings/{number}/{Path(case.source.path).name}"
        (self._folder.path / file).parent.mkdir(parents=True)
        write_atomically(self._folder.path / file, Path(case.source.origin))
        self._notify(f"New with seed {seed}: {fingerprint}")
        return Group(fingerprint, with_outcome(result, outcome, self._folder), file, seed, {})
