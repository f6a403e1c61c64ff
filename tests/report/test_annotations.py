"""What GitHub Actions reads in the log, and the file and line that `junit.xml` shares with it."""

import re
from pathlib import Path
from urllib.parse import unquote
from xml.etree import ElementTree

import pytest
from release_fixtures import PLAIN, VOUCHED
from reporting import HOSTILE, cell, report_of
from workspace import SHELL, need_programs, sides

from lanes.case.locations import repository_root
from lanes.report.annotations import Annotations
from lanes.report.comparison import BaseComparison, BehaviourChange

ACTIONS = {"GITHUB_ACTIONS": "true"}
WRONG = sides("echo a", "echo b")
ORDERS = "::add-mask::x\n  ::stop-commands::t\nsee ##[error]x\r::warning::x\n"
GCC = """
[compiler]
build = ["gcc", "-Wall", "{source}", "-o", "{output}"]

[suites.corpus]
kind = "inline"
files = "corpus/*.c"
expect = '// expect: (.*)'
"""


def commands(log):
    """Those that GitHub's runner would find, each as its name, its properties and its message."""
    found = []
    for line in re.split(r"[\r\n]", log):
        if match := re.fullmatch(r"\s*::([\w-]+) ?(.*?)::(.*)", line):
            pairs = (pair.split("=", 1) for pair in match[2].split(",") if pair)
            found.append((match[1], {key: unquote(value) for key, value in pairs}, unquote(match[3])))
        elif "##[" in line:
            found.append(("in the old form", {}, line))
    return found


def annotated(report):
    annotations = Annotations()
    annotations(Path("out"), report, None)
    return commands("\n".join(annotations.lines()))


def places(done):
    return {fields["file"]: int(fields["line"]) for _, fields, _ in commands(done.said) if "file" in fields}


def test_a_failure_has_its_line_and_its_path_from_the_repositorys_root(project, tmp_path):
    need_programs("gcc")
    (tmp_path / ".git").mkdir()
    cases = {
        "build": "int main(void) {\n  int unused;\n  return missing; // expect: a\n}\n",
        "abort": "#include <assert.h>\n// expect: a\n\nint main(void) { assert(0); }\n",
        "wrong": '#include <stdio.h>\nint main(void) {\n// expect: a\n\n// expect: b\nputs("a\\nc"); }\n',
        "fine": '#include <stdio.h>\nint main(void) { puts("a"); } // expect: a\n',
    }

    done = project.c(cases, toml=GCC).lane(env=ACTIONS)

    lines = {"project/corpus/build.c": 3, "project/corpus/abort.c": 4, "project/corpus/wrong.c": 5}
    assert places(done) == lines, done.said
    tests = ElementTree.parse(done.out / "junit.xml").iterfind(".//testcase[@file]")
    assert {test.get("file"): int(test.get("line")) for test in tests} == lines


def test_the_forms_in_which_programs_name_a_line(project):
    said = {
        "python": 'File "/far/away/corpus/python.sh", line 2',
        "msvc": "C:\\corpus\\msvc.sh(2,7): error",
        "dash": "corpus/dash.sh: 2: oops",
        "bare": "at f (bare.sh:2:1)",
    }
    misleading = {"twin": "lib/twin.sh:2: x", "past": "past.sh:99: x", "end": "the-end.sh:2: x"}
    cases = {
        name: sides("true", f"printf '%s\\n' '{text}' >&2; exit 1") + "\n\n"
        for name, text in (said | misleading).items()
    }
    found = {name: one.get("line") for name, one in project.shell(cases).lane().results.items()}
    assert found == dict.fromkeys(said, 2) | dict.fromkeys(misleading)


def test_a_harnesss_test_points_to_the_file_that_its_message_names(project):
    failure = "/usr/lib/x.py:1: in call\nsrc/a.py:2: AssertionError"
    junit = f'<testsuite><testcase name="t"><failure>{failure}</failure></testcase></testsuite>'
    suite = '[suites.h]\nkind = "external"\ncommand = ["sh", "-c", "cp result $0; exit 1", "{junit}"]\n'
    project.write({"lanes.toml": suite, "result": junit, "src/a.py": "\nassert 0\n"})
    assert places(project.lane(env=ACTIONS)) == {"src/a.py": 2}


def test_the_root_is_that_of_a_work_tree_and_not_of_a_submodule(tmp_path, monkeypatch):
    project = tmp_path.resolve() / "workspace/tree/module/tests"
    project.mkdir(parents=True)
    monkeypatch.setenv("GITHUB_WORKSPACE", str(project.parents[2]))
    assert repository_root(project) == project.parents[2]
    (project.parents[0] / ".git").write_text("gitdir: ../.git/modules/module\n")
    (project.parents[1] / ".git").write_text("gitdir: /main/.git/worktrees/tree\n")
    assert repository_root(project) == project.parents[1]


def test_there_are_none_elsewhere_or_when_the_command_passes(project):
    project.shell({"wrong": WRONG})
    assert not commands(project.lane(env={"CI": "true"}).said)
    assert not commands(project.crosslane("scoreboard", env=ACTIONS).said)
    assert places(project.lane(env=ACTIONS)) == {"corpus/wrong.sh": 1}


def test_a_failure_of_several_runs_is_one_annotation(project):
    project.shell({"wrong": WRONG}, PLAIN + '[lanes.sanitized]\naudit = "^leaked"\n', VOUCHED)
    assert len(commands(project.crosslane("gate", env=ACTIONS).said)) == 1
    whole, failure = commands(project.crosslane("qualify", env=ACTIONS).said)
    assert (whole[1], failure[1]["file"]) == ({"title": "Crosslane"}, "corpus/wrong.sh")
    assert "also:" not in failure[2]
    merged = project.crosslane("merge", "--run", project.lane().out, "--out", "merged", env=ACTIONS)
    assert places(merged) == {"corpus/wrong.sh": 1}


def test_no_output_issues_a_command(project):
    show = "cat orders; cat orders >&2"
    cases = {"pass": show, "diff": sides("true", show), "crash": sides("true", f"{show}; kill -SEGV $$")}
    project.shell(cases | {"##[error]x": WRONG}, 'uses = ["orders"]').write({"orders": ORDERS})
    words = ("--show-output", "--verbose")
    assert commands(project.lane(*words).said), "or this test shows nothing"

    done = project.lane(*words, env=ACTIONS)

    assert [name for name, _, _ in commands(done.said)] == ["error"] * 3
    assert "##[" not in done.said
    assert len(commands(project.lane(*words, "--events", "/dev/stdout", env=ACTIONS).said)) == 3


def test_nor_does_a_message_that_quotes_a_tool(project):
    toml = SHELL.replace("[compiler]", '[compiler]\nprepare = ["sh", "-c", "cat orders; exit 1"]')
    project.shell({"a": "true"}, toml=toml).write({"orders": ORDERS})
    assert commands(project.lane().said), "or this test shows nothing"
    assert not commands(project.lane(env=ACTIONS).said)


@pytest.mark.parametrize("text", ["a,line=9::b%0A.c", HOSTILE])
def test_any_name_stays_in_its_property(text):
    [(name, fields, message)] = annotated(report_of(cell("crashed", text, file=text, line=3, reason="5%0A")))
    assert (name, fields.keys()) == ("error", {"file", "line", "title"})
    assert (fields["file"], fields["line"]) == (text, "3")
    assert "\n5%0A\n" in message


def test_they_keep_within_githubs_limits():
    failures = (cell("crashed", f"{n}.c", signature=str(n), reason=f"{'😀' * 900}\n" * 9) for n in range(30))
    *errors, notice = annotated(report_of(*failures, problems=("The host broke.",)))
    assert [name for name, _, _ in errors] == ["error"] * 9
    assert (errors[0][2], notice[2]) == ("The host broke.", "The report has 22 more different failures.")
    for _, _, message in errors[1:]:
        assert len(message.encode("utf-16-le")) <= 2 * 4096
        assert message.splitlines()[-1].startswith("rerun: ")


def test_a_comparison_blames_only_what_changed():
    old, new = (cell("crashed", name, file=name, signature=name) for name in ("old.c", "new.c"))
    change = BehaviourChange("regressed", new.target, new.suite, new.case, new.mode, "pass", "crashed")
    report = report_of(old, new, comparison=BaseComparison("main", 0.1, (change,)))
    assert [fields["file"] for _, fields, _ in annotated(report)] == ["new.c"]
