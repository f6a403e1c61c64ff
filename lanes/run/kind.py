"""What the pipeline asks of every way to test a case."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, ClassVar, NamedTuple

from lanes.config.options import Options
from lanes.config.schema import Tool
from lanes.discover.case import BaseSuite, Case

if TYPE_CHECKING:
    from lanes.run.context import CaseContext, Execute
    from lanes.run.open_target import OpenTarget
    from lanes.run.outcome import Outcome


class Listing(NamedTuple):
    """The tests that a case turned out to hold. With an `outcome`, the case stays a cell of its own too."""

    tests: list[Case]
    outcome: Outcome | None = None


class Kind(BaseSuite, ABC):
    runs_tests_together: ClassVar[bool] = False  # listing its tests runs them, so one shard has them all
    output_name: ClassVar[str] = ""  # of the compiler's `{output}`, where that is no program

    @property
    def compiler_table(self) -> str:
        return "compiler"

    def needs_host(self, options: Options) -> bool:
        return True

    def runs_a_program(self, case: Case) -> bool:
        """Whether a pass of the case shows that something ran on the target, where there is a host."""
        return True

    def preflight(self, open_target: OpenTarget) -> None:
        """Readies what its cases need on a target, so that what is missing is said once."""

    def prepare(self, case: Case, compiler: Tool) -> Case:
        """The case as it is built and run. Called just before, so it may do more work than discovery."""
        return case

    def list_tests(self, context: CaseContext, case: Case, mode: str, execute: Execute | None) -> Listing:
        """For a kind that `lists_tests`. By default the case's program runs, and `tests` reads its output."""
        outcome = context.outcome(mode, execute)
        if outcome.trial and outcome.trial.binary and not outcome.finding:
            return Listing(list(self.tests(case, outcome.trial.binary)))
        return Listing([], outcome)

    @abstractmethod
    def execute(self, context: CaseContext, case: Case, mode: str) -> Outcome:
        """Tests one cell. `case` is the prepared one."""


def kind_of(suite: BaseSuite) -> Kind:
    assert isinstance(suite, Kind)
    return suite
