"""The cuts that a reduction proposes, and the search over them."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given
from hypothesis import strategies as st

from lanes.judge.fingerprint import Fingerprint
from lanes.triage import passes
from lanes.triage.search import Search

PIECES = [b"{", b"}", b"(", b")", b"[", b"]", b";", b"\n", b"\r\n", b"  ", b"x", b'"', b"/*", b"*/", b"\xff"]
texts = st.lists(st.sampled_from([*PIECES, b"return", b"BUG"]), max_size=40).map(b"".join)


def results(propose, text, **flags):
    return [passes.without(text, cut) for cut in propose(text, **flags)]


def search(text, manner_of, width=1):
    with ThreadPoolExecutor(width) as pool:
        found = Search(text, manner_of(text), bool, manner_of, lambda _: None, pool, width)
        found.run()
    return found.best


@given(texts)
def test_cuts_lie_inside_any_text(text):
    for propose in (passes.blocks, passes.wrappers, passes.lines):
        assert all(0 <= start <= end <= len(text) for cut in propose(text) for start, end in cut)


@given(texts, texts)
def test_the_result_fails_and_does_not_depend_on_the_width(before, after):
    def manner_of(text):
        return Fingerprint(("bug",)) if b"BUG" in text and text.count(b"x") % 2 == parity else None

    text = before + b"\nBUG\n" + after
    parity = text.count(b"x") % 2

    assert manner_of(best := search(text, manner_of))
    assert search(text, manner_of, 3) == best


def test_brackets_in_strings_and_comments_do_not_count():
    text = b'a() {\n  s("}"); // }\n  /* { */\n}\nb()\n{\n  t();\n}\n'

    assert b"b()\n{\n  t();\n}\n" in results(passes.blocks, text)
    assert b'a() {\n  s("}"); // }\n  /* { */\n}\n' in results(passes.blocks, text)


@pytest.mark.parametrize(
    "text", [b"if (a) {\n  body;\n} else {\n  other;\n}\n", b"if a:\n  body;\n", b"if a; then\n  body;\nfi\n"]
)
def test_a_block_loses_its_wrapper(text):
    assert b"  body;\n" in results(passes.wrappers, text)


def test_gentle_cuts_leave_a_closing_return():
    text = b"int f() {\n  g();\n  return 1;\n}\n"

    assert b"int f() {\n  g();\n}\n" in results(passes.blocks, text)
    assert results(passes.blocks, text, gently=True) == [b"", b"int f() {\n  return 1;\n}\n"]


def test_deep_nesting_is_no_trouble():
    assert results(passes.blocks, b"{" * 3000 + b"x" + b"}" * 3000)
    assert results(passes.wrappers, b"".join(b" " * depth + b"x\n" for depth in range(1500)))
