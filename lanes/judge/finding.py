"""Why a cell does not pass."""

import msgspec
from msgspec.structs import replace

from lanes.core.observation import Observation, Output
from lanes.judge.difference import Difference, first_difference


class Log(msgspec.Struct, frozen=True):
    """A fact that holds temporary names, ids and addresses, which a signature leaves out."""

    output: Output
    dump: bool = False  # it comes from a crash, so any long hexadecimal number is taken for an address
    raw: bool = False  # the suite's `normalize` rules have not been applied to it


Fact = Log | Output | str


class Finding(msgspec.Struct, frozen=True):
    """`facts` are what makes it this failure and no other: the signature is made of them.

    `symptom` is coarser, and stays the same while a program is cut down or another is generated.
    """

    verdict: str
    reason: str
    symptom: str = ""
    facts: tuple[Fact, ...] = ()
    difference: Difference | None = None
    log: str = ""  # what a report shows
    whole_log: bytes = b""  # of a build
    errors: tuple[str, ...] = ()  # of a refusal: every line that a gate must match
    crash: str = ""  # of a build: what shows that the compiler crashed
    former_facts: tuple[Fact, ...] = ()  # what an earlier release signed, where that held more


def with_facts(finding: Finding, seen: Observation | None, build_log: bytes = b"") -> Finding:
    """A finding that names no facts covers all that was seen, so that it cannot stand for another failure."""
    if finding.facts:
        return finding
    said = Log(Output(f"{finding.reason}\n".encode(errors="replace") + build_log), raw=True)
    conduct = (str(seen.ending), seen.stdout, Log(seen.stderr)) if seen else ()
    return replace(finding, facts=(said, *conduct))


def compare(stream: str, expected: Output, actual: Output) -> Finding | None:
    """`diverged`, unless the bytes are the same."""
    difference = first_difference(stream, expected, actual)
    if difference is None:
        return None
    reason = f"{stream} differs at byte {difference.offset}, line {difference.line}"
    if difference.expected.replace(b"\r\n", b"\n")[:600] == difference.actual.replace(b"\r\n", b"\n")[:600]:
        at = difference.offset - difference.start
        if b"\r" in (difference.expected[at : at + 1], difference.actual[at : at + 1]):
            reason += " (CRLF against LF)"
    return Finding("diverged", reason, stream, (stream, expected, actual), difference)
