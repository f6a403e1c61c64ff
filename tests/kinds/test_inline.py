"""The kind `inline`."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lanes.config.options import Options
from lanes.config.project import load_project
from lanes.core.errors import UsageError
from lanes.discover.comment_patterns import CommentPattern, searchable
from lanes.session.planning import plan_lane

SUITE = """
[compiler]
run = ["sh", "{source}"]

[suites.all]
kind = "inline"
files = "*.sh"
"""
PATTERNS = """
expect = '# out: ?(.*)'
expect_stderr = ['# err: (.*)', { pattern = '# fails: (?P<why>.*)', text = "{line}: {why}" }]
expect_exit = ['# exit: (.*)', { pattern = '# fails: ', text = "65" }]
"""


def test_a_case_is_held_to_its_comments(project):
    passing = {
        "lines": "echo a # out: a\necho # out:\necho {b} # out: {b}\n",
        "silent": "true\n",
        "saved": "echo é # out: é\r\n",
        "bytes": b"printf '\\377\\n' # out: \xff\n",
        "stderr": "echo a >&2 # err: a\necho '2: b' >&2; exit 65 # fails: b\n",
        "signal": "kill -ABRT $$ # exit: SIGABRT\n",
    }
    failing = {
        "order": "echo a # out: a\necho c # out: b\necho b # out: c\n",
        "extra": "echo a; echo b # out: a\n",
        "fewer": "# out: a\n",
        "unended": "printf a # out: a\n",
        "other-byte": b"printf '\\376\\n' # out: \xff\n",
        "noise": "echo a >&2\n",
        "line": "\necho '1: b' >&2; exit 65 # fails: b\n",
        "status": "exit 3 # exit: 4\n",
        "undeclared": "exit 3\n",
    }
    project.write({f"{name}.sh": text for name, text in (passing | failing).items()})
    done = project.write({"lanes.toml": SUITE + PATTERNS}).lane()
    assert done.verdicts == dict.fromkeys(passing, "pass") | dict.fromkeys(failing, "diverged")
    assert done.results["order"]["reason"].endswith("line 2, from order.sh:2")
    assert done.results["extra"]["reason"].endswith("which no comment expects")


def test_stderr_is_left_alone_without_a_pattern_for_it(project):
    project.write({"lanes.toml": SUITE + "expect = '# out: (.*)'", "a.sh": "echo a; echo b >&2 # out: a"})
    assert project.lane().verdicts == {"a": "pass"}


@pytest.mark.parametrize(
    ("keys", "case", "said"),
    [
        ("", "", "has no `expect`"),
        ("expect = '# out: .*'", "", "exactly one group"),
        ("expect = { pattern = '# out' }", "", "unknown placeholder {1}"),
        (PATTERNS + "merge_stderr = true", "", "both `merge_stderr` and `expect_stderr`"),
        (PATTERNS, "\n# exit: soon", "a.sh:2: 'soon' is not a valid exit"),
        (PATTERNS, "# exit: 1\n# fails: a", "a.sh:2 expects the exit 65, and another line 1"),
        (PATTERNS, "# out: a".encode("utf-16"), "UTF-16"),
    ],
)
def test_mistakes_are_named(project, keys, case, said):
    project.write({"lanes.toml": SUITE + keys, "a.sh": case})
    with pytest.raises(UsageError) as caught:
        plan_lane(load_project(project.root), Options("plain"))
    assert said in caught.value.problem


@settings(derandomize=True, max_examples=50, deadline=None)
@given(
    st.lists(st.none() | st.text(st.characters(codec="utf-8", exclude_characters="\r\n"))),
    st.sampled_from(["\n", "\r\n", "\r"]),
)
def test_every_comment_is_found_with_its_line(comments, line_end):
    source = line_end.join("code" if one is None else f"code #{one}" for one in comments)
    found = CommentPattern("#(.*)", "").matches(searchable(source.encode(), ""))
    expected = [(str(line), one) for line, one in enumerate(comments, 1) if one is not None]
    assert [(values["line"], values["1"]) for _, values in found] == expected
