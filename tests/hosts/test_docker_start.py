"""An engine that is silent, refuses a limit or fails to start a container."""

import socket
import time

import pytest
from docker import APIClient
from docker.errors import APIError
from lab_fixtures import ECHO, assert_echoes, processes_with
from ssh_servers import users_box

from lanes.core.errors import HarnessError
from lanes.core.targets import load_targets
from lanes.hosts import docker, docker_engine
from lanes.hosts.docker import DockerHost
from lanes.hosts.docker_engine import DockerEngine
from lanes.hosts.docker_store import _failure

TARGETS = load_targets()
AMD64, ARM64 = TARGETS["x86_64-linux-gnu.2.36"], TARGETS["aarch64-linux-musl"]
# As users of rootless Podman have reported them.
NO_SWAP = "opening file `memory.swap.max` for writing: Permission denied: OCI runtime permission denied error"
NO_MEMORY = "runc create failed: cannot set memory limit: container could not join or create cgroup"
NO_CGROUPS = "invalid configuration, cannot specify resource limits without cgroups v2"


@pytest.fixture
def box(tmp_path, monkeypatch):
    with users_box(tmp_path, monkeypatch) as box:
        yield box


@pytest.fixture
def starts(lab, monkeypatch):
    """`starts(refusal)` makes the engine refuse a start with what that function of its limits returns."""
    start, tried = APIClient.start, {}

    def plant(refusal):
        def refusing(client, container):
            limits = tried[container] = client.inspect_container(container)["HostConfig"]
            if said := refusal(limits):
                raise APIError("500", explanation=said)
            start(client, container)

        monkeypatch.setattr(APIClient, "start", refusing)
        return tried

    yield plant
    with DockerEngine(lab.docker_url, "").client() as client:
        assert not [one for one in tried if client.containers(all=True, filters={"id": one})]


@pytest.mark.slow
@pytest.mark.parametrize("silent", ["host", "engine"])
def test_silence_behind_ssh_times_out(box, monkeypatch, silent):
    monkeypatch.setattr(docker_engine, "_CONTACT_SECONDS", 1)
    box.sshd("ForceCommand cat >/dev/null")
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1] if silent == "host" else box.port
        began = time.monotonic()
        with pytest.raises(HarnessError, match="does not answer: timed out"):
            DockerEngine(f"ssh://root@box:{port}", "DOCKER_HOST").open()
        assert time.monotonic() - began < 15
        assert not processes_with(f"{box.config}\0")


@pytest.mark.slow
def test_what_ssh_said_is_shown(box, capfd):
    box.sshd('ForceCommand echo "cannot run $SSH_ORIGINAL_COMMAND" >&2')
    with pytest.raises(HarnessError, match=r"cannot run docker --host unix:///my\.sock system dial-stdio"):
        DockerEngine("ssh://box/my.sock", "DOCKER_HOST").open()
    box.authorize()
    with pytest.raises(HarnessError, match=r"ssh said: .*Permission denied"):
        DockerEngine("ssh://box", "DOCKER_HOST").open()
    assert not capfd.readouterr().err


def test_a_password_in_an_ssh_address_is_refused_and_not_shown():
    with pytest.raises(HarnessError, match="cannot hold a password") as refusal:
        DockerEngine("ssh://me:hunter2@127.0.0.1:1", "DOCKER_HOST").open()
    assert "hunter2" not in str(refusal.value)


@pytest.mark.parametrize("event", [{"errorDetail": {"message": "no room"}}, {"error": "no room"}])
def test_a_stream_fails_by_either_field(event):
    assert _failure(lambda: [{"stream": "Step 1\n"}, event]) == "no room\nStep 1"
    assert _failure(lambda: [{"errorDetail": {"code": 1}}])


@pytest.mark.parametrize(
    ("said", "refuses", "left"),
    [
        (NO_SWAP, lambda limits: limits["MemorySwap"] > 0, (4096 << 20, 4096)),
        (NO_SWAP, lambda limits: limits["Memory"], (0, 4096)),
        (NO_MEMORY, lambda limits: limits["Memory"], (0, 4096)),
        (NO_CGROUPS, lambda limits: limits["Memory"] or limits["PidsLimit"], (0, None)),
    ],
    ids=["swap", "swap-with-any-memory", "memory", "all"],
)
def test_only_a_refused_limit_is_given_up(starts, fake_runner, said, refuses, left):
    fake_runner(ECHO)
    tried, notes = starts(lambda limits: refuses(limits) and said), []
    host = DockerHost(AMD64, None, [], notes.append)
    assert_echoes(host.connect())
    *refused, limits = tried.values()
    assert (limits["Memory"], limits["PidsLimit"]) == left
    assert_echoes(host.connect())
    assert sum("cannot limit" in note and said in note for note in notes) == len(refused) == len(tried) - 2


def test_a_memory_limit_that_the_user_chose_is_not_given_up(starts, fake_runner, monkeypatch):
    fake_runner(ECHO)
    monkeypatch.setenv("LANES_DOCKER_MEMORY_MB", "300")
    starts(lambda limits: limits["Memory"] and NO_MEMORY)
    with pytest.raises(HarnessError, match=r"cannot set memory limit.*\nUnset it"):
        DockerHost(AMD64, None, [], print).connect()


def test_a_container_gets_a_second_try_with_the_same_limits(starts, fake_runner):
    fake_runner(ECHO)
    refusals, notes = ["fork: cannot allocate memory"], []
    tried = starts(lambda _: refusals and refusals.pop())
    assert_echoes(DockerHost(AMD64, None, [], notes.append).connect())
    assert [limits["Memory"] for limits in tried.values()] == [4096 << 20] * 2
    assert sum("cannot allocate memory" in note for note in notes) == 1


def test_a_container_that_fails_twice_shows_the_engines_words(starts, fake_runner):
    fake_runner(ECHO)
    tried = starts(lambda _: "no space left on device")
    with pytest.raises(HarnessError, match="twice: no space left on device") as failure:
        DockerHost(ARM64, None, [], print).connect()
    assert "emulat" not in str(failure.value)
    assert len(tried) == 2


@pytest.mark.parametrize(
    ("said", "blames_emulator"), [("no room", False), ("qemu: uncaught target signal 11", True), ("", False)]
)
def test_an_emulated_runner_that_dies_is_quoted(starts, fake_runner, said, blames_emulator):
    fake_runner(f"#!/bin/sh\necho '{said}' >&2\nexit 1\n".encode())
    tried = starts(lambda _: "")
    with pytest.raises(
        HarnessError, match=f"twice: {said or 'the runner ended and said nothing'}"
    ) as failure:
        DockerHost(ARM64, None, [], print).connect()
    assert ("emulator" in failure.value.remedy) == blames_emulator
    assert len(tried) == 2


def test_a_runner_that_lives_is_kept_though_its_trial_fails(lab, fake_runner, monkeypatch):
    monkeypatch.setattr(docker, "_ENDING_SECONDS", 0.2)
    fake_runner(b"#!/bin/sh\n[ $$ = 1 ] && exec cat\n")
    assert_echoes(DockerHost(ARM64, None, [], print).connect())
