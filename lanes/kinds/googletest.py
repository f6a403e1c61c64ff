"""GoogleTest's listing, filter and console output, for the kind `unit`."""

import re
from collections.abc import Iterable, Iterator

SETTINGS = {
    "list_args": ("--gtest_list_tests",),
    # Only flags that every version knows: after an unknown one, GoogleTest prints its help and runs nothing.
    # With its times printed, a test that fails twice would look flaky.
    "test_args": ("--gtest_filter={test}", "--gtest_print_time=0", "--gtest_color=no"),
    "passed": r"\[       OK \] {test}$[\s\S]*^\[  PASSED  \] \d+ tests?\.",
    # When a global environment skips, no test starts, and the summary counts them all as passed.
    "skipped": r"\[  SKIPPED \] {test}$|\A(?![\s\S]*\[ RUN      \])"
    r"(?>[\s\S]*?\[==========\] Running [1-9])[\s\S]*^\[  PASSED  \]",
}
# Brief output names no test that passes. Its flag is unknown before version 1.11; a variable does no harm.
ENVIRONMENT = {"GTEST_BRIEF": "0"}

_COMMENT = re.compile(r"  # (?:TypeParam|GetParam\(\)) = .*")
_RAN_NOTHING = "[==========] Running 0 tests"
# What the macros make. A typed suite's name ends with a slash and any text.
_USUAL_NAME = re.compile(r"\w+[./]")
_LONGEST_SUITE_NAME = 100


def listed_names(lines: Iterable[str]) -> Iterator[str]:
    """A suite is a line that ends with a dot, and its tests are the indented lines right below it.

    Either name may hold any text, so a line that the program printed can look like one: see `is_no_test`.
    """
    suite = ""
    for line in lines:
        name = _COMMENT.sub("", line)
        if suite and re.match(r"  \S", name):
            yield suite + name[2:]
        else:
            suite = name if name.endswith(".") and not name[0].isspace() else ""


def is_disabled(name: str) -> bool:
    return bool(re.search(r"(?:^|[./])DISABLED_", name))


def filter_for(name: str) -> str:
    """A filter has no escapes, so `?` stands in for the characters that mean something there."""
    return ":".join(re.sub(r"[-:*]", "?", one) for one in (name, *_possible_real_names(name)))


def _possible_real_names(name: str) -> list[str]:
    """If the program printed text with no line end, that is joined to the name of the first suite."""
    suite, _, test = name.rpartition(".")
    if _USUAL_NAME.match(name):
        return []
    ending = re.split(r"[^\w/]", suite[-_LONGEST_SUITE_NAME:])[-1]
    return [f"{ending[start:]}.{test}" for start in range(len(ending))]


def is_no_test(name: str, output: str) -> bool:
    """Whether a name that no macro makes was the program's own text. Only GoogleTest can tell."""
    return not _USUAL_NAME.match(name) and _RAN_NOTHING in output and "[ RUN      ]" not in output


def why_no_pass(output: str) -> str:
    """The cause, where it lies outside the test."""
    if "This program contains tests written using Google Test" in output:
        return "GoogleTest printed its help, as it does for a --gtest_ flag that it does not know"
    if _RAN_NOTHING in output:
        return "GoogleTest found no test of this name"
    if "[  PASSED  ]" in output and "[==========] Running" not in output:
        return "the program turns on brief output, so add --gtest_brief=0 to `test_args`"
    return ""
