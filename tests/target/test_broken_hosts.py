"""A lost host never fails a case or hangs, and an ended run leaves nothing behind."""

import os
import signal
import uuid
from pathlib import Path

import docker
import pytest
from lab_fixtures import eventually, processes_with
from workspace import hosts

# The marker in its command line lets the test find it from outside.
WAITER = r"""
// @args: ["MARKER"]
// @timeout: 200
#include <stdio.h>
#include <unistd.h>
int main(void) { for (int i = 0; i < SECONDS; i++) sleep(1); return 0; }
"""
QUICK = "int main(void) { return 0; }"


class Running:
    """A run that has finished the case `a`, is in `b`, and has not reached `c`."""

    def __init__(self, project, on, seconds=150):
        self.marker, self.project, self.out = uuid.uuid4().hex, project, project.new_out()
        waiter = WAITER.replace("MARKER", self.marker).replace("SECONDS", str(seconds))
        project.c({"a": QUICK, "b": waiter, "c": QUICK})
        self.process = project.start("lane", *on, "--jobs", "1", "--out", self.out)
        self.seen = set()

    def await_case(self):
        """The id of a new process of the case `b`."""
        eventually(
            lambda: set(processes_with(self.marker)) - self.seen or self.process.poll() is not None, 500
        )
        [case, *_] = set(processes_with(self.marker)) - self.seen
        self.seen.add(case)
        return case

    def finish(self):
        done = self.project.finish(self.process, self.out, timeout=120)
        eventually(lambda: not processes_with(self.marker))
        return done


def container_of(case, lab):
    client = docker.APIClient(lab.docker_url, version="auto")
    groups = Path(f"/proc/{case}/cgroup").read_text()
    return client, next(one["Id"] for one in client.containers() if one["Id"] in groups)


class Proxy:
    """Makes the SSH connection go through a process that the test can end, as a network would."""

    def __init__(self, lab, tmp_path, monkeypatch):
        self.pids, self.refuse = tmp_path / "proxy-pids", tmp_path / "refuse"
        script = tmp_path / "proxy.sh"
        script.write_text(
            f"test ! -e {self.refuse} && echo $$ >>{self.pids} && "
            f'exec ssh -F {lab.ssh_config} -W "$1:$2" linux-board\n'
        )
        config = tmp_path / "ssh-config"
        config.write_text(f"ProxyCommand sh {script} %h %p\nInclude {lab.ssh_config}\n")
        monkeypatch.setenv("LANES_SSH_CONFIG", str(config))

    def cut(self):
        os.kill(int(self.pids.read_text().split()[-1]), signal.SIGKILL)


@hosts("docker")
@pytest.mark.parametrize("kills", [1, 2])
def test_a_killed_container_is_reopened_once(project, on, lab, kills):
    run = Running(project, on, seconds=2)
    for _ in range(kills):
        client, container = container_of(run.await_case(), lab)
        client.kill(container)

    done = run.finish()

    assert "Reopening" in done.stdout
    if kills == 1:
        assert (done.status, done.verdicts) == (0, {"a": "pass", "b": "pass", "c": "pass"})
    else:
        assert (done.status, done.verdicts) == (3, {"a": "pass", "b": "error", "c": "not-run"})


@hosts("board", "windows")
@pytest.mark.parametrize("comes_back", [True, False])
def test_a_cut_connection_is_reopened_once(project, on, lab, tmp_path, monkeypatch, comes_back):
    proxy = Proxy(lab, tmp_path, monkeypatch)
    run = Running(project, on, seconds=2 if comes_back else 150)
    run.await_case()
    if not comes_back:
        proxy.refuse.touch()
    proxy.cut()

    done = run.finish()

    if comes_back:
        assert (done.status, done.verdicts) == (0, {"a": "pass", "b": "pass", "c": "pass"}), done.said
        assert "Reopening" in done.stdout
    else:
        assert done.verdicts == {"a": "pass", "b": "error", "c": "not-run"}
        done.refused("Reopening failed", status=3)


@hosts("local", "docker", "windows")
@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL])
def test_an_ended_run_leaves_no_process_or_container(project, on, request, how):
    run = Running(project, on)
    case = run.await_case()
    client, container = container_of(case, request.getfixturevalue("lab")) if on[0] == "linux" else (None, "")

    run.process.send_signal(how)
    done = run.finish()

    if client:
        eventually(lambda: not client.containers(all=True, filters={"id": container}))
    if how == signal.SIGINT:
        assert (done.status, done.verdicts) == (130, {"a": "pass", "b": "not-run", "c": "not-run"})
        assert "Traceback" not in done.said
    else:
        assert not (done.out / "report.json").exists()


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_an_ended_run_leaves_no_compiler_running(project, how):
    marker, out = uuid.uuid4().hex, project.new_out()
    project.shell({"a": ":"}).write({"compile.sh": f"sh -c 'sleep 150; :' {marker}"})
    process = project.start("lane", "plain", "--out", out)
    eventually(lambda: processes_with(marker))

    process.send_signal(how)
    done = project.finish(process, out)

    eventually(lambda: not processes_with(marker))
    assert how == signal.SIGKILL or (done.status, done.verdicts) == (130, {"a": "not-run"})


def test_a_compiler_that_changes_in_mid_run_breaks_the_run(project):
    project.shell({"a": ":"}, 'writable = ["."]')
    script = project.root / "compile.sh"
    project.write({"corpus/b.sh": f"echo '# edited' >>'{script}'"})
    done = project.lane()
    done.refused("compiler changed during the run", "compile.sh", status=3)
