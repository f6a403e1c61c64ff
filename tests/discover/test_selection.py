"""--suite, --select, --list-name and the task `cases`."""

import re
from contextlib import suppress
from types import SimpleNamespace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lanes.config.options import Options
from lanes.config.project import Project
from lanes.config.schema import ProjectSettings
from lanes.core.errors import UsageError
from lanes.discover.selection import Selection

MORE = """
[suites.unit]
kind = "unit"
files = "unit/*.sh"
passed = ""

[lists]
smoke = ["corpus/a.sh", "unit/u.sh#one"]
stale = ["corpus/a.sh", "corpus/gone.sh"]
misspelt = ["corpus/a.sh", "unit/u.sh#onee"]
"""


@pytest.fixture
def corpus(project):
    project.shell(dict.fromkeys(["a", "text/b", "text/deep/c"], ""), MORE)
    return project.write({"unit/u.sh": "echo one; echo two"})


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        ("", "a b c u"),
        ("--suite unit", "u"),
        ("--select corpus/text/*", "b"),
        ("--select ./corpus/text/", "b c"),
        ("--select corpus/**/c.sh --select corpus/a.sh", "a c"),
        ("--list-name smoke", "a u"),
        ("--list-name smoke --suite corpus", "a"),
        ("--list-name smoke --filter ^corpus", "a"),
    ],
)
def test_cases_lists_what_the_flags_select(corpus, flags, expected):
    done = corpus.crosslane("cases", *flags.split())
    assert re.findall(r"(\w)\.sh", done.stdout) == expected.split(), done.said


@pytest.mark.smoke
def test_a_list_runs_just_its_cases(corpus):
    results = corpus.lane("--list-name", "smoke").report["results"]
    assert [result["case"] for result in results] == ["corpus/a.sh", "unit/u.sh#one"]


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        ("--suite unti", "'unit'"),
        ("--list-name smok", "'smoke'"),
        ("--list-name stale", "'corpus/gone.sh' matches no case"),
        ("--list-name stale --suite unit", "'corpus/gone.sh' matches no case"),
        ("--list-name misspelt", "'unit/u.sh#onee' matches no case"),
        ("--list-name misspelt --shard 1/1", "'unit/u.sh#onee' matches no case"),
        ("--select corpus/a.sh --select corpus/txet/*", "'corpus/txet/*' matches no case"),
        ("--select corpus/a.sh --suite unit", "matches no case"),
    ],
)
def test_a_name_that_matches_nothing_is_refused(corpus, flags, said):
    corpus.lane(*flags.split()).refused(said)


def test_cases_says_what_is_skipped(corpus):
    corpus.write({"corpus/a.sh": "# @requires: tty"})
    with open(corpus.root / "lanes.toml", "a") as file:
        file.write('[lanes.plain]\nlacks = { tty = "pipes only" }')
    assert "corpus/a.sh\tskipped: lacks tty: pipes only\n" in corpus.crosslane("cases").stdout


@settings(max_examples=1000)
@given(st.text("a/#*?|", max_size=5), st.text("a/", min_size=1, max_size=3), st.text("a/#", max_size=2))
@pytest.mark.slow
def test_no_file_is_passed_over_that_has_a_wanted_variant(pattern, file, variant):
    for options in (Options("plain", select=(pattern,)), Options("plain", filter=f"^{pattern}")):
        with suppress(UsageError):
            suites = [SimpleNamespace(name="corpus")]
            selection = Selection(Project(None, ProjectSettings(), {}), options, suites, suites)
            assert selection.may_hold(file) >= (selection.wants(file) or selection.wants(f"{file}#{variant}"))
