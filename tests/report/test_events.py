"""`--events`: what is written, when, and where it may go."""

import json
import os
import subprocess
import sys
import threading
from collections import Counter

import pytest
from jsonschema import Draft202012Validator
from lab_fixtures import eventually
from release_fixtures import PLAIN, VOUCHED
from reporting import HOSTILE, cell, everywhere
from workspace import CHECKOUT, sides

from lanes.report.event_file import EventFile
from lanes.report.event_lines import LineWriter
from lanes.report.events import Finished, Note, Problem, Started

VALIDATOR = Draft202012Validator(json.loads((CHECKOUT / "reports" / "events.schema.json").read_bytes()))
CASES = {"fine": "echo", "wrong": sides("echo a", "echo b")}
GENERATED = """
[suites.made.generator]
command = ["echo", "echo {seed}"]
name = "made/{seed}.sh"
"""
SANITIZED = '[lanes.sanitized]\naudit = "^leaked"\n'


def parsed(text):
    events = [json.loads(line) for line in text.splitlines()]
    for event in events:
        VALIDATOR.validate(event)
    return events


def events_of(project):
    return parsed((project.root / "events").read_text())


def results(events):
    return [event["result"] for event in events if event["event"] == "result"]


def gated(gate):
    return f"until test -e {gate}; do sleep 0.05; done"


@pytest.mark.smoke
def test_a_lane_tells_all_from_its_start_to_its_exit_status(project):
    done = project.shell(CASES).lane("--events", "events")

    events = events_of(project)
    kinds = [event["event"] for event in events if event["event"] != "note"]
    assert kinds == ["started", "planned", "target", "result", "result", "finished", "exit"]
    assert sorted(results(events), key=lambda result: result["case"]) == done.report["results"]
    assert {event["run_id"] for event in events[:-1]} == {done.report["runs"][0]["id"]}
    assert (events[-2]["counts"], events[-2]["status"]) == ({"pass": 1, "diverged": 1}, 1)
    assert events[-1]["status"] == done.status == 1


@pytest.mark.parametrize(
    ("words", "more", "runs", "cells"),
    [
        (["gate"], SANITIZED, 2, 2),
        (["qualify"], PLAIN, 1, 1),
        (["fuzz", "--count", "3"], GENERATED, 1, 3),
        (["record"], "", 1, 1),
        (["scoreboard"], "", 1, 2),
    ],
)
def test_so_does_every_other_command_that_runs_cells(project, words, more, runs, cells):
    done = project.shell({"fine": "echo"}, more, VOUCHED).crosslane(*words, "--events", "events")

    *events, last = events_of(project)
    assert (done.status, last["event"], last["status"]) == (0, "exit", 0), done.said
    assert [result["verdict"] for result in results(events)] == ["pass"] * cells
    assert len(Counter(event["run_id"] for event in events)) == runs
    for run_id in {event["run_id"] for event in events}:
        own = [event["event"] for event in events if event["run_id"] == run_id]
        assert (own[0], own[-1]) == ("started", "finished")


def test_a_line_is_there_at_once_and_the_file_of_a_killed_run_can_be_used_again(project, tmp_path):
    project.shell({"a": "echo", "b": gated(tmp_path / "go")})
    file = project.root / "events"
    process = project.start("lane", "plain", "--jobs", "2", "--events", file)
    try:
        eventually(lambda: file.exists() and '"event":"result"' in file.read_text())
        assert process.poll() is None
    finally:
        process.kill()
        (tmp_path / "go").touch()
        project.finish(process)

    assert project.lane("--events", file).status == 0
    assert len(results(events_of(project))) == 2


def test_a_long_file_stays_crosslanes_own_and_its_manifest_small(tmp_path, monkeypatch):
    monkeypatch.setenv("LANES_HOME", str(tmp_path / "home"))
    for lines in (1000, 1):
        file = EventFile(str(tmp_path / "events"))
        for _ in range(lines):
            file.write(b"{}\n")
        file.close()
        assert (tmp_path / "events").read_bytes() == b"{}\n" * lines
        [manifest] = (tmp_path / "home/written").iterdir()
        assert manifest.stat().st_size < 20_000


def test_no_file_of_the_users_is_replaced_and_no_old_pass_outlives_the_refusal(project):
    project.shell({"a": "echo"}).write({"notes": "mine"})
    old = project.lane("--events", "events")
    (project.root / "link").symlink_to("notes")
    with open(project.root / "events", "a") as file:
        file.write("my remark\n")

    for name, why in (("notes", "not written by a run"), ("link", "symbolic link"), ("events", "changed")):
        project.crosslane("lane", "plain", "--out", old.out, "--events", name).refused(why, "--events")

    assert (project.root / "notes").read_text() == "mine"
    assert (project.root / "events").read_text().endswith("my remark\n")
    assert not (old.out / "report.json").exists()


@pytest.mark.parametrize("name", ["corpus", "new/", "lanes.toml/events", "/dev/fd/987"])
def test_a_place_that_takes_no_lines_is_refused(project, name):
    project.shell(CASES).lane("--events", name).refused("--events")


def test_bad_usage_leaves_no_older_pass_in_the_file(project):
    project.shell({"a": "echo"}).lane("--events", "events")
    project.lane("--events", "events", "--filter", "nothing").refused()
    assert [(event["event"], event["status"]) for event in events_of(project)] == [("exit", 2)]


def test_the_file_may_lie_in_the_folder_of_the_report(project):
    project.shell({"a": "echo"})
    for _ in range(2):
        assert project.crosslane("lane", "plain", "--out", "out", "--events", "out/events").status == 0
    assert len(results(parsed((project.root / "out/events").read_text()))) == 1


def test_stdout_then_has_nothing_else_and_keeps_what_it_had(project, tmp_path):
    project.shell(CASES)
    log = tmp_path / "log"
    log.write_text("earlier\n")
    with open(log, "a") as stdout:
        words = [sys.executable, "-m", "lanes", "lane", "plain", "--verbose", "--events", "/dev/stdout"]
        done = subprocess.run(words, cwd=project.root, stdout=stdout, stderr=subprocess.PIPE, timeout=120)

    first, _, rest = log.read_text().partition("\n")
    assert (first, len(results(parsed(rest))), done.returncode) == ("earlier", 2, 1)
    assert b"DIVERGED" in done.stderr


@pytest.mark.parametrize(("ending", "status"), [("true", 0), (CASES["wrong"], 1)])
def test_a_reader_that_goes_away_changes_no_verdict(project, tmp_path, ending, status):
    project.shell({"a": f"{gated(tmp_path / 'gone')}\n{ending}"})
    os.mkfifo(fifo := tmp_path / "fifo")
    heard = []

    def read_one_line():
        with open(fifo) as lines:
            heard.append(lines.readline())
        (tmp_path / "gone").touch()

    threading.Thread(target=read_one_line, daemon=True).start()
    done = project.lane("--events", fifo)

    assert (done.status, parsed(heard[0])[0]["event"]) == (status, "started")
    assert "warning" not in done.stderr
    assert fifo.is_fifo()


def test_a_full_disk_is_told_once_and_changes_no_verdict(project):
    if not os.path.exists("/dev/full"):
        pytest.skip("only Linux has /dev/full")
    done = project.shell({"a": "echo"}).lane("--events", "/dev/full")
    assert (done.status, done.stderr.count("no more events")) == (0, 1)


def test_passwords_are_masked(project):
    toml = VOUCHED.replace('"{output}"]', '"{output}", "{param:url}"]')
    project.shell(CASES, '[params]\nurl = ""\n', toml)
    done = project.lane(
        "--events", "events", "--show-output", "--param", "url=https://me:hunter2@example.org"
    )
    text = (project.root / "events").read_text()
    assert done.status == 1
    assert "hunter2" not in text
    assert "https://***@example.org" in text


def test_any_text_stays_on_its_line():
    text = f"{HOSTILE}\u2028\x85##[error]"
    report, lines = everywhere(text)[0], []
    events = [Started(report.runs[0]), *report.results, Note(text), Problem(text), Finished(report)]
    write = LineWriter(lines.append)
    for event in (*events, cell(reason="a\udcffb")):
        write(event)

    written = b"".join(lines).decode()
    assert len(parsed(written)) == len(events) + 1
    assert parsed(written)[-4]["text"] == text
    assert "##[" not in written
