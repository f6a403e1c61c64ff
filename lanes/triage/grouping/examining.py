"""Experiments on a program as a reduction has left it, which show what kind of bug it has."""

import re
from collections.abc import Callable, Iterator, Mapping
from itertools import islice

from lanes.case.outcome import Outcome
from lanes.core.verdicts import NOT_THE_COMPILERS
from lanes.judge.fingerprint import Fingerprint
from lanes.kinds.mutants import EXCUSED, is_mutant
from lanes.triage.error_message import error_message
from lanes.triage.grouping.parts import output_change, surrounding_edit, wrong_words
from lanes.triage.grouping.traits import (
    NUMBER,
    ODD_SPACE,
    StillFails,
    Traits,
    find_inputs,
    find_marks,
    general_message,
    needs_odd_space,
    numbers_read_as_text,
    possible_marks,
    prints_only_a_number,
    shares_in,
    spelled,
    with_lists_as_text,
)
from lanes.triage.mutation.folding import folded
from lanes.triage.passes.keyword_blocks import syntax_of
from lanes.triage.reduction import Files, Reduction
from lanes.triage.tokens import tokens
from lanes.triage.trigger import Trigger

_PLACES = re.compile(r"^(?:\S*_:? )+|(?<=: )_ ")  # what a message has left of a program's name and line
_MOST_BRACKETS = 12
_TITLE_WORDS, _TITLE_WIDTH = 3, 40


class Examiner:
    """For a reduction that is established. `check_stop` raises when the work has to end."""

    def __init__(self, reduction: Reduction, check_stop: Callable[[], None]) -> None:
        self._reduction, self.check, self._check_stop = reduction, reduction.check, check_stop
        self._path = self.check.case.source.path
        self.text = reduction.best[self._path]
        self.syntax = syntax_of(self._path, self.text, self.check.case.suite.project.root)

    @property
    def is_wrong_output(self) -> bool:
        return self._reduction.fingerprint.kind[:2] == ("diverged", "stdout")

    def examine(self, text: bytes) -> tuple[Outcome, Fingerprint | None]:
        """The fingerprint is that of the part at which the reduction aims, if it is a proper program."""
        outcome, complaint = self.check.examine(text)
        found = self.check.aim(outcome)
        self._check_stop()
        return outcome, None if complaint else found

    def outcome(self) -> Outcome:
        return self.examine(self.text)[0]

    def passes(self, text: bytes) -> bool | None:
        """None where it is no proper program, or fails in quite another way."""
        outcome, found = self.examine(text)
        if not outcome.finding:
            return True
        return False if found and found.kind[0] == self._reduction.fingerprint.kind[0] else None

    def is_rid_of_it(self, text: bytes) -> bool:
        """Whether it is a proper program without this part of the failure. It may have another."""
        outcome = self.examine(text)[0]
        finding = outcome.finding
        is_proper = not finding or finding.verdict not in NOT_THE_COMPILERS or finding.symptom == EXCUSED
        return is_proper and not self.check.aim(outcome)

    def with_value_written_out(self) -> Files | None:
        """If `f(4.0)` fails as `f(2 ^ 2)` does, the fault lies in showing the value."""
        wanted = self._reduction.fingerprint
        if not self.is_wrong_output or self.check.keeps_lines_whole("diverged"):
            return None
        words = wrong_words(self.outcome())
        value = words[0].encode() if words else b""
        for start, end in islice(_bracketed(self.text), _MOST_BRACKETS):
            text = self.text[:start] + value + self.text[end:]
            if value and len(tokens(text)) < len(tokens(self.text)):
                outcome, found = self.examine(text)
                if found and found.kind == wanted.kind and wrong_words(outcome) == words:
                    return self._reduction.best | {self._path: text}
        return None

    def with_operands_folded(self) -> Files | None:
        """For a mutant. A person's case is held to its own wrong value."""
        if not self.is_wrong_output:
            return None
        text = folded(self.text, self.run, lambda one: self.passes(one) is False)
        return None if text == self.text else self._reduction.best | {self._path: text}

    def run(self, text: bytes) -> tuple[bytes, bytes]:
        return outputs_of(self.examine(text)[0])

    def _message(self, outcome: Outcome) -> str:
        """Against an oracle, a mutant's error counts only if it is its own. Its words say nothing of why."""
        case, message = self.check.case, error_message(outcome)
        is_own = is_mutant(case.id) and not case.suite.reference_mode
        is_divergence = self._reduction.fingerprint.kind[0] == "diverged"
        return "an error that the program raised" if message and is_own and is_divergence else message

    def traits(self, trigger: Trigger, *, is_generated: bool) -> Traits:
        outcome, wanted = self.outcome(), self._reduction.fingerprint
        message, words, change = (
            self._message(outcome),
            wrong_words(outcome),
            output_change(outcome, self.text),
        )

        def still_fails(text: bytes, old_names: Mapping[str, str]) -> bool:
            changed, found = self.examine(text)
            if not found or found.kind != wanted.kind:
                return False
            said, printed = self._message(changed), ">".join(wrong_words(changed) or ())
            for new, old in old_names.items():
                said, printed = said.replace(new, old), printed.replace(new, old)
            prints_alike = printed == ">".join(words or ()) or output_change(changed, text) == change
            return general_message(said, set()) == general_message(message, set()) and prints_alike

        marks = find_marks(self.text, trigger, still_fails)
        suite = self.check.case.suite
        shares = dict.fromkeys(marks, 1.0) if is_generated else dict(shares_in(suite))
        if is_mutant(self.check.case.id):  # every probe prints, even where no test does
            shares |= dict.fromkeys(possible_marks(" ".join(self.syntax.printers).encode()), 1.0)
        clues = "" if wanted.kind[0] == "diverged" else ": ".join(filter(None, wanted.kind[1:]))
        is_value = not (is_generated or message)
        return Traits(
            verdict=wanted.kind[0],
            message=general_message(message or (clues if wanted.has_clue else ""), marks),
            change="" if message else change,
            marks={mark: round(shares.get(mark, 0), 4) for mark in sorted(marks)},
            is_generated=is_generated,
            inputs=self._inputs(still_fails) if is_value else (),
            numbers=numbers_read_as_text(self.text, still_fails) if is_value else (),
            edit=surrounding_edit(*outputs_of(outcome), self.text) if is_value else "",
        )

    def _inputs(self, still_fails: StillFails) -> tuple[str, ...]:
        if prints_only_a_number(self.text):
            return (NUMBER,)
        if needs_odd_space(self.text, self.run, self.passes):
            return (ODD_SPACE,)
        return find_inputs(with_lists_as_text(self.text, still_fails), self.passes)

    def title(self, part: Fingerprint, traits: Traits | None) -> str:
        if part.has_clue or not traits:
            return str(part)
        outcome = self.outcome()
        what, words = _PLACES.sub("", error_message(outcome)), wrong_words(outcome)
        if words and not what:
            expected, actual = (word[:_TITLE_WIDTH] or "nothing" for word in words)
            relation = "against" if self.check.case.suite.reference_mode else "in place of"
            what = f"{actual} {relation} {expected}"
        title = f"{part.kind[0]}: {what}" if what and part.kind[0] == "diverged" else str(part)
        names = ", ".join(map(spelled, traits.telling_words[:_TITLE_WORDS]))
        return f"{title}, with {names}" if names else title


def outputs_of(outcome: Outcome) -> tuple[bytes, bytes]:
    trial = outcome.trial
    if not (trial and trial.oracle and trial.binary):
        return b"", b""
    return trial.oracle.stdout.read(), trial.binary.stdout.read()


def _bracketed(text: bytes) -> Iterator[tuple[int, int]]:
    """What stands between round brackets, the longest first."""
    opened, spans = [], []
    for token in tokens(text):
        if token.text == b"(":
            opened.append(token.end)
        elif token.text == b")" and opened:
            spans.append((opened.pop(), token.start))
    return iter(sorted(spans, key=lambda span: span[0] - span[1]))
