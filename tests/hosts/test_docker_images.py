"""Pulling and building for several platforms, on each kind of engine, starting with no images."""

import io
import json
import os
import signal
import subprocess
import sys
import tarfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest
from docker.errors import APIError
from engines import KINDS, empty_engine
from lab_fixtures import TESTS, engine_description, eventually, run_through
from msgspec.structs import replace

from lanes.commands.lab import images
from lanes.commands.lab.bases import ARCHITECTURES, BASES
from lanes.commands.lab.registry import ADDRESS, Repository
from lanes.core.errors import HarnessError
from lanes.core.folders import DATA
from lanes.core.targets import load_targets
from lanes.hosts import docker_engine
from lanes.hosts.docker import DockerHost
from lanes.hosts.docker_engine import DockerEngine
from lanes.hosts.docker_image import provide
from lanes.hosts.docker_platform import Platform
from lanes.hosts.docker_store import ImageStore
from lanes.target.lab import is_in_lab

TARGETS = load_targets()
GLIBC = {"amd64": TARGETS["x86_64-linux-gnu.2.36"], "arm64": TARGETS["aarch64-linux-gnu.2.36"]}
MUSL = {"amd64": TARGETS["x86_64-linux-musl"], "arm64": TARGETS["aarch64-linux-musl"]}


@pytest.fixture(scope="module", params=KINDS)
def engine(request, running_lab, tmp_path_factory):
    with empty_engine(request.param, running_lab, tmp_path_factory.mktemp(request.param)) as started:
        yield started


@pytest.fixture
def client(engine, lab, monkeypatch):
    """The engine, emptied."""
    monkeypatch.setenv("DOCKER_HOST", engine.docker_url)
    with DockerEngine(engine.docker_url, "the test").client() as client:
        for _ in range(10):  # a parent goes only after its children
            for image in client.images(all=True):
                with suppress(APIError):
                    client.remove_image(image["Id"], force=True)
        assert not client.images(all=True)
        yield client
        eventually(lambda: not client.containers(all=True), 20)


def output(host, script):
    return run_through(host.connect(), "/bin/sh", "-c", script).stdout.read().decode().split()


def container(project, name, dockerfile):
    folder = project / "containers" / name
    folder.mkdir(parents=True)
    (folder / "Dockerfile").write_bytes(dockerfile.encode())
    return folder


def with_file(layer, name, content):
    buffer = io.BytesIO(layer)
    with tarfile.open(fileobj=buffer, mode="a") as archive:
        entry = tarfile.TarInfo(name)
        entry.size, entry.mode = len(content), 0o755
        archive.addfile(entry, io.BytesIO(content))
    return buffer.getvalue()


@pytest.mark.parametrize("order", [("amd64", "arm64"), ("arm64", "amd64")], ids="-".join)
def test_every_order_of_targets_works_and_pulls_once(client, order):
    said, targets = [], [libc[architecture] for architecture in order for libc in (GLIBC, MUSL)]
    for target in targets:
        host = DockerHost(target, None, [], said.append)
        machine, libc = output(host, "uname -m; ls /lib/ld-musl* || echo glibc")
        assert (machine, "musl" in libc) == (target.arch, target.libc == "musl")
        assert bool(host.identity.emulation) == (target.arch == "aarch64")
        assert host.identity.stand_in == ("Alpine" if target.libc == "musl" else "")
        assert (host.identity.name == "debian:bookworm-slim") == (target.libc == "glibc")
    for target in targets:
        image = provide(ImageStore(client, said.append), target, None, said.append)
        assert str(image.platform) == target.platform
    assert [sum(word in line for line in said) for word in ("Pulling", "Building")] == [4, 2]
    assert client.inspect_image("debian:bookworm-slim")["Architecture"] == "amd64"


def test_runs_that_start_together_each_get_their_platform(client, engine):
    def obtain(architecture):
        with DockerEngine(engine.docker_url, "the test").client() as own:
            image = ImageStore(own, print).obtain("alpine", Platform(architecture))
            own.remove_container(own.create_container(image.id, ["unused"], platform=str(image.platform)))
            return image.platform.architecture

    wanted = ["arm64", "amd64"] * 3
    with ThreadPoolExecutor(len(wanted)) as pool:
        assert list(pool.map(obtain, wanted)) == wanted


def test_a_projects_dockerfile_is_built_for_each_platform(client, tmp_path):
    folder = container(
        tmp_path,
        "own",
        "\ufeffARG BASE=debian:bookworm-slim\r\nFROM alpine AS first\r\nRUN uname -m >/first\r\n"
        "FROM \\\r\n  ${BASE}\r\nCOPY --from=first /first /\r\nCOPY note /\r\nRUN uname -m >/second\r\n",
    )
    (folder / "note").write_text("noted")
    for target in GLIBC.values():
        host = DockerHost(replace(target, container="own"), tmp_path, [], print)
        assert output(host, "uname -m; cat /first /second /note") == [*[target.arch] * 3, "noted"]


def test_alpine_gets_libstdcxx_from_apk(client, engine, running_lab, tmp_path):
    repository, apk = (
        Repository(engine.registry, "library/with-apk"),
        b'#!/bin/sh\necho "$@" $(uname -m) >/added\n',
    )
    layers = {name: images.layer(running_lab, BASES[1], name) for name in ARCHITECTURES}
    entries = [repository.add_image(n, with_file(layers[n], "./usr/bin/apk", apk), {}) for n in layers]
    repository.tag(entries, ["3.22"])
    shipped = (DATA / "containers" / "alpine" / "Dockerfile").read_text()
    container(tmp_path, "alpine", shipped.replace("alpine:", "with-apk:"))
    host = DockerHost(MUSL["arm64"], tmp_path, [], print)
    assert output(host, "cat /added") == ["add", "--no-cache", "libstdc++", "aarch64"]
    assert not host.identity.stand_in


def test_a_killed_run_leaves_no_container(client):
    script = f"""
import os, signal
from lanes.hosts.docker import DockerHost
from lanes.core.targets import load_targets
pipe = DockerHost(load_targets()["{GLIBC["amd64"].triple}"], None, [], print).connect()
os.kill(os.getpid(), signal.SIGKILL)
"""
    assert subprocess.run([sys.executable, "-c", script], timeout=120).returncode == -signal.SIGKILL
    eventually(lambda: not client.containers(all=True), 20)


def test_variants_of_one_architecture_are_told_apart(client, engine):
    repository, variants = Repository(engine.registry, "library/variants"), ("arm/v6", "arm/v7", "386")
    entries = [repository.add_image(v, with_file(bytes(1024), "variant", v.encode()), {}) for v in variants]
    repository.tag(entries, ["latest"])
    store = ImageStore(client, print)
    for variant in variants * 2:
        image = store.obtain(f"{ADDRESS}/library/variants", Platform.parse(f"linux/{variant}"))
        made = client.create_container(image.id, ["unused"], platform=str(image.platform))
        chunks, _ = client.get_archive(made, "/variant")
        with tarfile.open(fileobj=io.BytesIO(b"".join(chunks))) as archive:
            found = archive.extractfile("variant").read().decode()
        client.remove_container(made)
        assert found == variant
    with pytest.raises(HarnessError, match="s390x"):
        store.obtain(f"{ADDRESS}/library/variants", Platform.parse("linux/s390x"))


@pytest.mark.parametrize("helper", [None, "exit 1", "echo nonsense", "echo '{}'"])
@pytest.mark.parametrize("engine", ["classic"], indirect=True)
def test_a_broken_credential_helper_does_not_stop_a_public_image(client, tmp_path, monkeypatch, helper):
    if helper:
        (tmp_path / "docker-credential-made-up").write_text(f"#!/bin/sh\n{helper}\n")
        (tmp_path / "docker-credential-made-up").chmod(0o755)
    settings = {"credsStore": "made-up", "credHelpers": {"registry.invalid": "made-up-too"}}
    (tmp_path / "config.json").write_text(json.dumps(settings))
    monkeypatch.setenv("DOCKER_CONFIG", str(tmp_path))
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    assert output(DockerHost(MUSL["amd64"], None, [], print), "uname -m") == ["x86_64"]
    with pytest.raises(HarnessError, match="credential helper failed"):
        DockerHost(replace(MUSL["amd64"], image="127.0.0.1:1/private"), None, [], print).connect()


@pytest.mark.parametrize("engine", ["classic"], indirect=True)
def test_a_working_credential_helper_is_asked_only_for_the_images_registry(client, tmp_path, monkeypatch):
    answer = json.dumps({"Username": "made-up", "Secret": "made-up"})
    (tmp_path / "docker-credential-made-up").write_text(
        f"#!/bin/sh\ncat >>{tmp_path}/asked\necho '{answer}'\n"
    )
    (tmp_path / "docker-credential-made-up").chmod(0o755)
    (tmp_path / "config.json").write_text(json.dumps({"credsStore": "made-up"}))
    monkeypatch.setenv("DOCKER_CONFIG", str(tmp_path))
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    logins, pull = [], client.pull
    monkeypatch.setattr(client, "pull", lambda *a, **k: logins.append(k["auth_config"]) or pull(*a, **k))
    ImageStore(client, print).obtain(f"{ADDRESS}/library/alpine", None)
    assert logins == [{"ServerAddress": ADDRESS, "Username": "made-up", "Password": "made-up"}]
    assert (tmp_path / "asked").read_text() == ADDRESS


@pytest.mark.parametrize("engine", ["podman"], indirect=True)
def test_podman_is_found_where_it_puts_its_socket_and_before_the_lab(client, engine, monkeypatch):
    monkeypatch.delenv("DOCKER_HOST")
    monkeypatch.setattr(docker_engine, "DEFAULT_SOCKET", str(engine.runtime / "absent.sock"))
    monkeypatch.setattr(docker_engine, "SYSTEM_PODMAN_SOCKET", str(engine.runtime / "absent.sock"))
    monkeypatch.setenv("XDG_RUNTIME_DIR", str(engine.runtime))
    assert engine_description().startswith("Podman ")
    monkeypatch.setenv("XDG_RUNTIME_DIR", str(engine.folder))
    assert engine_description().endswith("(the lab)")
    monkeypatch.setattr(docker_engine, "SYSTEM_PODMAN_SOCKET", str(engine.runtime / "podman" / "podman.sock"))
    host = DockerHost(GLIBC["amd64"], None, [], print)
    assert output(host, "id -u; ls /sys/class/net") == ["65534", "lo"]
    assert not is_in_lab(host.identity)


# The signal arrives after the request has gone to the engine, and before its answer is read.
SIGNALLED = """
import http.client, os, signal
from lanes.hosts.docker import DockerHost
from lanes.core.interrupts import interrupted_once
from lanes.core.targets import load_targets

request, answer = http.client.HTTPConnection.putrequest, http.client.HTTPConnection.getresponse
def putrequest(self, method, url, *rest, **options):
    self.url = url
    return request(self, method, url, *rest, **options)
def getresponse(self):
    if "/containers/create" in self.url:
        os.kill(os.getpid(), signal.SIGTERM)
    return answer(self)
http.client.HTTPConnection.putrequest, http.client.HTTPConnection.getresponse = putrequest, getresponse
with interrupted_once():
    DockerHost(load_targets()["x86_64-linux-gnu.2.36"], None, [], print).connect()
"""


def test_sigterm_while_a_container_is_created_leaves_none(client):
    done = subprocess.run([sys.executable, "-c", SIGNALLED], cwd=TESTS, timeout=120)
    assert done.returncode == -signal.SIGINT  # how Python ends on a KeyboardInterrupt
    DockerHost(GLIBC["amd64"], None, [], print).connect().close()  # by now the engine has made the first
    eventually(lambda: not client.containers(all=True), 20)
