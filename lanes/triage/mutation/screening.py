"""Runs many probes in one program, to find the few that are worth a mutant of their own.

Nothing is reported from here: a probe that seems to fail is then tested alone, as any mutant is.
"""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from itertools import filterfalse
from typing import NamedTuple

from lanes.core.syntax import Syntax
from lanes.judge.latitude import latitude
from lanes.triage.mutation.excuses import excuse, unspecified
from lanes.triage.mutation.printing_line import Run
from lanes.triage.mutation.probes import Probes
from lanes.triage.mutation.vocabulary import HOLE, Probe, Vocabulary

_NEXT, _FAILED = b"19283", b"19284"  # what a program prints after each probe, and for one that it caught
_MOST_PRINTERS, _MOST_GUARDS = 3, 6
_BATCH, _SMALLEST_BATCH = 200, 8
_MOST_RUNS = 24
_AGREED_PER_DIFFERENCE = 3
_MOST_SUSPECTS = 2  # of one name


class Frame(NamedTuple):
    """How the corpus's language prints a value, and goes on after an error. Each has a HOLE."""

    printer: bytes
    guard: bytes = HOLE

    def printing(self, expression: bytes) -> bytes:
        return self.printer.replace(HOLE, expression)

    def program(self, expressions: Sequence[bytes]) -> bytes:
        guarded = (self.guard.replace(HOLE, self.printing(one)) for one in expressions)
        return b"".join(b"%s\n%s\n" % (one, self.printing(_NEXT)) for one in guarded)


def find_frame(sources: Sequence[Vocabulary], syntax: Syntax, run: Run) -> Frame | None:
    """By experiment, with the corpus's own ways first. None where a statement that prints is no program."""
    counts = sum((source.printers for source in sources), Counter[bytes]())
    printers = [printer for printer, _ in counts.most_common(_MOST_PRINTERS)]
    printers += [one.encode().replace(b"VALUE", HOLE) for one in syntax.printers]
    frame = next((one for one in map(Frame, printers) if _gives(run, one.program([b"7"]), b"7")), None)
    if not frame:
        return None
    handler = frame.printing(_FAILED)
    found = {guard for source in sources for guard in source.guards(handler)}
    # The shortest is the one that catches everything.
    guards = sorted(found, key=lambda guard: (len(b"".join(guard.split())), guard))[:_MOST_GUARDS]
    guards += [one.encode().replace(b"BODY", HOLE).replace(b"HANDLER", handler) for one in syntax.guards]
    guarded = (frame._replace(guard=guard) for guard in guards)
    return next((one for one in guarded if _gives(run, one.program([b"zq_zq(1)"]), _FAILED)), frame)


def _gives(run: Run, program: bytes, value: bytes) -> bool:
    return all(output.split() == [value, _NEXT] for output in run(program))


class _Tried(NamedTuple):
    """What each side printed for a probe. None from a side that it stopped."""

    probe: Probe
    expected: bytes | None
    seen: bytes | None

    @property
    def has_stopped(self) -> bool:
        return self.expected is None or self.seen is None

    @property
    def has_values(self) -> bool:
        return all(side is not None and side.strip() != _FAILED for side in (self.expected, self.seen))

    @property
    def agrees(self) -> bool:
        return self.has_values and self.expected == self.seen

    @property
    def differs(self) -> bool:
        return self.has_stopped or self.expected != self.seen

    @property
    def is_suspect(self) -> bool:
        if self.expected is None or self.seen is None:
            return self.seen is None  # it may have crashed
        if self.expected == self.seen or not self.has_values:
            return False
        return not latitude(self.expected, self.seen, self.probe.text, same_implementation=False)


class Screening:
    """Of one seed. It learns only from its own runs, which keeps the seed repeatable."""

    def __init__(self, frame: Frame, probes: Probes, run: Run, is_over: Callable[[], bool]) -> None:
        self._frame, self._probes, self._run, self._is_over = frame, probes, run, is_over
        self._runs = 0
        # By the name of what a probe tries.
        self._agreed, self._differed, self._suspected = (Counter[bytes]() for _ in range(3))

    def suspects(self) -> Iterator[Probe]:
        probes, size = self._probes, _BATCH
        self._try_corpus()
        while self._runs < _MOST_RUNS and not self._is_over() and (batch := probes.batch(size)):
            runs = self._runs
            tried = list(self._try(batch, _MOST_RUNS))
            size = min(_BATCH, size * 2) if self._runs == runs + 1 else max(_SMALLEST_BATCH, size // 2)
            for one in tried:
                self._count(one)
            for one in tried:
                if probes.wants(one.probe) and (one.has_stopped or (one.is_suspect and self._is_shared(one))):
                    yield from self._blamed(one)

    def _try_corpus(self) -> None:
        """As a failing case is no parent, what differs before any change is not changed."""
        values = list(self._try(_alone(self._probes.candidates), _MOST_RUNS // 3))
        for one in values:
            if one.agrees:
                self._probes.add_value(one.probe.text)
            elif one.has_stopped:
                self._probes.avoid(one.probe.text)
        for one in self._try(self._probes.originals(), _MOST_RUNS * 2 // 3):
            self._count(one)
            if one.differs:
                self._probes.drop(one.probe.name)
        for one in (one for one in values if one.differs):
            self._probes.avoid(one.probe.text)

    def _count(self, tried: _Tried) -> None:
        if tried.agrees:
            self._probes.accept(tried.probe)
            self._agreed[tried.probe.name] += 1
        elif tried.differs and tried.has_values:
            self._differed[tried.probe.name] += 1

    def _is_shared(self, tried: _Tried) -> bool:
        """Where the sides differ about as often as not, each has a convention of its own."""
        return self._agreed[tried.probe.name] >= _AGREED_PER_DIFFERENCE * self._differed[tried.probe.name]

    def _blamed(self, tried: _Tried) -> Iterator[Probe]:
        """A part that differs by itself is the cause. Each thing that uses it would look like a bug."""
        probe = tried.probe
        parts = list(self._try(_alone(self._probes.parts_of(probe)), 2 * _MOST_RUNS))
        if culprit := next((part for part in parts if part.differs), None):
            self._probes.avoid(culprit.probe.text)
            # A call is judged among the probes of its own name.
            is_literal = b"(" not in culprit.probe.text
            if culprit.is_suspect and (is_literal or culprit.has_stopped) and not self._is_excused(culprit):
                yield culprit.probe
            return
        self._suspected[probe.name] += 1
        if self._suspected[probe.name] == _MOST_SUSPECTS:
            self._probes.drop(probe.name)
        if tried.is_suspect and not self._is_excused(tried):
            yield probe

    def _is_excused(self, tried: _Tried) -> bool:
        outputs = tried.expected or b"", tried.seen or b""
        return bool(excuse(self._frame.printing(tried.probe.text) + b"\n", outputs, self._run))

    def _is_left_open(self, tried: _Tried) -> bool:
        """Such a probe may still crash. Its value must not count against the other probes of its name."""
        return tried.differs and bool(unspecified(tried.probe.text, self._probes.syntax))

    def _try(self, batch: Sequence[Probe], most_runs: int) -> Iterator[_Tried]:
        if not batch or self._runs >= most_runs or self._is_over():
            return
        self._runs += 1
        outputs = self._run(self._frame.program([probe.text for probe in batch]))
        expected, seen = (output.replace(b"\r\n", b"\n").split(_NEXT + b"\n")[:-1] for output in outputs)
        done = min(len(expected), len(seen))
        if len(batch) == 1 and not done:
            yield _Tried(batch[0], next(iter(expected), None), next(iter(seen), None))
            return
        yield from filterfalse(self._is_left_open, map(_Tried, batch, expected, seen))
        # The next one stopped it, unless there was a syntax error, or a kill lost some output.
        rest = batch[done:]
        middle = 1 if done else len(rest) // 2
        yield from self._try(rest[:middle], most_runs)
        yield from self._try(rest[middle:], most_runs)


def _alone(values: Sequence[bytes]) -> list[Probe]:
    return [Probe(b"", HOLE, (value,)) for value in values]
