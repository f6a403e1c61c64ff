"""The part of a failure's evidence that chance does not change, for runs that were cut off or that vary."""

import re
from collections.abc import Iterable, Sequence
from itertools import zip_longest

from lanes.core.observation import Output
from lanes.judge.difference import first_difference
from lanes.judge.finding import Fact, Log
from lanes.judge.signature import masked

_NUMBER = re.compile(rb"\d+")
_LINES_READ = 1000

Run = tuple[str, Sequence[Fact]]  # the folder that it ran in, and its facts


def before_the_cut(name: str, expected: Output, actual: Output) -> tuple[Fact, ...]:
    """What is wrong with an output that was cut off. None of it is, if it is only short.

    A later cut must give the same facts. So they end with the first line too many, or, if the output
    stops short of the expected end, with its first wrong line.
    """
    difference = first_difference(name, expected, actual)
    if difference is None or difference.offset == actual.size:
        return ()
    wanted = expected.read().split(b"\n")
    *lines, unfinished = actual.read().split(b"\n", len(wanted))
    if len(lines) < difference.line:  # the cut came in the first wrong line
        column = difference.offset - (actual.size - len(unfinished))
        lines.append(unfinished[: column + 1])
    elif len(lines) < len(wanted) - 1:
        del lines[difference.line :]
    pairs = enumerate(zip(wanted, lines, strict=False))
    wrong = (b"%d %s\n" % (number, line) for number, (right, line) in pairs if line != right)
    return name, Log(Output(b"".join(wrong)))


def later_lines(output: Output) -> tuple[Fact, ...]:
    """For a cut-off output with nothing to be compared with: the sorts of line that follow its first.

    Repeats and numbers are left out, so that a loop gives the same facts however far it got.
    """
    whole_lines = output.read().split(b"\n", _LINES_READ)[:-1]
    shapes = list(dict.fromkeys(_NUMBER.sub(b"0", line) for line in whole_lines))
    return (_as_fact(shapes[1:]),) if shapes[1:] else ()


def shared_by_all(runs: Sequence[Run]) -> tuple[Fact, ...]:
    """Of each fact, the lines that every run has. There are none if a run passed."""
    facts = ([_lines(fact, folder) for fact in own] for folder, own in runs)
    shared = (set.intersection(*lines) for lines in zip_longest(*facts, fillvalue=set[bytes]()))
    return tuple(_as_fact(lines) for lines in shared if lines)


def against_an_unstable_oracle(oracle: Sequence[Run], binary: Sequence[Run]) -> tuple[Fact, ...]:
    """The lines that one side always has and the other never, in outputs that come in the same order."""
    facts: list[Fact] = []
    for index in range(len(oracle[0][1])):
        ours, theirs = ([_lines(own[index], folder) for folder, own in side] for side in (oracle, binary))
        lacking = set.intersection(*ours).difference(*theirs)
        # Where the oracle's number varies, the binary's may be the same twice by chance.
        shapes = {_NUMBER.sub(b"0", line) for lines in ours for line in lines}
        surplus = {line for line in set.intersection(*theirs) if _NUMBER.sub(b"0", line) not in shapes}
        if lacking or surplus:
            facts += [_as_fact(lacking), _as_fact(surplus)]
    return tuple(facts)


def _lines(fact: Fact, folder: str) -> set[bytes]:
    if isinstance(fact, str):
        fact = Output(fact.encode(errors="replace"))
    output = fact.output if isinstance(fact, Log) else fact
    return set(b"".join(masked(output, {folder: "{run}"})).splitlines())


def _as_fact(lines: Iterable[bytes]) -> Log:
    return Log(Output(b"\n".join(sorted(lines))))
