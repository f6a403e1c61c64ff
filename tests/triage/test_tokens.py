"""The tokens that reductions cut by."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from lanes.triage.tokens import tokens

PIECES = [*(bytes([one]) for one in b"{}()\"'`\\\n\r #/*.=<>-e1x\xff\0"), b"/*", b"*/", b'"""']


@given(st.lists(st.sampled_from(PIECES), max_size=40).map(b"".join))
def test_tokens_cover_all_but_white_space_in_order(text):
    at = 0
    for token in tokens(text):
        assert at <= token.start < token.end
        assert token.text == text[token.start : token.end]
        assert not text[at : token.start].replace(b"\\", b"").strip()
        at = token.end
    assert not text[at:].replace(b"\\", b"").strip()


@pytest.mark.parametrize(
    ("kind", "words"),
    [
        ("operator", [">>=", "...", "->", "===", "<<", "++", "&&", ";", '"', "/*"]),
        ("number", ["1", "0x1FuL", "1.5e-3f", ".5", "0x1p-2", "10n"]),
        ("string", ['"a \\" }"', "'}'", "`a\nb`", '"""a\n"b"""']),
        ("word", ["_a1", "größe", "$x"]),
        ("comment", ["/* a\n} */", "// }", "# }", "#!/bin/sh"]),
        ("bracket", list("()[]{}")),
    ],
)
def test_each_of_these_is_one_token(kind, words):
    for word in words:
        assert [(one.kind, one.text) for one in tokens(f"\ufeff{word}\r\n".encode())] == [
            (kind, word.encode())
        ]


def test_neighbours_are_told_apart():
    found = tokens(b"#include <a.h>\nx>>=0xe+1..2")

    assert b" ".join(one.text for one in found) == b"# include < a . h > x >>= 0xe + 1 .. 2"
