"""`--scheduler`, against a real Dask scheduler and worker processes on loopback."""

import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from contextlib import ExitStack

import pytest
from workspace import sides

from lanes.commands import cluster
from lanes.config.options import Options
from lanes.config.project import load_project


def wait_for(condition):
    deadline = time.monotonic() + 120
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    return found


class Cluster:
    def __init__(self, folder, stack):
        self._folder, self._stack = folder, stack
        file = folder / "scheduler.json"
        self.scheduler = self._start("scheduler", "--port", "0", "--scheduler-file", file)
        wait_for(lambda: file.exists() and file.read_text().endswith("}"))
        self.address = json.loads(file.read_text())["address"]

    def worker(self, **env):
        return self._start("worker", self.address, "--nthreads", "1", "--no-nanny", env=env)

    def _start(self, *words, env=None):
        loopback = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
        process = subprocess.Popen(
            [sys.executable, "-m", "dask", *map(str, words), *loopback],
            cwd=self._folder,
            env=os.environ | {"DASK_TEMPORARY_DIRECTORY": str(self._folder)} | (env or {}),
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        )
        self._stack.enter_context(process)
        self._stack.callback(process.kill)
        return process


@pytest.fixture
def dask(tmp_path):
    with ExitStack() as stack:
        yield Cluster(tmp_path, stack)


def hold(project, name):
    """Makes builds note their worker's NAME, and those of the worker `name` wait."""
    script = (project.root / "compile.sh").read_text()
    waiting = f'touch "../built-by-$NAME"; [ "$NAME" != {name} ] || sleep 300\n'
    project.write({"compile.sh": waiting + script})
    return lambda worker: wait_for((project.root.parent / f"built-by-{worker}").exists)


def test_killing_a_worker_in_mid_shard_gives_the_verdicts_of_a_local_run(project, dask):
    cases = {f"case{number}": f"echo {number}" for number in range(10)}
    project.shell(cases | {"long": sides("seq 2000", "seq 2001"), "crash": sides("true", "kill -SEGV $$")})
    building = hold(project, "doomed")
    doomed, out = dask.worker(NAME="doomed"), project.new_out()
    running = project.start("lane", "plain", "--scheduler", dask.address, "--out", out)
    building("doomed")
    dask.worker(NAME="other")
    building("other")

    doomed.kill()
    done = project.finish(running, out)

    assert done.status == 1, done.said
    assert done.verdicts == project.lane().verdicts
    assert len(done.report["runs"]) == 12
    assert (out / done.results["long"]["evidence"]["binary"]["stdout"]["file"]).exists()
    assert "DIVERGED corpus/long.sh" in done.stdout
    assert project.crosslane("merge", "--run", out, "--out", project.new_out()).status == 1


def test_verdicts_from_a_worker_with_another_checkout_are_thrown_away(project, dask, tmp_path):
    project.shell({"a": "echo a", "b": "echo b"})
    theirs = shutil.copytree(project.root, tmp_path / "theirs")
    dask.worker(LANES_WORKER_PROJECT=str(theirs))
    assert project.lane("--scheduler", dask.address).status == 0

    for name, complaint in (("compile.sh", "a different compiler"), ("corpus/a.sh", "different cases")):
        (theirs / name).write_text((project.root / name).read_text() + "\n")
        done = project.lane("--scheduler", dask.address)
        done.refused(complaint, status=3)
        assert done.verdicts == {"a": "not-run", "b": "not-run"}

    (theirs / "lanes.toml").unlink()
    project.lane("--scheduler", dask.address).refused("No lanes.toml", status=3)


@pytest.mark.parametrize("victim", ["run", "scheduler"])
def test_every_cell_has_a_result_when_the_run_is_cut_off(project, dask, victim):
    project.shell({"a": "echo a", "b": "echo b"})
    building, out = hold(project, "slow"), project.new_out()
    dask.worker(NAME="slow")
    running = project.start("lane", "plain", "--scheduler", dask.address, "--out", out)
    building("slow")

    running.send_signal(signal.SIGINT) if victim == "run" else dask.scheduler.kill()
    done = project.finish(running, out, timeout=120)

    assert done.status == (130 if victim == "run" else 3), done.said
    assert done.verdicts == {"a": "not-run", "b": "not-run"}


def test_its_events_are_those_of_one_run(project, dask):
    dask.worker()
    project.shell({"a": "echo a", "b": "echo b"}).lane("--scheduler", dask.address, "--events", "events")
    kinds = [json.loads(line)["event"] for line in (project.root / "events").read_text().splitlines()]
    assert (kinds[0], kinds.count("result"), kinds[-2:]) == ("started", 2, ["finished", "exit"])


def test_a_cluster_without_workers_is_given_up(project, dask, monkeypatch):
    monkeypatch.setattr(cluster, "_NO_WORKER_SECONDS", 0)
    project.shell({"a": "echo a"})

    report = cluster.run_on_cluster(
        load_project(project.root), Options("plain"), dask.address, project.new_out()
    )

    assert report.status == 3
    assert "no worker" in report.runs[0].problems[0]


def test_bad_addresses_and_flags_get_a_remedy(project, monkeypatch):
    project.shell({"a": "echo a"})
    project.lane("--scheduler", "gopher://127.0.0.1:1").refused("tcp://")
    project.lane("--scheduler", "tcp://127.0.0.1:1", "--shard", "1/2").refused("--shard")
    monkeypatch.setattr(cluster, "_CONNECT_SECONDS", 0.2)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        address = f"tcp://127.0.0.1:{silent.getsockname()[1]}"
        with pytest.raises(cluster.HarnessError, match="No Dask scheduler"):
            cluster.run_on_cluster(load_project(project.root), Options("plain"), address, project.new_out())


def test_workers_run_a_lane_in_their_own_docker_engines(project, dask, lab):
    project.shell({f"case{number}": "id -u" for number in range(4)} | {"wrong": sides("echo", "id -u")})
    for _ in range(2):
        dask.worker()
    on = ("linux", "--target", "x86_64-linux-gnu.2.36")

    done = project.lane(*on, "--scheduler", dask.address, env={"DOCKER_HOST": "unix:///absent"})

    assert done.verdicts == {f"case{number}": "pass" for number in range(4)} | {"wrong": "diverged"}, (
        done.said
    )
    assert {target["host"]["kind"] for run in done.report["runs"] for target in run.get("targets", ())} == {
        "docker"
    }
    assert "+ 65534" in done.stdout
