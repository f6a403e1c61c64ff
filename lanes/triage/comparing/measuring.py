"""Builds and runs the two sides of cells in alternation, where that tells most, until a budget is spent."""

import heapq
import math
import time
from collections.abc import Callable, Sequence

from lanes.core.observation import Usage
from lanes.report.comparison import MEMORY_SLACK, Figure, MeasureName
from lanes.report.model import Result
from lanes.triage.comparing.series import Pair, Series, Standard
from lanes.triage.comparing.tested import Tested, UnsteadyError

_SHORTEST_SECONDS = 0.01
_SHORTEST_ON_WINDOWS = 0.3  # which counts CPU time in ticks of 15.6 ms
_DOUBT = 0.3  # how far the logarithm of one pair's ratio may well be off
_USUAL_PAIRS, _LEAST_BUDGET, _MOST_BUDGET = 20, 30, 600
_FALSE_LEADS = 0.05  # the share of the tests' time that may go on builds that only seemed to differ


class Experiment:
    """The building or the running of one cell. Each pair of samples serves all its series."""

    def __init__(self, cell: "MeasuredCell", series: list[Series], *, builds: bool) -> None:
        self.cell, self.series, self.builds = cell, series, builds
        self.counts: list[Pair] = []  # of instructions
        self._pairs = 0

    @property
    def wall_seconds(self) -> float:
        """What a pair took in the test. On a busy host that is far more than its CPU time."""
        sides = (self.cell.base, self.cell.new)
        if self.builds:
            return sum(program.seconds for side in sides for program in side.builds)
        return sum(side.run_wall_seconds for side in sides)

    def open_series(self, standard: Standard) -> list[Series]:
        """The build of an unchanged program is repeated only while it seems to differ."""
        wanting = [one for one in self.series if one.wants_more(standard)]
        if self.builds and not self.cell.has_changed:
            return [one for one in wanting if abs(one.estimate.value) > standard.limit]
        return wanting

    def urgency(self, standard: Standard) -> float:
        """How bad it may yet turn out. Below 0, it gets only what the others leave of the budget."""
        doubt = _DOUBT / math.sqrt(self._pairs + 1)
        undecided = [one for one in self.open_series(standard) if one.answer(standard) == "too noisy to tell"]
        worst = max((one.estimate.value for one in undecided), default=0)
        if not undecided or (self.builds and worst <= standard.limit):
            return doubt - 1
        return max(worst, 0) + doubt

    def take_pair(self) -> None:
        """The sides take turns at going first."""
        sample = Tested.build_again if self.builds else Tested.run_again
        if self._pairs % 2:
            new, base = sample(self.cell.new), sample(self.cell.base)
        else:
            base, new = sample(self.cell.base), sample(self.cell.new)
        self._pairs += 1
        for one in self.series:
            one.pairs.append(
                _peaks(base, new) if one.unit == "bytes" else (base.cpu_seconds, new.cpu_seconds)
            )
        self.counts.append((base.instructions, new.instructions))


class MeasuredCell:
    """A cell that is right on both sides. Cells may share a build, which only one of them `owns`."""

    def __init__(self, result: Result, base: Tested, new: Tested, *, owns_build: bool) -> None:
        self.result, self.base, self.new = result, base, new
        self.unsteady: UnsteadyError | None = None
        self.series: list[Series] = []
        self.experiments: list[Experiment] = []
        host = new.context.open_target.record.host
        self.is_emulated = bool(host and host.emulation)
        self.has_changed = not new.runs_the_same_as(base)
        if owns_build and base.build_seconds and new.build_seconds:
            building = _times("compile time", (base.build_seconds, new.build_seconds), _SHORTEST_SECONDS)
            self._add([building], builds=True)
        # Every process has some memory, so a host that tells of none tells nothing. Wine is one.
        self.lacks_usage = any(side.runs and not side.usage.peak_bytes for side in (base, new))
        if base.runs and new.runs and not self.lacks_usage:
            self._add(self._run_series(), builds=False)
        if base.size and new.size:
            self.series.append(Series("size", "bytes", (base.size, new.size), is_exact=True))

    def _add(self, series: list[Series], *, builds: bool) -> None:
        self.series += series
        self.experiments.append(Experiment(self, series, builds=builds))

    def _run_series(self) -> list[Series]:
        base, new, open_target = self.base.usage, self.new.usage, self.new.context.open_target
        shortest = _SHORTEST_ON_WINDOWS if open_target.target.os == "windows" else _SHORTEST_SECONDS
        found = [
            _times("run time", (base.cpu_seconds, new.cpu_seconds), shortest),
            Series("peak memory", "bytes", _peaks(base, new), slack=MEMORY_SLACK),
        ]
        for series in found:
            series.emulated = self.is_emulated
            if not self.has_changed:
                series.unmeasured = "identical"
        return found

    def figures(self, standard: Standard) -> tuple[Figure, ...]:
        return tuple(self._with_instructions(one.figure(standard), standard) for one in self.series)

    def _with_instructions(self, figure: Figure, standard: Standard) -> Figure:
        """They settle what time leaves open. They overrule nothing, as they miss stalls and the kernel."""
        if (figure.measure, figure.answer) != ("run time", "too noisy to tell"):
            return figure
        counts = self.experiments[-1].counts
        if not counts or not all(map(all, counts)):
            return figure
        counted = Series("run time", "instructions", counts[0], counts, emulated=figure.emulated)
        return figure if counted.answer(standard) == figure.answer else counted.figure(standard)


def _times(measure: MeasureName, first: Pair, shortest: float) -> Series:
    return Series(measure, "seconds", first, unmeasured="too short to time" if max(first) < shortest else "")


def _peaks(base: Usage, new: Usage) -> Pair:
    """Each side has a runner of its own, and neither's size may count against it."""
    least = max(base.inherited_bytes, new.inherited_bytes)
    return max(base.peak_bytes, least), max(new.peak_bytes, least)


def measure(
    cells: Sequence[MeasuredCell],
    standard: Standard,
    budget: float,
    testing_seconds: float,
    announce: Callable[[int, float], None],
) -> None:
    """`announce` hears how many experiments there are, and the budget.

    What looks far worse goes on past the budget, or the slower a program got, the likelier it would pass.
    """
    due = [one for cell in cells for one in cell.experiments if one.open_series(standard)]
    if not due:
        return
    one_round = sum(one.wall_seconds for one in due if one.urgency(standard) > 0)
    budget = budget or min(max(one_round * _USUAL_PAIRS, _LEAST_BUDGET), _MOST_BUDGET)
    announce(len({id(one.cell) for one in due}), budget)
    deadline, for_false_leads = time.monotonic() + budget, testing_seconds * _FALSE_LEADS
    queue = [(-one.urgency(standard), number, one) for number, one in enumerate(due)]
    heapq.heapify(queue)
    while queue:
        _, number, experiment = heapq.heappop(queue)
        if time.monotonic() >= deadline and not any(one.is_alarming(standard) for one in experiment.series):
            continue
        times = experiment.series[0]
        is_glaring = times.estimate.value > standard.limit + _DOUBT / math.sqrt(len(times.pairs) + 1)
        is_lead = experiment.builds and not experiment.cell.has_changed
        if experiment.cell.unsteady or (is_lead and for_false_leads < 0 and not is_glaring):
            continue
        began = time.monotonic()
        try:
            experiment.take_pair()
        except UnsteadyError as error:
            experiment.cell.unsteady = error
            continue
        if is_lead and times.estimate.value < 0:  # that a build may be quicker is not worth a long wait
            for_false_leads -= time.monotonic() - began
        if experiment.open_series(standard):
            heapq.heappush(queue, (-experiment.urgency(standard), number, experiment))
        elif is_lead and times.answer(standard) not in ("worse", "better"):
            for_false_leads -= (time.monotonic() - began) * len(times.pairs)
