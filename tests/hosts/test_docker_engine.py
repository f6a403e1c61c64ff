"""Which engine is chosen, and that each way of reaching one carries a pipe."""

import asyncio
import hashlib
import json
import os
import shutil
import ssl
import subprocess
import threading
from contextlib import suppress

import pytest
from lab_fixtures import ECHO, assert_close_wakes_both_directions, assert_echoes, engine_description

from lanes.config.project import load_project
from lanes.core.errors import HarnessError
from lanes.core.folders import DATA
from lanes.core.targets import load_targets
from lanes.hosts import docker_engine
from lanes.hosts.docker import DockerHost
from lanes.target.hosts import host_for
from lanes.target.lab import is_in_lab

TARGET = load_targets()["x86_64-linux-gnu.2.36"]
PROJECT = load_project(DATA / "examples" / "starter")


@pytest.fixture
def settings(monkeypatch, tmp_path):
    """The Docker settings folder of a user who has no engine."""
    for name in ("DOCKER_HOST", "DOCKER_CONTEXT", "DOCKER_TLS_VERIFY", "DOCKER_CERT_PATH"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("DOCKER_CONFIG", str(tmp_path))
    monkeypatch.setattr(docker_engine, "DEFAULT_SOCKET", str(tmp_path / "absent.sock"))
    monkeypatch.setattr(docker_engine, "_podman_sockets", list)
    return tmp_path


def add_context(settings, name, url, current=False):
    """Returns the folder for its certificates."""
    key = hashlib.sha256(name.encode()).hexdigest()
    meta = settings / "contexts" / "meta" / key / "meta.json"
    meta.parent.mkdir(parents=True)
    meta.write_text(
        json.dumps({"Name": name, "Endpoints": {"docker": {"Host": url, "SkipTLSVerify": False}}})
    )
    if current:
        (settings / "config.json").write_text(json.dumps({"currentContext": name}))
    return settings / "contexts" / "tls" / key / "docker"


def test_no_engine_and_no_lab(settings, monkeypatch):
    monkeypatch.setenv("LANES_LAB_DIR", str(settings / "lab"))
    with pytest.raises(HarnessError, match=r"No Docker engine(.|\n)*`lab\.up`"):
        engine_description()


def test_the_lab_is_the_last_resort_and_says_so_once(lab, settings, fake_runner):
    fake_runner(ECHO)
    said = []
    host = host_for(PROJECT, PROJECT.find_lane("linux"), TARGET, "", [], said.append)
    assert_echoes(host.connect())
    assert_echoes(host.connect())
    assert sum("uses the lab's" in line for line in said) == 1
    assert is_in_lab(host.identity)


def test_order_of_precedence(lab, settings, monkeypatch):
    monkeypatch.setattr(docker_engine, "DEFAULT_SOCKET", lab.docker_url.removeprefix("unix://"))
    assert "the default socket" in engine_description()
    add_context(settings, "desk", lab.docker_url, current=True)
    assert "the context 'desk'" in engine_description()
    add_context(settings, "other", lab.docker_url)
    monkeypatch.setenv("DOCKER_CONTEXT", "other")
    assert "the context 'other'" in engine_description()
    monkeypatch.setenv("DOCKER_HOST", lab.docker_url)
    assert "DOCKER_HOST" in engine_description()


def test_a_chosen_engine_that_is_broken_never_falls_to_the_lab(lab, settings, monkeypatch):
    (settings / "config.json").write_text("{")
    with pytest.raises(HarnessError, match=r"config\.json"):
        engine_description()
    add_context(settings, "desk", f"unix://{lab.runtime}/dead.sock", current=True)
    with pytest.raises(HarnessError, match=r"'desk'\) does not answer: No such file"):
        engine_description()
    monkeypatch.setenv("DOCKER_CONTEXT", "gone")
    with pytest.raises(HarnessError, match="'gone' does not exist"):
        engine_description()
    for url in (f"unix://{lab.runtime}/dead.sock", "nonsense://"):
        monkeypatch.setenv("DOCKER_HOST", url)
        with pytest.raises(HarnessError, match=r"DOCKER_HOST\) does not answer"):
            engine_description()


def certify(folder):
    """One self-signed certificate serves as authority, server and client."""
    folder.mkdir(parents=True, exist_ok=True)
    request = "openssl req -x509 -newkey ed25519 -nodes -keyout key.pem -out cert.pem -subj /CN=engine"
    names = ["-addext", "subjectAltName=IP:127.0.0.1"]
    subprocess.run([*request.split(), *names], cwd=folder, check=True, capture_output=True)
    shutil.copy(folder / "cert.pem", folder / "ca.pem")
    return folder


@pytest.fixture
def tls_engine(lab, tmp_path):
    """The lab's engine behind TLS that demands a client certificate: its URL and the certificates."""
    pems = certify(tmp_path / "pems")
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=pems / "ca.pem")
    context.load_cert_chain(pems / "cert.pem", pems / "key.pem")
    context.verify_mode = ssl.CERT_REQUIRED

    async def copy(reader, writer):
        with suppress(OSError):
            while data := await reader.read(1 << 16):
                writer.write(data)
                await writer.drain()
        writer.close()

    async def relay(reader, writer):
        inner_reader, inner_writer = await asyncio.open_unix_connection(lab.runtime / "docker.sock")
        await asyncio.gather(copy(reader, inner_writer), copy(inner_reader, writer))

    with asyncio.Runner() as runner:
        server = runner.run(asyncio.start_server(relay, "127.0.0.1", 0, ssl=context))
        loop = runner.get_loop()
        thread = threading.Thread(target=loop.run_forever)
        thread.start()
        yield f"tcp://127.0.0.1:{server.sockets[0].getsockname()[1]}", pems
        loop.call_soon_threadsafe(loop.stop)
        thread.join()
        server.close()


def test_a_context_with_tls(tls_engine, settings, fake_runner):
    url, pems = tls_engine
    stored = shutil.copytree(pems, add_context(settings, "far", url, current=True))
    fake_runner(ECHO)
    assert_echoes(DockerHost(TARGET, None, [], print).connect(), 4 << 20)
    fake_runner(b"#!/bin/sh\nexec sleep 60\n")
    assert_close_wakes_both_directions(DockerHost(TARGET, None, [], print).connect())
    shutil.copy(certify(settings / "stranger") / "ca.pem", stored)
    with pytest.raises(HarnessError, match="certificate verify failed"):
        engine_description()


def test_docker_host_with_tls(tls_engine, settings, monkeypatch):
    url, pems = tls_engine
    monkeypatch.setenv("DOCKER_HOST", url)
    monkeypatch.setenv("DOCKER_TLS_VERIFY", "1")
    monkeypatch.setenv("DOCKER_CERT_PATH", str(pems))
    monkeypatch.setenv("REQUESTS_CA_BUNDLE", str(certify(settings / "company") / "ca.pem"))
    assert url in engine_description()


def test_an_engine_over_ssh(lab, settings, monkeypatch, fake_runner):
    """On the lab's board, the default socket is the lab's engine."""
    wrapper = settings / "ssh"
    wrapper.write_text(f'#!/bin/sh\nexec {shutil.which("ssh")} -F {lab.ssh_config} "$@"\n')
    wrapper.chmod(0o755)
    monkeypatch.setenv("PATH", f"{settings}:{os.environ['PATH']}")
    monkeypatch.setenv("HOME", str(settings))
    monkeypatch.setenv("DOCKER_HOST", "ssh://linux-board")
    fake_runner(ECHO)
    assert_echoes(DockerHost(TARGET, None, [], print).connect(), 1 << 20)
