"""Turns all that was seen of one run of a harness into results, and a list of what they leave unexplained.

It is pure, and knows nothing of expectations, so blessing a failure cannot change what it finds.
"""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

import msgspec

from lanes.core.observation import SUCCESS, Ending
from lanes.core.terminal_text import counted
from lanes.kinds.external import console
from lanes.kinds.external.junit import CTEST_SKIPS, Document
from lanes.kinds.external.lit import LitResult, with_lit_codes
from lanes.kinds.external.reported import Reported, shared_names, with_unique_names

# What says "a test failed" and no more: in most harnesses, in CTest, in Catch2 and in nextest.
FAILURE_EXITS = (1, 8, 42, 100)
_SIGNAL_EXITS = 128  # from here on, a shell tells of a child that died
_ONE_PROGRAM_PER_TEST = ("ctest", "nextest")
_NEXTEST_SCRIPT = "@setup-script:"  # it runs on this machine, and is listed as a test


class Calls(msgspec.Struct):
    """What went through `{exec}`. A call does not say which test made it."""

    ran: int = 0  # the programs that started on the target, less those that only list tests
    had_arguments: bool = False
    crashes: list[str] = []  # how each program ended that died of a signal or an exception
    unstarted: list[str] = []  # why, for each call that was refused or whose program could not start
    cut_off: list[str] = []  # for each program that a limit ended, the line that its stderr got


class HarnessFacts(msgspec.Struct, frozen=True, kw_only=True):
    documents: Sequence[Document]
    ending: Ending
    calls: Calls
    needs_exec: bool  # whether a program that the harness starts by itself misses the target
    failure_exits: Sequence[int] = FAILURE_EXITS
    build_failed: bool = False  # which is a result of its own, and explains an exit with a failure
    lit_results: Sequence[LitResult] = ()
    command: Sequence[str] = ()
    environment: Mapping[str, str] = {}
    stdout: str = ""
    stderr: str = ""


class Accounted(msgspec.Struct, frozen=True):
    """One test, with what shows that its result can be believed."""

    test: Reported
    ran_on_target: bool  # the run's programs started on the target
    ran_to_the_end: bool  # the harness accounted for every test, and for its own exit status

    @property
    def has_known_status(self) -> bool:
        return self.test.status != "unknown"


class Account(msgspec.Struct, frozen=True):
    results: list[Accounted]
    unexplained: list[str]  # the run is complete only if this is empty
    shared_names: dict[str, list[str]] = {}  # for each name that tests share, the names of their results


def account(facts: HarnessFacts) -> Account:
    tests = [test for document in facts.documents for test in document.tests]
    tests = console.with_ctest_retries(with_lit_codes(tests, facts.lit_results), facts.stdout)
    off_target = list(_off_target(facts, tests))
    unfinished = [
        *_unexplained_ending(facts, tests),
        *(line for document in facts.documents for line in document.unexplained),
        *_without_result(tests),
        *_left_out_of_the_report(facts, tests),
        *_unexplained_cut_offs(facts.calls, tests),
    ]
    # Any test may be the one that passed or failed for want of its program, so none is kept.
    kept = [] if off_target else with_unique_names(tests)
    results = [Accounted(test, ran_on_target=not off_target, ran_to_the_end=not unfinished) for test in kept]
    return Account(results, [*off_target, *unfinished], shared_names(tests))


def _off_target(facts: HarnessFacts, tests: Sequence[Reported]) -> Iterator[str]:
    left_out = "so the harness's results are left out"
    calls = facts.calls
    started = [test for test in tests if _was_started(test)]
    programs = sum(
        test.dialect in _ONE_PROGRAM_PER_TEST and not test.suite.startswith(_NEXTEST_SCRIPT)
        for test in started
    )
    if calls.unstarted:
        yield f"{{exec}} did not start {counted(len(calls.unstarted), 'program')}, {left_out}."
        yield calls.unstarted[0]
    elif facts.needs_exec and started and not calls.ran:
        yield (
            f"The harness ran no program through {{exec}}, and so none on the target, {left_out}. "
            "Make it put {exec} before each program, or keep the suite off this lane with `lanes`."
        )
    elif facts.needs_exec and calls.ran < programs:
        yield (
            f"The harness started {counted(programs, 'test')}, but only {calls.ran} through {{exec}}, "
            f"{left_out}. In CMake, write add_test(NAME ... COMMAND target): the short form gets no "
            "emulator. Move the tests that run on this machine to a suite for the plain lane."
        )


def _was_started(test: Reported) -> bool:
    if test.status == "skipped":
        return test.message.startswith(CTEST_SKIPS)
    return test.status != "not-run"


def _unexplained_ending(facts: HarnessFacts, tests: Sequence[Reported]) -> Iterator[str]:
    ending = facts.ending
    if ending == SUCCESS or (facts.build_failed and ending.kind == "exit" and ending.code < _SIGNAL_EXITS):
        return
    explained = set(facts.failure_exits)
    if any(test.dialect == "catch2" for test in tests):  # whose earlier versions exit with the count
        explained.add(min(255, sum(document.failed_assertions for document in facts.documents)))
    if not any(test.status in ("failed", "not-run") for test in tests):
        yield f"The harness ended with {ending}, but none of its tests failed."
    elif ending.kind != "exit" or ending.code not in explained:
        yield (
            f"The harness ended with {ending}, which a failed test does not explain. "
            "If that is how it reports one, add the status to the suite's `failure_exit`."
        )


def _without_result(tests: Sequence[Reported]) -> Iterator[str]:
    for status, problem in (("not-run", "did not run"), ("unknown", "gave no known result for")):
        if some := [test for test in tests if test.status == status]:
            example = ": ".join(filter(None, (some[0].name, some[0].message)))
            yield f"The harness {problem} {counted(len(some), 'test')} ({example})."


def _left_out_of_the_report(facts: HarnessFacts, tests: Sequence[Reported]) -> Iterator[str]:
    sign = console.sign_of_early_stop(tests, (facts.stdout, facts.stderr))
    fail_fast = console.fail_fast_setting(facts.command, facts.environment)
    if sign:
        yield f"The harness stopped early: {sign}. Make it go on after a failure, or leave that test out."
    elif fail_fast and any(test.status == "failed" for test in tests):
        yield f"A test failed, and {fail_fast} makes the harness stop there. Remove it."
    if any(document.has_build_errors for document in facts.documents) and not facts.build_failed:
        yield "The harness counts errors that belong to no test."
    if console.hides_ctest_retries(facts.command, facts.stdout):
        yield "CTest may have retried tests, and only its progress lines say which. Let it print them."


def _unexplained_cut_offs(calls: Calls, tests: Sequence[Reported]) -> Iterator[str]:
    """A test that expects its program to fail would take a hang for a pass."""
    failures = [test for test in tests if test.status in ("failed", "flaky", "xfailed")]
    for line, times in Counter(calls.cut_off).items():
        shown = sum(
            max(text.count(line) for text in (one.message, one.detail, one.output)) for one in failures
        )
        if shown < times:
            yield f"A program was cut off, and no failed test shows this line of its stderr: {line}"
