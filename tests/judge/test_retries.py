"""Evidence about the host excuses a first attempt that was only unfinished, and nothing else."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from lanes.core.observation import SUCCESS, Ending, Observation, Output
from lanes.judge.retries import interference, run_that_counts

TIMEOUT = Ending("timeout")
SEGFAULT = Ending("signal", detail="SIGSEGV")


def starved(stdout=b"", stderr=b"", ending=TIMEOUT, worked=0.0):
    return Observation(
        Output(stdout), Output(stderr), ending, 9, interference="starved", unhindered_seconds=worked
    )


def retry(stdout=b"", ending=SUCCESS, seconds=1.0):
    return Observation(Output(stdout), Output(), ending, seconds)


@given(st.binary(max_size=4), st.binary(max_size=4))
def test_the_retry_counts_only_if_the_first_output_was_its_start(first, later):
    again = retry(later)
    assert (run_that_counts(starved(first), again) is again) == later.startswith(first)


@pytest.mark.parametrize(
    "first",
    [
        pytest.param(starved(stderr=b"heap is corrupt\n"), id="a message that the retry lacks"),
        pytest.param(starved(worked=4), id="far more work than the retry needed"),
    ],
)
def test_the_first_attempt_counts_when_the_host_does_not_explain_it(first):
    assert run_that_counts(first, retry()) is first


def test_a_retry_that_crashes_counts():
    crash = retry(b"other", SEGFAULT)
    assert run_that_counts(starved(b"wrong"), crash) is crash


def test_an_ordinary_crash_is_never_the_hosts_doing():
    assert (interference(starved()), interference(starved(ending=SEGFAULT))) == ("starved", "")
