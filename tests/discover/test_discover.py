"""Directives, globs and placeholders."""

import json
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from lanes.config import placeholders
from lanes.config.schema import DirectiveSettings
from lanes.core import globs
from lanes.core.errors import UsageError
from lanes.discover.directives import NONE, read_directives

STYLES = ["// {}", "# {}", "-- {}", ";; {}", "/* {} */", "/**\n * {}\n */", "(* {} *)", "#!/bin/sh\n\n#{}"]
ARGUMENT = st.text(st.characters(exclude_categories=["Cs"], exclude_characters="\0*"))


def read(text, **own):
    return read_directives(text.encode(), own, "case")


@given(st.lists(ARGUMENT), ARGUMENT, st.integers(0, 2**32 - 1), st.sampled_from(STYLES), st.booleans())
def test_directives_read_back_in_any_comment_style_and_line_end(args, stdin, status, style, windows):
    lines = [f"@args: {json.dumps(args)}", f"@stdin: {json.dumps(stdin)}", f"@exit: {status}", "@live"]
    text = "\n".join(map(style.format, lines)) + "\ncode()\n// @timeout: 1\n"
    found = read("\ufeff" + text.replace("\n", "\r\n") if windows else text)
    assert (list(found.args), found.stdin, found.exit) == (args, stdin.encode(), status)
    assert (found.live, found.timeout) == (True, None)


@given(
    st.lists(
        st.sampled_from([b"// ", b"@exit", b"@env", b"@args", b"@timeout", b":", b"\n"])
        | st.binary(max_size=4)
    )
)
def test_any_bytes_give_directives_or_a_usage_error(pieces):
    with suppress(UsageError):
        assert read_directives(b"".join(pieces), {}, "case").modes is None


@pytest.mark.parametrize(
    ("line", "said"),
    [
        ("@exti: 3", "Did you mean '@exit'"),
        ("@Exit: 3", "Did you mean '@exit'"),
        ("@evn: A=b", "Did you mean '@env'"),
        ("@arg: []", "Did you mean '@args'"),
        ("@timout: 3", "Did you mean '@timeout'"),
        ("@seriall", "Did you mean '@serial'"),
        ("@dynamc", "Did you mean '@dynamic'"),
        ("@exit: SIGABORT", "SIGABRT"),
        ("@exit: 4294967296", "@exit: 3"),
        ("@args: one two", '["one", "two"]'),
        ("@args: [1]", '["one", "two"]'),
        ("@stdin: text", "@stdin"),
        ("@env: NAME", "NAME=value"),
        ("@timeout: nan", "SECONDS"),
        ("@stderr: (", "regular expression"),
        ("@exit: 1\n// @exit: 2", "a second @exit"),
    ],
)
def test_a_near_miss_or_a_bad_value_is_an_error(line, said):
    with pytest.raises(UsageError) as raised:
        read(f"// {line}", dynamic=DirectiveSettings())
    assert said in str(raised.value)
    assert str(raised.value).startswith("case:")


@pytest.mark.parametrize(
    "line", ["@ts-nocheck", "@flow", "@file: a", "@arg {number} x", "@requires fs", "me@exit: 1"]
)
def test_other_tools_tags_are_left_alone(line):
    assert read(f"// {line}") == NONE


def test_utf_16_does_not_hide_a_directive():
    with pytest.raises(UsageError, match="UTF-16"):
        read_directives("// @exit: 1".encode("utf-16"), {}, "case")


def test_globs(tmp_path):
    root = tmp_path / "odd [1] *"
    for name in ("a.c", "B.C", "._a.c", "d/e/f.c", "d/g.h", ".git/h.c", "[x].c", "../out/i.c"):
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).touch()
    (root / "d/loop").symlink_to(root)
    (root / "linked").symlink_to(tmp_path / "out")

    def expand(*patterns, **how):
        return [path.removeprefix(f"{root}/") for path in globs.expand(root, patterns, **how)]

    assert expand("**/*.c") == ["B.C", "[x].c", "a.c", "d/e/f.c", "linked/i.c"]
    assert expand("[x].c", "[ab].c", "a.c") == ["B.C", "[x].c", "a.c"]
    assert expand("d/e") == expand("d/e/**") == ["d/e/f.c"]
    assert expand("*/", folders=True) == ["d", "linked"]
    assert expand("../out/*.c") == [str(tmp_path / "out/i.c")]


@pytest.mark.parametrize(
    ("glob", "covered"),
    [
        ("a/b.js", True),
        ("a/*", True),
        ("**", True),
        ("**/b.js#s*", True),
        ("*", False),
        ("a/b", False),
        ("a/b.js#t", False),
    ],
)
def test_a_glob_of_ids_covers_variants(glob, covered):
    assert globs.matches(glob, "a/b.js#strict") == globs.Globs([glob]).cover("a/b.js#strict") == covered
    assert bool(globs.unmatched([glob], ["a/b.js#strict"])) != covered


@given(st.text(), st.text(), st.lists(st.text()))
def test_values_and_doubled_braces_stay_text(literal, value, flags):
    escaped = literal.replace("{", "{{").replace("}", "}}")
    words = [escaped, "{flags}", f"{escaped}{{source}}"]
    placeholders.check(words, ["source", "flags"], "here")
    assert placeholders.expand(words, {"source": value, "flags": flags}) == (literal, *flags, literal + value)
