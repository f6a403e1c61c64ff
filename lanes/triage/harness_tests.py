"""Tries one test of a suite whose tests run only together, in their harness."""

from lanes.case.outcome import Outcome
from lanes.discover.case import Case
from lanes.judge.finding import Finding
from lanes.kinds.base import kind_of
from lanes.session.session import Session


def outcome_in_harness(session: Session, whole: Case, wanted: str, mode: str) -> Outcome:
    """`whole` stands for the suite. `wanted` is the id of a test, or the suite's own, for its build."""
    with session.context(whole) as context:
        tests, of_suite = kind_of(whole.suite).list_tests(context, whole, mode)
    if wanted == whole.id:
        return of_suite or Outcome(None)
    for test in tests:
        if test.id == wanted:
            with session.context(test) as context:
                return context.outcome(mode)
    if of_suite and of_suite.finding and of_suite.finding.verdict != "build-failed":
        return of_suite
    # Never the build's own failure: a misspelt id would then be bisected in the test's stead.
    reason = of_suite.finding.reason if of_suite and of_suite.finding else "its harness lists no such test"
    return Outcome(Finding("skipped", reason, "not listed"))
