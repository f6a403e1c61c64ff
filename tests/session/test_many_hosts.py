"""Targets, lanes and boxes that are open at once."""

import os
import signal
import threading
import time
import uuid
from concurrent.futures import ThreadPoolExecutor

import pytest
from lab_fixtures import eventually, processes_with
from workspace import COMPILE_SH, PROBES_KEY, SHELL, sides

from lanes.config.options import Options
from lanes.target.steps import Machines, Steps

DECLARED = SHELL.replace("[oracle]", "inputs = []\n[oracle]") + "uses = []\n"
TWO_TARGETS = "".join(
    f'[targets.{name}]\nos = "none"\narch = "{name}"\nformat = "text"\n'
    f'launcher = ["env", "ON={name}"]\n{PROBES_KEY}\n'
    for name in "ab"
)
TRIPLE = "x86_64-linux-gnu.2.36"


def meeting(folder, name, others):
    """A case that ends only once the `others` have begun."""
    waits = "".join(f"; until [ -e {folder}/{other} ]; do sleep 0.02; done" for other in others)
    return f"touch {folder}/{name}{waits}"


def verdicts(done):
    return {
        (one["target"], one["case"]): (one["verdict"], one.get("signature")) for one in done.report["results"]
    }


class Boxes:
    """Two aliases of the lab's board, each through a process that the test can end, as a network would."""

    def __init__(self, lab, folder, monkeypatch):
        self._folder = folder
        (folder / "proxy.sh").write_text(
            f"test ! -e {folder}/$1.down && echo $$ >{folder}/$1.pid && "
            f'exec ssh -F {lab.ssh_config} -W "$2:$3" linux-board\n'
        )
        board = lab.ssh_config.read_text().partition("Host linux-board\n")[2]
        hosts = (
            f"Host {name}\n    ProxyCommand sh {folder}/proxy.sh {name} %h %p\n{board}"
            for name in ("one", "two")
        )
        (folder / "ssh-config").write_text("".join(hosts))
        monkeypatch.setenv("LANES_SSH_CONFIG", str(folder / "ssh-config"))

    def cut(self, name):
        (self._folder / f"{name}.down").touch()
        if (file := self._folder / f"{name}.pid").exists():
            os.kill(int(file.read_text()), signal.SIGKILL)


@pytest.fixture
def boxes(lab, tmp_path, monkeypatch):
    return Boxes(lab, tmp_path, monkeypatch)


def on_both(project, case, more=""):
    """A release that needs a lane on each box."""
    more += "[release]\nallow_stand_in = true\n"
    for name in ("one", "two"):
        more += f'[lanes.{name}]\nextends = "linux"\nhost = "{name}"\nenv.ON = "{name}"\n'
        more += f'[[release.require]]\nlane = "{name}"\ntargets = ["{TRIPLE}"]\n'
    return project.shell({"a": case}, more, DECLARED)


def test_a_machine_runs_no_more_steps_than_its_limit_unless_one_runner_holds_them_back():
    def most_at_once(runners):
        steps, lock, running, seen = Steps(2), threading.Lock(), [], []

        def work():
            with lock:
                running.append(None)
                seen.append(len(running))
            time.sleep(0.1)
            running.pop()

        with ThreadPoolExecutor(len(runners)) as pool:
            list(pool.map(lambda runner: steps.run(work, runner), runners))
        return max(seen)

    assert most_at_once([None] * 6) == most_at_once(list("abcdef")) == 2
    assert most_at_once(["a"] * 6) > 2


def test_a_host_gets_as_many_cases_as_it_has_cores_and_jobs_caps_that():
    workstation = Machines(Options("linux", jobs=32, all_cores=True))
    assert [workstation.steps_of(*host).limit for host in (("board", 2), ("server", 64), ("", 8))] == [
        2,
        64,
        32,
    ]
    capped = Machines(Options("linux", jobs=4))
    assert [capped.steps_of(*host).limit for host in (("board", 2), ("server", 64), ("", 8))] == [2, 4, 4]
    assert capped.steps_of("board", 2) is capped.steps_of("board", 2)


def test_targets_overlap_when_cores_are_idle(project, tmp_path):
    done = project.shell({"meet": meeting(tmp_path, "$ON", "ab")}, TWO_TARGETS).lane(
        "emulated", "--jobs", "2"
    )
    assert done.status == 0, done.said


def test_targets_on_this_machine_share_its_cores_and_give_the_results_of_one_job(project, tmp_path):
    seats = f'for seat in {tmp_path}/1 {tmp_path}/2 {tmp_path}/3; do mkdir "$seat" 2>&- && break; seat=; done'
    seated = f'{seats}; [ "$seat" ] || touch {tmp_path}/crowded; sleep 0.02; rmdir "$seat"\n'
    cases = {f"n{number}": seated for number in range(20)}
    project.shell(
        cases | {"wrong": sides("echo", "echo $ON"), "crash": sides(":", "kill -SEGV $$")}, TWO_TARGETS
    )
    project.write({"compile.sh": seated + (project.root / "compile.sh").read_text()})

    one, three = (project.lane("emulated", "--jobs", jobs) for jobs in "13")

    assert list(verdicts(one).items()) == list(verdicts(three).items())
    assert one.report["runs"][0]["targets"] == three.report["runs"][0]["targets"]
    assert not (tmp_path / "crowded").exists()


def test_fail_fast_stops_every_open_target(project, tmp_path):
    marker = uuid.uuid4().hex
    case = f"{meeting(tmp_path, '$ON', 'ab')}; [ $ON = b ] || sh -c 'sleep 150; :' {marker}; echo $SIDE"
    done = project.shell({"a": case}, "timeout = 200\n" + TWO_TARGETS).lane(
        "emulated", "--jobs", "2", "--fail-fast"
    )
    assert (done.status, [one["verdict"] for one in done.report["results"]]) == (1, ["not-run", "diverged"])
    eventually(lambda: not processes_with(marker))


def test_a_qualification_keeps_all_its_hosts_busy(project, boxes, tmp_path):
    here = '[lanes.plain]\nenv.ON = "here"\n[[release.require]]\nlane = "plain"\n'
    done = on_both(project, meeting(tmp_path, "$ON", ("one", "two", "here")), here).crosslane(
        "qualify", "--jobs", "2"
    )
    assert (done.status, "QUALIFIED: 3 pass" in done.stdout) == (0, True), done.said


def test_ctrl_c_ends_the_runs_on_every_host_and_each_keeps_its_report(project, boxes, tmp_path):
    marker, out = uuid.uuid4().hex, project.new_out()
    on_both(project, f"touch {tmp_path}/$ON; sh -c 'sleep 150; :' {marker}", "timeout = 200\n")
    process = project.start("qualify", "--jobs", "2", "--out", out)
    eventually(lambda: (tmp_path / "one").exists() and (tmp_path / "two").exists(), 300)

    process.send_signal(signal.SIGINT)
    done = project.finish(process)

    assert (done.status, "Traceback" in done.said) == (130, False), done.said
    assert ['"interrupted"' in path.read_text() for path in out.glob("runs/*/report.json")] == [True, True]
    eventually(lambda: not processes_with(marker))


def test_a_lost_host_does_not_stop_the_lane_of_another(project, boxes, tmp_path):
    on_both(project, meeting(tmp_path, "$ON", ["go"]), "timeout = 200\n")
    process = project.start("qualify", "--jobs", "2")
    eventually(lambda: (tmp_path / "one").exists() and (tmp_path / "two").exists(), 300)
    boxes.cut("one")
    (tmp_path / "go").touch()

    done = project.finish(process)

    assert (done.status != 0, "NOT QUALIFIED: 1 pass, 1 error" in done.stdout) == (True, True), done.said


def test_equal_hosts_share_the_cases_and_finish_the_work_of_one_that_is_lost(project, boxes, tmp_path):
    cases = {f"n{number}": meeting(tmp_path, f"began-{number}", ["go"]) for number in range(12)}
    project.shell(cases, 'timeout = 200\n[lanes.linux]\nhost = ["one", "two"]')

    def run(cut):
        for path in (*tmp_path.glob("began-*"), tmp_path / "go"):
            path.unlink(missing_ok=True)
        out = project.new_out()
        process = project.start("lane", "linux", "--jobs", "1", "--out", out)
        eventually(lambda: len(list(tmp_path.glob("began-*"))) == 2 or process.poll() is not None, 300)
        if cut:
            boxes.cut("one")
        (tmp_path / "go").touch()
        done = project.finish(process, out)
        assert (done.status, len(done.results)) == (0, 12), done.said
        return done

    assert {result["host"] for result in run(cut=False).results.values()} == {"one", "two"}
    lost = run(cut=True)
    assert {result["host"] for result in lost.results.values()} == {"two"}
    assert "The other hosts take over" in lost.stdout

    alone = project.lane("linux", "--host", "one,two")
    assert (alone.status, "one is left out" in alone.stdout) == (0, True), alone.said
    (tmp_path / "two.down").touch()
    assert project.lane("linux", "--target", TRIPLE).status == 3


def test_the_lanes_of_a_qualification_share_their_builds_but_not_an_earlier_runs(project, tmp_path):
    lanes = (
        '[lanes.again]\nextends = "plain"\n[lanes.other]\nextends = "plain"\ncompiler.env = { OTHER = "1" }\n'
    )
    required = "".join(f'[[release.require]]\nlane = "{name}"\n' for name in ("plain", "again", "other"))
    project.shell({"a": "echo a", "b": "echo b"}, lanes + required, DECLARED)
    project.write({"compile.sh": f"echo $OTHER >>{tmp_path}/builds\n{COMPILE_SH}"})

    for times in (1, 2):
        done = project.crosslane("qualify", "--jobs", "1", "--out", project.new_out())

        assert done.status == 0, done.said
        assert sorted((tmp_path / "builds").read_text().splitlines()) == [""] * 2 * times + ["1"] * 2 * times
