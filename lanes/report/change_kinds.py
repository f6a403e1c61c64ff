"""Names the change between two results of one cell."""

from typing import Literal, get_args

from lanes.core.errors import Status
from lanes.core.verdicts import status_of
from lanes.report.model import Result

ChangeKind = Literal["regressed", "new failure", "disappeared", "changed", "fixed", "new"]
KINDS: tuple[ChangeKind, ...] = get_args(ChangeKind)


def _works(result: Result | None) -> bool | None:
    """What the compiler did, whatever was expected of it. None where that was not found out."""
    if result is None or result.verdict == "skipped" or status_of(result.verdict) == Status.BROKEN:
        return None
    return result.verdict in ("pass", "xpass")


def change_kind(old: Result | None, new: Result | None) -> ChangeKind | None:
    worked, works = _works(old), _works(new)
    if new is None or (works is None and worked is not None):
        return "disappeared"
    if old is None or (worked is None and works is not None):
        return "new failure" if works is False and new.verdict != "xfail" else "new"
    if worked != works:
        return "regressed" if worked else "fixed"
    same_verdict = (old.actual or old.verdict) == (new.actual or new.verdict)
    same = same_verdict and old.signature == new.signature
    if works is not False or same:
        return None
    no_longer_expected = old.verdict == "xfail" and new.verdict != "xfail"
    return "new failure" if no_longer_expected else "changed"
