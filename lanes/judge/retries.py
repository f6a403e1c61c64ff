"""Decides which run counts, when the host interfered with the first and it was run again alone."""

from lanes.core.observation import Observation, Output
from lanes.judge.difference import first_difference
from lanes.judge.trials import out_of_memory

# A first run may do this much more work than its retry needed in all, and still be excused.
_SLOWDOWN = 3
_SLACK_SECONDS = 0.25


def interference(seen: Observation) -> str:
    """What the host did that explains how a run ended. An ordinary crash is never excused."""
    if seen.interference and (seen.ending.kind == "timeout" or out_of_memory(seen)):
        return seen.interference
    return interference(seen.driver) if seen.driver else ""


def run_that_counts(first: Observation, retry: Observation) -> Observation:
    """The retry, if the first run was only an unfinished part of it."""
    if retry.ending.kind in ("signal", "exception") or retry.sanitizer_report:
        return retry  # which is the worse of the two
    return retry if _is_start_of(first, retry) else first


def _is_start_of(first: Observation, retry: Observation) -> bool:
    if first.sanitizer_report:
        return False
    if first.ending.kind in ("signal", "exception") and not out_of_memory(first):
        return False
    if first.unhindered_seconds > _SLOWDOWN * retry.seconds + _SLACK_SECONDS:
        return False  # it was stuck, whatever the host did
    normalized = bool(first.rules or retry.rules)
    streams = [(first.stdout, retry.stdout), (first.stderr, retry.stderr)]
    if first.driver and retry.driver:  # a driver whose server is killed complains on stderr
        streams.append((first.driver.stdout, retry.driver.stdout))
    return all(_begins(whole, part, whole_lines=normalized) for part, whole in streams)


def _begins(whole: Output, part: Output, *, whole_lines: bool) -> bool:
    """A rule cannot rewrite half a line, which would then seem wrong."""
    size = part.read().rfind(b"\n") + 1 if whole_lines else part.size
    difference = first_difference("", whole, part)
    return difference is None or difference.offset >= size
