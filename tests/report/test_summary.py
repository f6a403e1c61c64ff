"""summary.md, as a Markdown renderer reads it."""

from hypothesis import example, given
from hypothesis import strategies as st
from markdown_it import MarkdownIt
from reporting import HOSTILE, STORED, cell, everywhere, report_of

from lanes.report.folder import read_report
from lanes.report.overview import Headline, Listing, overview_of
from lanes.report.summary import summary

MARKDOWN = MarkdownIt("commonmark").enable(["table", "strikethrough"])


def text_of(report, headline=None):
    return summary(report, overview_of(report, headline)).decode()


def shape_of(text):
    """The document's markup, and its words outside code."""
    tokens = [one for token in MARKDOWN.parse(text) for one in token.children or [token]]
    words = "".join(token.content for token in tokens if token.type == "text")
    return [token.type for token in tokens if token.type not in ("text", "code_inline", "inline")], words


def test_a_real_run():
    text = text_of(read_report(STORED))
    assert text.startswith("## ❌ Lane plain: Failed\n\n3 pass, 1 skipped, 1 xfail, 3 diverged, 1 crashed\n")
    for words in (
        r"+ two\x20\x20\n",
        "rerun: crosslane lane plain",
        "| 1 | xfail | The compiler prints b. |",
    ):
        assert words in text


@given(st.text("a1 \n`|\\*_~#-+>[]()<&!@:.$=/", min_size=1))
@example(HOSTILE)
@example("www.example.org")
@example("1. a")
def test_users_text_adds_no_markup_link_or_mention(text):
    markup, words = shape_of(text_of(*everywhere(text)))
    assert markup == shape_of(text_of(*everywhere("plain")))[0]
    assert not any(sign in words for sign in ("@", "#", "$", "www.", "://"))


def test_failures_with_one_signature_stand_once():
    text = text_of(report_of(*(cell("crashed", f"{n}.c", signature="crashed:0") for n in range(30))))
    assert text.count("**crashed**") == 1
    assert "also: 10.c" in text
    assert "and 19 more" in text


def test_it_stays_within_githubs_limit():
    wide = Listing("Wide", ("a",) * 5, (("é" * 1000,) * 5,) * 200)
    text = text_of(report_of(cell()), Headline("Scoreboard", "Done", True, listings=(wide,) * 9))
    assert 500_000 < len(text.encode()) < 1 << 20
    assert text.endswith("The rest is in `index.html`.\n")
