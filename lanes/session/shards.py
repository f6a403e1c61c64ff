"""Says which shard has a cell. Every machine gives the same answer, without talking to another."""

import hashlib
import heapq
from collections import Counter
from collections.abc import Container

import msgspec

from lanes.core.errors import UsageError
from lanes.core.files import digest_of
from lanes.report.folder import read_report

_Cell = tuple[str, str, str, str]  # suite, case, target and mode


class Shards(msgspec.Struct, frozen=True):
    """A cell that no earlier run has timed goes by a hash of its name."""

    timed: dict[_Cell, int] = {}
    whole_suites: frozenset[str] = frozenset()  # those whose tests run together

    def number_of(self, suite: str, case: str, triple: str, mode: str, count: int) -> int:
        """Counts from 1."""
        timed = self.timed.get((suite, "" if suite in self.whole_suites else case, triple, mode))
        name = "\0".join((suite, case, triple, mode))
        return timed or int.from_bytes(hashlib.sha256(name.encode()).digest()[:8]) % count + 1

    @property
    def digest(self) -> str:
        """Shards add up to a whole run only if they all had the same."""
        return digest_of(sorted(self.timed.items()))[:32] if self.timed else ""


def balanced_shards(run: str, lane: str, count: int, whole_suites: frozenset[str]) -> Shards:
    """Gives each cell of that run, the slowest first, to the shard that has least so far."""
    milliseconds = _times(run, lane, whole_suites)
    if not milliseconds:
        raise UsageError(
            f"--timings: {run} has no result of the {lane} lane.",
            "Name a run of that lane, or a merge of one.",
        )
    loads = [(0, number) for number in range(1, min(count, len(milliseconds)) + 1)]
    timed = {}
    for cell, time in sorted(milliseconds.items(), key=lambda item: (-item[1], item[0])):
        load, timed[cell] = loads[0]
        heapq.heapreplace(loads, (load + time, timed[cell]))
    return Shards(timed, whole_suites)


def _times(run: str, lane: str, whole_suites: Container[str]) -> Counter[_Cell]:
    milliseconds: Counter[_Cell] = Counter()
    for result in read_report(run).results:
        if result.lane == lane and result.verdict != "not-run":
            case = "" if result.suite in whole_suites else result.case
            milliseconds[result.suite, case, result.target, result.mode] += max(
                1, round(result.seconds * 1000)
            )
    return milliseconds
