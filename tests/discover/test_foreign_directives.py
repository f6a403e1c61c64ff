"""Presets, and the directives of other harnesses."""

import pytest

from lanes.config.options import Options
from lanes.config.project import load_project
from lanes.core.errors import UsageError
from lanes.session.planning import plan_lane

HEAD = """
[compiler]
run = ["sh", "{flags}", "{source}"]

[suites.all]
files = "*.sh"
"""
RULES = r"""
kind = "assertion"
any_directive = '# do-.*'
[suites.all.directives]
flags = { pattern = '# do-flags (.*)', compiler = ["{1}"] }
args = { pattern = '# do-args (?P<words>.*)', args = ["{words}", "line={line}"] }
input = { pattern = '# do-input (.*)', stdin = "{1}\n" }
set = { pattern = '# do-set (.*)', env = { SET = "{1}" } }
exit = { pattern = '# do-exit (.*)', exit = "{1}" }
skip = { pattern = '# do-skip (.*)', skip = "because {1}" }
not-on = { pattern = '# do-not-on (.*)', skip_on = ["{1}"] }
only-on = { pattern = '# do-only-on (.*)', only_on = ["{1}"] }
helper = { pattern = '# do-nothing$', no_test = true }
"""


def plan(project, toml, files):
    project.write({"lanes.toml": HEAD + toml, **files})
    return plan_lane(load_project(project.root), Options("plain"))


def case_of(project, text, toml=RULES):
    (job,) = plan(project, toml, {"a.sh": text}).selected
    return job.case


def test_each_effect_reaches_the_run(project):
    cases = {
        "flags.sh": "false\ntrue\nexit 0 # do-flags -e\n# do-exit 1\n",
        "args.sh": '[ "$2 $3" = "b c line=2" ]\n# do-args a "b c"\n',
        "input.sh": '# do-input 1\nread a; read b; [ "$a$b$SET" = 123 ]\n# do-input 2\n# do-set 3\n',
        "wrong.sh": "exit 0 # do-exit 3\n",
        "skipped.sh": "exit 1 # do-skip it is slow\n",
        "unknown.sh": "true\n# do-repeat 3\n",
        "here.sh": "# do-only-on linux macos\n# do-not-on windows\n",
        "elsewhere.sh": "# do-only-on *-windows-*\n",
        "nowhere.sh": "# do-not-on *\n",
        "helper.sh": "exit 1 # do-nothing\n",
    }
    done = project.write({"lanes.toml": HEAD + RULES, **cases}).lane()
    assert done.verdicts == {
        **dict.fromkeys(("flags", "args", "input", "here"), "pass"),
        **dict.fromkeys(("skipped", "unknown", "elsewhere", "nowhere"), "skipped"),
        "wrong": "diverged",
    }
    assert done.results["skipped"]["reason"] == "because it is slow"
    assert done.results["unknown"]["reason"] == "unknown directive `# do-repeat 3` on line 2"


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        (b'# do-flags "open', "No closing quotation"),
        (b"# do-flags \xff", "not text in UTF-8"),
        (b"# do-args a\0b", "not text in UTF-8"),
        (b"# do-exit soon", "'soon' is not a valid exit"),
        (b"# do-exit 1\n# do-exit 2", "another directive gives the exit as 1"),
        (b"# @exit: 1\n# do-exit 2", "another directive gives the exit as 1"),
        pytest.param(b"\n" * (1 << 20) + b"# do-more", "`# do-more` on line 1048577", id="large"),
    ],
)
def test_a_directive_that_cannot_be_followed_skips_the_case(project, text, reason):
    assert reason in case_of(project, text).skip


def test_how_a_case_was_saved_does_not_matter(project):
    text = "# do-flags -e\n# do-input é\n"
    saved = "\ufeff" + text.replace("\n", "\r\n")
    assert case_of(project, saved).directives == case_of(project, text).directives
    with pytest.raises(UsageError, match="UTF-16"):
        case_of(project, text.encode("utf-16"))


def test_a_suite_overrides_its_preset_which_overrides_the_one_it_extends(project):
    project.write(
        {
            "presets/base.toml": 'kind = "assertion"\ntimeout = 1\nenv = { A = "base", B = "base" }',
            "presets/ours.toml": 'preset = "base"\ntimeout = 2\nenv = { B = "ours", C = "ours" }',
        }
    )
    settings = case_of(project, "", 'preset = "ours"\nenv.C = "suite"').suite.settings
    assert (settings.kind, settings.timeout) == ("assertion", 2)
    assert settings.env == {"A": "base", "B": "ours", "C": "suite"}


def test_a_project_changes_a_shipped_preset_and_so_the_settings_digest(project):
    before = plan(project, 'preset = "gcc-torture"', {"a.sh": '# { dg-options "-e" }'})
    after = plan(project, 'preset = "gcc-torture"', {"presets/gcc-torture.toml": "timeout = 5"})
    assert after.selected[0].case.directives.compiler == ("-e",)
    assert before.settings_digest() != after.settings_digest()


@pytest.mark.parametrize(
    ("toml", "preset", "said"),
    [
        ('preset = "gcc-tortue"', "", "unknown preset 'gcc-tortue'"),
        ("preset = 3", "", "Write it as a string"),
        ('preset = "p"', 'preset = "p"', "cycle: p -> p"),
        ('preset = "p"', "timeuot = 3", "presets/p.toml"),
        ('preset = "p"', "directives.a = { pattern = '(' }", "presets/p.toml"),
        ("directives.a = { pattern = 'a', arg = [] }", "", "unknown key 'suites.all.directives.a.arg'"),
        ("directives.a = { pattern = 'a', args = ['{1}'] }", "", "unknown placeholder {1}"),
    ],
)
def test_mistakes_are_named(project, toml, preset, said):
    with pytest.raises(UsageError) as caught:
        plan(project, toml, {"a.sh": "", "presets/p.toml": preset})
    assert said in caught.value.problem + caught.value.remedy
