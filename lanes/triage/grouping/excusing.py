"""Looks for a reason why a reduced mutant's wrong output is no bug."""

import re
from itertools import chain

from lanes.judge.latitude import reports_error
from lanes.kinds.mutants import EXCUSED, INVALID
from lanes.triage.grouping.examining import Examiner, outputs_of
from lanes.triage.grouping.votes import confirmations
from lanes.triage.mutation.excuses import excuse, unspecified, without_comments, without_try
from lanes.triage.mutation.folding import lines_alone
from lanes.triage.mutation.parts import Parts
from lanes.triage.mutation.printing_line import PrintingLine

_ODD_NUMBER = re.compile(rb"-0|-?(?!\d{1,9}\Z)\d[\w.]*(?:(?<=e)[-+]\d+)?")  # no small integer


def excuse_of(examiner: Examiner) -> str:
    """Empty if there is none. The modes of one compiler have to agree even on what a language leaves open."""
    if not examiner.is_wrong_output or examiner.check.case.suite.reference_mode:
        return ""
    text, outputs = examiner.text, outputs_of(examiner.outcome())
    if left_open := unspecified(text, examiner.syntax):
        return f"the language leaves open {left_open[0]}"
    if cause := _excuse_without_comments(examiner, outputs):
        return cause
    if _raises_on_one_side(examiner, *outputs):
        return "one side alone has an error, which the program catches"
    lines = ((line, examiner.run(line)) for line in lines_alone(text))
    differing = ((line, seen) for line, seen in lines if seen[0] != seen[1])
    for program, seen in chain([(text, outputs)], differing):
        if cause := excuse(program, seen, examiner.run) or _dissent(examiner, program):
            return cause
    return ""


def _excuse_without_comments(examiner: Examiner, outputs: tuple[bytes, bytes]) -> str:
    """A reduction keeps a comment whose words make the implementation's look like the program's."""
    bare = without_comments(examiner.text, examiner.syntax)
    outcome = examiner.examine(bare)[0] if bare != examiner.text else None
    if outcome and outcome.finding and outcome.finding.symptom == EXCUSED and outputs_of(outcome) == outputs:
        return outcome.finding.reason
    return ""


def _raises_on_one_side(examiner: Examiner, expected: bytes, actual: bytes) -> bool:
    """A reduction keeps a `try` without which the program is excused, or invalid."""
    for text in without_try(Parts(examiner.text, examiner.syntax)):
        outcome = examiner.examine(text)[0]
        finding, binary = outcome.finding, outcome.trial and outcome.trial.binary
        if finding and finding.symptom == EXCUSED and binary and reports_error(binary):
            return True
        if finding and finding.symptom == INVALID and actual and not expected:
            return True
    return False


def _dissent(examiner: Examiner, text: bytes) -> str:
    """An engine that cannot run the parent still has a say about one line, if it can print in that way."""
    line, check = PrintingLine.of(text), examiner.check
    if not (line and check.case.suite.project.settings.engines):
        return ""
    working = [engine for engine, agrees in check.ask(line.printing(b"7"), confirmations).items() if agrees]
    confirmed = check.ask(text, confirmations)
    if engine := next((engine for engine in working if not confirmed.get(engine)), ""):
        return f"the engine '{engine}' does not confirm the oracle"
    # An engine that takes `-0` for 0 has confirmed another program.
    parts = dict.fromkeys(text[start:end] for start, end in line.parts())
    for alone in filter(examiner.passes, map(line.printing, filter(_ODD_NUMBER.fullmatch, parts))):
        for engine, agrees in check.ask(alone, confirmations).items():
            if not agrees and engine in working:
                return f"the engine '{engine}' reads one of its numbers otherwise than both sides do"
    return ""
