"""The kind `differential`, whose hooks the other kinds override: docs/custom-kinds.md."""

from functools import partial

from msgspec.structs import replace

from lanes.build.failures import compiler_broke
from lanes.core.observation import Observation, Output
from lanes.discover.case import Case
from lanes.discover.command_generator import CommandGenerator
from lanes.discover.generator import Generator
from lanes.judge.finding import Finding
from lanes.run.context import CaseContext
from lanes.run.kind import Kind
from lanes.run.outcome import Outcome


class Suite(Kind):
    checks_stderr = False  # `check` answers for all of it, so a crash message there may be expected

    def execute(self, context: CaseContext, case: Case, mode: str) -> Outcome:
        binary = context.build(context.tools.compiler, mode)
        if failure := binary.program.failure:
            finding = self.check_build(case, failure)
            excused = finding is None or finding.verdict == "skipped"
            return Outcome(failure if excused and compiler_broke(failure) else finding, binary.program)
        context.rules = replace(
            context.rules,
            checks_stderr=self.checks_stderr,
            expected=partial(self.expected_output, case),
        )
        return context.compare(binary, mode, partial(self.check, case))

    def make_generator(self) -> Generator:
        return CommandGenerator(self)

    def check_build(self, case: Case, failure: Finding) -> Finding | None:
        """What it means that the compiler did not build the case. None is a pass."""
        return failure

    def check(self, case: Case, binary: Observation) -> Finding | None:
        """The kind's own test of a run that did not crash or hang."""
        return None

    def expected_output(self, case: Case, binary: Observation) -> dict[str, Output]:
        """By stream, what a run that was cut off is held to where there is no oracle."""
        return {"stdout": Output(), "stderr": Output()}
