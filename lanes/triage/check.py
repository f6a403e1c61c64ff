"""Tries another source in a case's place, and says whether it is a proper program and how it fails."""

import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from msgspec.structs import replace

from lanes.case.context import CaseContext
from lanes.case.outcome import Outcome
from lanes.core.errors import UsageError
from lanes.core.saved_text import without_mark
from lanes.discover.case import Case
from lanes.discover.directives import NONE, read_directives
from lanes.discover.neighbours import with_neighbours
from lanes.discover.staging import discard
from lanes.judge.finding import Finding
from lanes.judge.fingerprint import Fingerprint
from lanes.target.confinement import ConfinedBuildError
from lanes.target.open_target import OpenTarget
from lanes.triage.case_files import reducible_files, staged
from lanes.triage.error_message import gives_message
from lanes.triage.passes.files import Files
from lanes.triage.validity import validity_check

# Which failure of an outcome a reduction keeps.
Aim = Callable[[Outcome], Fingerprint | None]

_COMMENTS = re.compile(rb"(?:\s*(?:/\*.*?\*/|(?://|#(?![a-zA-Z])|--|;|%)[^\n]*))*\s*", re.DOTALL)
_STRAYS = Finding("skipped", "it tries to write where the case did not", "confined")


T = TypeVar("T")


def leading_comments(text: bytes) -> int:
    """Where the comments at the top end."""
    match = _COMMENTS.match(text)
    return match.end() if match else 0


class Check:
    """Any number of threads may use it."""

    def __init__(self, open_target: OpenTarget, case: Case, mode: str, aim: Aim) -> None:
        self._open_target = open_target
        self._mode, self.aim = mode, aim
        self.validity = validity_check(open_target, case)
        self.case = with_neighbours(case)
        self.original = Path(case.source.origin).read_bytes()
        self.originals = reducible_files(self.case)
        self.files = self.originals  # what stands beside a main source that is examined alone
        self.deadline: float | None = None  # for each run of a candidate, in place of the case's own
        self.cpu_limit = 0.0  # holds together with `deadline`
        self._refused_to_original: set[str] | None = None  # the folders in which confinement stops the case
        self.message: str | None = None  # the binary's error message, where a candidate has to keep it
        self._head = self._fixed_part(self.original)

    @property
    def can_tell_broken_tests(self) -> bool:
        """Whether something shows that wrong output from a candidate is still the compiler's fault."""
        return (
            self.validity.is_own or self._open_target.toolchains.of_suite[self.case.suite].oracle is not None
        )

    @property
    def has_validity_check(self) -> bool:
        """Whether a candidate's wrong values may change. A shipped check cannot tell a broken test."""
        return self.validity.is_thorough and self.can_tell_broken_tests

    def keeps_lines_whole(self, verdict: str) -> bool:
        """Whether an edit within a line could make a broken test, with nothing to notice that.

        A compiler must not crash on a broken program either.
        """
        return not self.can_tell_broken_tests and verdict != "build-failed"

    @property
    def caveat(self) -> str:
        """What the user should know about the result."""
        return ""

    def wanted(self, outcome: Outcome) -> Fingerprint | None:
        """The fingerprint to keep, given what came of the case itself."""
        return self.aim(outcome)

    def repair(self, content: bytes) -> bytes:
        """Puts right what a cut has made stale."""
        return content

    def _fixed_part(self, content: bytes) -> object:
        """The directives. A kind that has none may read anything in the comments at the top."""
        suite, name = self.case.suite, self.case.id
        foreign = suite.foreign_directives.read(content, name, NONE) if suite.foreign_directives else None
        if suite.reads_directives:
            return read_directives(content, self._open_target.project.settings.directives, name), foreign
        content = without_mark(content)
        return content[: leading_comments(content)].strip(), foreign

    def admits(self, content: bytes) -> bool:
        """Whether it has the case's directives, and something after them. This builds nothing."""
        body = without_mark(content)
        try:
            return leading_comments(body) < len(body) and self._fixed_part(content) == self._head
        except UsageError:  # the cut made a faulty directive of a comment further down
            return False

    def fingerprint(self, files: Files, kind: tuple[str, ...]) -> Fingerprint | None:
        """None unless it is a proper program whose failure is of that kind, and has the same message."""
        outcome, complaint = self.examine(files, kind)
        fingerprint = self.aim(outcome)
        if complaint or not fingerprint or fingerprint.kind != kind:
            return None
        is_same_bug = self.message is None or gives_message(outcome, self.message)
        return replace(fingerprint, message=self.message) if is_same_bug else None

    def staged(self, files: Files) -> Case:
        """A private copy of the case with these files, and without those that a reduction has dropped."""
        return staged(self.case, files, self.originals.keys() - files.keys())

    def ask(self, content: bytes, question: Callable[[CaseContext, str], T]) -> T:
        """Calls `question` with the context and the mode of a case that has this main source."""
        case = self.staged(self.files | {self.case.source.path: content})
        try:
            with CaseContext.open(self._open_target, case) as context:
                return question(context, self._mode)
        finally:
            discard(case)

    def examine(
        self, content: bytes | Files, kind: tuple[str, ...] = ()
    ) -> tuple[Outcome, UsageError | None]:
        """What comes of it, and what the validity check has against it, which is asked only if it matters."""
        files = self.files | {self.case.source.path: content} if isinstance(content, bytes) else content
        case, is_original = self.staged(files), files == self.originals
        if self.deadline:
            directives = replace(case.directives, timeout=self.deadline)
            case = replace(case, directives=directives, cpu_limit=self.cpu_limit)
        try:
            with CaseContext.open(self._open_target, case) as context:
                try:
                    outcome, complaint = self._judge(context, kind)
                except ConfinedBuildError:
                    if is_original:
                        raise
                    return Outcome(_STRAYS), None
        finally:
            discard(case)
        refused = {os.path.dirname(path) for path in context.refused}
        if is_original:
            self._refused_to_original = refused
        elif refused and self._refused_to_original is None:
            self.examine(self.originals)
        # Whoever runs the result by hand has no confinement, so it must reach for no more than the case did.
        return (
            (Outcome(_STRAYS), None)
            if refused - (self._refused_to_original or set())
            else (outcome, complaint)
        )

    def _judge(self, context: CaseContext, kind: tuple[str, ...]) -> tuple[Outcome, UsageError | None]:
        outcome = self._outcome(context)
        found = self.aim(outcome)
        matters = found and kind in ((), found.kind)
        return outcome, self.validity.complaint(context) if matters else None

    def _outcome(self, context: CaseContext) -> Outcome:
        # The oracle goes first: it shows that the program is valid, and saves most builds.
        reference = context.reference(self._mode) if context.tools.oracle else None
        if reference and reference.finding:
            return Outcome(context.with_refusals(reference))
        return context.outcome(self._mode)
