"""The pages that real commands write: a scoreboard and a qualification."""

import pytest
from release_fixtures import VOUCHED, qualify, record_of
from reporting import STORED, cell, report_of
from workspace import PROBES_KEY, sides

from lanes.report.folder import read_report
from lanes.report.overview import Headline

CONFIG = """
[compiler]
build = ["sh", "-c", '(echo "#!/bin/sh"; echo BUILT=1; cat $0) >$1', "{source}", "{output}", "{flags}"]
modes = { release = [], dev = [] }
inputs = []

[oracle]
run = ["sh", "{source}"]
inputs = []

[suites.corpus]
files = "corpus/*.sh"
uses = []

[suites.unit]
kind = "assertion"
files = "unit/*.sh"
uses = []

[engines]
same.run = ["sh", "{source}"]
absent.run = ["no-such-engine", "{source}"]

[[release.require]]
lane = "plain"
modes = ["release"]

[[release.require]]
lane = "plain"
modes = ["dev"]
"""


@pytest.fixture
def run(project):
    project.write(
        {
            "lanes.toml": CONFIG,
            "corpus/a.sh": "echo $BUILT",
            "unit/b.sh": "seq 3000; echo FAIL: 2 is not 3; exit 1",
        }
    )

    def run(*words):
        out = project.new_out()
        done = project.crosslane(*words, "--out", out, out=out)
        assert done.status in (0, 1), done.said
        return out

    return run


def test_a_qualification_names_its_compiler_and_tells_its_rows_apart(page, run):
    page.visit(run("qualify"), width=390)
    assert "did not vote" in page.visible(".votes tr:last-child:has(td)")
    page.click(".label[title='unit/b.sh']")
    assert "FAIL: 2 is not 3" in page.visible("#detail")
    page.unfold()
    assert page.cut_off == []
    assert page.texts("[data-label=Lane]") == ["plain (release)", "plain (dev)"]
    parts, names = page.texts("[data-label=Part]"), page.texts("[data-label='Name or version']")
    assert (parts[0], names[0][:5]) == ("[compiler]", "sh -c")
    assert all(names)
    for titles in (parts, page.texts("#runs .groups > details > summary b")):
        assert len(set(titles)) == len(titles) > 1
    assert page.text("#runs dd summary").startswith("sh -c")


def test_a_qualification_states_each_reason_once_with_its_targets(page, project):
    launchers = {"one-none": "env", "two-none": "nice"}
    toml = "".join(
        f'[targets.{name}]\nos = "none"\narch = "toy"\nformat = "text"\n'
        f'launcher = ["{launcher}"]\n{PROBES_KEY}\n'
        for name, launcher in launchers.items()
    )
    toml += '[release]\nallow_emulated = false\n[[release.require]]\nlane = "emulated"\n'
    project.shell(
        {"a": sides("echo 1", "echo 2"), "b": "echo"}, f"{toml}targets = {list(launchers)}\n", VOUCHED
    )
    project.write({"expectations.toml": '[[skip]]\ncase = "corpus/b.sh"\nreason = "not yet"\n'})

    done = qualify(project)

    page.visit(done.out)
    page.unfold()
    remedy = "Run it on the target's own processor, or set `allow_emulated = true` under [release]."
    reasons = [
        "emulated on one-none, two-none: 1 cell is 'diverged': corpus/a.sh [default].",
        f"emulated on one-none (env), two-none (nice): its host was emulated. {remedy}",
    ]
    assert page.texts("#objections li") == reasons
    assert page.texts("[data-label=Targets]") == ["one-none, two-none"]
    for said in (done.stdout, project.crosslane("verify", done.out).stdout):
        assert [line[2:] for line in said.splitlines() if line.startswith("- ")] == reasons
    assert len(record_of(done)["reasons"]) == 4


def test_a_runs_problem_is_not_repeated_after_the_reason_that_holds_it(page):
    headline = Headline("Qualification", "No", False, ("linux on a, b: The engine is down.",))
    page.open(report_of(cell(), problems=("The engine is down.", "The disk is full.")), headline)
    assert page.texts("#objections li") == [*headline.reasons, "The disk is full."]


def test_an_outvoted_oracle_is_no_failure_of_every_engine(page, project):
    cases = {
        "outvoted": sides("echo 1", "echo 2"),
        "oracle-dies": "test $SIDE != oracle && echo $SIDE",
        "each-differs": "echo $SIDE",
    }
    engines = "".join(
        f'[engines.{name}]\nrun = ["sh", "{{source}}"]\nenv = {{ SIDE = "{name}" }}\n' for name in "ab"
    )
    out = project.new_out()
    project.shell(cases, engines).crosslane("scoreboard", "--out", out, out=out)

    page.visit(out)

    assert page.text("h1") == "3 cases: the engines outvote the oracle on 1, and 1 fail on every engine."
    page.search("outvoted.sh")
    assert page.texts(".cell .word") == ["pass", *["oracle-suspect"] * 3]


def test_a_scoreboard_explains_its_letters(page, run):
    page.visit(run("scoreboard", "--suite", "corpus"))
    assert page.texts(".cell b") == ["A", "B", "A"]
    assert "the same letter in a row gave the same output" in page.visible("#letters")
    assert page.find("#chosen").accessible_name.startswith("diverged, output B, plain")
    page.click(".body .cell")
    assert "A: the same as same" in page.visible("#detail")
    assert "did not run: " in page.visible("#listings")
    page.open(read_report(STORED))
    assert page.visible("#letters") == ""


def test_a_scoreboard_counts_the_oracles_time_once(page):
    results = [cell(mode="oracle", seconds=2.0, binary_seconds=2.0, oracle_seconds=2.0)]
    results += [
        cell(mode=name, seconds=1.0, binary_seconds=1.0, oracle_seconds=2.0) for name in ("one", "two")
    ]
    page.open(report_of(*results, scoreboard=True))
    assert page.texts("#time [data-label='in all']") == ["2.00 s", "1.00 s", "1.00 s"]
    assert page.texts("#time [data-label=oracle]") == ["2.00 s", "0 ms", "0 ms"]
    assert page.texts("#time [data-label=engine]") == ["0 ms", "1.00 s", "1.00 s"]
