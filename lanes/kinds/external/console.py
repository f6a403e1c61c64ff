"""What harnesses leave out of their JUnit XML, and show only in their own output or their flags."""

import re
from collections.abc import Mapping, Sequence

from msgspec.structs import replace

from lanes.kinds.external.reported import Dialect, Reported

_COLOR = re.compile(r"\x1b\[[\d;]*m")
_CLOSING_LINES = 8  # earlier ones may quote a test's own output
_STOPPED = re.compile(
    r"^warning: (\d+/\d+ tests? (?:was|were) not run.*)"  # nextest
    r"|^!+ (stopping after \d+ failures|.*(?:Interrupt|Exit:).*?) !+$",  # pytest
    re.MULTILINE,
)
_FORK_CRASH = re.compile(r"^\[ERROR\] .*The forked VM terminated without properly", re.MULTILINE)
_FAIL_FAST = re.compile(
    r"--?(?:fail-?fast|gtest_fail_fast|stop-on-failure|abort|bail)(?:=(?:true|1))?"
    r"|GTEST_FAIL_FAST=(?!0$).*|-Dsurefire\.skipAfterFailureCount=[1-9]\d*"
)
_GOOGLETEST_SET_UP = re.compile(r"^\[  FAILED  \] (\S+): SetUpTestSuite or TearDownTestSuite", re.MULTILINE)
_GOOGLETEST_PROGRAM = re.compile(
    r"Running [1-9]\d* tests? from(.*?)Global test environment tear-down", re.DOTALL
)
_CTEST_PROGRESS = re.compile(r"^ *(\d+)/(\d+) Test +#\d+: ", re.MULTILINE)
_CTEST_FAILURE = re.compile(
    r"^[ \d/]*Test +#\d+: (.+?) \.*\*\*\*((?:Failed|Exception|Timeout).*?) +[\d.]+ sec$", re.MULTILINE
)
_CTEST_RETRY_MODES = ("until-pass:", "after-timeout:")
_GO_PANIC = re.compile(r"^(?:panic|fatal error): (?s:.*)^goroutine \d+ ", re.MULTILINE)


def sign_of_early_stop(tests: Sequence[Reported], outputs: Sequence[str]) -> str:
    """These harnesses count only the tests that they reached, and exit as after any failure."""
    dialects = {test.dialect for test in tests}
    for output in outputs:
        if sign := _sign_in_output(_COLOR.sub("", output), dialects):
            return sign
    for test in tests:
        # A Go test that ends its process takes the package's later tests with it, and none is reported.
        is_go_failure = test.dialect == "go" and test.status == "failed"
        if is_go_failure and ("--- FAIL" not in test.detail or _GO_PANIC.search(test.detail)):
            return f"the program of a package ended in {test.name}"
    return ""


def _sign_in_output(output: str, dialects: set[Dialect]) -> str:
    stop = _STOPPED.search("\n".join(output.splitlines()[-_CLOSING_LINES:]))
    if stop:
        return stop[1] or stop[2]
    if _FORK_CRASH.search(output):
        return "a JVM that Surefire forked has died"
    if "ctest" in dialects:
        done, total = (_CTEST_PROGRESS.findall(output) or [("", "")])[-1]
        if done != total:
            return f"it ran {done} of {total} tests"
    if "googletest" in dialects:
        # Its XML has the tests of the first case as skipped, and those of the second as passed.
        if set_up := _GOOGLETEST_SET_UP.search(output):
            return f"the set-up or tear-down of {set_up[1]} failed"
        if any("[ RUN      ]" not in log for log in _GOOGLETEST_PROGRAM.findall(output)):
            return "a global set-up kept every test from running"
    return ""


def fail_fast_setting(command: Sequence[str], environment: Mapping[str, str]) -> str:
    """The flag or variable, if any, that makes the harness leave out the tests after a failure."""
    variables = (f"{name}={value}" for name, value in environment.items())
    words = (*command, *environment.get("GOFLAGS", "").split(), *variables)
    return next(filter(_FAIL_FAST.fullmatch, words), "")


def hides_ctest_retries(command: Sequence[str], stdout: str) -> bool:
    retries = any(word.removeprefix("--repeat=").startswith(_CTEST_RETRY_MODES) for word in command)
    return retries and not _CTEST_PROGRESS.search(_COLOR.sub("", stdout))


def with_ctest_retries(tests: Sequence[Reported], stdout: str) -> list[Reported]:
    """Under --repeat until-pass, CTest's XML has only the last attempt."""
    attempts = reversed(_CTEST_FAILURE.findall(_COLOR.sub("", stdout)))
    first_failures = {f"{name}.{name}": failure for name, failure in attempts}
    return [
        replace(test, status="flaky", message=first_failures[test.name])
        if test.dialect == "ctest" and test.status == "passed" and test.name in first_failures
        else test
        for test in tests
    ]
