"""The check of a reduction for a mutant."""

from functools import cached_property
from pathlib import Path

from lanes.case.context import CaseContext
from lanes.case.outcome import Outcome
from lanes.core.errors import UsageError
from lanes.core.syntax import Syntax
from lanes.kinds.mutants import is_compilers_crash
from lanes.triage.check import Check
from lanes.triage.mutation.excuses import unspecified
from lanes.triage.passes.keyword_blocks import syntax_of


class MutantCheck(Check):
    """The kind asks the oracle itself, and a crash of the compiler needs no valid program."""

    def _judge(self, context: CaseContext, kind: tuple[str, ...]) -> tuple[Outcome, UsageError | None]:
        outcome = context.outcome(self._mode)
        found = self.aim(outcome)
        matters = found and kind in ((), found.kind) and not is_compilers_crash(outcome)
        if not matters:
            return outcome, None
        return outcome, self._drift(context) or self.validity.complaint(context)

    def _drift(self, context: CaseContext) -> UsageError | None:
        """A bug must not be reduced into a program that is then excused."""
        found = unspecified(Path(context.unprepared.source.origin).read_bytes(), self._syntax)
        new = [what for what in found if what not in self._unspecified]
        return (
            UsageError(f"The language leaves open {new[0]}.", "Keep that out of the program.")
            if new
            else None
        )

    @cached_property
    def _syntax(self) -> Syntax:
        return syntax_of(self.case.source.path, self.original, self.case.suite.project.root)

    @cached_property
    def _unspecified(self) -> list[str]:
        return unspecified(self.original, self._syntax)
