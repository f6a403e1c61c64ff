"""Says whether a verdict may come from what a launcher does to a program's output."""

from collections.abc import Sequence

import msgspec
from msgspec.structs import replace

from lanes.core.observation import Observation, Output
from lanes.judge.finding import Finding
from lanes.judge.normalize import Rule, normalize
from lanes.judge.trials import HIDDEN_CRASH, Rules, Trial, compares_stderr, end_alike

_ABOUT_OUTPUT = ("diverged", "flaky", "oracle-suspect")
_DROPS_STDERR = (
    "drops a program's stderr, which this case compares. "
    'Make it pass stderr on, or set `stderr = "never"` on the suite.'
)


class Passage(msgspec.Struct, frozen=True):
    """What a probe printed, and what came out of the launcher."""

    sent: Observation
    arrived: Observation

    def delivers(self, stream: str, *places: str) -> bool:
        """Whether each line of `stream` is in one of the streams that came out."""
        arrived = b"".join(getattr(self.arrived, place).read() for place in places)
        return all(line in arrived for line in getattr(self.sent, stream).read().splitlines())

    def change_to(self, stream: str, normalization: Sequence[Rule]) -> str:
        """How `stream` changed, in words. To join stderr to stdout is a change to stderr alone."""
        stdout = self.arrived.stdout.read().replace(self.sent.stderr.read(), b"")
        sides = self.sent, replace(self.arrived, stdout=Output(stdout))
        sent, arrived = (getattr(normalize(side, normalization), stream).read(0, 400) for side in sides)
        if sent == arrived:
            return ""
        return f"{sent.decode(errors='replace')!r} came out as {arrived.decode(errors='replace')!r}"


class Comparison(msgspec.Struct, frozen=True, kw_only=True):
    """How a cell's output was judged."""

    rules: Rules
    trial: Trial | None
    normalization: Sequence[Rule]
    merges_stderr: bool
    oracle_was_launched: bool  # so the launcher did the same to both sides

    @property
    def oracles_stderr(self) -> Output | None:
        """None unless it is compared."""
        oracle = self.trial.oracle if self.trial else None
        return oracle.stderr if oracle and compares_stderr(self.rules, oracle) else None

    @property
    def kind_reads_stderr(self) -> bool:
        return self.merges_stderr or (self.rules.checks_stderr and self.rules.stderr != "never")


def output_loss(passage: Passage, comparison: Comparison, finding: Finding | None) -> str:
    """What the launcher does that could account for the finding, or for a pass. It follows "The launcher"."""
    if finding is None:
        return _hides_a_failure(passage, comparison)
    lacks_stderr = comparison.rules.stderr_pattern and not passage.delivers("stderr", "stderr")
    if lacks_stderr and finding.verdict in ("diverged", "oracle-failed"):
        return "does not keep a program's stderr apart, which @stderr needs. Make it do so, or skip the case."
    if finding.verdict in _ABOUT_OUTPUT and not comparison.oracle_was_launched:
        return _explains_a_difference(passage, comparison, finding)
    return ""


def _hides_a_failure(passage: Passage, comparison: Comparison) -> str:
    needs_stderr = comparison.kind_reads_stderr or comparison.oracles_stderr is not None
    return _DROPS_STDERR if needs_stderr and not passage.delivers("stderr", "stdout", "stderr") else ""


def _explains_a_difference(passage: Passage, comparison: Comparison, finding: Finding) -> str:
    rules, trial = comparison.rules, comparison.trial
    if trial and trial.binary:
        ending = trial.binary.ending
        ended_well = end_alike(rules, trial.oracle.ending, ending) if trial.oracle else rules.declares(ending)
        if not ended_well or HIDDEN_CRASH in finding.symptom:
            return ""
    if comparison.kind_reads_stderr and not passage.delivers("stderr", "stdout", "stderr"):
        return _DROPS_STDERR
    if passage.delivers("stderr", "stdout") and _stderr_may_be_the_difference(comparison, finding):
        return (
            "joins stderr to stdout, and the oracle wrote to stderr, so this difference may be its doing: "
            f"{finding.reason}.\nKeep the two apart, or skip the case, as with `@requires: stderr`."
        )
    for stream in _streams_at_issue(comparison, finding):
        if change := passage.change_to(stream, comparison.normalization):
            return (
                f"alters a program's {stream}, so this difference may be its doing: {finding.reason}. "
                f"From a probe, {change}.\nCorrect it, or undo the change with the suite's `normalize`."
            )
    return ""


def _stderr_may_be_the_difference(comparison: Comparison, finding: Finding) -> bool:
    """For a stderr that is not compared. Its text may differ, as that of a failed assertion does."""
    oracle, binary = (comparison.trial.oracle, comparison.trial.binary) if comparison.trial else (None, None)
    if not (oracle and binary and oracle.stderr.size) or comparison.oracles_stderr is not None:
        return False
    # To join them only adds bytes. If some are missing, the program is wrong.
    printed = iter(binary.stdout.read())
    return finding.symptom == "stdout" and all(byte in printed for byte in oracle.stdout.read())


def _streams_at_issue(comparison: Comparison, finding: Finding) -> list[str]:
    """The one that differs, and those in which some text is expected."""
    rules, binary = comparison.rules, comparison.trial.binary if comparison.trial else None
    expected = dict(rules.expected(binary)) if rules.expected and binary else {}
    if comparison.oracles_stderr is not None:
        expected["stderr"] = comparison.oracles_stderr
    differing = finding.difference.stream if finding.difference else ""
    return [one for one in ("stdout", "stderr") if one == differing or expected.get(one, Output()).size]
