"""`inv verify` on edited folders, and `inv qualify` on edited reports."""

import shutil

import pytest
from release_fixtures import CASES, PLAIN, STORED, edit_json, qualify, reseal, says_no
from workspace import Workspace, sides

from lanes.commands.release.record import verify


@pytest.fixture(scope="module")
def genuine(tmp_path_factory):
    project = Workspace(tmp_path_factory.mktemp("genuine")).shell(CASES, PLAIN)
    done = qualify(project, env={"LANES_NO_CACHE": "1", "LANES_NO_LOCK": "1"})
    assert done.status == 0, done.said
    return project, done.out


@pytest.fixture
def folder(genuine, tmp_path):
    return shutil.copytree(genuine[1], tmp_path / "moved é")


def lane_report(folder):
    [report] = folder.glob("runs/*/report.json")
    return report


def test_the_record_of_the_first_release_verifies_and_says_what_it_cannot_prove(project):
    done = project.crosslane("verify", STORED)
    assert done.status == 0, done.said
    assert "not signed" in done.stdout


@pytest.mark.parametrize(
    "name", ["report.json", "runs/*/report.json", "index.html", "junit.xml", "qualification.json"]
)
@pytest.mark.end_to_end
def test_an_edited_file_fails(folder, name, capsys):
    assert verify(folder) == 0
    [file] = folder.glob(name)
    file.write_bytes(file.read_bytes() + b" ")

    assert verify(folder) == 1
    assert f"{file.relative_to(folder)} was changed." in capsys.readouterr().out


def test_damage_is_named(folder, project, capsys):
    report = folder / "report.json"
    report.write_bytes(report.read_bytes().replace(b"\n", b"\r\n"))
    lane_report(folder).unlink()
    edit_json(folder / "qualification.json", lambda record: record["files"].update({"../x": "0"}))
    assert verify(folder) == 1
    said = capsys.readouterr().out
    assert all(words in said for words in ("CRLF", "report.json is missing", "outside its folder"))

    (folder / "qualification.json").write_text("[")
    assert verify(folder) == 1
    (folder / "qualification.json").write_text('{"format": 3}')
    project.crosslane("verify", folder).refused("later Crosslane")
    project.crosslane("verify", "nowhere").refused("nowhere")


def delete_cell(report):
    report["results"].pop()
    report["runs"][0]["cells"] -= 1


def repeat_cell(report):
    report["results"][-1] = report["results"][0]


def in_result(**fields):
    return lambda report: report["results"][0].update(fields)


def in_run(**fields):
    return lambda report: report["runs"][0].update(fields)


def in_target(**fields):
    return lambda report: report["runs"][0]["targets"][0].update(fields)


EDITS = {
    "3 results for 4 cells": lambda report: report["results"].pop(),
    "1 cell is in no report": delete_cell,
    "more than one result": repeat_cell,
    "1 cell is 'splendid'": in_result(verdict="splendid"),
    "which run made it": lambda report: report.pop("runs"),
    "where and with what it ran": in_run(targets=[]),
    "by Crosslane 0.0.1": in_run(crosslane="0.0.1"),
    "--seed or --count": in_run(options={"lane": "plain", "count": 1}),
    "that the project no longer has": in_run(options={"lane": "plain", "suites": ["gone"]}),
    "does not record what was tested": in_target(inputs={}),
    "no live compiler": in_target(tools=[]),
    "nothing was executed": in_target(host=None),
    "its host was linux riscv64": in_target(host={"kind": "ssh", "os": "linux", "arch": "riscv64"}),
}


@pytest.mark.parametrize("complaint", EDITS)
@pytest.mark.end_to_end
def test_a_doctored_report_gets_a_no_and_fails_even_with_fresh_hashes(genuine, folder, complaint, capsys):
    for report in (lane_report(folder), folder / "report.json"):
        edit_json(report, EDITS[complaint])
    reseal(folder)

    assert verify(folder) == 1
    assert "its reports say no" in capsys.readouterr().out
    says_no(qualify(genuine[0], "--run", lane_report(folder)), complaint)


@pytest.mark.end_to_end
def test_the_merged_report_and_the_lists_must_follow_from_the_lanes_reports(folder, capsys):
    edit_json(folder / "report.json", delete_cell)
    edit_json(folder / "qualification.json", lambda record: record.update(ran=[]))
    reseal(folder)

    assert verify(folder) == 1
    said = capsys.readouterr().out
    assert "is not the merge" in said
    assert "hosts, tools" in said


def test_a_no_cannot_be_turned_into_a_yes(project, capsys):
    done = qualify(project.shell({"bad": sides("echo 1", "echo 2")}, PLAIN))
    edit_json(done.out / "qualification.json", lambda record: record.update(qualified=True, reasons=[]))
    reseal(done.out)

    assert verify(done.out) == 1
    assert "diverged" in capsys.readouterr().out
