"""The pages that real commands write: a scoreboard and a qualification."""

import pytest
from reporting import STORED, cell, report_of

from lanes.report.folder import read_report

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
