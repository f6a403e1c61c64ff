"""Takes a suite's place while its cases are mutated, and says what counts as a failure of a mutant.

A case's own expectations do not hold for its mutants. They are compared with the oracle, or without one, with
the compiler's first mode. docs/guides/fuzzing.md has the rules.
"""

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from msgspec.structs import replace

from lanes.build.failures import compiler_broke
from lanes.case.context import CaseContext
from lanes.case.outcome import Outcome
from lanes.config.project import Role
from lanes.config.schema import Tool
from lanes.core.observation import Observation
from lanes.core.targets import Target
from lanes.core.verdicts import ORACLE_FAULTS
from lanes.discover.case import BaseSuite, Case
from lanes.discover.neighbours import with_neighbours
from lanes.discover.staging import restage
from lanes.judge import latitude
from lanes.judge.crashes import fatal_sign
from lanes.judge.finding import Finding, Log
from lanes.judge.trials import Trial, judge
from lanes.kinds.base import Suite
from lanes.kinds.own_errors import is_own_error
from lanes.kinds.second_opinions import SecondOpinions

# The symptoms of a mutant that is skipped.
INVALID, EXCUSED, UNCOMPARED = "invalid", "excused", "uncompared"
# The kinds whose cases are whole programs that run once.
MUTABLE_KINDS = ("differential", "assertion", "golden", "inline", "message", "benchmark")
_MUTANT = re.compile(r"#mutant-\d+-\d+\Z")
_OUTPUT_LIMIT_MB = 1


def can_be_mutated(suite: BaseSuite) -> bool:
    return suite.settings.kind in MUTABLE_KINDS and not suite.settings.generator


def is_mutant(case_id: str) -> bool:
    return bool(_MUTANT.search(case_id))


def mutant_id(parent: str, seed: int, number: int) -> str:
    return f"{parent}#mutant-{seed}-{number}"


def parent_id(case_id: str) -> str:
    return _MUTANT.sub("", case_id)


def make_mutant(parent: Case, case_id: str, text: bytes) -> Case:
    """A private copy at the parent's path, with its directives and the files that it reads."""
    directives = replace(parent.directives, stderr=None)
    case = replace(with_neighbours(parent), id=case_id, directives=directives, expected=None)
    return restage(case, {parent.source.path: text}, private=True)


def is_compilers_crash(outcome: Outcome) -> bool:
    """Whether it is a failure even if the program is invalid."""
    finding = outcome.finding
    if not (finding and outcome.binary):
        return False
    if finding.verdict == "build-failed":
        return compiler_broke(finding)
    return finding.verdict in ("crashed", "sanitizer") and outcome.binary.toolchain.tool.interprets


class Mutants(Suite):
    """Its cases are those of `corpus`. One that is no mutant passes only if it may be a parent."""

    def __init__(self, corpus: Suite, lane: str) -> None:
        own = corpus.settings
        settings = replace(
            own,
            output_limit_mb=min(own.output_limit_mb, _OUTPUT_LIMIT_MB),
            stderr=own.stderr if own.stderr == "always" else "never",  # it has warnings and messages
            recorded="never",
        )
        super().__init__(corpus.name, settings, corpus.project)
        self.corpus = corpus
        self._oracle = corpus.project.tool("oracle", lane, corpus.name)
        compiler = corpus.tool("compiler", lane)
        self.reference_mode = compiler.mode_names[0] if compiler and not self._oracle else ""
        if compiler and self.reference_mode:
            self._oracle = replace(compiler, modes=dict(list(compiler.modes.items())[:1]), prepare=())
        self._opinions = SecondOpinions()

    def tool(self, role: Role, lane: str) -> Tool | None:
        return self._oracle if role == "oracle" else self.corpus.tool(role, lane)

    def variants(self, case: Case) -> Iterable[Case]:
        for one in self.corpus.variants(case):
            flags = one.directives.compiler if self.reference_mode else one.directives.oracle
            yield replace(one, directives=replace(one.directives, oracle=flags))

    def for_target(self, case: Case, target: Target) -> Case:
        if not is_mutant(case.id):
            return self.corpus.for_target(case, target)
        if not self.reference_mode:
            return replace(case, any_exit=self.corpus.for_target(case, target).any_exit)
        # One implementation has to fail alike in every mode.
        declares_signal = isinstance(case.directives.exit, str)
        directives = case.directives if declares_signal else replace(case.directives, exit=None)
        return replace(case, directives=directives, any_exit=True)

    def prepare(self, case: Case, compiler: Tool) -> Case:
        return self.corpus.prepare(case, compiler)

    def check(self, case: Case, binary: Observation) -> Finding | None:
        return None if is_mutant(case.id) else self.corpus.check(case, binary)

    def execute(self, context: CaseContext, case: Case, mode: str) -> Outcome:
        tools = context.tools
        context.tools = replace(tools, engines_vote=False)
        try:
            if is_mutant(case.id):
                outcome = self._test(context, mode)
            elif mode == self.reference_mode:
                with _without_oracle(context):
                    outcome = super().execute(context, case, mode)
                outcome = outcome if outcome.finding else _skipped(outcome, UNCOMPARED, "it passes")
            else:
                outcome = super().execute(context, case, mode)
        finally:
            context.tools = tools
        finding = outcome.finding
        if self.reference_mode and finding and finding.verdict == "diverged" and is_mutant(case.id):
            reason = (
                f"{finding.reason}; the oracle is the mode '{self.reference_mode}', and either may be wrong"
            )
            outcome = replace(outcome, finding=replace(finding, reason=reason))
        if finding and finding.verdict != "skipped" and is_mutant(case.id):
            return replace(outcome, fields=outcome.fields | {"mutant": _text(context.unprepared)})
        return outcome

    def outputs(self, context: CaseContext, mode: str) -> tuple[bytes, bytes]:
        """What the reference and the compiler's side print in one run each, however they end."""
        trial = context.reference(mode).trial
        binary = self.build_binary(context, mode)
        runs = (trial.oracle if trial else None, None if binary.program.failure else context.run_once(binary))
        expected, seen = (run.stdout.read() if run else b"" for run in runs)
        return expected, seen

    def _test(self, context: CaseContext, mode: str) -> Outcome:
        if mode == self.reference_mode:
            crash = self._look_for_crash(context, mode, runs=True)
            return (
                crash
                if crash.finding
                else _skipped(crash, UNCOMPARED, "the other modes are compared with this one")
            )
        reference = context.reference(mode)
        expected = reference.trial.oracle if reference.trial else None
        if reference.finding or not expected:
            return self._test_invalid(context, mode, reference, expected)
        binary = self.build_binary(context, mode)
        if binary.program.failure:
            return Outcome(binary.program.failure, binary.program)
        # Most mutants pass, and need no more than this one run of each side.
        trial = Trial("", expected, context.run(binary))
        first = Outcome(judge(context.rules, [trial])[0], binary.program, reference.oracle, trial, 1)
        first = self._excused(context, mode, first) or self._with_votes(context, first, mode)
        if not first.finding or first.finding.verdict in ("skipped", "timeout"):
            return first
        again = context.compare(binary, mode)
        if not again.finding or again.finding.verdict in ORACLE_FAULTS:
            return _skipped(first, INVALID, "what it does depends on chance")
        if again.finding.verdict == "flaky" and first.finding.verdict == "diverged" and _ends_in_order(trial):
            return _skipped(first, EXCUSED, "it prints or checks what changes from run to run")
        return self._excused(context, mode, again) or replace(again, votes=first.votes)

    def _test_invalid(
        self, context: CaseContext, mode: str, reference: Outcome, seen: Observation | None
    ) -> Outcome:
        """What loops, floods or kills itself under the oracle would only do so again."""
        if not (self.reference_mode and seen) and (seen is None or seen.ending.kind == "exit"):
            crash = self._look_for_crash(context, mode, runs=context.tools.compiler.tool.interprets)
            if is_compilers_crash(crash):
                return crash
        return _skipped(reference, INVALID, reference.finding.reason if reference.finding else "")

    def _look_for_crash(self, context: CaseContext, mode: str, *, runs: bool) -> Outcome:
        binary = self.build_binary(context, mode)
        failure = binary.program.failure
        if failure and not compiler_broke(failure):
            return _skipped(Outcome(None, binary.program), INVALID, failure.reason)
        if failure or not runs:
            return Outcome(failure, binary.program)
        with _without_oracle(context):
            context.rules = replace(context.rules, exit=None, checks_stderr=True)
            outcome = context.compare(binary, mode)
        seen = outcome.trial.binary if outcome.trial else None
        outcome = _as_crash(context, outcome) or outcome
        if not (outcome.finding and seen):
            return outcome
        # A compiled program's own assertions need not hold any more.
        is_own_doing = (
            latitude.failed_assertion(seen, _text(context.case))
            and not binary.program.toolchain.tool.interprets
        )
        is_crash = outcome.finding.verdict in ("crashed", "sanitizer")
        if is_crash and not (is_own_doing or latitude.ran_out_of_memory(seen)):
            return outcome
        return _skipped(outcome, INVALID, outcome.finding.reason)

    def _excused(self, context: CaseContext, mode: str, outcome: Outcome) -> Outcome | None:
        """The outcome of a difference for which the compiler need not be to blame."""
        finding, trial = outcome.finding, outcome.trial
        if not (finding and trial and trial.oracle and trial.binary) or finding.verdict == "sanitizer":
            return None
        if latitude.ran_out_of_memory(trial.binary) or trial.binary.ending.kind == "output-limit":
            return _skipped(outcome, EXCUSED, "it reached a limit")
        if finding.verdict not in ("diverged", "flaky"):
            return None
        if crash := _as_crash(context, outcome):
            return crash
        cause = self._latitude(context, mode, trial.oracle, trial.binary)
        return _skipped(outcome, EXCUSED, f"the difference is in {cause}") if cause else None

    def _latitude(self, context: CaseContext, mode: str, expected: Observation, seen: Observation) -> str:
        if not self.reference_mode:
            if latitude.reports_error(expected) and seen.ending != expected.ending:
                return "how an invalid program ends"
            if latitude.reports_error(seen) and not (
                latitude.failed_assertion(seen, _text(context.case)) or is_own_error(context, mode, seen)
            ):
                return "an error on the compiler's side alone, as of a missing feature"
        if expected.stdout == seen.stdout or (seen.ending != expected.ending and seen.stderr.size):
            return ""
        return latitude.latitude(
            expected.stdout.read(),
            seen.stdout.read(),
            _text(context.case),
            same_implementation=bool(self.reference_mode),
        )

    def _with_votes(self, context: CaseContext, outcome: Outcome, mode: str) -> Outcome:
        """A difference is excused unless each engine that has a say does as the oracle."""
        finding, trial = outcome.finding, outcome.trial
        if self.reference_mode or not (finding and trial and trial.oracle and trial.binary):
            return outcome
        if finding.verdict not in ("diverged", "timeout"):
            return outcome
        votes, dissenter = self._opinions.ask(
            context, mode, parent_id(context.case.id), trial.oracle, trial.binary
        )
        if dissenter:
            return _skipped(outcome, EXCUSED, f"the engine '{dissenter}' does not confirm the oracle")
        return replace(outcome, votes=votes)


def _ends_in_order(trial: Trial) -> bool:
    """As the oracle does, or with an error that it reports."""
    oracle, binary = trial.oracle, trial.binary
    return bool(oracle and binary and (oracle.ending == binary.ending or latitude.reports_error(binary)))


@contextmanager
def _without_oracle(context: CaseContext) -> Iterator[None]:
    tools, rules = context.tools, context.rules
    context.tools = replace(tools, oracle=None)
    try:
        yield
    finally:
        context.tools, context.rules = tools, rules


def _as_crash(context: CaseContext, outcome: Outcome) -> Outcome | None:
    """For a runtime that says that it broke, and then exits."""
    trial = outcome.trial
    if not (trial and trial.binary and trial.binary.ending.kind == "exit") or trial.binary.sanitizer_report:
        return None
    if trial.oracle and fatal_sign(trial.oracle.stderr.read(), context.rules.crash):
        return None
    sign = fatal_sign(trial.binary.stderr.read(), context.rules.crash)
    if not sign:
        return None
    symptom, facts = "crash in stderr", (Log(trial.binary.stderr, dump=True),)
    return replace(
        outcome, finding=Finding("crashed", f"the binary's stderr shows a crash: {sign}", symptom, facts)
    )


def _skipped(outcome: Outcome, symptom: str, reason: str) -> Outcome:
    return replace(outcome, finding=Finding("skipped", reason, symptom))


def _text(case: Case) -> bytes:
    return Path(case.source.origin).read_bytes()
