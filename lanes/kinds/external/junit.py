"""Reads the JUnit XML of lit, pytest, CTest, GoogleTest, gotestsum, nextest and the like."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import IO, Literal
from xml.etree import ElementTree

import msgspec
from msgspec.structs import replace

Status = Literal["passed", "failed", "skipped", "xfailed", "not-run"]

_FAILURES = ("failure", "error")
_NOT_EXECUTED = ("notrun", "disabled", "skipped", "suppressed", "ignored")
_FAILED = ("fail", "failed", "failure", "error")
# lit says this of the tests that it never got to, as after --max-time, and may still exit 0.
_LIT_NEVER_RAN = "User interrupt"


class JUnitError(ValueError):
    """Its text continues "The results file ..."."""


class Reported(msgspec.Struct, frozen=True):
    """One test, as its harness saw it."""

    name: str  # CLASS.NAME
    status: Status
    message: str = ""
    detail: str = ""  # the text of a failure
    output: str = ""
    seconds: float = 0.0


def read_junit(stream: IO[bytes]) -> list[Reported]:
    """Raises JUnitError unless the file is whole, has a test, and blames a test for any failure in it."""
    tests: list[Reported] = []
    stray_failure = ""
    try:
        for _, element in ElementTree.iterparse(stream):
            element.tag = element.tag.rpartition("}")[2]  # less any namespace
            if element.tag == "testcase":
                tests.append(_test(element))
                element.clear()
            elif element.tag in ("testsuite", "testsuites"):
                stray_failure = stray_failure or _failure_of_suite(element)
                element.clear()
    except (ElementTree.ParseError, LookupError, ValueError) as error:  # the last two are of its encoding
        raise JUnitError(f"is not well-formed XML: {error}") from None
    if not tests:
        raise JUnitError("has no <testcase>")
    if stray_failure and all(test.status != "failed" for test in tests):
        raise JUnitError(f"has no failed test, but {stray_failure}")
    return tests


def with_unique_names(tests: Iterable[Reported]) -> Iterator[Reported]:
    """The second test of a name becomes `NAME (2)`, unless another is called that."""
    tests = list(tests)
    taken, counts = {test.name for test in tests}, Counter[str]()
    for test in tests:
        counts[test.name] += 1
        if counts[test.name] == 1:
            yield test
            continue
        while (name := f"{test.name} ({counts[test.name]})") in taken:
            counts[test.name] += 1
        taken.add(name)
        yield replace(test, name=name)


def _test(case: ElementTree.Element) -> Reported:
    name = ".".join(filter(None, (case.get("classname"), case.get("name")))) or "unnamed"
    said = {case.get("status", "").lower(), case.get("result", "").lower()}
    failures = [child for child in case if child.tag in _FAILURES]
    skip = case.find("skipped")
    test = Reported(name, "passed", seconds=_number(case.get("time", "")))
    if failures or not said.isdisjoint(_FAILED):
        return replace(
            test,
            status="failed",
            message=next(filter(None, (failure.get("message") for failure in failures)), ""),
            detail=_text(failures),
            output=_text(child for child in case if child.tag in ("system-out", "system-err")),
        )
    if skip is not None:
        message = skip.get("message") or _text([skip])
        if "xfail" in skip.get("type", "").lower():  # pytest.xfail
            return replace(test, status="xfailed", message=message)
        return replace(test, status="not-run" if message == _LIT_NEVER_RAN else "skipped", message=message)
    if not said.isdisjoint(_NOT_EXECUTED):
        return replace(test, status="skipped")
    return replace(test, message="it passed on a retry") if _was_retried(case) else test


def _was_retried(case: ElementTree.Element) -> bool:
    return any(child.tag in ("flakyFailure", "flakyError") for child in case)


def _failure_of_suite(suite: ElementTree.Element) -> str:
    for child in suite:
        if child.tag in _FAILURES:
            return f"an <{child.tag}> outside the tests: {child.get('message') or _text([child])[:200]}"
    counted = (key for key in ("failures", "errors") if _number(suite.get(key, "")))
    return next((f'its <{suite.tag}> says {key}="{suite.get(key)}"' for key in counted), "")


def _text(elements: Iterable[ElementTree.Element]) -> str:
    return "\n".join("".join(element.itertext()) for element in elements).strip()


def _number(text: str) -> float:
    try:
        number = float(text)
    except ValueError:
        return 0.0
    return number if math.isfinite(number) and number > 0 else 0.0
