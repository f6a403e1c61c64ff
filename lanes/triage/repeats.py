"""Decides how often a revision has to pass before a bisection calls it good."""

from collections.abc import Callable

import msgspec

from lanes.case.outcome import Outcome
from lanes.judge.fingerprint import Fingerprint
from lanes.triage.error_message import fingerprint_with_message

# The accepted chance that a bad revision passes every one of its runs.
_DOUBT = 0.002
# How many failures to see at the bad end, if every run fails and if some pass.
_STEADY_FAILURES, _FLAKY_FAILURES = 6, 12
# Unless --repeat asks for more: the runs that wait for a first failure, and the most for any one revision.
_FIRST_RUNS, _MOST_RUNS = 20, 200
# Two runs of a flaky binary can agree, so that one bug has both verdicts.
_WRONG_OUTPUT = {"flaky", "diverged"}


class Sample(msgspec.Struct, frozen=True):
    """What the runs at the bad end showed. `repeat` is the least number of runs that the user asked for."""

    fingerprints: tuple[Fingerprint, ...]
    failures: int
    runs: int
    repeat: int

    @property
    def is_steady(self) -> bool:
        return self.failures == self.runs and len(self.fingerprints) == 1

    @property
    def passes_to_be_sure(self) -> int:
        """Any rate of failure is taken to be as likely as another before the sample: Laplace's rule."""
        passes, doubt = 0, 1.0
        while doubt > _DOUBT:
            doubt *= (self.runs - self.failures + passes + 1) / (self.runs + passes + 2)
            passes += 1
        return passes

    @property
    def tries(self) -> int:
        """How often a revision is run, unless it fails before."""
        return max(self.repeat, min(self.passes_to_be_sure, _MOST_RUNS))

    @property
    def doubt(self) -> str:
        """Why a revision that passed each try may still be bad, if it may."""
        if self.tries >= self.passes_to_be_sure:
            return ""
        return (
            f"The case failed in only {self.failures} of {self.runs} runs, so a bad revision may pass "
            f"{self.tries} times. Try --repeat {self.passes_to_be_sure}."
        )

    def has(self, found: Fingerprint) -> bool:
        """Whether it is the same failure. Where the runs differed, its wrong values and message may too."""
        if self.is_steady:
            return found in self.fingerprints
        verdicts = ({found.kind[0], seen.kind[0]} for seen in self.fingerprints)
        return any(found.kind == seen.kind for seen in self.fingerprints) or _WRONG_OUTPUT in verdicts


def first_failure(run: Callable[[], Outcome], tries: int) -> Outcome | None:
    outcomes = (run() for _ in range(tries))
    return next((outcome for outcome in outcomes if outcome.finding), None)


def patience(repeat: int) -> int:
    """How many passes show that the bad end is not bad."""
    return max(repeat, _FIRST_RUNS)


def take_sample(run: Callable[[], Outcome], first: Fingerprint, runs: int, repeat: int) -> Sample:
    """Goes on from the `first` failure, which took `runs` runs, until the rate of failure is known."""
    seen = [first]
    while runs < max(repeat, _MOST_RUNS):
        if len(seen) >= (_STEADY_FAILURES if len(seen) == runs else _FLAKY_FAILURES):
            break
        runs += 1
        fingerprint = fingerprint_with_message(run())
        if fingerprint:
            seen.append(fingerprint)
    return Sample(tuple(dict.fromkeys(seen)), len(seen), runs, repeat)
