"""From a harness's report and exit status to results, and to what they leave unexplained."""

import io
from contextlib import suppress
from xml.sax.saxutils import quoteattr

import pytest
from hypothesis import given
from hypothesis import strategies as st

from lanes.core.observation import Ending
from lanes.kinds.external.accounting import FAILURE_EXITS, Calls, HarnessFacts, account
from lanes.kinds.external.junit import JUnitError, read_junit
from lanes.kinds.external.lit import LitResult

PASS = '<testcase name="good"/>'
FAIL = '<testcase name="known"><failure message="old bug"/></testcase>'
RETRIED = '<testcase name="retried"><flakyFailure/><flakyFailure/></testcase>'
SUREFIRE = 'xmlns:xsi="urn:xsi" xsi:noNamespaceSchemaLocation="xsd/surefire-test-report.xsd"'
GO = '<properties><property name="go.version" value="go1.22"/></properties>'
BODIES = {
    "passed": "<system-out>fine</system-out>",
    "failed": "<failure>wrong</failure>",
    "flaky": "<flakyFailure/>",
    "skipped": "<skipped/>",
}


def accounted(text, code=0, **more):
    document = read_junit(io.BytesIO(text if isinstance(text, bytes) else text.encode()))
    more = {"calls": Calls(), "needs_exec": False} | more
    return account(HarnessFacts(documents=[document], ending=Ending("exit", code), **more))


def statuses(found):
    return {result.test.name: result.test.status for result in found.results}


def suite(inside, attributes=""):
    return f"<testsuite {attributes}>{inside}</testsuite>"


@pytest.mark.parametrize(
    ("attributes", "inside", "status"),
    [
        ('status="run" result="completed" time="1,5"', "", "passed"),
        ("", '<properties><property name="k" value="v"/></properties><system-err/>', "passed"),
        ('status="notrun" result="suppressed"', "", "skipped"),
        ('status="run" result="skipped"', "<skipped/>", "skipped"),
        ('status="disabled"', "", "skipped"),
        ('status="notrun"', '<skipped message="SKIP_RETURN_CODE=77"/>', "skipped"),
        ('status="notrun"', '<skipped message="Required Files Missing"/>', "not-run"),
        ('status="notrun"', "", "not-run"),
        ("", '<skipped message="User interrupt"/>', "not-run"),
        ("", '<error message="collection failure"/>', "not-run"),
        ("", '<error type="execution failure"/>', "not-run"),
        ('status="fail"', "", "failed"),
        ("", "<skipped/><error/>", "failed"),
        ("", "<failure/><rerunFailure><stackTrace/></rerunFailure>", "failed"),
        ('xmlns="urn:x"', "<failure/>", "failed"),
        ("", '<skipped message="TEST_CASE tagged with !mayfail"/><failure/>', "xfailed"),
        ("", "<flakyError><stackTrace/></flakyError>", "flaky"),
        ("", "<rerunFailure/>", "flaky"),
        ('result="interrupted"', "", "unknown"),
        ("", "<internalError/>", "unknown"),
        ("", "<system-out><failure/></system-out>", "unknown"),
    ],
)
def test_the_status_of_a_test(attributes, inside, status):
    for encoding in ("utf-8", "utf-8-sig", "utf-16"):
        found = accounted(suite(f'\r\n<testcase name="a" {attributes}>{inside}</testcase>').encode(encoding))
        assert statuses(found) == {"a": status}
        assert bool(found.unexplained) == (status in ("unknown", "not-run"))
        assert found.results[0].has_known_status == (status != "unknown")


@pytest.mark.parametrize(
    ("text", "code"),
    [
        (suite(PASS + FAIL, 'tests="2" failures="1" errors="0" skipped="0"'), 1),
        (suite(PASS + FAIL, 'name="pytest" tests="9" failures="1"'), 1),  # with subtests
        (suite(PASS + FAIL * 2, 'hostname="tbd" tests="50" failures="2"'), 2),  # Catch2 counts assertions
        (suite(PASS + suite(PASS * 2, 'tests="2"'), 'tests="2"'), 0),  # Node
        (suite(PASS + suite(PASS * 2, 'tests="2"'), 'tests="3"'), 0),
        (suite(PASS * 2 + RETRIED, f'{SUREFIRE} tests="5" failures="2"'), 0),  # which counts every attempt
        (suite(PASS * 2 + RETRIED, f'{SUREFIRE} tests="1" failures="0"'), 0),  # or only the last round
        (f'<testsuites name="nextest-run" tests="1" failures="1">{suite(FAIL)}</testsuites>', 100),
    ],
)
def test_runs_that_add_up(text, code):
    found = accounted(text, code)
    assert found.unexplained == []
    assert all(result.ran_to_the_end and result.ran_on_target for result in found.results)


NEXTEST_STOP = "\x1b[33mwarning\x1b[0m: 2/3 tests were not run due to test failure\nerror: test run failed\n"


@pytest.mark.parametrize(
    ("inside", "attributes", "more", "said"),
    [
        ("", 'tests="100"', {}, 'tests="100"'),
        (PASS, 'tests="1"', {}, 'tests="1"'),
        ("", 'tests="many"', {}, "no count"),
        ("", 'failures="1" errors="1"', {}, "counts 2 as failed"),
        ("", 'skipped="1"', {}, 'skipped="1"'),
        ('<error message="set-up"/>', "", {}, "outside its tests: set-up"),
        ("<aborted/>", "", {}, "<aborted>"),
        ('<testcase time="0"/>', "", {}, "no name"),
        (
            '<testcase classname="C" name=""><error message="@BeforeClass"/></testcase>',
            "",
            {},
            "@BeforeClass",
        ),
        ("", "", {"stdout": "[ERROR] The forked VM terminated without properly saying goodbye"}, "JVM"),
        ("", "", {"environment": {"GOFLAGS": "-v -failfast"}}, "-failfast"),
        ("", "", {"command": ["ctest", "-Q", "--repeat", "until-pass:2"]}, "may have retried"),
        ("", "", {"code": 2}, "exit 2"),
        ("", "", {"stderr": NEXTEST_STOP}, "2/3 tests were not run"),
        ("", "", {"command": ["go", "test", "-failfast"]}, "-failfast"),
        ("", "", {"calls": Calls(cut_off=["it hung"])}, "it hung"),
    ],
)
def test_a_known_failure_explains_nothing_else(inside, attributes, more, said):
    found = accounted(suite(PASS + FAIL + inside, attributes), **{"code": 1} | more)
    assert said in "\n".join(found.unexplained)
    assert not any(result.ran_to_the_end for result in found.results)


def test_a_failure_explains_the_cut_off_that_it_shows():
    assert not accounted(suite(FAIL), 1, calls=Calls(cut_off=["old bug"])).unexplained
    assert accounted(suite(FAIL), 1, calls=Calls(cut_off=["old bug"] * 2)).unexplained


@pytest.mark.parametrize(
    ("name", "calls", "believed"),
    [
        ("any", Calls(), False),
        ("any", Calls(ran=1), True),
        ("any", Calls(ran=9, unstarted=["no libf.so"]), False),
        ("nextest-run", Calls(ran=1), False),
        ("nextest-run", Calls(ran=2), True),
    ],
)
def test_results_count_only_if_programs_ran_on_the_target(name, calls, believed):
    text = f'<testsuites name="{name}">{suite(PASS + FAIL)}</testsuites>'
    found = accounted(text, 1, calls=calls, needs_exec=True)
    assert (bool(found.results), not found.unexplained) == (believed, believed)


def test_nextests_setup_scripts_need_not_run_on_the_target():
    script = suite(PASS, 'name="@setup-script:db"')
    text = f'<testsuites name="own" uuid="1">{script}{suite(FAIL * 2)}</testsuites>'
    assert not accounted(text, 100, calls=Calls(ran=2), needs_exec=True).unexplained
    assert accounted(text, 100, calls=Calls(ran=1), needs_exec=True).unexplained


def test_pytests_repeated_listing_is_a_retry_unless_the_total_has_it():
    assert statuses(accounted(suite(PASS * 2, 'name="pytest" tests="1"'))) == {"good": "flaky"}
    assert statuses(accounted(suite(PASS * 2, 'name="pytest" tests="2"'))) == {"good": "passed"}


def test_a_code_that_lit_adds_later_is_no_pass():
    text = suite('<testcase classname="s.s" name="a"/>')
    assert statuses(accounted(text, lit_results=[LitResult("s :: a", "NOVEL")])) == {"s.s.a": "unknown"}


def test_gotestsums_second_attempt_is_flaky():
    attempts = '<testcase name="a"><failure>--- FAIL: a</failure></testcase><testcase name="a"/>'
    assert statuses(accounted(suite(GO + attempts))) == {"a": "flaky"}


@pytest.mark.parametrize(
    "text",
    [
        '<?xml version="1.0" encoding="bogus"?><testcase name="a"/>',
        suite(PASS) * 2,
        f"<html>{PASS}</html>",
        pytest.param("<testsuite>" * 5000 + "</testsuite>" * 5000, id="deep"),
    ],
)
def test_files_that_cannot_be_read(text):
    with pytest.raises(JUnitError):
        accounted(text)


cases = st.tuples(st.sampled_from(["a", "b", "a (x)", "<é>"]), st.sampled_from(sorted(BODIES)))
runs = st.lists(
    st.tuples(st.sampled_from(["x", "y", ""]), st.lists(cases, min_size=1, max_size=5)),
    min_size=1,
    max_size=3,
)


def report(run, lose_last=False):
    """Has true totals, unless it is to `lose_last` test."""
    suites = []
    for number, (name, tests) in enumerate(run, 1):
        listed = tests[:-1] if lose_last and number == len(run) else tests
        inside = "".join(f"<testcase name={quoteattr(one)}>{BODIES[how]}</testcase>" for one, how in listed)
        failures = sum(how == "failed" for _, how in tests)
        suites.append(suite(inside, f'name="{name}" tests="{len(tests)}" failures="{failures}"'))
    return f"<testsuites>{''.join(suites)}</testsuites>"


@given(runs, st.randoms(use_true_random=False))
def test_results_do_not_depend_on_order(run, random):
    shuffled = [(name, random.sample(tests, len(tests))) for name, tests in random.sample(run, len(run))]
    assert set(accounted(report(run)).results) == set(accounted(report(shuffled)).results)


@given(runs)
def test_no_failure_is_lost_and_a_name_of_its_own_is_kept(run):
    found, tests = accounted(report(run)), [test for _, tests in run for test in tests]
    shown = sum(
        result.test.detail.count("wrong") for result in found.results if result.test.status == "failed"
    )
    assert shown == sum(how == "failed" for _, how in tests)
    names = [name for name, _ in tests]
    assert {name for name in names if names.count(name) == 1} <= statuses(found).keys()


@given(runs, st.integers(0, 255) | st.sampled_from([0, 1]))
def test_only_a_whole_report_with_a_fitting_status_is_complete(run, code):
    has_failure = any(how == "failed" for _, tests in run for _, how in tests)
    fits = code == 0 or (has_failure and code in FAILURE_EXITS)
    assert (not accounted(report(run), code).unexplained) == fits
    assert accounted(report(run, lose_last=True), code).unexplained


@given(runs, st.data())
def test_a_damaged_file_raises_nothing_but_junit_errors(run, data):
    text = report(run).encode()
    place = data.draw(st.integers(0, len(text) - 1))
    with pytest.raises(JUnitError):
        accounted(text[:place])
    with suppress(JUnitError):
        accounted(text[:place] + data.draw(st.binary(max_size=3)) + text[place + 1 :])
