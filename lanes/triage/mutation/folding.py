"""Writes out the operands of a one-line program, or how they were made would make one bug look like two."""

import re
from collections.abc import Callable, Iterator

from lanes.triage.mutation.printing_line import PrintingLine, Run
from lanes.triage.tokens import tokens

_MOST_PARTS = 30
_PLAIN, _NUMBER = re.compile(rb"[\w .,+-]*"), re.compile(rb"-?\d+(?:\.\d+)?")


def literals_for(value: bytes) -> list[bytes]:
    """The ways to write what a program printed, if it is plain."""
    if not _PLAIN.fullmatch(value):
        return []
    return [value, b'"%s"' % value] if _NUMBER.fullmatch(value) else [b'"%s"' % value]


def folded(program: bytes, run: Run, fails: Callable[[bytes], bool]) -> bytes:
    """A part that fails by itself is the cause. Any other becomes a literal, if that changes no output."""
    outputs = run(program)
    while line := PrintingLine.of(program):
        alone = (line.printing(program[start:end]) for start, end in line.parts()[::-1][:_MOST_PARTS])
        if culprit := next(filter(fails, alone), None):
            return culprit
        simpler = next((one for one in _with_a_literal(line, run) if run(one) == outputs), None)
        if not simpler:
            break
        program = simpler
    return program


def _with_a_literal(line: PrintingLine, run: Run) -> Iterator[bytes]:
    for start, end in line.parts()[:_MOST_PARTS]:
        part = line.text[start:end]
        if len(tokens(part)) == 1 or _NUMBER.fullmatch(part):
            continue
        ours, theirs = run(line.printing(part))
        for literal in literals_for(ours.rstrip(b"\r\n")) if ours and ours == theirs else ():
            if len(tokens(literal)) < len(tokens(part)):
                yield line.text[:start] + literal + line.text[end:]
