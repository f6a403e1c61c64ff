"""Turns the samples of one measure into a figure, and those of many cells into their mean."""

import math
from collections.abc import Sequence
from statistics import geometric_mean, median
from typing import Literal

import msgspec
from msgspec.structs import replace

from lanes.report.comparison import Answer, Figure, MeasureName
from lanes.triage.comparing.estimates import Estimate, mean_of_estimates, mean_of_values, trimmed_mean

Pair = tuple[float, float]  # the base's value, and the new one

_RISK = 0.05  # that any interval of a comparison misses
_LOOKS = 3  # sampling stops when an interval suits it, which is allowed for as so many tries
_LEAST_PAIRS, _MOST_PAIRS = 5, 150
_WIDEST = math.log(20)  # an interval that reaches further from its ratio says nothing
_NARROW = math.log(1.1)
_OUTLIER = math.log(2)
_FAR_WORSE, _FAR_BEYOND_LIMIT = math.log(2), math.log(1.5)


class Standard(msgspec.Struct, frozen=True):
    """What each figure of a comparison is held to."""

    limit: float  # the logarithm of the worst ratio that is tolerated
    risk: float

    @classmethod
    def for_figures(cls, count: int, tolerance: float) -> "Standard":
        return cls(math.log1p(tolerance), _RISK / (max(count, 1) * _LOOKS))

    def answer(self, estimate: Estimate) -> Answer:
        low, high = estimate.interval(self.risk)
        if low > self.limit:
            return "worse"
        if high < -self.limit:
            return "better"
        return "same" if high <= self.limit else "too noisy to tell"

    def completed(self, figure: Figure, estimate: Estimate) -> Figure:
        figure = replace(figure, ratio=round(math.exp(estimate.value), 4))
        low, high = estimate.interval(self.risk)
        if high - estimate.value > _WIDEST:
            return figure
        return replace(figure, low=round(math.exp(low), 4), high=round(math.exp(high), 4))


class Series(msgspec.Struct):
    """One measure of one cell. `first` is from its test, beside other work, and `pairs` were taken alone."""

    measure: MeasureName
    unit: Literal["seconds", "instructions", "bytes"]
    first: Pair
    pairs: list[Pair] = []
    is_exact: bool = False
    emulated: bool = False
    unmeasured: Literal["identical", "too short to time", ""] = ""
    slack: float = 0  # a smaller difference is none, whatever the ratio

    @property
    def first_value(self) -> float:
        return _log_ratio(self.first)

    @property
    def medians(self) -> Pair:
        base, new = zip(*(self.pairs or [self.first]), strict=True)
        return median(base), median(new)

    @property
    def is_within_slack(self) -> bool:
        base, new = self.medians
        return abs(new - base) < self.slack

    @property
    def estimate(self) -> Estimate:
        if self.unmeasured:
            return Estimate(0, 0)
        if self.is_exact:
            return Estimate(self.first_value, 0)
        found = trimmed_mean([_log_ratio(pair) for pair in self.pairs or [self.first]])
        return found if len(self.pairs) >= _LEAST_PAIRS else Estimate(found.value)

    def answer(self, standard: Standard) -> Answer:
        if self.unmeasured:
            return self.unmeasured
        return "same" if self.is_within_slack else standard.answer(self.estimate)

    def wants_more(self, standard: Standard) -> bool:
        """Until the answer is known, and for a change, until its size is too."""
        answer, estimate = self.answer(standard), self.estimate
        if self.is_exact or len(self.pairs) >= _MOST_PAIRS:
            return False
        if answer in ("worse", "better"):
            return estimate.interval(standard.risk)[1] - estimate.value > _NARROW
        looks_better = answer == "same" and not self.slack and estimate.value < -standard.limit
        return looks_better or answer == "too noisy to tell"

    def is_alarming(self, standard: Standard) -> bool:
        """Undecided for want of pairs, although every one so far is far worse."""
        if self.emulated or len(self.pairs) >= 2 * _LEAST_PAIRS:  # among many figures, five may not do
            return False
        least = min(map(_log_ratio, self.pairs or [self.first]))
        is_far = least > max(_FAR_WORSE, standard.limit + _FAR_BEYOND_LIMIT)
        return is_far and self.answer(standard) == "too noisy to tell"

    def figure(self, standard: Standard) -> Figure:
        figure = Figure(self.measure, self.answer(standard), self.unit, *self.medians, emulated=self.emulated)
        if self.unmeasured:
            return figure
        figure = replace(figure, samples=len(self.pairs) or 1)
        if self.is_within_slack and standard.answer(self.estimate) != "same":
            # The answer rests on the two amounts, and an interval would seem to contradict it.
            return standard.completed(figure, Estimate(_log_ratio(self.medians)))
        return standard.completed(figure, self.estimate)


def mean_figure(cells: Sequence[Series], standard: Standard) -> Figure:
    """An identical program counts with a ratio of 1. One that is too short to time does not count."""
    some = cells[0]
    counted = [one for one in cells if one.unmeasured != "too short to time"]
    measured = [one for one in counted if not one.unmeasured]
    if not measured:
        answer: Answer = "identical" if len(counted) == len(cells) else "too short to time"
        return Figure(some.measure, answer, some.unit, emulated=some.emulated)
    if len(counted) == 1:
        return counted[0].figure(standard)
    estimates = [Estimate(0, 0) if one.is_within_slack else one.estimate for one in counted]
    if all(math.isfinite(one.error) for one in estimates):
        estimate = mean_of_estimates(estimates)
    else:
        estimate = mean_of_values([_unselected_value(one) for one in counted])
    base = geometric_mean(max(one.medians[0], 1e-6) for one in counted)
    new = base * math.exp(estimate.value)
    answer = standard.answer(estimate)
    samples = sum(len(one.pairs) or 1 for one in measured)
    figure = Figure(some.measure, answer, some.unit, base, new, samples=samples, emulated=some.emulated)
    return standard.completed(figure, estimate)


def _unselected_value(series: Series) -> float:
    """Cells that looked worse were sampled again first, so their later values would pull a mean down.

    A first value that is far off is left out even so: a first build may compile a whole C library.
    """
    if series.is_within_slack:
        return 0
    estimate = series.estimate
    is_off = series.unmeasured or abs(estimate.value - series.first_value) > _OUTLIER
    return estimate.value if is_off or len(series.pairs) >= _LEAST_PAIRS else series.first_value


def _log_ratio(pair: Pair) -> float:
    """A coarse clock can read 0."""
    least = max(pair) / 1e6 or 1
    return math.log(max(pair[1], least) / max(pair[0], least))
