"""A run's folder: every format gives the same answer, and a stored report stays readable."""

import json
from xml.etree import ElementTree

import msgspec
import pytest
from reporting import STORED, cell, report_of, written

from lanes.config.options import Options
from lanes.core.errors import Status, UsageError
from lanes.report.folder import RunFolder, read_report
from lanes.report.overview import Headline

YES, NO = (
    Headline("Qualification", "Yes", True),
    Headline("Qualification", "No", False, ("A lane is missing.",)),
)


def passes(folder):
    """Whether each of junit.xml, summary.md and index.html reads as a pass."""
    junit = ElementTree.parse(folder / "junit.xml")
    return [
        junit.find(".//failure") is None and junit.find(".//error") is None,
        (folder / "summary.md").read_text().startswith("## ✅"),
        '<header class="fine">' in (folder / "index.html").read_text(),
    ]


@pytest.mark.parametrize(
    ("report", "headline", "fine"),
    [
        (report_of(cell(), cell("xfail", "b.c"), cell("skipped", "c.c")), None, True),
        (report_of(), None, True),
        (report_of(cell()), YES, True),
        (report_of(cell(), cell("crashed", "b.c")), None, False),
        (report_of(cell("xpass")), None, False),
        (report_of(cell("from-a-later-release")), None, False),
        (report_of(cell(), cell("not-run", "b.c")), None, False),
        (report_of(cell(), interrupted=True), None, False),
        (report_of(cell(), problems=("The compiler changed.",)), None, False),
        (report_of(problems=("The host did not open.",)), None, False),
        (report_of(cell()), NO, False),
        (report_of(), Headline("Qualification", "No", False), False),
        (report_of(cell(), interrupted=True), YES, False),
        (report_of(cell("error")), YES, False),
        (report_of(cell("diverged"), scoreboard=True), Headline("Scoreboard", "1 case", True), False),
    ],
)
def test_every_format_gives_the_same_answer(tmp_path, report, headline, fine):
    assert passes(written(tmp_path, report, headline)) == [fine] * 3


def test_a_pass_says_what_it_leaves_out(tmp_path):
    written(tmp_path, report_of(cell(), options=Options("plain", filter="a", shard=(2, 4), recorded=True)))
    for name in ("summary.md", "index.html"):
        for words in ("a selection of cases", "1 of the 4 shards", "against recordings"):
            assert words in (tmp_path / name).read_text()


def test_an_older_pass_does_not_outlive_the_start_of_a_run(tmp_path):
    assert len(list(written(tmp_path, report_of(cell())).iterdir())) == 5
    RunFolder(tmp_path)
    assert not list(tmp_path.iterdir())


def test_a_path_that_is_not_utf8_does_not_cost_the_report(tmp_path):
    written(tmp_path, report_of(cell("error", reason="cannot read caf\udce9")), NO)
    assert read_report(tmp_path).results[0].reason == "cannot read caf?"
    assert passes(tmp_path) == [False] * 3


def test_a_stored_report_of_schema_1_opens_whole(tmp_path):
    def holds(new, old):
        if isinstance(old, dict):
            return all(key in new and holds(new[key], value) for key, value in old.items())
        if isinstance(old, list):
            return len(new) == len(old) and all(map(holds, new, old))
        return new == old

    report = read_report(STORED)
    assert report.status == Status.FAILED
    assert holds(json.loads(msgspec.json.encode(report)), json.loads(STORED.read_bytes()))
    assert passes(written(tmp_path, report)) == [False] * 3


@pytest.mark.parametrize(
    ("content", "words"), [('{"schema": 2}', "later Crosslane"), ('{"schema": 1, "res', "not a report")]
)
def test_what_cannot_be_read_is_refused(tmp_path, content, words):
    (tmp_path / "report.json").write_text(content)
    with pytest.raises(UsageError, match=words):
        read_report(tmp_path)
