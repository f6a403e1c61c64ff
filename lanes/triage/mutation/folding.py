"""Brings a reduced mutant down to the one operation that fails, with its operands as short literals.

A reduction holds to one wrong value, and what it keeps for that would make one bug look like two.
"""

import re
from collections.abc import Callable, Iterator
from itertools import islice

from lanes.triage.mutation.literals import characters
from lanes.triage.mutation.printing_line import PrintingLine, Run
from lanes.triage.passes.edits import halves
from lanes.triage.tokens import Token, tokens

Fails = Callable[[bytes], bool]

_MOST_PARTS, _MOST_LINES, _MOST_STRINGS, _MOST_CUTS = 30, 10, 4, 24
_PLAIN, _NUMBER = re.compile(rb"[\w .,+-]*"), re.compile(rb"-?\d+(?:\.\d+)?(?:e[-+]?\d+)?")


def folded(program: bytes, run: Run, fails: Fails) -> bytes:
    """A part that fails by itself is the cause. Any other becomes a literal, if that changes no output."""
    program = next(filter(fails, lines_alone(program)), program)
    while line := PrintingLine.of(program):
        outputs = run(program)
        simpler = (
            next(filter(fails, _parts_alone(line)), None)
            or next((one for one in _with_a_literal(line, run) if run(one) == outputs), None)
            or next(filter(fails, _with_a_shorter_string(line)), None)
        )
        if not simpler:
            break
        program = simpler
    return program


def lines_alone(program: bytes) -> list[bytes]:
    """Those that may print something, if there are several."""
    lines = (line.strip() + b"\n" for line in program.splitlines()[-_MOST_LINES:])
    return [] if PrintingLine.of(program) else list(filter(PrintingLine.of, lines))


def _parts_alone(line: PrintingLine) -> Iterator[bytes]:
    """Also the numbers that its strings spell, since a library reads those as the parser does."""
    spelled = (string.text[1:-1] for string in _strings(line))
    parts = (line.text[start:end] for start, end in line.parts()[::-1][:_MOST_PARTS])
    return map(line.printing, [*filter(_NUMBER.fullmatch, spelled), *parts])


def _with_a_literal(line: PrintingLine, run: Run) -> Iterator[bytes]:
    for start, end in line.parts()[:_MOST_PARTS]:
        part = line.text[start:end]
        if len(tokens(part)) == 1 or _NUMBER.fullmatch(part):
            continue
        ours, theirs = run(line.printing(part))
        value = ours.rstrip(b"\r\n")
        if ours and ours == theirs and _PLAIN.fullmatch(value):
            for literal in (value, b'"%s"' % value) if _NUMBER.fullmatch(value) else (b'"%s"' % value,):
                if len(tokens(literal)) < len(tokens(part)):
                    yield line.text[:start] + literal + line.text[end:]


def _with_a_shorter_string(line: PrintingLine) -> Iterator[bytes]:
    """Never an empty one, which often has a bug of its own."""
    for string in _strings(line):
        quote = string.text[:1]
        own = characters(string.text, quote)
        cuts = islice(halves(range(len(own))), 1, _MOST_CUTS)
        rests = [own[: cut[0]] + own[cut[-1] + 1 :] for cut in cuts]
        if any(one.isdigit() and one[1:] for one in own):
            rests.append([b"1" if one.isdigit() else one for one in own])
        for rest in rests:
            yield line.text[: string.start] + quote + b"".join(rest) + quote + line.text[string.end :]


def _strings(line: PrintingLine) -> list[Token]:
    return [one for one in line.inside if one.kind == "string" and one.text[:1] in b"'\""][:_MOST_STRINGS]
