"""Chooses the cases that can show a launcher to work, whichever were selected."""

from lanes.discover.case import Case
from lanes.discover.suites import discover
from lanes.target.workload import Workload

_OF_EACH_SORT = 8


def sample_cases(workload: Workload) -> list[Case]:
    """Some that declare a failing status, and then some that do not."""
    suites = (suite for suite in workload.suites if suite.settings.files and not suite.runs_tests_together)
    cases = [
        case
        for suite in suites
        for case in discover(suite, workload.options, lambda _: True)
        if not (case.skip or case.fixture)
    ]
    failing = [case for case in cases if case.declared_exit]
    others = [case for case in cases if not case.declared_exit]
    # One with an expected output is sure to print.
    others.sort(key=lambda case: not (case.expected and case.expected.size))
    return failing[:_OF_EACH_SORT] + others[:_OF_EACH_SORT]
