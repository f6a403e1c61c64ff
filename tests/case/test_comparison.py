"""Reruns, repeats, votes and normalization, with real processes."""

import base64
import shutil

import pytest
from workspace import CHECKOUT, SHELL, need, sides


def counted(tmp_path, name):
    """A shell expression for how often it has been evaluated before."""
    return f'$(n=0; until mkdir "{tmp_path}/{name}$n" 2>/dev/null; do n=$((n + 1)); done; echo $n)'


@pytest.mark.smoke
def test_a_divergence_is_rerun_to_see_whose_fault_it_is(project, tmp_path):
    cases = {
        "clock": "date +%s%N",
        "steady": sides("echo a", "echo b"),
        "wrong-once": sides("echo 1", f"echo $(({counted(tmp_path, 'a')} > 0))"),
        "oracle-once": sides(f"echo $(({counted(tmp_path, 'b')} > 0))", "echo 1"),
        "then-crashes": sides("echo", f"test {counted(tmp_path, 'c')} = 0 || kill -SEGV $$"),
    }
    assert project.shell(cases).lane().verdicts == {
        "clock": "oracle-unstable",
        "steady": "diverged",
        "wrong-once": "flaky",
        "oracle-once": "oracle-unstable",
        "then-crashes": "crashed",
    }


def test_repeats_find_a_binary_that_is_wrong_one_time_in_three(project, tmp_path):
    project.shell({"race": sides("echo 0", f"echo $(({counted(tmp_path, 'a')} % 3 == 2))"), "where": "pwd"})
    assert project.lane().status == 0

    done = project.lane("--repeat", "20")

    assert done.verdicts == {"race": "flaky", "where": "pass"}
    assert done.results["where"]["trials"] == 20


def test_repeats_run_at_once_in_folders_of_their_own_unless_serial(project, tmp_path):
    meet = f'touch "{tmp_path}/met-$(echo "$PWD" | cksum)"; '
    meet += f"until [ $(ls {tmp_path} | grep -c met-) -ge 2 ]; do sleep 0.02; done"
    alone = f"# @serial\nmkdir {tmp_path}/only && sleep 0.05 && rmdir {tmp_path}/only"
    assert project.shell({"meet": meet, "alone": alone}).lane("--repeat", "4", "--jobs", "2").status == 0


def engines(**families):
    return "".join(
        f'[engines.{name}]\nrun = ["sh", "{{source}}"]\nenv = {{ SIDE = "{name}" }}\nfamily = "{family}"\n'
        for name, family in families.items()
    )


def says(*wrong, fails=()):
    failing, differing = "|".join(fails) or "-", "|".join(("binary", *wrong))
    return f"case $SIDE in {failing}) exit 1;; {differing}) echo 2;; *) echo 1;; esac"


VOTES = {
    "two-against-one": says("a", "b", "c1", "c2"),
    "one-alone": says("a", fails=("b", "c1", "c2")),
    "one-family": says("c1", "c2", fails=("a", "b")),
    "split-family": says("a", "c1", fails=("b",)),
    "all-fail-alike": "test $SIDE = oracle",
    "agreed": "echo 1",
}


def test_independent_engines_can_outvote_the_oracle(project):
    missing = '[engines.gone]\nrun = ["no-such-engine", "{source}"]\n'
    done = project.shell(VOTES, engines(a="", b="", c1="c", c2="c", d="") + missing).lane()

    assert done.verdicts == dict.fromkeys(VOTES, "diverged") | {
        "two-against-one": "oracle-suspect",
        "agreed": "pass",
    }
    votes = {
        vote["engine"]: vote["agrees_with"] for vote in done.results["two-against-one"]["evidence"]["votes"]
    }
    assert votes == dict.fromkeys(("a", "b", "c1", "c2"), "binary") | {"d": "oracle", "gone": "neither"}
    assert done.status == 1


def test_a_tie_leaves_the_oracle_in_place_and_the_signature_needs_no_engines(project):
    tied = project.shell({"x": says("a", "b")}, engines(a="", b="", c="", d="")).lane().results["x"]
    won = project.shell({}, engines(a="", b="")).lane().results["x"]
    assert (tied["verdict"], won["verdict"]) == ("diverged", "oracle-suspect")
    assert tied["signature"] == won["signature"]


def test_the_scoreboard_counts_and_fails_only_when_the_harness_does(project):
    project.shell(VOTES, engines(a="", b="", c1="c", c2="c", d=""))
    out = project.new_out()

    done = project.crosslane("scoreboard", "--out", out, out=out)

    assert done.status == 0, done.said
    lines = [" ".join(line.split()) for line in done.stdout.splitlines()]
    assert {
        "oracle 6 of 6",
        "compiler 1 of 6",
        "d 5 of 6",
        "corpus/two-against-one.sh compiler, a, b, c1, c2",
    } <= set(lines)
    assert "6 cases: the engines outvote the oracle on 1, and 1 fail on every engine." in lines
    assert len({one["output"] for one in done.report["results"] if one["case"] == "corpus/agreed.sh"}) == 1
    project.crosslane("bless", "--run", out, "--reason", "x").refused("scoreboard")


def test_real_engines_doubt_nodes_logarithm(project):
    need(all(map(shutil.which, ("duk", "mujs", "jsc"))), "duktape, mujs and libjavascriptcoregtk-4.0-bin")
    example = CHECKOUT / "examples/scriptc"
    shutil.copytree(
        example, project.root, dirs_exist_ok=True, ignore=shutil.ignore_patterns("expectations.toml")
    )

    result = project.lane("--filter", "logarithm", "--mode", "release").results["logarithm"]

    assert result["verdict"] == "oracle-suspect"
    assert {vote["engine"] for vote in result["evidence"]["votes"] if vote["agrees_with"] == "binary"} >= {
        "duktape",
        "mujs",
    }


def test_a_rule_applies_to_both_sides_and_the_report_keeps_the_raw_bytes(project):
    rule = "normalize = [{ name = 'pid', reason = 'It differs.', pattern = '^pid \\d+', replace = 'pid N' }]"
    done = project.shell({"a": "echo pid $$", "b": "echo pid $$ $SIDE", "c": "echo"}, rule).lane()

    assert done.verdicts == {"a": "pass", "b": "diverged", "c": "pass"}
    assert (done.results["a"]["normalized"], "normalized" in done.results["c"]) == (["pid"], False)
    assert base64.b64decode(done.results["a"]["evidence"]["oracle"]["stdout"]["head"])[4:].strip().isdigit()
    assert done.report["runs"][0]["rules"] == [{"suite": "corpus", "name": "pid", "reason": "It differs."}]


@pytest.mark.parametrize(
    ("rule", "said"),
    [
        ("'node_test'", "Did you mean 'node-test'"),
        ("{ name = 'a', pattern = 'b' }", "reason"),
        ("{ name = 'a', reason = 'r', pattern = '(' }", "regular expression"),
        ("{ name = 'a', reason = 'r', pattern = 'b', replace = '\\2' }", "replace"),
    ],
)
def test_a_bad_rule_is_refused(project, rule, said):
    project.shell({"a": ":"}, f"normalize = [{rule}]", SHELL).lane().refused("normalize", said)


NODE_TEST = """
[compiler]
run = ["node", "{source}"]
packs = ["node-24"]
env = { BINARY = "1" }
[oracle]
run = ["node", "{source}"]
packs = ["node-24"]
[suites.tests]
files = "*.mjs"
normalize = ["node-test"]
"""
FIXTURE = """// @exit: 1
import { describe, it, test } from "node:test";
import assert from "node:assert";
const binary = !!process.env.BINARY, deeper = (then) => binary ? [0].map(then) : then();
const fail = (error) => deeper(() => { throw error; });
test("skipped", { skip: "later" }, () => {});
describe("group", () => { it("passes", () => {}); it("fails", () => assert.deepStrictEqual([1], [2])); });
test("properties", () => fail(Object.assign(new Error("own", { cause: new Error("inner") }), { binary })));
"""


def test_the_node_test_rules_hide_durations_frames_and_properties_and_nothing_else(project):
    planted = {
        "count": 'if (binary) test("more", () => {});',
        "message": 'test("m", () => fail(new Error(`is ${binary}`)));',
        "message-like-a-frame": 'test("m", () => fail(new Error(`a\\n    at ${binary}`)));',
        "message-with-braces": 'test("m", () => assert.deepStrictEqual({ a: binary }, {}));',
        "name-like-a-duration": "test(`took (${+binary}ms)`, () => {});",
        "directive": "test('t', { todo: `${binary}` }, () => {});",
        "location": "binary ? test('l', () => fail(1)) : test('l', () => fail(1));",
        "status": "if (binary) process.on('exit', () => { process.exitCode = 0; });",
    }
    project.write({"lanes.toml": NODE_TEST, "same.mjs": FIXTURE})
    project.write({f"{name}.mjs": FIXTURE + line for name, line in planted.items()})

    done = project.lane()

    assert done.verdicts == dict.fromkeys(planted, "diverged") | {"same": "pass"}, done.said
    assert done.results["same"]["normalized"] == ["durations", "inspected properties", "stack frames"]
