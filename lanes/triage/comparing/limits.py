"""How much worse a measure may be, and how long it may take to find out."""

import math

import msgspec

from lanes.core.errors import UsageError


class Limits(msgspec.Struct, frozen=True):
    tolerance: float = 0.1
    budget: float = 0  # seconds of timing on each target; with 0, that depends on what there is to time


def parse_limits(tolerance: str, budget: str) -> Limits:
    limits = Limits()
    share = _number(tolerance.removesuffix("%")) / (100 if tolerance.endswith("%") else 1)
    # A bare 10 is more likely 10% than eleven times as slow, and would let nearly anything pass.
    if tolerance and not 0 <= share < (math.inf if tolerance.endswith("%") else 2):
        raise UsageError(f"--tolerance is '{tolerance}'.", "Give a fraction such as 0.1, or 10%.")
    if budget and not 0 < _number(budget) < math.inf:
        raise UsageError(f"--budget is '{budget}'.", "Give a number of seconds above 0.")
    return Limits(share if tolerance else limits.tolerance, _number(budget) if budget else limits.budget)


def _number(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        return math.nan
