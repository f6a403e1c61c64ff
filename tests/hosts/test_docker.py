"""The Docker host, against the lab's engine."""

import os
import subprocess
import sys
from contextlib import closing

import pytest
from lab_fixtures import (
    ECHO,
    TESTS,
    assert_close_wakes_both_directions,
    assert_echoes,
    eventually,
    processes_with,
    run_through,
)
from msgspec.structs import replace

from lanes.core.errors import HarnessError, UsageError
from lanes.core.targets import load_targets
from lanes.hosts import docker
from lanes.hosts.docker import DockerHost
from lanes.hosts.docker_engine import DockerEngine
from lanes.hosts.docker_platform import Platform
from lanes.hosts.docker_store import ImageStore
from lanes.hosts.dockerfile import Dockerfile
from lanes.runner.connection import Connection
from lanes.target.lab import is_in_lab

TARGETS = load_targets()
AMD64 = TARGETS["x86_64-linux-gnu.2.36"]


@pytest.fixture
def client(lab):
    with DockerEngine(lab.docker_url, "the lab").client() as client:
        yield client


@pytest.fixture
def image(client, tmp_path):
    """Builds an image, and removes it after the test."""
    tag = f"127.0.0.1:1/crosslane-test:{os.urandom(6).hex()}"

    def make(dockerfile, platform="linux/amd64"):
        store, platform = ImageStore(client, print), Platform.parse(platform)
        parsed = Dockerfile(f"{dockerfile}\nLABEL test={tag}\n")
        text = parsed.with_images(
            {source: store.obtain(source.image, platform).id for source in parsed.sources}
        )
        (tmp_path / "Dockerfile").write_text(text)
        assert not store.build(tmp_path, text, tag, platform)
        return tag

    yield make
    client.remove_image(tag, force=True)


def containers(client, **filters):
    return client.containers(all=True, filters=filters)


def shell(pipe, script):
    return run_through(pipe, "/bin/sh", "-c", script).stdout.read().decode()


@pytest.mark.parametrize(
    "triple", [one.triple for one in TARGETS.values() if one.os == "linux" and one.by_default]
)
def test_each_linux_target_runs_and_is_described_truly(lab, triple):
    target = TARGETS[triple]
    host = DockerHost(target, None, [], print)
    machine, libc = shell(host.connect(), "uname -m; ls /lib/ld-musl* || echo glibc").split()
    assert (machine, "musl" in libc) == (target.arch, target.libc == "musl")
    assert bool(host.identity.emulation) == (target.arch == "aarch64")
    assert host.identity.stand_in == ("Alpine" if target.libc == "musl" else "")
    assert is_in_lab(host.identity)
    assert host.identity.image_id.startswith("sha256:")


def test_the_container_is_confined_and_then_gone(client, monkeypatch):
    monkeypatch.setenv("LANES_DOCKER_MEMORY_MB", "300")
    pipe = DockerHost(AMD64, None, [], print).connect()
    facts = client.inspect_container(pipe.container)
    inside = shell(
        pipe, "id -u; ulimit -Hc; ls /sys/class/net; grep -E 'CapBnd|NoNewPrivs' /proc/self/status"
    )
    assert inside.split() == ["65534", "0", "lo", "CapBnd:", "0" * 16, "NoNewPrivs:", "1"]
    limits = facts["HostConfig"]
    assert (limits["Memory"], limits["MemorySwap"], limits["PidsLimit"]) == (300 << 20, 300 << 20, 4096)
    assert (limits["NetworkMode"], limits["LogConfig"]["Type"], facts["Mounts"]) == ("none", "none", [])
    assert facts["Config"]["Labels"]["crosslane.target"] == AMD64.triple
    assert not containers(client, id=pipe.container)


@pytest.mark.parametrize("value", ["lots", "-1", "0", "1.5", "9" * 5000], ids=lambda value: value[:5])
def test_a_bad_memory_limit(monkeypatch, value):
    monkeypatch.setenv("LANES_DOCKER_MEMORY_MB", value)
    with pytest.raises(UsageError, match="LANES_DOCKER_MEMORY_MB"):
        DockerHost(AMD64, None, [], print).connect()


def test_only_the_named_folders_are_writable(lab):
    folders = ["/root/my próject", "/tmp/a/b"]
    script = 'for d in /root/my* /tmp/a/b /tmp /root /tmp/a /.crosslane /; do touch "$d/x" && echo $d; done'
    written = shell(DockerHost(AMD64, None, folders, print).connect(), script)
    assert written.splitlines() == [*folders, "/tmp"]


def test_the_runners_archive_ends_at_its_end_marker():
    assert docker._runner_archive(b"x" * 512, []).endswith(b"x" + bytes(1024))


def test_the_pipe_carries_bytes_and_keeps_stderr_apart(lab, fake_runner):
    fake_runner(b"#!/bin/sh\necho grumble >&2\nexec cat\n")
    pipe = DockerHost(AMD64, None, [], print).connect()
    assert_echoes(pipe, 20 << 20)
    assert pipe.complaint() == "grumble"


def test_close_removes_a_runner_that_hangs(client, fake_runner):
    fake_runner(b"#!/bin/sh\nexec sleep 600\n")
    pipe = DockerHost(AMD64, None, [], print).connect()
    assert_close_wakes_both_directions(pipe)
    assert not containers(client, id=pipe.container)


def test_a_killed_container_ends_the_pipe_and_the_host_reopens(client, fake_runner):
    fake_runner(ECHO)
    host = DockerHost(AMD64, None, [], print)
    with closing(host.connect()) as pipe:
        client.kill(pipe.container)
        assert pipe.receive() == b""
    assert_echoes(host.connect())


def test_nothing_is_left_after_sigkill(client):
    mark = f"600.{os.getpid()}1"
    script = f"""
from lanes.hosts.docker import DockerHost
from lab_fixtures import run_through
from lanes.core.targets import load_targets
pipe = DockerHost(load_targets()["{AMD64.triple}"], None, [], lambda _: None).connect()
print(pipe.container, flush=True)
run_through(pipe, "/bin/sleep", "{mark}")
"""
    with subprocess.Popen(
        [sys.executable, "-c", script], cwd=TESTS, stdout=subprocess.PIPE, text=True
    ) as crosslane:
        try:
            container = crosslane.stdout.readline().strip()
            assert len(containers(client, id=container)) == 1
            eventually(lambda: processes_with(f"sleep\0{mark}"))
        finally:
            crosslane.kill()
    eventually(lambda: not containers(client, id=container))
    assert not processes_with(f"sleep\0{mark}")


def test_a_container_that_never_started_is_swept_once_it_is_old(client, monkeypatch):
    monkeypatch.setattr(docker, "CONTAINER_LABEL", label := f"crosslane.test-{os.getpid()}")
    base = ImageStore(client, print).obtain("debian:bookworm-slim", Platform("amd64"))
    client.create_container(base.id, ["true"], labels={label: ""})
    DockerHost(AMD64, None, [], print).connect().close()
    assert len(containers(client, label=label)) == 1
    monkeypatch.setattr(docker, "ABANDONED_SECONDS", -1)
    DockerHost(AMD64, None, [], print).connect().close()
    assert not containers(client, label=label)


def test_an_image_of_ones_own_needs_no_shell_and_its_settings_do_not_matter(client, image):
    tag = image('FROM scratch\nENTRYPOINT ["/absent"]\nCMD ["--help"]\nUSER root\nHEALTHCHECK CMD absent')
    host = DockerHost(replace(AMD64, image=tag), None, [], print)
    with closing(Connection(host.connect())) as connection:
        assert connection.machine.arch == "x86_64"
    assert (host.identity.name, host.identity.image_id) == (tag, client.inspect_image(tag)["Id"])


def test_a_project_overrides_a_container_which_is_built_once_per_content(client, tmp_path):
    folder = tmp_path / "containers" / "bookworm"
    folder.mkdir(parents=True)
    dockerfile = b"\xef\xbb\xbfARG BASE=debian:bookworm-slim\r\nFROM $BASE\r\nCOPY note /\r\n"
    (folder / "Dockerfile").write_bytes(dockerfile)
    said, names = [], set()
    for note in ("one", "one", "two"):
        (folder / "note").write_text(text := f"{note} {os.getpid()}")
        host = DockerHost(AMD64, tmp_path, [], said.append)
        assert shell(host.connect(), "cat /note") == text
        names.add(host.identity.name)
    assert sum("Building the image" in line for line in said) == len(names) == 2
    for name in names:
        client.remove_image(name)


@pytest.mark.parametrize(
    ("dockerfile", "message"),
    [
        ("ARG BASE=alpine\nFROM $BASE\nRUN echo sorry-$((1+1)); exit 1", "sorry-2"),
        ("ARG BASE=127.0.0.1:1/absent\nFROM $BASE", "can pull its base"),
        ('ARG BASE=alpine\nFROM $BASE\nRUN echo x >/x; chmod +x /x\nRUN ["/x"]', "cannot run linux/amd64"),
        ("FORM scratch", "unknown instruction"),
    ],
)
def test_a_build_that_fails_says_why(lab, tmp_path, dockerfile, message):
    (tmp_path / "containers" / "Own One").mkdir(parents=True)
    (tmp_path / "containers" / "Own One" / "Dockerfile").write_text(dockerfile)
    with pytest.raises(HarnessError, match=message):
        DockerHost(replace(AMD64, container="Own One"), tmp_path, [], print).connect()


def test_a_container_whose_base_is_fixed_to_another_platform(lab, tmp_path):
    (tmp_path / "containers" / "own").mkdir(parents=True)
    (tmp_path / "containers" / "own" / "Dockerfile").write_text("FROM --platform=linux/arm64 alpine")
    with pytest.raises(HarnessError, match=r"is for arm64, but .* needs linux/amd64"):
        DockerHost(replace(AMD64, container="own"), tmp_path, [], print).connect()


def test_a_build_leaves_out_what_dockerignore_names(client, tmp_path):
    folder = tmp_path / "containers" / "own"
    folder.mkdir(parents=True)
    (folder / "Dockerfile").write_text("FROM debian:bookworm-slim\nCOPY . /copied")
    (folder / ".dockerignore").write_bytes(b"\xef\xbb\xbfignored\r\nDockerfile\r\n")
    (folder / "ignored").touch()
    (folder / "wanted").touch()
    host = DockerHost(replace(AMD64, container="own"), tmp_path, [], print)
    assert shell(host.connect(), "ls /copied").split() == ["wanted"]
    client.remove_image(host.identity.name)


def test_an_unknown_container(lab):
    with pytest.raises(UsageError, match="Did you mean 'alpine'"):
        DockerHost(replace(AMD64, container="alpin"), None, [], print).connect()


def test_an_image_that_cannot_be_pulled(lab):
    with pytest.raises(HarnessError, match=r"cannot be pulled(.|\n)*docker load"):
        DockerHost(replace(AMD64, image="127.0.0.1:1/absent"), None, [], print).connect()


def test_an_image_of_another_platform(image):
    tag = image("FROM debian:bookworm-slim", "linux/arm64")
    with pytest.raises(HarnessError, match=r"is for arm64, but .* needs linux/amd64"):
        DockerHost(replace(AMD64, image=tag), None, [], print).connect()


def test_a_platform_that_the_engine_cannot_run(client, image, fake_runner):
    tag = image("FROM scratch\nCOPY Dockerfile /", "linux/riscv64")
    # An ELF file for a machine that does not exist, since this one may well emulate RISC-V.
    fake_runner(b"\x7fELF\x02\x01\x01" + bytes(9) + b"\x02\x00\xfe\xff" + bytes(200))
    with pytest.raises(HarnessError, match=r"cannot run linux/riscv64(.|\n)*qemu-user-static"):
        DockerHost(replace(AMD64, image=tag, platform="linux/riscv64"), None, [], print).connect()
    assert not containers(client, ancestor=tag)
