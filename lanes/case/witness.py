"""Collects the facts of one cell while its kind tests it."""

from collections.abc import Callable

from msgspec.structs import replace

from lanes.build.toolchain import Program
from lanes.case.outcome import Outcome
from lanes.core.inputs import Inputs
from lanes.core.observation import Observation
from lanes.judge.proof import Facts, Run, decide
from lanes.judge.trials import Rules, Trial, judge


class Witness:
    """`launcher_doubt` says why the target's launcher is not known to run programs, if so."""

    def __init__(self, launcher_doubt: str = "") -> None:
        self.builds: list[Program] = []  # by the compiler under test
        self.saw_reference = False
        self._launcher_doubt = launcher_doubt
        self._runs: list[Run] = []
        self._objections: list[Outcome] = []
        self._evidence: list[Outcome] = []  # of each finding above

    def saw_run(self, program: Program, seen: Observation, rules: Rules, *, compared: bool) -> None:
        """`compared` is false for a run that still needs the oracle's."""
        unfinished = None
        if seen.sanitizer_report or not rules.declares(seen.ending):
            unfinished, trial = judge(replace(rules, check=None), [Trial("", None, seen)])
            self._evidence.append(Outcome(unfinished, program, None, trial, 1))
        # A launcher that reports a program's fault has run that program.
        known_to_have_run = program.toolchain.tool.native or seen.ending.kind == "exception"
        self._runs.append(Run("" if known_to_have_run else self._launcher_doubt, unfinished, compared))

    def saw_harness_test(self, test: Run) -> None:
        self._runs.append(replace(test, off_target=test.off_target or self._launcher_doubt))

    def saw_failure(self, outcome: Outcome) -> None:
        self._objections.append(outcome)

    def conclude(self, outcome: Outcome, inputs: Inputs, read_the_case: Callable[[Program], bool]) -> Outcome:
        """The kind's outcome with the facts, or the outcome of what they hold against it."""
        runs = [replace(run, compared=True) for run in self._runs] if self.saw_reference else self._runs
        rests_on_build = not (runs or outcome.finding)
        facts = Facts(
            inputs=inputs,
            runs=tuple(runs),
            compiler_read_case=rests_on_build and any(map(read_the_case, self.builds)),
            objections=tuple(one.finding for one in self._objections if one.finding),
        )
        finding = decide(outcome.finding, facts)
        if finding is not outcome.finding:
            seen = (*self._objections, *self._evidence)
            outcome = next((one for one in seen if one.finding is finding), outcome)
        return replace(outcome, finding=finding, facts=facts)
