"""One test as its harness saw it, and the id that it gets."""

from collections.abc import Iterator, Sequence
from typing import Literal, get_args

import msgspec
from msgspec.structs import replace

# The worst comes first. `unknown` is any status or element that is not on the reader's lists.
Status = Literal["unknown", "not-run", "failed", "flaky", "xfailed", "skipped", "passed"]
# The harnesses whose reports need rules of their own.
Dialect = Literal["", "catch2", "ctest", "go", "googletest", "nextest", "pytest", "surefire"]


class Reported(msgspec.Struct, frozen=True):
    name: str  # CLASS.NAME
    status: Status
    message: str = ""
    detail: str = ""  # the text of a failure
    output: str = ""
    seconds: float = 0.0
    suite: str = ""  # the names of the <testsuite>s around it
    dialect: Dialect = ""


def with_unique_names(tests: Sequence[Reported]) -> list[Reported]:
    """A name that several suites have becomes `NAME (SUITE)`, and those still alike become one result.

    Neither depends on the order of the tests.
    """
    namesakes: dict[str, list[Reported]] = {}
    for test, name in zip(tests, _names(tests), strict=True):
        namesakes.setdefault(name, []).append(test)
    return [replace(_merged(group), name=name) for name, group in namesakes.items()]


def shared_names(tests: Sequence[Reported]) -> dict[str, list[str]]:
    """For each name that is listed more than once, the unique name that each listing goes by."""
    listings: dict[str, list[str]] = {}
    for test, name in zip(tests, _names(tests), strict=True):
        listings.setdefault(test.name, []).append(name)
    return {shared: names for shared, names in listings.items() if len(names) > 1}


def _names(tests: Sequence[Reported]) -> Iterator[str]:
    suites: dict[str, set[str]] = {}
    for test in tests:
        suites.setdefault(test.name, set()).add(test.suite)
    for test in tests:
        is_ambiguous = len(suites[test.name]) > 1 and test.suite
        yield f"{test.name} ({test.suite})" if is_ambiguous else test.name


def _merged(tests: list[Reported]) -> Reported:
    """Has the worst status, and the text of every failure."""
    if len(tests) == 1:
        return tests[0]
    order = get_args(Status)
    tests = sorted(tests, key=lambda test: (order.index(test.status), test.message, test.detail, test.output))
    worst, *others = tests
    further = [test for test in others if test.status == "failed"]
    accounts = [f"{test.message}\n{test.detail or test.output}" for test in further]
    # gotestsum lists each attempt of --rerun-fails as a test.
    was_retried = worst.dialect == "go" and worst.status == "failed" and tests[-1].status == "passed"
    return replace(
        worst,
        status="flaky" if was_retried else worst.status,
        detail="\n".join([worst.detail or worst.output, *accounts]) if accounts else worst.detail,
        seconds=sum(test.seconds for test in tests),
    )
