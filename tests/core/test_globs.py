"""The index of many globs agrees with trying each."""

from hypothesis import given
from hypothesis import strategies as st

from lanes.core import globs


@given(st.lists(st.text("ab/#*?", max_size=6), max_size=6), st.text("ab/#", min_size=1, max_size=6))
def test_the_index_finds_exactly_the_globs_that_match(patterns, case_id):
    matching = {pattern for pattern in patterns if globs.matches(pattern, case_id)}
    assert set(globs.Globs(patterns).covering(case_id)) == matching
    assert globs.unmatched(patterns, [case_id]) == set(patterns) - matching
