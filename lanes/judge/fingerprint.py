"""The way in which a program fails, in terms that survive cutting it down or changing the compiler."""

import re
from collections.abc import Mapping
from itertools import zip_longest

import msgspec

from lanes.judge.difference import Difference
from lanes.judge.finding import Log
from lanes.judge.signature import masked, without_noise
from lanes.core.observation import Output
from lanes.run.executor import Outcome
from lanes.commands.triage.failure import kind_of

_NUMBER = re.compile(r"\b\d+\b")
_TELLING = re.compile(r"error|assert|panic|fatal|exception|unreachable|abort|fault", re.IGNORECASE)
_WORD = re.compile(r"[-+]?[\w.]+|\S")


class Manner(msgspec.Struct, frozen=True):
    """`detail` holds the wrong values of a divergence. `kind` stays when only those change."""

    kind: tuple[str, ...]
    detail: tuple[str, ...] = ()


def manner_of(outcome: Outcome) -> Manner | None:
    """None for a pass."""
    if not (finding := outcome.finding):
        return None
    verdict, symptom, paths = kind_of(finding.verdict), finding.symptom, outcome.paths
    binary = outcome.trial.binary if outcome.trial else None
    if verdict == "diverged" and finding.difference:
        lines = _differing_lines(finding.difference, paths)
        return Manner((verdict, _NUMBER.sub("#", symptom), *_sorts(*lines)), (symptom, *lines))
    if verdict == "diverged":
        said = _headline(binary.stderr, paths) if binary else ""
        return Manner((verdict, _NUMBER.sub("#", symptom), said), (symptom,))
    if verdict == "sanitizer" and binary and binary.sanitizer_report:
        return Manner((verdict, symptom), tuple(frame.split()[0] for frame in binary.sanitizer_report.frames[:1]))
    if verdict == "crashed" and binary:
        return Manner((verdict, symptom, _headline(binary.stderr, paths)))
    said = finding.reason if verdict == "refused" else finding.log
    return Manner((verdict, symptom, _headline(Output(said.encode()), paths)))


def _text(output: Output, paths: Mapping[str, str]) -> str:
    return b"".join(masked(output, paths)).decode(errors="backslashreplace")


def _headline(output: Output, paths: Mapping[str, str]) -> str:
    """The line of a diagnostic that says what went wrong, less positions and the names of temporary files."""
    lines = _text(
        Output(without_noise(Log(output, dump=True), paths).read(0, 1 << 16)), {}
    ).strip().splitlines() or [""]
    line = next(filter(_TELLING.search, lines), lines[-1])
    return _NUMBER.sub("#", re.sub(r"\S*[/\\]\S*", "PATH", line)).strip()


def _differing_lines(difference: Difference, paths: Mapping[str, str]) -> tuple[str, str]:
    start = difference.expected.rfind(b"\n", 0, difference.offset - difference.start) + 1
    expected, actual = (
        _text(Output(b"".join(excerpt[start:].partition(b"\n")[:2])), paths)
        for excerpt in (difference.expected, difference.actual)
    )
    return expected, actual


def _sorts(expected: str, actual: str) -> list[str]:
    """What each side has where they part: a number, other text, or nothing."""
    pairs = zip_longest(_WORD.findall(expected), _WORD.findall(actual), fillvalue="")
    words = next((pair for pair in pairs if pair[0] != pair[1]), ("", ""))
    return ["number" if re.search(r"\d", word) else "text" if word else "nothing" for word in words]
