"""Says what went wrong in a cell, as plain text in which nothing is invisible."""

import re
import shlex
import sys
from collections.abc import Iterator
from pathlib import Path

from lanes.judge.difference import Difference
from lanes.printable import one_line, printable, visible
from lanes.report.model import Evidence, Result, Run, Stream

_WIDTH = 100
_DIFF_LINES = 3
_LOG_LINES = 14


def title(result: Result) -> str:
    return f"{one_line(result.case)} [{one_line(result.mode)}, {one_line(result.target)}]"


def program_name() -> str:
    """The command as the user typed it."""
    name = Path(sys.argv[0]).name
    return {"tasks.py": "./inv", "inv": "inv", "invoke": "inv"}.get(name, "crosslane")


def rerun_command(run: Run, result: Result, program: str = "crosslane") -> str:
    options = run.options
    exact = "".join(
        rf"\x{ord(c):02x}" if c < " " else re.sub(r"[][\\.^$*+?{}|()]", r"\\\g<0>", c) for c in result.case
    )
    words = [program, "lane", result.lane, "--project", run.project, "--target", result.target]
    words += ["--host", options.host] if options.host else []
    words += ["--repeat", str(options.repeat)] if options.repeat > 1 else []
    words += ["--execute"] * options.execute + ["--recorded"] * options.recorded
    for flag, value in (("--seed", options.seed), ("--count", options.count)):
        words += [] if value is None else [flag, str(value)]
    return shlex.join([*words, "--mode", result.mode, "--filter", f"^{exact}$"])


def explanation(result: Result) -> Iterator[str]:
    """The lines under a failure's title."""
    yield from printable(result.reason).splitlines()[:_LOG_LINES]
    evidence = result.evidence or Evidence()
    remarks = {
        "expected": result.expected,
        "recorded by": result.recorded,
        "normalized by": ", ".join(result.normalized),
    }
    yield from (f"{label}: {one_line(text)}" for label, text in remarks.items() if text)
    if evidence.votes:
        yield "votes: " + one_line(
            ", ".join(f"{vote.engine} for {vote.agrees_with}" for vote in evidence.votes)
        )
    if evidence.difference:
        yield from diff_lines(evidence.difference)
    if evidence.log:
        yield from (f"| {line[:200]}" for line in printable(evidence.log).splitlines()[:_LOG_LINES])
        return
    role = "oracle" if result.verdict == "oracle-failed" else "binary"
    side = getattr(evidence, role)
    if side and side.stderr and not (evidence.difference and evidence.difference.stream == "stderr"):
        yield from _stream_lines(f"the {role}'s stderr", side.stderr)


def _stream_lines(name: str, stream: Stream) -> Iterator[str]:
    if stream.head:
        yield f"{name}:"
        lines = printable(stream.head.decode(errors="surrogateescape")).splitlines()
        yield from (f"| {line[:200]}" for line in lines[:_LOG_LINES])


def diff_lines(difference: Difference) -> Iterator[str]:
    """The lines before the first difference, then each side from there: `-` expected, `+` actual."""
    at = difference.offset - difference.start
    line_start = difference.expected.rfind(b"\n", 0, at) + 1
    for line in _lines(difference.expected[:line_start]):
        yield f"  {_clip(line)}"
    start = max(line_start, at - _WIDTH // 2)
    lead = "..." if start > line_start else ""
    ours, theirs = (_lines(data[start:])[:_DIFF_LINES] for data in (difference.expected, difference.actual))
    while len(ours) > 1 and len(theirs) > 1 and ours[-1] == theirs[-1]:
        del ours[-1], theirs[-1]
    for sign, lines in (("-", ours), ("+", theirs)):
        for number, line in enumerate(lines):
            yield f"{sign} {lead if number == 0 else ''}{_clip(line)}"
        if not lines:
            yield f"{sign} (nothing more)"


def _lines(data: bytes) -> list[bytes]:
    return re.findall(rb"[^\n]*\n|[^\n]+", data)


def _clip(line: bytes) -> str:
    return visible(line) if len(line) <= _WIDTH else f"{visible(line[:_WIDTH])}..."
