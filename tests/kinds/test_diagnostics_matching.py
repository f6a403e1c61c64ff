"""Seeded properties of the pairing of comments with messages, and of the dialects."""

import itertools
import random
import re
import subprocess

import pytest
from workspace import need_programs

from lanes.kinds.diagnostics.comments import Expected, Source, read_expected
from lanes.kinds.diagnostics.dialects import python_regex, tcl_words
from lanes.kinds.diagnostics.matching import match_messages
from lanes.kinds.diagnostics.messages import Message, read_messages
from lanes.kinds.diagnostics.settings import DiagnosticsSettings, Syntax

EXPECT = r"// (?P<level>error|warning)@(?P<line>[^:]*): (?P<message>\w+)"
LEVELS = ("error", "warning", "note")


def syntax(**keys):
    return Syntax(DiagnosticsSettings(expect=EXPECT, **keys), str)


def agrees(comment, message):
    same_place = comment.line in (None, message.line)
    return same_place and comment.level in ("", message.level) and comment.text in message.text


def random_pairing(rng):
    def word(most):
        return "".join(rng.choices("ab", k=rng.randint(0, most)))

    messages = [
        Message(word(4), rng.choice(LEVELS), line=rng.randint(1, 2)) for _ in range(rng.randint(0, 5))
    ]
    comments = [
        Expected(word(1), level=rng.choice(["", "", "", *LEVELS[:2]]), line=rng.choice([None, None, 1, 2]))
        for _ in range(max(0, len(messages) - rng.choice([0, 0, 1, -1])))
    ]
    return comments, messages


def test_a_case_passes_exactly_when_some_pairing_covers_everything():
    rng, rules, passes = random.Random(17), syntax(optional_levels=("note",)), 0
    for _ in range(2000):
        comments, messages = random_pairing(rng)
        needed = {at for at, message in enumerate(messages) if message.level != "note"}
        possible = any(
            needed <= set(order) and all(map(agrees, comments, (messages[at] for at in order)))
            for order in itertools.permutations(range(len(messages)), len(comments))
        )
        matching = match_messages(comments, messages, rules)
        assert (not matching.missing and not matching.unexpected) == possible, (comments, messages)
        assert len(matching.matched) + len(matching.missing) == len(comments)
        passes += possible
    assert 200 < passes < 1800


def test_with_match_all_each_comment_in_turn_takes_every_message_that_fits():
    rng, rules = random.Random(18), syntax(match="all")
    for _ in range(1000):
        comments, messages = random_pairing(rng)
        left, missing = messages, []
        for comment in comments:
            before, left = left, [message for message in left if not agrees(comment, message)]
            missing += [comment] if left == before else []
        matching = match_messages(comments, messages, rules)
        assert (matching.missing, matching.unexpected) == (missing, left)


def test_a_log_passes_its_own_comments_and_fails_after_any_one_change():
    rng, rules = random.Random(19), syntax()

    def passes(source, said):
        log = "".join(f"a.c:{line}:1: {level}: {text}\n  1 | x\n    | ^\n" for line, level, text in said)
        messages = list(read_messages(log.encode(), rules))
        matching = match_messages(read_expected(source, rules), messages, rules)
        return not matching.missing and not matching.unexpected

    for _ in range(300):
        said = [
            (rng.randint(1, 6), rng.choice(LEVELS[:2]), rng.choice("xyz")) for _ in range(rng.randint(1, 6))
        ]
        lines = ["code"] * 6
        for line, level, text in said:
            here = rng.randint(1, 6)
            place = rng.choice([str(line), f"{line - here:+}", f".{line - here:+}"])
            lines[here - 1] += f" // {level}@{place}: {text}"
        source = Source("a.c", rng.choice(["\n", "\r\n"]).join(lines).encode())
        rng.shuffle(said)
        assert passes(source, said)
        (line, level, text), *rest = said
        other_level = "error" if level == "warning" else "warning"
        for changed in (
            [],
            said[:1] * 2,
            [(line + 1, level, text)],
            [(line, other_level, text)],
            [(line, level, "w")],
        ):
            assert not passes(source, changed + rest)


def test_words_are_split_as_tcl_splits_them():
    need_programs("tclsh")
    rng, read = random.Random(20), {}
    pieces = [*'""{}  ab.$[]', r"\\", r"\"", r"\[", r"\$", r"\n", r"\(", r"\{", r"\x41", r"\101", r"\ "]
    while len(read) < 500:
        text = "".join(rng.choices(pieces, k=rng.randint(1, 8)))
        try:
            read[text] = tcl_words(text)
        except ValueError:
            continue
    script = "proc show args { puts [lmap word $args { string cat x [binary encode hex $word] }] }\n"
    script += "".join(f"eval [binary decode hex {f'show {text}'.encode().hex()}]\n" for text in read)
    done = subprocess.run(["tclsh"], input=script, capture_output=True, text=True, timeout=60, check=True)
    assert done.stderr == ""
    assert done.stdout.splitlines() == [
        " ".join(f"x{word.encode().hex()}" for word in words) for words in read.values()
    ]


@pytest.mark.parametrize(
    ("dialect", "pattern", "matching", "other"),
    [
        ("tcl", r"a[[:digit:]]+[^[:space:]]", "a12x", "a1 "),
        ("tcl", r"\mint\M", "an int.", "print"),
        ("tcl", r"[[]x[]]", "[x]", "x"),
        ("re2", r"\Qa.b\E+", "a.bb", "axb"),
        ("re2", r"end$", "the end", "the end\n\tmore"),
    ],
)
def test_patterns_mean_what_they_mean_in_their_dialect(dialect, pattern, matching, other):
    compiled = re.compile(python_regex(pattern, dialect), re.MULTILINE)
    assert compiled.search(matching)
    assert not compiled.search(other)
