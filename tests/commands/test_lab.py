"""Bringing a lab up and down. These tests use labs of their own, beside the one that other tests share."""

import os
import shutil
import signal
from contextlib import closing, suppress
from pathlib import Path

import pytest
from lab_fixtures import ECHO, assert_echoes, eventually, processes_with

from lanes.commands.lab import engine, lifecycle, packages, registry, services
from lanes.core.errors import HarnessError, UsageError
from lanes.core.targets import load_targets
from lanes.hosts.docker import DockerHost
from lanes.hosts.docker_engine import answers
from lanes.hosts.ssh import system_of
from lanes.runner.connection import Connection
from lanes.target.lab import Lab, find_lab

ARM64 = load_targets()["aarch64-linux-musl"]


@pytest.fixture
def second(lab, tmp_path):
    """A lab that is down, in an awkward folder whose path is too long for a socket."""
    second = Lab(tmp_path / ("é, $x: 'y' " + "z" * 110) / "lab")
    yield second
    lifecycle.down(second, print)


def assert_works(lab, monkeypatch):
    monkeypatch.setenv("LANES_LAB_DIR", str(lab.folder))
    monkeypatch.setenv("DOCKER_HOST", lab.docker_url)
    monkeypatch.setenv("LANES_SSH_CONFIG", str(lab.ssh_config))
    assert_echoes(DockerHost(ARM64, None, [], print).connect())
    assert lab.engine_link.samefile(lab.docker_socket)
    assert system_of("windows-dev") == ("windows", "x86_64")


def namespaces(lab):
    """The shells that hold its services."""
    pids = processes_with(f"\0{lab.runtime}\0")
    return {pid for pid in pids if Path(f"/proc/{pid}/comm").read_text() == "bash\n"}


def test_up_again_after_a_crash_and_down(lab, second, monkeypatch, fake_runner):
    fake_runner(ECHO)
    lifecycle.up(second, print)
    assert_works(second, monkeypatch)

    before = namespaces(second), second.ssh_config.read_text()
    lifecycle.up(second, print)
    assert (namespaces(second), second.ssh_config.read_text()) == before

    running = DockerHost(ARM64, None, [], print).connect()
    for pid in before[0]:
        with suppress(ProcessLookupError):  # a subshell, gone with its namespace
            os.kill(pid, signal.SIGKILL)
    eventually(lambda: not second.runs("engine") and not second.runs("sshd"))
    running.close()
    lifecycle.up(second, print)
    assert_works(second, monkeypatch)

    # The first release had no registry, and no link to its engine.
    services.stop(second, "engine")
    shutil.rmtree(second.registry)
    shutil.rmtree(second.folder / "docker")
    second.engine_link.unlink()
    earlier = engine.script(second).removeprefix(registry.SCRIPT)
    services.start(second, "engine", earlier, lambda: answers(second.docker_url), "--net")
    lifecycle.up(second, print)
    assert_works(second, monkeypatch)

    lifecycle._stop(second)  # what a reboot leaves: the folder alone
    lifecycle.up(second, print)
    assert_works(second, monkeypatch)

    (second.folder / "notes.txt").write_text("mine")
    running = DockerHost(ARM64, None, [], print).connect()
    lifecycle.down(second, print)
    assert running.receive() == b""
    running.close()
    assert [path.name for path in second.folder.iterdir()] == ["notes.txt"]
    assert not processes_with(second.name)
    assert second.name not in Path("/proc/mounts").read_text()
    traces = [second.runtime, lab.runtime / "binfmt" / second.name, Path("/sys/fs/cgroup", second.name)]
    assert not any(path.exists() for path in [*traces, *Path("/sys/fs/cgroup").glob(f"*/{second.name}")])
    assert_works(lab, monkeypatch)


def test_a_service_that_fails_says_why_and_leaves_nothing(second):
    second.folder.mkdir(parents=True)
    second.runtime.mkdir()
    mark = f"600.{os.getpid()}3"
    with pytest.raises(HarnessError, match="did not start: out of order"):
        services.start(second, "engine", f"setsid sleep {mark} &\necho out of order &", lambda: False)
    assert not processes_with(mark)


def test_down_stops_a_lab_whose_folder_was_deleted(second):
    second.folder.mkdir(parents=True)
    second.runtime.mkdir()
    mark = f"600.{os.getpid()}4"
    services.start(second, "sshd", f"sleep {mark} &", lambda: processes_with(f"sleep\0{mark}"))
    shutil.rmtree(second.folder)
    lifecycle.down(second, print)
    assert not processes_with(mark)


def test_a_folder_that_is_not_a_lab_is_left_alone(second):
    (second.folder / "docker").mkdir(parents=True)
    with pytest.raises(UsageError, match="not a lab's"):
        lifecycle.up(second, print)
    lifecycle.down(second, print)
    assert (second.folder / "docker").is_dir()


def test_missing_packages_are_named(second, monkeypatch):
    monkeypatch.setitem(packages.PACKAGES, "wine64", "/absent")
    with pytest.raises(HarnessError, match=r"packages: wine64\.\n.*--install"):
        lifecycle.up(second, print)
    assert not second.folder.exists()


def test_without_root(second, monkeypatch):
    monkeypatch.setattr(os, "geteuid", lambda: 1000)
    with pytest.raises(HarnessError, match="needs root"):
        lifecycle.up(second, print)


def test_a_lab_is_the_same_by_any_path(tmp_path, monkeypatch):
    (tmp_path / "link").symlink_to(tmp_path)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("LANES_LAB_DIR", "link/lab")
    assert find_lab() == Lab(tmp_path.resolve() / "lab")
    assert not find_lab().serves("engine")


def test_every_kind_of_host_reaches_a_runner_of_its_target(any_host):
    host, target = any_host
    with closing(Connection(host.connect())) as connection:
        machine = connection.machine
    assert (machine.os, machine.arch, machine.libc) == (target.os, target.arch, target.libc)
