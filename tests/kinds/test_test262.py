"""The Test262 kind, its profile and its survey, on small files written in that format."""

import json
import shutil
import subprocess
from pathlib import Path

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st
from workspace import CHECKOUT

from lanes.core.errors import UsageError
from lanes.kinds.test262.frontmatter import FrontMatter, read_front_matter

EXAMPLE = CHECKOUT / "examples/engine"
NODE = r"""
[compiler]
run = ["node", "--experimental-vm-modules", "--expose-gc", "--no-warnings", "host.js", "{flags}", "{source}"]
packs = ["node-24"]
[suites.test262]
kind = "test262"
checkout = "test262"
module = ["--module"]
errors = { parse = '^parse: (\w+).*', resolution = '^resolution: (\w+).*', runtime = '^runtime: (\w+).*' }
"""
# A compiler for which a test's lines that start with "sh " are what it does itself,
# and those that start with "run " what its program does.
SCRIPTED = r"""
[compiler]
build = ["sh", "compile.sh", "{source}", "{output}"]
refusal = 'E\d+'
[suites.test262]
kind = "test262"
checkout = "test262"
errors = { parse = 'E1\b|SyntaxError', runtime = '(\w+Error)' }
"""
COMPILE = """eval "$(sed -n 's/^sh //p' "$1")"; { echo '#!/bin/sh'; sed -n 's/^run //p' "$1"; } >"$2"\n"""
PASSES = "run echo Test262:Finished"
PROFILE = 'profile = "profile.toml"\n'


def js(body, flags="noStrict", negative="", more=""):
    more += "negative:\n  phase: {}\n  type: {}\n".format(*negative.split()) if negative else ""
    return f"/*---\nflags: [{flags}]\n{more}---*/\n{body}\n"


def checkout(project, tests, toml=SCRIPTED):
    shutil.copytree(EXAMPLE / "test262/harness", project.root / "test262/harness", dirs_exist_ok=True)
    host = (EXAMPLE / "harness/test262-host.js").read_text()
    project.write({"lanes.toml": toml, "compile.sh": COMPILE, "host.js": host})
    return project.write({f"test262/test/{name}.js": text for name, text in tests.items()})


def listed(project, *flags):
    done = project.crosslane("cases", *flags)
    assert done.status == 0, done.said
    return dict(line.removeprefix("test262/test/").partition("\t")[::2] for line in done.stdout.splitlines())


def test_wrong_passes_under_node(project):
    right = {
        "saved": "\ufeff" + js("assert.sameValue(1, 1) // no line break").replace("\n", "\r\n").rstrip(),
        "computed": js("import('./a' + '_FIXTURE.js').then(() => $DONE(), $DONE)", "noStrict, async"),
        "hoisted": js("let undefined", negative="runtime SyntaxError"),
        "global": js("globalThis.$DONE()", "module, async"),
        "custom": js("throw new Test262Error()", negative="runtime Test262Error"),
    }
    wrong = {
        "false": js("assert.sameValue(1, 2)"),
        "never": js("new Promise(() => {}).then($DONE)", "noStrict, async"),
        "both": js("$DONE(); $DONE('late')", "noStrict, async"),
        "after": js("$DONE(); throw 1", "noStrict, async"),
        "stuck": js("await new Promise(() => {})", "module"),
        "quits": js("print.constructor('process.exit(0)')()"),
        "calm": js("", negative="runtime TypeError"),
        "type": js("null.x", negative="runtime RangeError"),
        "late": js("eval('(')", negative="parse SyntaxError"),
        "early": js("(", negative="runtime SyntaxError"),
        "unparsed": js("(", "module", "resolution SyntaxError"),
        "unlinked": js("import { no } from './b_FIXTURE.js'", "module", "parse SyntaxError"),
        "harness": js("absent", negative="runtime ReferenceError", more="includes: [broken.js]\n"),
    }
    checkout(project, right | wrong | {"a_FIXTURE": "import './b_FIXTURE.js'", "b_FIXTURE": ""}, NODE)
    done = project.write({"test262/harness/broken.js": "missing;"}).lane()
    assert done.verdicts == dict.fromkeys(right, "pass") | dict.fromkeys(wrong, "diverged")
    assert "never reported completion" in done.results["never"]["reason"]


def test_a_refusal_is_not_the_expected_syntax_error(project):
    early = {
        "named": ("sh echo E1 bad token; exit 1", "pass"),
        "declined": ("sh echo E20 no SyntaxErro; exit 1", "refused"),
        "also": ("sh echo E1; echo E20; exit 1", "refused"),
        "dies": ("sh echo SyntaxError; kill -SEGV $$", "build-failed"),
        "mute": ("sh exit 1", "build-failed"),
        "ran": ("run echo Test262:Evaluated SyntaxError; exit 1", "diverged"),
        "engine": ("run echo SyntaxError; exit 1", "pass"),
    }
    tests = {name: js(body, negative="parse SyntaxError") for name, (body, _) in early.items()}
    tests |= {"valid": js("sh echo E1; exit 1"), "deferred": js("run echo E30 >&2; exit 1")}
    expected = {name: verdict for name, (_, verdict) in early.items()}
    assert checkout(project, tests).lane().verdicts == expected | {"valid": "refused", "deferred": "refused"}


def test_variants_and_what_cannot_be_asked(project):
    tests = {
        "both": js("", ""),
        "module": js("", "module"),
        "link": js("", negative="resolution SyntaxError"),
        "host": js("", more="includes: [detach.js]\n"),
        "blocks": js("", "raw, CanBlockIsFalse"),
        "new": js("", "onlyStrict, novel"),
        "time": js("", more="features: [Temporal]\n"),
    }
    cases = listed(checkout(project, tests, SCRIPTED + 'lacks.Temporal = "not yet"'))
    expected = {
        "module.js#module": "no `module`",
        "link.js#sloppy": "errors.resolution",
        "host.js#sloppy": "$262.detachArrayBuffer",
        "blocks.js#raw": "CanBlockIsFalse",
        "new.js#strict": "novel",
        "time.js#sloppy": "lacks Temporal: not yet",
    }
    assert [name for name in cases if name not in expected] == ["both.js#sloppy", "both.js#strict"]
    assert all(reason in cases[name] for name, reason in expected.items())
    assert list(listed(checkout(project, {}, SCRIPTED + 'features = ["Temporal"]'))) == ["time.js#sloppy"]
    checkout(project, {}, SCRIPTED + 'features = ["temporal"]').write(
        {"test262/features.txt": "Temporal # x"}
    )
    project.crosslane("cases").refused("Did you mean 'Temporal'")


words = st.lists(st.sampled_from(["raw", "async", "a.js", "x-y"]), max_size=3)


@given(
    words, words, st.sampled_from([None, True, False]), st.sampled_from(["\n", "\r\n", "\r"]), st.booleans()
)
def test_front_matter_in_any_layout(flags, features, flow, newline, indented):
    prose = "info: |\n  flags: [module]\n\n  negative: no\n"
    entries = (yaml.dump({"flags": flags, "x": []}, default_flow_style=bool(flow) and None), prose)
    text = "".join([*entries, yaml.dump({"features": features, "y": []}, default_flow_style=False)])
    text = "".join(" " * indented + line + newline for line in text.splitlines())
    matter = read_front_matter(f"/*---{newline}{text}---*/".encode(), "a.js")
    assert matter == FrontMatter(tuple(flags), tuple(features))


@pytest.mark.parametrize("text", ["", "/*---\nflags: [a\n---*/", js("", negative="early SyntaxError")])
def test_bad_front_matter(text):
    with pytest.raises(UsageError, match=r"a\.js.* front matter"):
        read_front_matter(text.encode(), "a.js")


def survey(project, *flags, out="survey"):
    return project.crosslane("test262.survey", "--out", out, "--jobs", "1", *flags)


def promote(project, run="survey"):
    return project.crosslane("test262.promote", "--run", run)


def test_a_survey_counts_resumes_and_promotes(project):
    tests = {
        "a/good": js(f"sh echo x >>builds\n{PASSES}", ""),
        "a/wrong": js("run exit 1", more="features: [Map]\n"),
        "b/declined": js("sh echo E20; exit 1", more="features: [Map]\n"),
    }
    checkout(project, tests, SCRIPTED + PROFILE).lane().refused("test262.promote")
    assert survey(project, "--select", "test262/test/a/").status == 0
    with open(project.root / "survey/survey.jsonl", "ab") as journal:
        journal.write(b'{"type":"cell","ca')  # as a kill leaves it
    done = survey(project)
    assert (done.status, (project.root / "builds").read_text()) == (0, "x\nx\n")
    assert "2 pass, 1 wrong, 1 refused" in done.stdout
    summary = json.loads((project.root / "survey/survey.json").read_bytes())
    assert summary["directories"] == {"a": {"pass": 2, "diverged": 1}, "b": {"refused": 1}}
    assert summary["features"] == {"Map": {"diverged": 1, "refused": 1}}
    assert summary["refusals"] == {"E20": 1}
    assert "2 added" in promote(project).stdout
    assert "0 added" in promote(project).stdout
    assert [one["verdict"] for one in project.lane().report["results"]] == ["pass", "pass"]
    assert project.write({"compile.sh": "echo '#!/bin/sh' >$2"}).lane().status == 1
    survey(project).refused("compiler has changed")
    survey(project.write({"test262/test/c.js": js("")})).refused("change in the commit")


def test_a_survey_leaves_no_staged_test(project):
    survey(checkout(project, {"a": js(f'sh echo "$1" >staged\n{PASSES}')}))
    assert not Path((project.root / "staged").read_text().strip()).parent.exists()


def test_a_survey_fails_when_the_harness_does(project):
    checkout(project, {"a": js(f"sh [ -e room ] || {{ echo No space left on device; exit 1; }}\n{PASSES}")})
    survey(project).refused("1 cell left", status=3)
    assert "1 pass" in survey(project.write({"room": ""})).stdout


def test_the_pin_holds_and_moves(project):
    def commit():
        for command in ("init -q", "add .", "-c user.name=t -c user.email=t@localhost commit -qm t"):
            subprocess.run(["git", *command.split()], cwd=project.root / "test262", check=True)

    checkout(project, dict.fromkeys("abc", js(PASSES)), SCRIPTED + PROFILE)
    commit()
    assert survey(project).status == promote(project).status == 0
    project.write({"test262/test/a.js": js(PASSES + "\n")}).lane().refused(
        "differs from its commit, in test/a.js"
    )
    (project.root / "test262/test/c.js").unlink()
    commit()
    project.lane().refused("is pinned to")
    survey(project, "--filter", r"a\.js", out="next")
    promote(project, "next").refused("'b.js#sloppy', have not passed")
    survey(project, out="next")
    assert "- c.js#sloppy" in promote(project, "next").stdout
    assert project.lane().verdicts == {"a": "pass", "b": "pass"}
    pinned = (project.root / "profile.toml").read_text()
    for old, new, said in [
        ("#sloppy", "#strict", "is not a case"),
        ("version = 1", "version = 2", "version 2"),
    ]:
        project.write({"profile.toml": pinned.replace(old, new)}).lane().refused(said)
    project.write({"profile.toml": pinned, "lanes.toml": SCRIPTED + PROFILE + 'lacks.sloppy = "strict only"'})
    project.lane().refused("must pass, but would be skipped")


def test_a_crash_never_passes_a_negative_test(project):
    tests = {
        "sound": js("sh echo SyntaxError; exit 1", negative="parse SyntaxError"),
        "compiler": js("sh echo SyntaxError; echo 'panic: bad node'; exit 2", negative="parse SyntaxError"),
        "engine": js("run echo SyntaxError; exit 139", negative="parse SyntaxError"),
    }
    verdicts = checkout(project, tests).lane().verdicts
    assert verdicts == {"sound": "pass", "compiler": "build-failed", "engine": "crashed"}
