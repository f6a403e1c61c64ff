"""Reads the JUnit XML of lit, pytest, CTest, GoogleTest, Catch2, gotestsum, nextest, Surefire and the like.

It knows a list of elements and statuses. Nothing outside that list is taken for a pass.
"""

import math
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import IO
from xml.etree.ElementTree import Element, ParseError, parse

import msgspec
from msgspec.structs import replace

from lanes.kinds.external.reported import Dialect, Reported

_SUITES = ("testsuites", "testsuite")
_FAILURES = ("failure", "error")
_RETRIES = ("flakyFailure", "flakyError", "rerunFailure", "rerunError")
_OUTPUTS = ("system-out", "system-err")
_NOTES = (*_OUTPUTS, "properties")
_IN_A_TEST = (*_FAILURES, *_RETRIES, *_NOTES, "skipped")

# Values of the attributes `status` and `result`.
_RAN = ("", "run", "completed", "pass", "passed", "success")
_FAILED = ("fail", "failed", "failure", "error")
_LEFT_OUT = ("disabled", "skipped", "suppressed", "ignored")
_NOT_RUN = "notrun"

# lit says this of the tests that it never got to, as after --max-time, and may still exit 0.
_LIT_NEVER_RAN = "User interrupt"
# CTest's other <skipped> are for a missing program or file, or a failed fixture.
CTEST_SKIPS = ("SKIP_RETURN_CODE=", "SKIP_REGULAR_EXPRESSION_MATCHED")
_CATCH2_MAY_FAIL = "TEST_CASE tagged with !mayfail"
# The `message` of pytest's <error> and the `type` of nextest's, for tests that they could not start.
_COULD_NOT_START = ("collection failure", "execution failure")
# Their `tests` counts assertions or subtests, of which a <testcase> can have any number.
_COUNT_PARTS_OF_TESTS = ("catch2", "pytest")


class JUnitError(ValueError):
    """Its text continues "The results file ..."."""


class Document(msgspec.Struct, frozen=True):
    tests: list[Reported]
    unexplained: list[str]  # what the file says that its tests do not account for
    failed_assertions: int = 0
    has_build_errors: bool = False  # it counts errors that belong to no test


def read_junit(stream: IO[bytes]) -> Document:
    """Raises JUnitError unless the file is whole."""
    try:
        root = parse(stream).getroot()
    except (ParseError, LookupError, ValueError) as error:  # the last two are of its encoding
        raise JUnitError(f"is not well-formed XML: {error}") from None
    for element in root.iter():
        element.tag = element.tag.rpartition("}")[2]  # less any namespace
    if root.tag not in (*_SUITES, "testcase"):
        raise JUnitError(f"starts with <{root.tag}>, so it is not JUnit XML")
    top = Element("testsuites")
    top.append(root)
    unexplained: list[str] = []
    dialect = _dialect(root)
    # At the top, gotestsum counts the lines that `go test` wrote to stderr.
    build_errors = root.attrib.pop("errors", "0") if dialect == "go" and root.tag == "testsuites" else "0"
    try:
        tests = _read_suite(top, (), dialect, unexplained)
    except RecursionError:
        raise JUnitError("has its suites nested too deeply") from None
    return Document(tests, unexplained, _count(root, _FAILURES), has_build_errors=build_errors != "0")


def _dialect(root: Element) -> Dialect:
    suite = next(root.iter("testsuite"), root)
    if root.get("name") == "pytest tests" or suite.get("name") == "pytest":
        return "pytest"
    if suite.get("hostname") == "tbd":
        return "catch2"
    if suite.find("properties/property[@name='go.version']") is not None:
        return "go"
    if root.get("name") == "nextest-run" or (root.tag == "testsuites" and root.get("uuid")):
        return "nextest"
    if root.get("name") == "AllTests":
        return "googletest"
    if any("surefire-test-report" in value for value in root.attrib.values()):  # the name of its schema
        return "surefire"
    cases = root.findall("testcase")
    if cases and all(case.get("status") and case.get("classname") == case.get("name") for case in cases):
        return "ctest"
    return ""


def _read_suite(
    suite: Element, outer_names: tuple[str, ...], dialect: Dialect, unexplained: list[str]
) -> list[Reported]:
    name = suite.get("name", "") if suite.tag == "testsuite" else ""
    names = (*outer_names, name) if name else outer_names
    label = f'<{suite.tag} name="{name}">' if name else f"<{suite.tag}>"
    counts_no_failure = suite.get("failures") == "0" and suite.get("errors", "0") == "0"
    tests = []
    for child in suite:
        if child.tag == "testcase":
            test = _read_test(child, counts_no_failure)
            tests.append(replace(test, suite="/".join(names), dialect=dialect))
        elif child.tag in _SUITES:
            tests += _read_suite(child, names, dialect, unexplained)
        elif child.tag in _FAILURES:
            text = child.get("message") or _text([child])[:200]
            unexplained.append(f"{label} has a failure outside its tests: {text}")
        elif not _is_known(child, _NOTES):
            unexplained.append(f"{label} has the unknown element <{child.tag}>.")
    if dialect == "pytest" and suite.tag == "testsuite":
        tests = _with_pytest_retries(tests, suite.get("tests", ""))
    unexplained += [f"{label} {problem}." for problem in _wrong_totals(suite, tests, dialect)]
    return tests


def _with_pytest_retries(tests: list[Reported], total: str) -> list[Reported]:
    """pytest-rerunfailures lists each failed attempt as if it had passed, and leaves it out of the total."""
    if total == str(len(tests)):
        return tests
    listings_left = Counter(test.name for test in tests)
    marked = []
    for test in tests:
        listings_left[test.name] -= 1
        was_retried = test.status == "passed" and listings_left[test.name]
        marked.append(replace(test, status="flaky") if was_retried else test)
    return marked


def _wrong_totals(suite: Element, tests: list[Reported], dialect: Dialect) -> Iterator[str]:
    totals = {}
    for key in ("tests", "failures", "errors", "skipped"):
        text = suite.get(key, "").strip()
        if text.isdecimal() and len(text) < 20:
            totals[key] = int(text)
        elif text:
            yield f'says {key}="{text}", which is no count'
    statuses = [test.status for test in tests]
    # Harnesses differ on whether the total has the skipped tests and the failed set-ups, and Node's counts
    # an inner suite as one test.
    # After retries, Surefire counts either every attempt or only the last round.
    retries = _count(suite, _RETRIES) if dialect == "surefire" else 0
    fewest = 0 if retries else statuses.count("passed")
    most = math.inf if dialect in _COUNT_PARTS_OF_TESTS else len(tests) + retries
    total, children = totals.get("tests", len(tests)), sum(one.tag not in _NOTES for one in suite)
    counts_children = suite.tag == "testsuite" and total == children
    if not (fewest <= total <= most or counts_children):
        yield f'says tests="{total}", but lists {len(tests)}'
    failures = totals.get("failures", 0) + totals.get("errors", 0)
    listed = _count(suite, _FAILURES) + retries + sum(map(_fails_by_status_alone, suite.iter("testcase")))
    if failures > listed:
        yield f"counts {failures} as failed, but lists {listed}"
    listed = max(_count(suite, ("skipped",)), statuses.count("skipped") + statuses.count("not-run"))
    if totals.get("skipped", 0) > listed:
        yield f'says skipped="{totals["skipped"]}", but lists {listed}'


def _said(case: Element) -> set[str]:
    return {case.get("status", "").lower(), case.get("result", "").lower()}


def _fails_by_status_alone(case: Element) -> bool:
    return not _said(case).isdisjoint(_FAILED) and not _children(case, _FAILURES)


def _read_test(case: Element, suite_counts_no_failure: bool) -> Reported:
    name = ".".join(filter(None, (case.get("classname"), case.get("name"))))
    test = Reported(name or "unnamed", "passed", seconds=_seconds(case.get("time", "")))
    said = _said(case)
    unknown = [f"element <{child.tag}>" for child in case if not _is_known(child, _IN_A_TEST)]
    unknown += [f"status '{word}'" for word in sorted(said - {*_RAN, *_FAILED, *_LEFT_OUT, _NOT_RUN})]
    if unknown:
        return replace(test, status="unknown", message=f"it has the unknown {unknown[0]}")

    failures, retries, skip = _children(case, _FAILURES), _children(case, _RETRIES), case.find("skipped")
    why_skipped = "" if skip is None else skip.get("message") or _text([skip])
    if any(map(_is_failure_to_start, failures)) or not case.get("name"):
        # With no name, it is a set-up that failed in GoogleTest or Surefire, or where pytest was stopped.
        why = _message(failures) or _text(failures)[:200] or "its <testcase> has no name"
        return replace(test, status="not-run", message=" ".join(why.split()))
    if failures or not said.isdisjoint(_FAILED):
        # pytest and GoogleTest write both elements too, for a real failure, and count it as one.
        if skip is not None and (suite_counts_no_failure or why_skipped == _CATCH2_MAY_FAIL):
            return replace(test, status="xfailed", message=why_skipped, detail=_text(failures))
        output = _text(_children(case, _OUTPUTS))
        return replace(
            test, status="failed", message=_message(failures), detail=_text(failures), output=output
        )
    if retries:
        return replace(test, status="flaky", message=_message(retries), detail=_text(retries[:1]))
    if skip is not None and "xfail" in skip.get("type", "").lower():  # pytest.xfail
        return replace(test, status="xfailed", message=why_skipped, detail=_text([skip]))
    is_disabled = not said.isdisjoint(_LEFT_OUT) or (_NOT_RUN in said and "DISABLED_" in name)
    could_not_run = _NOT_RUN in said and not is_disabled and not why_skipped.startswith(CTEST_SKIPS)
    if could_not_run or why_skipped == _LIT_NEVER_RAN:
        return replace(test, status="not-run", message=why_skipped)
    if skip is not None or is_disabled:
        return replace(test, status="skipped", message=why_skipped)
    return test


def _is_failure_to_start(failure: Element) -> bool:
    words = (failure.get("message"), failure.get("type"))
    return failure.tag == "error" and any(word in _COULD_NOT_START for word in words)


def _is_known(element: Element, tags: tuple[str, ...]) -> bool:
    """A note is not read, so no result may hide in one."""
    has_more = any(inner.tag != "property" for inner in element.iterfind(".//*"))
    return element.tag in tags and not (element.tag in _NOTES and has_more)


def _children(parent: Element, tags: tuple[str, ...]) -> list[Element]:
    return [child for child in parent if child.tag in tags]


def _count(ancestor: Element, tags: tuple[str, ...]) -> int:
    return sum(element.tag in tags for element in ancestor.iter())


def _message(elements: Iterable[Element]) -> str:
    return next(filter(None, (element.get("message") for element in elements)), "")


def _text(elements: Iterable[Element]) -> str:
    return "\n".join("".join(element.itertext()) for element in elements).strip()


def _seconds(text: str) -> float:
    try:
        number = float(text)
    except ValueError:
        return 0.0
    return number if math.isfinite(number) and number > 0 else 0.0
