"""Says which failures of different programs look like one bug.

A signature pins one program's output, and a symptom lumps all wrong output together. A mark lies between.
"""

import re
from collections.abc import Iterator
from difflib import SequenceMatcher
from itertools import zip_longest

import msgspec

from lanes.judge.finding import Finding, Log
from lanes.judge.signature import without_noise
from lanes.judge.trials import Trial
from lanes.core.observation import Output
from lanes.run.executor import Outcome

_READ_BYTES = 1 << 20
_ALIGNED_LINES = 2000
_DATA = re.compile(r'"(?:[^"\\]|\\.)*"|\S*/\S*|(?<![A-Za-z\d])-?(?:0x[\da-fA-F]+|\d[\d.]*(?:e[-+]?\d+)?)')
_LABEL = re.compile(rb"[A-Za-z][\w.-]*")
_TELLING = re.compile(r"assert|panic|fatal|error", re.IGNORECASE)


class Mark(msgspec.Struct, frozen=True):
    """Without a `clue`, the mark says too little to take one failure for another that is known."""

    verdict: str
    symptom: str
    clue: str = ""

    def __str__(self) -> str:
        return ": ".join(filter(None, (self.verdict, self.symptom, self.clue)))


def marks_of(finding: Finding, outcome: Outcome, *, pinned: bool = False) -> list[Mark]:
    """One for each thing that went wrong, so that a known fault early in a program hides no later one.

    A `pinned` case has been cut down, so even its only line has a clue.
    """
    return list(dict.fromkeys(_marks(finding, outcome, pinned))) or [Mark(finding.verdict, finding.symptom)]


def _marks(finding: Finding, outcome: Outcome, pinned: bool) -> Iterator[Mark]:
    verdict, symptom, trial = finding.verdict, finding.symptom, outcome.trial
    if verdict == "refused":
        errors = [line[line.index(symptom) :] for line in finding.log.splitlines() if symptom in line]
        yield Mark(verdict, "", _without_data(next(iter(errors), finding.reason)))
    elif verdict == "build-failed":
        yield Mark(verdict, symptom, _message(Output(finding.log.encode()), outcome))
    if not (trial and trial.binary):
        return
    if verdict == "sanitizer" and (sanitizer_report := trial.binary.sanitizer_report):
        function = next((frame.split()[0] for frame in sanitizer_report.frames), "")
        yield Mark(verdict, symptom, re.sub(r"\d+", "N", function))
    elif verdict == "crashed":
        yield Mark(verdict, symptom, _message(trial.binary.stderr, outcome))
        yield from _wrong_lines(trial, pinned, crashed=True)
    elif verdict in ("diverged", "oracle-suspect"):
        for part in symptom.split("; "):
            lines = list(_wrong_lines(trial, pinned, crashed=False)) if part == "stdout" else []
            yield from lines or [Mark("diverged", part)]


def _wrong_lines(trial: Trial, pinned: bool, *, crashed: bool) -> Iterator[Mark]:
    """A line's clue is its first word, where that tells it from other lines: `checksum` alone does not."""
    if not (trial.oracle and trial.binary):
        return
    ours, theirs = trial.oracle.stdout, trial.binary.stdout
    expected, actual = (output.read(0, _READ_BYTES).split(b"\n") for output in (ours, theirs))
    telling = pinned or len(set(filter(None, map(_label, expected)))) > 1
    if crashed:  # what it never printed is no fault of its own
        expected, actual = expected[: len(actual) - 1], actual[:-1]
    for line in _unlike(expected, actual):
        yield Mark("diverged", "stdout", _label(line) if telling else "")
    if not crashed and ours.size > _READ_BYTES:  # the rest has not been looked at
        yield Mark("diverged", "stdout")


def _unlike(expected: list[bytes], actual: list[bytes]) -> Iterator[bytes]:
    """One missing or surplus line does not make all that follow it wrong."""
    if len(expected) == len(actual) or max(len(expected), len(actual)) > _ALIGNED_LINES:
        yield from (ours or b"" for ours, theirs in zip_longest(expected, actual) if ours != theirs)
        return
    for change, start, end, first, last in SequenceMatcher(None, expected, actual, False).get_opcodes():
        if change != "equal":
            yield from expected[start:end] or actual[first:last]


def _label(line: bytes) -> str:
    """A counter at its end, as in `step_12`, is left out. `log2` keeps its digit."""
    word = _LABEL.match(line)
    return re.sub(r"[-_.]\d+$", "", word[0][:80].decode()) if word else ""


def _message(output: Output, outcome: Outcome) -> str:
    """The line in which a dying program or compiler says why."""
    lines = (
        without_noise(Log(output, dump=True), outcome.paths)
        .read(0, 1 << 16)
        .decode(errors="replace")
        .strip()
        .splitlines()
    )
    return _without_data(next(filter(_TELLING.search, lines), lines[-1] if lines else ""))


def _without_data(line: str) -> str:
    return " ".join(_DATA.sub("_", line[:400]).split())
