"""Estimates and confidence intervals. The values are logarithms of ratios, so a mean is a geometric one."""

import math
from collections.abc import Sequence
from functools import cache
from statistics import fmean, stdev, variance

import msgspec

_TRIMMED = 0.2  # from each end, since a busy host gives some runs that are far off
_MOST_DEGREES = 200  # more would hardly narrow an interval


class Estimate(msgspec.Struct, frozen=True):
    value: float
    error: float = math.inf  # the standard error
    degrees: int = _MOST_DEGREES  # of freedom

    def interval(self, risk: float) -> tuple[float, float]:
        """`risk` is the chance that the true value lies outside."""
        margin = self.error * t_quantile(risk, min(self.degrees, _MOST_DEGREES))
        return self.value - margin, self.value + margin


def trimmed_mean(values: Sequence[float]) -> Estimate:
    """With the standard error of Tukey and McLaughlin."""
    count, cut = len(values), int(len(values) * _TRIMMED)
    kept = sorted(values)[cut : count - cut]
    if len(kept) < 2:
        return Estimate(kept[0])
    winsorized = [kept[0]] * cut + kept + [kept[-1]] * cut
    error = math.sqrt(variance(winsorized) * (count - 1) / (len(kept) * (len(kept) - 1)))
    return Estimate(fmean(kept), error, len(kept) - 1)


def mean_of_estimates(estimates: Sequence[Estimate]) -> Estimate:
    """Of independent ones. The degrees of freedom are those of Welch and Satterthwaite."""
    value, total = fmean(one.value for one in estimates), sum(one.error**2 for one in estimates)
    if not total:
        return Estimate(value, 0)
    degrees = total**2 / sum(one.error**4 / one.degrees for one in estimates)
    return Estimate(value, math.sqrt(total) / len(estimates), max(1, int(degrees)))


def mean_of_values(values: Sequence[float]) -> Estimate:
    """Takes all their spread for noise, which errs towards a wide interval."""
    if len(values) < 2:
        return Estimate(values[0])
    return Estimate(fmean(values), stdev(values) / math.sqrt(len(values)), len(values) - 1)


@cache
def t_quantile(risk: float, degrees: int) -> float:
    """Student's t lies further from 0 than this with a chance of `risk`."""
    low, high = 0.0, math.pi / 2
    for _ in range(60):
        middle = (low + high) / 2
        low, high = (middle, high) if 1 - _chance_within(middle, degrees) > risk else (low, middle)
    return math.sqrt(degrees) * math.tan(high)


def _chance_within(angle: float, degrees: int) -> float:
    """That |t| is below sqrt(degrees) * tan(angle). For whole degrees it is a finite series."""
    cosine, is_odd = math.cos(angle), degrees % 2
    total, term = 0.0, cosine if is_odd else 1.0
    for power in range(is_odd, degrees - 1, 2):
        total += term
        term *= cosine**2 * (power + 1) / (power + 2)
    return (angle + math.sin(angle) * total) * 2 / math.pi if is_odd else math.sin(angle) * total
