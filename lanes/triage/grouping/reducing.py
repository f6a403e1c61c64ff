"""Takes one failure of a generated program to a bug: a known one, or a new one with its report."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from functools import reduce
from pathlib import Path

from msgspec.structs import replace

from lanes.case.outcome import Outcome
from lanes.core.errors import UsageError
from lanes.core.terminal_text import say
from lanes.discover.case import Case
from lanes.discover.neighbours import with_neighbours
from lanes.discover.staging import discard
from lanes.judge.fingerprint import Fingerprint
from lanes.report.model import Result
from lanes.report.text import title
from lanes.triage.case_files import reducible_files, staged, with_own_comments
from lanes.triage.error_message import error_message
from lanes.triage.grouping.bugs import Bugs, Reduced
from lanes.triage.grouping.examining import Examiner
from lanes.triage.grouping.excusing import excuse_of
from lanes.triage.grouping.likeness import Likeness
from lanes.triage.grouping.parts import aim, count_wrong_lines, output_change
from lanes.triage.grouping.state import Bug, Group, Suspect
from lanes.triage.grouping.targets import TriageTargets
from lanes.triage.grouping.traits import general_message, without_lines_that_have
from lanes.triage.needed_files import unread_neighbours
from lanes.triage.reduction import Files, Reduction
from lanes.triage.trigger import Trigger, find_trigger, substituted, token_counts

# After this many reductions in a row that gave no new bug, each more halves the share that is reduced.
_PATIENCE, _LONGEST_GAP = 3, 64
_MOST_CAUSES = 4  # that are looked for in one case
_LARGEST_PINNED = 2000  # bytes: the trigger of a longer case would take too long to find


class SuspectReducer:
    """For one suspect. `check_stop` raises when the work has to end, and `suspect.best` is then kept."""

    def __init__(
        self,
        suspect: Suspect,
        group: Group,
        targets: TriageTargets,
        bugs: Bugs,
        check_stop: Callable[[], None],
    ) -> None:
        self._suspect, self._group, self._targets, self._bugs = suspect, group, targets, bugs
        self._check_stop = check_stop
        self._cell = suspect.cell.target, suspect.cell.mode
        self._staged = ExitStack()
        self._is_generated = bugs.is_generated(suspect.cell.suite)
        self._hint = ""  # of the failure that is being reduced

    def run(self, case: Case, width: int) -> None:
        suspect, group = self._suspect, self._group
        original = Path(case.source.origin).read_bytes()
        # Probes meet one literal again and again, which must not use up the group's patience.
        same = self._bugs.with_program(original, self._cell) if suspect.cell.mutant else None
        if same and same.likeness.fingerprint == group.fingerprint:
            self._bugs.attribute(same, group, suspect, [self._cell], case)
            return
        with self._staged:
            try:
                reduction = self._established(case, suspect.best)
            except UsageError as error:
                group.problem = f"{suspect.cell.case} cannot be reduced: {error.problem}"
                say(group.problem)
                return
            if not (group.fingerprint.has_clue or suspect.best):
                self._learn_pinned(original)
                if not (unexplained := self._without_known_bugs(reduction, case)):
                    return
                if not self._bugs.has_new_name(original) and self._is_passed_over():
                    return
                reduction = unexplained
            self._reduce(reduction, case, width)

    def look_for_more(self, case: Case, width: int) -> None:
        """After `run`: takes the bugs so far out of the case, and reduces it again while it still fails."""
        tried = [Path(case.source.origin).read_bytes()]
        with self._staged, suppress(UsageError):
            while len(tried) < _MOST_CAUSES and not self._group.fingerprint.has_clue:
                rest = self._without_known_bugs(self._established(case, {}), case)
                if not rest or rest.check.original in tried:
                    return
                tried.append(rest.check.original)
                self._reduce(rest, case, width)

    def _reduce(self, reduction: Reduction, case: Case, width: int) -> None:
        say(f"Reducing {title(self._suspect.cell)}: {self._group.fingerprint}")
        original = Path(case.source.origin).read_bytes()
        with ThreadPoolExecutor(width) as pool:
            reduction.run(pool, width, self._keep)
            rewrites = [] if self._is_generated else [Examiner.with_value_written_out]
            rewrites += [Examiner.with_operands_folded] if self._suspect.cell.mutant else []
            for rewrite in rewrites:
                if files := rewrite(self._examiner(reduction)):
                    with suppress(UsageError):
                        reduction = self._established(case, files)
                        reduction.run(pool, width, self._keep)
        self._keep(reduction.best)
        self._conclude(case, reduction.best, original)

    def _keep(self, files: Files) -> None:
        self._suspect.best = dict(files)

    def _examiner(self, reduction: Reduction) -> Examiner:
        return Examiner(reduction, self._check_stop)

    def _aim(self, outcome: Outcome) -> Fingerprint | None:
        self._check_stop()
        return aim(self._group.fingerprint, outcome, labelled=self._is_generated)

    def _established(self, case: Case, files: Files) -> Reduction:
        """`files` are all that a reduction has left of the case's, or none for the case as it is."""
        open_target = self._targets.get(self._cell[0]).open()
        unread = unread_neighbours(open_target, case, self._cell[1])
        case = with_neighbours(case)
        case = replace(case, files=tuple(file for file in case.files if file.path not in unread))
        copy = staged(case, files, reducible_files(case).keys() - files.keys() if files else set())
        self._staged.callback(discard, copy)
        reduction = Reduction(open_target, with_own_comments(copy), self._cell[1], self._aim)
        reduction.establish()
        return reduction

    def _without_known_bugs(self, reduction: Reduction, case: Case) -> Reduction | None:
        """Takes the bugs so far out of the program. None if it then passes: it had only those."""
        if self._is_generated:
            return self._without_known_triggers(reduction, case, reduction.check.original)
        return self._without_known_lines(reduction, case)

    def _without_known_lines(self, reduction: Reduction, case: Case) -> Reduction | None:
        """Deletes the lines that have all that a bug needs, if that bug has failed in this way before."""
        examiner = self._examiner(reduction)
        outcome = examiner.outcome()
        self._hint = self._hint_of(outcome, examiner.text)
        for bug, likeness in self._bugs.likenesses():
            # To take it for an expected failure would hide it, and a line may have two bugs.
            if isinstance(bug, str) or self._cell not in likeness.cells or self._hint not in likeness.hints:
                continue
            needs = (one.needs for one in likeness.traits if one.telling_words and not likeness.misread_texts)
            cured = reduce(without_lines_that_have, needs, examiner.text)
            if cured == examiner.text:
                continue
            if examiner.is_rid_of_it(cured):
                self._bugs.attribute(bug, self._group, self._suspect, [self._cell], case)
                return None
            with suppress(UsageError):
                rest = self._established(case, reduction.best | {case.source.path: cured})
                is_less_wrong = count_wrong_lines(self._examiner(rest).outcome()) < count_wrong_lines(outcome)
                if is_less_wrong or rest.fingerprint != reduction.fingerprint:
                    self._bugs.attribute(bug, self._group, self._suspect, [self._cell], case)
                return self._without_known_lines(rest, case)
        return reduction

    def _hint_of(self, outcome: Outcome, text: bytes) -> str:
        is_output = self._group.fingerprint.kind[1] == "stdout"
        return output_change(outcome, text) if is_output else general_message(error_message(outcome), set())

    def _without_known_triggers(self, reduction: Reduction, case: Case, text: bytes) -> Reduction | None:
        cures, examiner = list(self._cures(text)), self._examiner(reduction)
        if not cures:
            return reduction

        def with_cures(but: object = None) -> bytes:
            return substituted(
                text, {key: one for bug, cure in cures if bug != but for key, one in cure.items()}
            )

        cured = with_cures()
        passes = examiner.passes(cured)
        if passes:
            needed = [bug for bug, _ in cures if not cures[1:] or not examiner.passes(with_cures(but=bug))]
            for bug in needed or [cures[0][0]]:  # or else each cure would do
                self._bugs.attribute(bug, self._group, self._suspect, [self._cell], case)
            return None
        if passes is False:
            with suppress(UsageError):
                return self._established(case, reduction.best | {case.source.path: cured})
        return reduction

    def _cures(self, text: bytes) -> Iterator[tuple[Bug | str, Trigger]]:
        """For each bug that the program may have, the replacement that changes the least of it."""
        counts = token_counts(text)
        for bug, likeness in self._bugs.likenesses():
            trigger = likeness.trigger
            if self._cell in likeness.cells and trigger and trigger.keys() <= counts.keys():
                key = min(trigger, key=counts.__getitem__)
                yield bug, {key: trigger[key]}

    def _is_passed_over(self) -> bool:
        """Never before the first bug, since this failure might be the one that decides the status."""
        group = self._group
        gap = min(2 ** max(0, group.fruitless - _PATIENCE), _LONGEST_GAP)
        if self._bugs.has_any and group.passed_over + 1 < gap:
            group.passed_over += 1
            self._bugs.count_unexamined()
            return True
        group.passed_over = 0
        return False

    def _learn_pinned(self, original: bytes) -> None:
        """A small case in the expectations is a known bug too, and its trigger has to be found once."""
        for case, result in self._bugs.unexamined_pinned(self._cell):
            text = Path(case.source.origin).read_bytes()
            if len(text) <= _LARGEST_PINNED and result.verdict == self._group.example.verdict:
                likeness = Likeness.of(text, self._group.fingerprint, [self._cell], {})
                with suppress(UsageError):
                    likeness = self._likeness(self._established(case, {}), original)
                self._bugs.pinned[result.cell] = likeness

    def _likeness(self, reduction: Reduction, original: bytes) -> Likeness:
        examiner, part = self._examiner(reduction), self._group.fingerprint
        likeness = Likeness.of(examiner.text, part, [self._cell], {})
        if not (part.has_clue and part.kind[0] in ("refused", "build-failed")):  # or the message says enough
            # A person's program has no words that are known to be interchangeable.
            likeness.trigger = find_trigger(
                examiner.text, original if self._is_generated else b"", examiner.passes
            )
        if not (self._is_generated and part.has_clue):
            likeness.traits = [examiner.traits(likeness.trigger, is_generated=self._is_generated)]
            own_hint = self._hint_of(examiner.outcome(), examiner.text)
            likeness.hints = list(dict.fromkeys([own_hint, self._hint or own_hint]))
        return likeness

    def _conclude(self, case: Case, files: Files, original: bytes) -> None:
        try:
            reduction = self._established(case, files)
        except UsageError:
            self._group.problem = (
                f"Once reduced, {case.id} did not fail again: it depends on chance or timing."
            )
            self._group.fruitless += 1
            say(self._group.problem)
            return
        if self._suspect.cell.mutant and (cause := excuse_of(self._examiner(reduction))):
            say(f"Once reduced, {case.id} shows no bug: {cause}.")
            self._group.fruitless += 1
            self._bugs.excuse(cause, self._group, self._suspect, reduction.check.case)
            return
        likeness = self._likeness(reduction, original)
        name = self._examiner(reduction).title(self._group.fingerprint, next(iter(likeness.traits), None))
        results: list[Result] = self._bugs.try_everywhere(
            reduction.check.case, self._targets, self._check_stop
        )
        reduced = Reduced(reduction.check.case, results, likeness, name, reduction.check.validity.note)
        self._bugs.add(reduced, self._group, self._suspect, self._targets, self._check_stop)
