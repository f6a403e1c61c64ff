"""`--out` loses nothing of the user's, keeps no old pass, and always gets a report."""

import errno
import json
import os
import shutil

import pytest
from release_fixtures import PLAIN, qualify
from reporting import STORED, cell, report_of, written
from workspace import CHECKOUT, sides

from lanes.commands.merge import merge_runs
from lanes.commands.release.record import forget_record
from lanes.config.options import Options
from lanes.config.project import load_project
from lanes.core.errors import UsageError
from lanes.core.observation import Output
from lanes.report import manifest, outputs
from lanes.report.folder import RunFolder, read_report
from lanes.report.model import Evidence, Side
from lanes.report.overview import Headline
from lanes.report.ownership import REPORT_FILES
from lanes.session.planning import plan_lane
from lanes.session.session import Session

WRONG = sides("echo right", "echo wrong")
OTHERS = {
    "report.json": '{"schema": 1, "tests": []}',
    "junit.xml": '<?xml version="1.0" encoding="UTF-8"?>\n<testsuites name="jest" tests="1" failures="0"'
    ' errors="0" skipped="0" time="0.1">\n  <testsuite name="my own tests">',
    "summary.md": "## ✅ Release: done\n\n3 things to do.\n\n",
    "index.html": "<!doctype html>\n<html>\n<title>About Crosslane</title>",
    "outputs": "a file",
}


@pytest.mark.parametrize("name", OTHERS)
def test_a_users_file_is_refused_and_the_old_pass_goes(tmp_path, name):
    written(tmp_path, report_of(cell()))
    (tmp_path / name).write_text(OTHERS[name])
    with pytest.raises(UsageError, match=f"{name} (was not written by a run|has changed)"):
        RunFolder(tmp_path)
    assert {path.name: path.read_text() for path in tmp_path.glob("[!.]*")} == {name: OTHERS[name]}


@pytest.mark.parametrize("name", [*OTHERS, "qualification.json", "qualification.sha256", "runs"])
@pytest.mark.parametrize("kind", ["link", "dangling link", "fifo"])
def test_nothing_is_written_through_a_link(tmp_path, name, kind):
    baseline = shutil.copytree(CHECKOUT / "tests/stored/qualification", tmp_path / "baseline")
    before = sorted(baseline.rglob("*"))
    (out := tmp_path / "out").mkdir()
    if kind == "fifo":
        os.mkfifo(out / name)
    else:
        (out / name).symlink_to(baseline / (name if kind == "link" else "new"))
    with pytest.raises(UsageError, match=name):
        forget_record(out)
    assert sorted(baseline.rglob("*")) == before


def test_a_file_that_appears_during_the_run_stays(tmp_path):
    folder = RunFolder(tmp_path)
    (tmp_path / "index.html").write_text("mine")
    with pytest.raises(UsageError, match="not written by a run"):
        folder.write(report_of(cell()))
    assert ((tmp_path / "index.html").read_text(), len(read_report(tmp_path).results)) == ("mine", 1)


@pytest.mark.parametrize(
    ("report", "headline"),
    [
        (report_of(), None),
        (report_of(cell("later-verdict"), cell(), interrupted=True), None),
        (report_of(cell("diverged")), Headline("A later command", "7 < 8", True)),
    ],
)
def test_any_report_is_known_as_a_runs_own(tmp_path, report, headline):
    for path in written(tmp_path, report, headline).iterdir():
        path.write_bytes(path.read_bytes().replace(b"\n", b"\r\n"))
    RunFolder(tmp_path)
    assert not list(tmp_path.iterdir())


def test_a_folder_of_the_first_release_is_accepted(tmp_path):
    out = shutil.copytree(CHECKOUT / "tests/stored/qualification", tmp_path / "out")
    forget_record(out)
    assert sorted(path.name for path in out.iterdir()) == ["earlier", "runs"]


def test_old_outputs_go_and_the_users_stay(tmp_path):
    RunFolder(tmp_path).keep(Output(b"x" * 2000))
    mine = [tmp_path / "outputs" / name for name in ("0" * 32, "notes.txt")]
    for path in mine:
        path.write_text("mine")
    RunFolder(tmp_path)
    assert sorted(tmp_path.glob("outputs/*")) == mine


@pytest.mark.parametrize(
    "words",
    [
        ("lane", "plain"),
        ("lane", "plain", "--jobs", "none"),
        ("lane", "plain", "--watch"),
        ("gate",),
        ("scoreboard",),
        ("compat",),
        ("fuzz",),
        ("merge", "--run", "nowhere"),
        ("qualify",),
    ],
    ids=" ".join,
)
def test_no_old_pass_outlives_a_run_that_fails_to_start(project, words):
    out = project.write({"lanes.toml": "not TOML"}).new_out()
    if words == ("qualify",):
        shutil.copytree(CHECKOUT / "tests/stored/qualification", out)
    else:
        for folder in (out / "plain", out / "sanitized") if words == ("gate",) else (out,):
            written(folder, report_of(cell()))
    project.crosslane(*words, "--out", out).refused()
    left = [path for path in out.rglob("*") if path.is_file() and path.suffix != ".old"]
    assert [path for path in left if "runs" not in path.parts] == []


def test_a_run_that_is_being_read_is_not_removed(project):
    out = written(project.shell({"a": ":"}, PLAIN).new_out(), report_of(cell()))
    qualify(project, "--baseline", out, out=out).refused("being read")
    assert sorted(path.name for path in out.glob("[!.]*")) == sorted(REPORT_FILES)


def test_repro_replaces_only_what_it_wrote(project):
    done, out = project.shell({"a": WRONG}).lane(), project.root / "bug"
    words = ("repro", "--run", done.out, "--case", "corpus/a.sh", "--out", out)
    project.write({"bug/repro.txt": "my notes", "bug/sources/mine.c": "mine"})
    project.crosslane(*words).refused("in use")
    shutil.rmtree(out)
    assert [project.crosslane(*words).status for _ in range(2)] == [0, 0]
    project.write({"bug/sources/corpus/a.sh": "cut down by hand"})
    project.crosslane(*words).refused("a.sh has changed")
    assert (out / "sources/corpus/a.sh").read_text() == "cut down by hand"


def run_here(project, out, *listeners):
    plan = plan_lane(load_project(project.root), Options("plain", jobs=1, no_cache=True))
    return Session.with_plan(plan).run(out, listeners)


def test_evidence_has_a_budget(project, tmp_path, monkeypatch):
    monkeypatch.setattr(outputs, "MAX_BYTES", 10_000)
    project.shell({name: sides(":", f"echo {name}; head -c 4000 /dev/zero") for name in "abcd"})
    report = run_here(project, tmp_path / "out")
    streams = [result.evidence.binary.stdout for result in report.results]
    assert [(bool(one.file), len(one.head)) for one in streams] == [(True, 1000)] * 2 + [(False, 1000)] * 2
    assert "only parts of 2 long outputs" in report.runs[0].notes[-1]
    monkeypatch.setattr(outputs, "MAX_BYTES", 5_000)
    merge_runs([tmp_path / "out"], tmp_path / "merged")
    assert len(list(tmp_path.glob("merged/outputs/*"))) == 1


@pytest.mark.parametrize(("room", "has_evidence"), [(1_000_000, True), (150_000, False)])
def test_on_a_full_disk_evidence_gives_way_to_the_report(tmp_path, monkeypatch, room, has_evidence):
    def on_a_small_disk(path, pieces):
        used = sum(file.stat().st_size for file in tmp_path.rglob("*") if file.is_file())
        content = b"".join(pieces)
        if used + len(content) > room and path.parent.name != "outputs":
            raise OSError(errno.ENOSPC, "No space left on device")
        path.write_bytes(content)

    monkeypatch.setattr(manifest, "replace_file", on_a_small_disk)
    folder = RunFolder(tmp_path)
    evidence = Evidence(Side(stdout=folder.keep(Output(b"x" * 999_000))), log="y" * 200_000)
    folder.write(report_of(cell("diverged", evidence=evidence)))
    [result] = read_report(tmp_path).results
    assert (result.verdict, bool(result.evidence)) == ("diverged", has_evidence)
    assert all((tmp_path / name).exists() for name in REPORT_FILES)


def test_an_unexpected_exception_leaves_a_report(project, tmp_path):
    def listener(event):
        if type(event).__name__ == "TargetRecord":
            raise ZeroDivisionError

    with pytest.raises(ZeroDivisionError):
        run_here(project.shell({"a": ":"}), tmp_path / "out", listener)
    report = read_report(tmp_path / "out")
    assert (report.status, report.counts) == (3, {"not-run": 1})
    assert "ZeroDivisionError" in report.runs[0].problems[0]


def numbers(node):
    for key, value in node.items() if isinstance(node, dict) else enumerate(node):
        if isinstance(value, dict | list):
            yield from numbers(value)
        elif type(value) in (int, float):
            yield node, key


@pytest.mark.parametrize("garbled", [-1000, 10**30])
def test_a_garbled_number_is_merged_or_refused(tmp_path, garbled):
    document, refused = json.loads(STORED.read_bytes()), set()
    for node, key in list(numbers(document)):
        node[key], before = garbled, node[key]
        (tmp_path / "report.json").write_text(json.dumps(document))
        node[key] = before
        try:
            merge_runs([tmp_path], tmp_path / "merged")
        except UsageError:
            refused.add(key)
    assert {"offset", "start"} <= refused
