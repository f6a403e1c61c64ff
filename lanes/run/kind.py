"""What the pipeline asks of every way to test a case."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, ClassVar

from lanes.config.options import Options
from lanes.config.schema import Tool
from lanes.discover.case import BaseSuite, Case

if TYPE_CHECKING:
    from lanes.run.context import CaseContext
    from lanes.run.open_target import OpenTarget
    from lanes.run.outcome import Outcome


class Kind(BaseSuite, ABC):
    output_name: ClassVar[str] = ""  # of the compiler's `{output}`, where that is no program

    @property
    def compiler_table(self) -> str:
        return "compiler"

    def needs_host(self, options: Options) -> bool:
        return True

    def preflight(self, open_target: OpenTarget) -> None:
        """Readies what its cases need on a target, so that what is missing is said once."""

    def prepare(self, case: Case, compiler: Tool) -> Case:
        """The case as it is built and run. Called just before, so it may do more work than discovery."""
        return case

    @abstractmethod
    def execute(self, context: CaseContext, case: Case, mode: str) -> Outcome:
        """Tests one cell. `case` is the prepared one."""


def kind_of(suite: BaseSuite) -> Kind:
    assert isinstance(suite, Kind)
    return suite
