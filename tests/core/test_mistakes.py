"""A wrong name or value is told what would be right, and gets a guess only when that is close."""

from pathlib import Path

import msgspec
import pytest
import tomli
from hypothesis import given
from hypothesis import strategies as st

from lanes.config.schema import LaneSettings, ProjectSettings, SuiteSettings, Tool
from lanes.core.documents import convert
from lanes.core.errors import UsageError, suggest
from lanes.core.mistakes import mistakes

PLACEHOLDERS = "{source} {output} {seed} {tmp}"
TRIPLES = "x86-linux-musl x86_64-linux-gnu.2.36 aarch64-linux-musl wasm32-wasi"


@pytest.mark.parametrize(
    ("word", "names", "guess"),
    [
        ("{os}", PLACEHOLDERS, None),
        ("{src}", PLACEHOLDERS, None),
        ("{tpm}", PLACEHOLDERS, "{tmp}"),
        ("{SOURCE}", PLACEHOLDERS, "{source}"),
        ("--verbose", "--project --out --host", None),
        ("--no_cache", "--no-cache --no-prepare", "--no-cache"),
        ("mips-linux-musl", TRIPLES, None),
        ("linux", TRIPLES, None),
        ("wasi", TRIPLES, "wasm32-wasi"),
        ("x86_64-linux-gnu", TRIPLES, "x86_64-linux-gnu.2.36"),
        ("lain", "lane lab.up", "lane"),
        ("", "a b", None),
    ],
)
def test_a_guess_is_close_and_the_valid_names_follow(word, names, guess):
    opening = f"Did you mean '{guess}'? " if guess else ""
    assert suggest(word, names.split()) == f"{opening}Valid: {', '.join(sorted(names.split()))}."


def test_a_long_list_of_names_is_cut():
    assert suggest("x", map(str, range(1000))).endswith(" and 940 more.")


@pytest.mark.parametrize(
    ("record", "line", "problem", "remedy"),
    [
        (SuiteSettings, "stderr = 'wasi'", "'t.stderr' cannot be \"wasi\"", "Valid: always, auto, never."),
        (SuiteSettings, "stderr = false", "cannot be false", "Valid: always, auto, never."),
        (SuiteSettings, "exit = 'anny'", "cannot be", "Did you mean 'any'? Valid: any, declared."),
        (SuiteSettings, "timeout = '5s'", "cannot be", "a number that is above 0 and at most 86400."),
        (SuiteSettings, "timeout = nan", "cannot be nan", "a number that is above 0"),
        (SuiteSettings, "live = 1", "cannot be 1", "true or false."),
        (SuiteSettings, "files = {}", "cannot be a table", "a string in quotes, or a list of strings."),
        (SuiteSettings, "env = { N = 1 }", "'t.env.N' cannot be 1", "a string in quotes."),
        (SuiteSettings, "env = { 'A=' = '' }", 'the key "A="', "without =."),
        (SuiteSettings, "normalize = [{ name = 'a' }]", "'t.normalize[1].reason' is missing", "as a string"),
        (Tool, "run = 'node {source}'", "'t.run' cannot be", 'such as ["node", "{source}"].'),
        (Tool, "build = [[]]", "'t.build[1]' is empty", "Add an item."),
        (LaneSettings, "lacks = { tty = ' ' }", "'t.lacks.tty'", "It must not be blank."),
        (ProjectSettings, "[lanes.'a b']", 'the key "a b"', "letters, digits"),
    ],
)
def test_a_wrong_value_is_named_with_what_would_fit(record, line, problem, remedy):
    with pytest.raises(UsageError) as refusal:
        convert(tomli.loads(line), record, Path("lanes.toml"), "t")
    assert problem in refusal.value.problem
    assert remedy in refusal.value.remedy


VALUES = st.recursive(
    st.booleans() | st.integers(-1, 1 << 33) | st.floats() | st.sampled_from(["", "a", "auto", "=", "\0"]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(["a", "=", "name"]), inner),
    max_leaves=3,
)


@pytest.mark.parametrize("record", [Tool, SuiteSettings, LaneSettings, ProjectSettings])
@given(value=VALUES)
def test_a_mistake_is_found_in_just_what_msgspec_refuses(record, value):
    shape = msgspec.inspect.type_info(record)
    for key in record.__struct_fields__:
        found = list(mistakes({key: value}, shape, ""))
        try:
            msgspec.convert({key: value}, record)
        except msgspec.ValidationError:
            assert found, key
        else:
            assert not found
