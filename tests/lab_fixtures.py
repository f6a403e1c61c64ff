"""Fixtures for tests that need the lab's Docker engine or SSH boxes."""

import os

import pytest

from lanes.lab.layout import find_lab
from lanes.targets import load_targets, native_target

LAB = find_lab()  # before any test moves LANES_HOME
DOCKER_TRIPLES = {"docker-amd64": "x86_64-linux-gnu.2.36", "docker-arm64": "aarch64-linux-musl"}


@pytest.fixture(scope="session")
def running_lab():
    """The lab's details: `docker_url`, `ssh_config`, `folder`. It leaves the environment alone."""
    if not (LAB.serves("engine") and LAB.serves("sshd")):
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)("needs the lab: run `./inv lab.up`")
    return LAB


@pytest.fixture
def lab(running_lab, monkeypatch):
    """The same, with this process and its children pointed at the lab and away from the developer's own."""
    for name in ("DOCKER_CONTEXT", "DOCKER_TLS_VERIFY", "DOCKER_CERT_PATH", "LANES_WINDOWS_HOST"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("LANES_LAB_DIR", str(running_lab.folder))
    monkeypatch.setenv("DOCKER_HOST", running_lab.docker_url)
    monkeypatch.setenv("DOCKER_CONFIG", str(running_lab.runtime / "no-docker-config"))
    monkeypatch.setenv("LANES_SSH_CONFIG", str(running_lab.ssh_config))
    return running_lab


@pytest.fixture(params=["local", *DOCKER_TRIPLES, "windows"])
def any_host(request, tmp_path):
    """A host that is not connected yet, and its target. In Docker, `tmp_path` is writable."""
    if request.param == "local":
        from lanes.hosts.local import LocalHost

        target = native_target()
        return LocalHost(target, print), target
    request.getfixturevalue("lab")
    if request.param == "windows":
        from lanes.hosts.ssh import SshHost

        target = load_targets()["x86_64-windows-gnu"]
        return SshHost("windows-dev", target, print), target
    from lanes.hosts.docker import DockerHost

    target = load_targets()[DOCKER_TRIPLES[request.param]]
    return DockerHost(target, None, [str(tmp_path)], print), target
