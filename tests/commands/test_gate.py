"""The commit gate, with real processes."""

import json
import signal
import uuid

import pytest
from lab_fixtures import eventually, processes_with

LANES = """
[lanes.plain]
env = { LANE = "plain" }

[lanes.sanitized]
env = { LANE = "sanitized" }
audit = "^leaked"
"""


def report(out, lane):
    return json.loads((out / lane / "report.json").read_bytes())


def gate(project, *words, env=None):
    out = project.new_out()
    return project.crosslane("gate", "--out", out, *words, env=env, out=out)


def jobs(done):
    return [report(done.out, lane)["runs"][0]["options"]["jobs"] for lane in ("plain", "sanitized")]


def test_both_lanes_run_at_once_on_the_same_cores(project, tmp_path):
    meet = f"cd {tmp_path}; touch $LANE; until test -e plain -a -e sanitized; do sleep 0.05; done"

    done = gate(project.shell({"meet": meet}, LANES), env={"LANES_WORKERS": "5"})

    assert (done.status, jobs(done)) == (0, [5, 5]), done.said
    for line in ("plain     | PASSED", "sanitized | PASSED", "GATE PASSED"):
        assert line in done.stdout


@pytest.mark.smoke
def test_with_one_job_the_lanes_take_turns(project, tmp_path):
    project.shell({"log": f"echo $LANE >>{tmp_path}/log; sleep 0.2", "left-out": "exit 1"}, LANES)

    done = gate(project, "--jobs", "1", "--filter", "-?log", "--no-cache")

    assert (done.status, jobs(done)) == (0, [1, 1]), done.said
    assert (tmp_path / "log").read_text().split() == ["plain", "plain", "sanitized", "sanitized"]
    assert report(done.out, "sanitized")["runs"][0]["options"]["no_cache"]


@pytest.mark.parametrize(
    ("case", "more", "status", "summary"),
    [
        ("test $LANE = sanitized || echo $SIDE", "", 1, "plain      exit 1: 1 diverged"),
        ("echo leaked >&2", "", 1, "sanitized  exit 1: 1 sanitizer"),
        ("echo $SIDE", 'canary = "corpus/one.sh"', 3, "sanitized  exit 3: 1 not-run"),
    ],
)
def test_the_status_is_the_worse_of_the_two(project, case, more, status, summary):
    done = gate(project.shell({"one": case}, LANES + more))

    assert done.status == status
    assert summary in done.stdout
    assert "rerun: crosslane lane " in done.stdout


def test_a_mistake_is_said_once_and_starts_nothing(project):
    done = gate(project.shell({"one": ""}, LANES), "--filter", "none")

    done.refused("matches no case")
    assert (done.said.count("error:"), done.out.exists()) == (1, False)


@pytest.fixture
def running(project):
    """A gate with a case under way in each lane, and the text that marks the cases' processes."""
    marker, out = f"600.{uuid.uuid4().int}", project.new_out()
    project.shell({"hang": f"# @timeout: 500\nexec sleep {marker}"}, LANES)
    with project.start("gate", "--jobs", "2", "--out", out) as process:
        try:
            eventually(lambda: len(processes_with(marker)) == 2)
            yield process, out, marker
        finally:
            process.kill()


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupt_ends_both_lanes_with_their_reports(project, running, number):
    process, out, marker = running

    process.send_signal(number)

    project.finish(process).refused(status=130)
    assert not processes_with(marker) + processes_with(str(out))
    assert [report(out, lane)["runs"][0]["interrupted"] for lane in ("plain", "sanitized")] == [True, True]


def test_a_killed_gate_leaves_no_lane_running(running):
    process, out, marker = running

    process.kill()

    eventually(lambda: not processes_with(marker) + processes_with(str(out)))


def test_a_lane_that_cannot_start_is_no_pass_and_the_other_still_runs(project):
    done = gate(project.shell({"one": ":"}, LANES + 'compiler.build = ["absent", "{source}", "{output}"]'))
    done.refused("'absent'")
    assert "plain      exit 0: 1 pass" in done.stdout
