"""A user's pattern means what it does to `re`, and cannot hang a run."""

import random
import re

import pytest
from workspace import SHELL, sides

from lanes.core import patterns
from lanes.core.globs import matches
from lanes.core.patterns import PatternTimeoutError, compile_pattern

SLOW = "^(a|aa)+$"
ALMOST = "a" * 80 + "!"
WORDS = r"""
a b e s ß é . ^ $ | * + ? *? +? *+ ( ) ( ) (?: (?i: (?x: (?a: (?s: (?= (?! (?<=a) (?> (?P<n> \1
{ } {2} {,2} {1,} {,} {} {e} {s} {e<=1} \w \W \s \S \d \D \b \B \A \Z \x61 \. \[ # (?#[) (?#\))
[ ] [^ - [a-e] [[:alpha:]] [\w-] [^\W\d] [\s\S] []a] [a&&b] [a||b] [+--] [a~~b] [\b] [^]]
"""
PIECES = [*WORDS.split(), " ", "\n", "{1, 2}", "\xa0"]
LETTERS = "aaabbesSSß é\u0301²_1٣\x1c\x85\xa0\n\n{}[]:-&|~#.,\b"


@pytest.mark.filterwarnings("ignore::FutureWarning")
@pytest.mark.parametrize("as_bytes", [False, True])
def test_a_pattern_means_what_it_does_to_re(as_bytes):
    chance, compared = random.Random(14), 0
    convert = str.encode if as_bytes else str
    while compared < 1500:
        flags = chance.choice(["", "", "", "(?i)", "(?x)", "(?a)", "(?s)"])
        pattern = convert(flags + "".join(chance.choices(PIECES, k=chance.randint(1, 5))))
        try:
            plain = re.compile(pattern, re.MULTILINE)
        except re.error:
            continue
        compared += 1
        ours = compile_pattern(pattern, "a test")
        replacement = convert(r"<\g<0>\n\&\101é" + (r"\1" if plain.groups else ""))
        for size in (0, 3, 12, 40):
            text = convert("".join(chance.choices(LETTERS, k=size)))
            found, expected = ([(m.span(), m.groups()) for m in one.finditer(text)] for one in (ours, plain))
            assert found == expected, (pattern, text)
            assert ours.sub(replacement, text) == plain.sub(replacement, text), (pattern, text)


@pytest.mark.parametrize(
    "use",
    [
        lambda pattern: pattern.search(ALMOST),
        lambda pattern: list(pattern.finditer(ALMOST)),
        lambda pattern: pattern.sub("", ALMOST),
        lambda pattern: pattern.sub("", f"{'a' * 22}!\naa\n" * 2000),  # each match alone is quick
        lambda pattern: list(pattern.finditer(f"{'a' * 22}!\naa\n" * 2000)),
    ],
)
def test_each_use_has_a_deadline(monkeypatch, use):
    monkeypatch.setattr(patterns, "DEADLINE_SECONDS", 0.05)
    with pytest.raises(PatternTimeoutError, match="the rule ran out of time"):
        use(compile_pattern(SLOW, "the rule"))


def test_a_glob_with_many_wildcards_ends():
    assert matches("**/*a*a*a*.c", "x/y/banana.c#one")
    assert not matches("*a*a*a*.c", "x/banana.c")
    assert not matches("*a" * 20 + "*b?", "b" + "a" * 200 + "b/")


def test_a_gate_that_runs_out_of_time_skips_nothing(project):
    toml = SHELL.replace("[oracle]", "refusal = '^a'\n[oracle]")
    project.shell({"a": ":"}, f"[lanes.plain]\ngated = '{SLOW}'\n", toml)
    done = project.write({"compile.sh": f"echo {ALMOST}; exit 1"}).lane()
    assert (done.status, done.verdicts) == (3, {"a": "error"})
    assert "`gated` ran out of time" in done.results["a"]["reason"]


def test_a_pattern_that_runs_out_of_time_is_an_error_that_names_it(project):
    rule = f'[{{ name = "slow", reason = "r", pattern = "{SLOW}", replace = "" }}]'
    more = f'[suites.ruled]\nfiles = "ruled.sh"\nnormalize = {rule}\n'
    cases = {"fine": ":", "declared": f"# @stderr: {SLOW}\necho {ALMOST} >&2", "refused": "# REFUSE"}
    project.shell(cases, more, SHELL.replace("[oracle]", f"refusal = '{SLOW}'\n[oracle]"))
    script = (project.root / "compile.sh").read_text()
    refuse = f'grep -q REFUSE "$1" && echo {ALMOST} && exit 1\n'
    project.write({"ruled.sh": sides(f"echo {ALMOST}", f"echo {ALMOST}"), "compile.sh": refuse + script})

    done = project.lane("--jobs", "3")

    assert done.status == 3
    assert done.verdicts == {"fine": "pass", "declared": "error", "refused": "error", "ruled": "error"}
    for case, name in {"declared": "@stderr", "refused": "refusal", "ruled": "the rule 'slow'"}.items():
        assert f"{name} ran out of time" in done.results[case]["reason"].replace("`", "")
