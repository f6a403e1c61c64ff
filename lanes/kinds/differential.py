"""The kind `differential`, whose hooks the other kinds override: docs/custom-kinds.md."""

from functools import partial

from lanes.core.observation import Observation
from lanes.discover.case import Case
from lanes.discover.command_generator import CommandGenerator
from lanes.discover.generator import Generator
from lanes.judge.finding import Finding
from lanes.run.context import CaseContext
from lanes.run.kind import Kind
from lanes.run.outcome import Outcome


class Suite(Kind):
    def execute(self, context: CaseContext, case: Case, mode: str) -> Outcome:
        binary = context.build(context.tools.compiler, mode)
        if failure := binary.program.failure:
            return Outcome(self.check_build(case, failure), binary.program)
        return context.compare(binary, mode, partial(self.check, case))

    def make_generator(self) -> Generator:
        return CommandGenerator(self)

    def check_build(self, case: Case, failure: Finding) -> Finding | None:
        """What it means that the compiler did not build the case. None is a pass."""
        return failure

    def check(self, case: Case, binary: Observation) -> Finding | None:
        """The kind's own test of a run that did not crash or hang."""
        return None
