"""What a project adds in lanes.toml: lanes, targets, variables and parameters."""

import fcntl
import os

import pytest
from workspace import SHELL, sides

from lanes.config.options import Options, complete
from lanes.config.project import load_project
from lanes.core.errors import UsageError
from lanes.core.targets import native_target

HERE = native_target().triple
DECLARED = SHELL.replace("[oracle]", "inputs = []\n[oracle]\ninputs = []") + "uses = []\n"
STRESS = '[lanes.plain]\nenv = { A = "a" }\n[lanes.gc-stress]\nextends = "plain"\nenv = { STRESS = "1" }\n'
# The binary prints the word that the compiler was given.
TOLD = DECLARED.replace('"compile.sh"', """"-c", 'printf "#!/bin/sh\\necho $0" >$2', "WORD\"""")


def loaded(project, text):
    return load_project(project.shell({"a": ":"}, text).root)


def test_an_own_lane_has_its_base_s_settings_and_its_own_expectations_and_requirement(project):
    more = f'lanes = ["plain"]\n{STRESS}[[release.require]]\nlane = "gc-stress"\n'
    project.shell({"gc": sides("echo a", "echo $A$STRESS")}, more, DECLARED)

    assert project.lane().verdicts == {"gc": "pass"}
    stressed = project.lane("gc-stress")
    assert (stressed.verdicts, stressed.results["gc"]["lane"]) == ({"gc": "diverged"}, "gc-stress")
    assert project.crosslane("qualify").status == 1
    assert project.crosslane("bless", "--run", stressed.out, "--reason", "a known bug").status == 0
    assert (project.lane().verdicts, project.lane("gc-stress").verdicts) == ({"gc": "pass"}, {"gc": "xfail"})
    project.write({"corpus/fine.sh": ":"})
    assert project.crosslane("qualify").status == 0


def test_an_own_lane_has_its_own_lock(project, tmp_path):
    env = {"LANES_NO_LOCK": "", "LANES_LOCK_DIR": str(tmp_path)}
    with open(tmp_path / "crosslane-plain.lock", "w") as held:
        fcntl.flock(held, fcntl.LOCK_EX)
        assert project.shell({"a": ":"}, STRESS).lane("gc-stress", env=env).status == 0
    assert "pid" in (tmp_path / "crosslane-gc-stress.lock").read_text()


def test_tools_are_overridden_along_the_chain_of_lanes(project):
    text = '[lanes.plain.compiler]\nrefusal = "a"\ncrash = "a"\n'
    text += '[lanes.b]\nextends = "plain"\ncompiler.crash = "b"\n'
    tool = loaded(project, text + '[lanes.c]\nextends = "b"').tool("compiler", "c")
    assert (tool.refusal, tool.crash) == ("a", "b")


def test_a_variable_does_not_send_a_second_host_s_lane_to_the_first(project, monkeypatch):
    monkeypatch.setenv("LANES_WINDOWS_HOST", "first")
    made = loaded(project, '[lanes.b]\nextends = "windows"\nhost = "second"\n[lanes.c]\nextends = "windows"')
    assert [complete(Options(lane), made).host for lane in ("windows", "b", "c")] == [
        "first",
        "second",
        "first",
    ]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("[lanes.gc]", "`extends` adds another"),
        ('[lanes.gc]\nextends = "plian"', "Did you mean 'plain'"),
        ('[lanes.a]\nextends = "b"\n[lanes.b]\nextends = "a"', "extends itself"),
        ('[lanes.Linux]\nextends = "plain"', "is a shipped lane"),
        ('[lanes."../x"]\nextends = "plain"', "lanes"),
        ("[targets.s390x-linux-mus]\ntimeout_factor = 2", "Did you mean 's390x-linux-musl'"),
        ("[targets.s390x-linux-musl]\ntimeout_factor = 0", "timeout_factor"),
        ('[targets.s390x-linux-musl]\nlauncher = ["a", ["b"]]', "mixes arguments and commands"),
        ('[targets.s390x-linux-musl]\nlauncher = ["{var:sysroot}"]', "unknown placeholder"),
        ('compiler.build = ["cc", "{param:cc}", "{output}"]', "unknown placeholder"),
        ('compiler.build = ["cc", ["{output}"]]', "mixes arguments and commands"),
        ("compiler.native = true", "no target would be tested"),
        ('compiler.outputs = ["../*.so"]', "not in the folder"),
    ],
)
def test_a_mistake_is_named(project, text, words):
    with pytest.raises(UsageError, match=words):
        loaded(project, text).tool("compiler", suite="corpus")


def test_a_triple_with_dots_needs_no_quotes_and_its_vars_are_merged(project):
    target = loaded(project, "[targets.x86_64-linux-gnu.2.36]\nvars.goarch = 'amd64'").targets[
        "x86_64-linux-gnu.2.36"
    ]
    assert target.vars == {"endian": "little", "goarch": "amd64"}


def test_a_variable_reaches_the_build_on_the_plain_lane_and_its_cache_key(project):
    for word, verdict in (("right", "pass"), ("right", "pass"), ("wrong", "diverged")):
        table = f'[targets."{HERE}"]\nvars.word = "{word}"'
        project.shell({"a": "echo right-linux"}, table, TOLD.replace("WORD", "{var:word}-{os}"))
        result = project.lane().results["a"]
        assert result["verdict"] == verdict
    assert result["build_cache"].startswith("miss")


def test_a_variable_that_a_target_lacks_is_refused(project):
    project.shell({"a": ":"}, '[targets.wasm32-wasi]\nvars.word = "w"', TOLD.replace("WORD", "{var:word}"))
    project.lane().refused("{var:word}", f'[targets."{HERE}"]')


def test_a_parameter_enters_the_cache_key_the_report_and_the_rerun_and_cannot_qualify(project):
    more = '[params]\nword = "right"\n[[release.require]]\nlane = "plain"'
    project.shell({"a": "echo right"}, more, TOLD.replace("WORD", "{param:word}"))

    assert project.lane().verdicts == {"a": "pass"}
    done = project.lane("--param", "word=wr=ong")
    assert (done.verdicts, done.results["a"]["build_cache"][:4]) == ({"a": "diverged"}, "miss")
    assert done.report["runs"][0]["params"] == {"word": "wr=ong"}
    assert "--param word=wr=ong" in done.stdout
    project.lane("--param", "wrod=x").refused("Did you mean 'word'")
    project.lane("--param", "word").refused("NAME=VALUE")

    other = project.lane("--live", "--param", "word=right #")
    assert other.status == 0
    assert "settings or expectations" in project.crosslane("qualify", "--run", other.out).stdout


@pytest.mark.parametrize(
    ("more", "words"),
    [
        (f'[targets."{HERE}"]\ntimeout_factor = 300', ()),
        ("[lanes.plain]\ntimeout_factor = 300", ()),
        ("", ("--timeout-factor", "300")),
    ],
)
def test_a_factor_scales_the_deadline(project, more, words):
    assert project.shell({"slow": "# @timeout: 0.1\nsleep 0.5"}, more).lane(*words).verdicts == {
        "slow": "pass"
    }


def test_without_a_factor_the_deadline_stands_and_a_bad_one_is_refused(project):
    assert project.shell({"slow": "# @timeout: 0.1\nsleep 0.5"}).lane().verdicts == {"slow": "oracle-failed"}
    for text in ("0", "nan", "fast", "1e9"):
        project.lane("--timeout-factor", text).refused("--timeout-factor")


def test_select_takes_a_path_as_a_shell_completes_it(project, monkeypatch):
    project.shell({"sub/a b": ":", "sub/c": ":", "d": ":"}, '[suites.folders]\nfiles = "folders/*/"')
    project.write({"folders/one/main.sh": ":", "folders/two/main.sh": ":"})
    (project.root.parent / "link").symlink_to(project.root)
    root, project.root = project.root, project.root / "corpus" / "sub"

    def selected(word):
        done = project.crosslane("cases", "--select", word)
        assert done.status == 0, done.said
        return [os.path.basename(line) for line in done.stdout.splitlines()]

    for word in ("a b.sh", "./a b.sh", "corpus/sub/a b.sh", root.parent / "link/corpus/sub/a b.sh"):
        assert selected(word) == ["a b.sh"]
    assert selected("../d.sh") == ["d.sh"]
    assert selected("../sub/") == selected("../sub") == selected(".") == ["a b.sh", "c.sh"]
    assert (
        selected("folders/one/")
        == selected("../../folders/one")
        == selected("folders/one/main.sh")
        == ["one"]
    )
