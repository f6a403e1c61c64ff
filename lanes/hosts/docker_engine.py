"""Chooses the Docker engine as the docker command does, or else Podman."""

from __future__ import annotations

import hashlib
import json
import os
import platform
import sys
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec

from lanes.core.errors import HarnessError

if TYPE_CHECKING:
    from docker import APIClient
    from docker.tls import TLSConfig

DEFAULT_SOCKET = "/var/run/docker.sock"
SYSTEM_PODMAN_SOCKET = "/run/podman/podman.sock"
PODMAN = "Podman's socket"
_CONTACT_SECONDS = 15
_REQUEST_SECONDS = 120


class DockerEngine(msgspec.Struct, frozen=True):
    url: str
    source: str  # what chose it
    tls: TLSConfig | bool = False

    def __str__(self) -> str:
        return f"{self.url} ({self.source})"

    def open(self) -> APIClient:
        from docker.errors import DockerException

        try:
            with closing(self._client("1.41", _CONTACT_SECONDS)) as first:
                version = first.version(api_version=False)["ApiVersion"]
            return self._client(version, _REQUEST_SECONDS)
        except (DockerException, OSError, ValueError, KeyError) as error:
            raise HarnessError(
                f"The Docker engine at {self} does not answer: {reason(error)}.",
                "Start it and check that you may use it, or choose another with DOCKER_HOST."
                + _without_an_engine(),
            ) from None

    def _client(self, version: str, timeout: int) -> APIClient:
        from docker import APIClient

        if self.url.startswith("ssh://"):
            from lanes.hosts.docker_ssh import SshAdapter

            client = APIClient("unix:///unused", version, timeout)
            client.mount("http+docker://", SshAdapter(self.url, timeout))
        else:
            client = APIClient(self.url, version, timeout, self.tls)
        # Or REQUESTS_CA_BUNDLE would replace the engine's own authority. So the version is not "auto",
        # which makes a request before this can be set.
        client.trust_env = False
        return client

    @contextmanager
    def client(self) -> Iterator[APIClient]:
        with self.blamed(), closing(self.open()) as client:
            yield client

    @contextmanager
    def blamed(self) -> Iterator[None]:
        from docker.errors import DockerException
        from urllib3.exceptions import HTTPError

        try:
            yield
        except (DockerException, HTTPError, OSError) as error:
            raise HarnessError(
                f"The Docker engine at {self} failed: {reason(error)}.", "Check the engine, then run again."
            ) from None


class NoEngineError(HarnessError):
    """No setting names an engine, and none of the usual sockets exists."""


def find_engine(last_resort: DockerEngine | None = None) -> DockerEngine:
    """`last_resort` is taken only if no setting names an engine, and no usual socket answers."""
    from docker.errors import DockerException
    from docker.utils import kwargs_from_env

    try:
        if url := os.environ.get("DOCKER_HOST"):
            return DockerEngine(url, "DOCKER_HOST", kwargs_from_env().get("tls", False))
        if engine := _active_context():
            return engine
    except (DockerException, OSError, ValueError, LookupError, AttributeError, TypeError) as error:
        raise HarnessError(
            f"Docker's settings cannot be read: {error}", "Fix them; `docker info` must work."
        ) from None
    own = [
        DockerEngine(f"unix://{path}", source)
        for path, source in [
            (DEFAULT_SOCKET, "the default socket"),
            *((p, PODMAN) for p in _podman_sockets()),
        ]
        if os.path.exists(path)
    ]
    if len(own) == 1 and not last_resort:
        return own[0]
    for engine in [*own, last_resort] if last_resort else own:
        if answers(engine.url):
            return engine
    if own:
        return own[0]  # opening it says why it does not answer
    raise NoEngineError(
        "No Docker engine was found.",
        "Start Docker, or Podman's socket (`systemctl --user start podman.socket`), or set DOCKER_HOST."
        + _without_an_engine(),
    )


def _podman_sockets() -> list[str]:
    """The user's, the system's, and on macOS the machine's of Podman 5 and of Podman 4."""
    runtime = os.environ.get("XDG_RUNTIME_DIR") or f"/run/user/{os.getuid()}"
    data = os.environ.get("XDG_DATA_HOME") or Path.home() / ".local" / "share"
    machines = [
        f"{tempfile.gettempdir()}/podman/podman-machine-default-api.sock",
        f"{data}/containers/podman/machine/podman.sock",
    ]
    # Only on macOS is the temporary folder the user's own, where nobody else can put a socket.
    return [
        f"{runtime}/podman/podman.sock",
        SYSTEM_PODMAN_SOCKET,
        *(machines if platform.system() == "Darwin" else []),
    ]


def answers(url: str) -> bool:
    try:
        DockerEngine(url, "").open().close()
    except HarnessError:
        return False
    return True


def reason(error: BaseException) -> str:
    """The engine's own words, or else the first cause, without the layers of the HTTP library."""
    while not getattr(error, "explanation", None) and (cause := error.__cause__ or error.__context__):
        error = cause
    return str(getattr(error, "explanation", None) or getattr(error, "strerror", None) or error).rstrip(".")


def _active_context() -> DockerEngine | None:
    """Read here because docker-py takes a missing or unreadable context for the default one."""
    from docker.tls import TLSConfig

    folder = Path(os.environ.get("DOCKER_CONFIG") or Path.home() / ".docker")
    name = os.environ.get("DOCKER_CONTEXT") or _read(folder / "config.json").get("currentContext")
    if not name or name == "default":
        return None
    key = hashlib.sha256(name.encode()).hexdigest()
    meta = _read(folder / "contexts" / "meta" / key / "meta.json")
    if not meta:
        raise HarnessError(
            f"The Docker context '{name}' does not exist.", "Choose one that `docker context ls` lists."
        )
    endpoint = meta["Endpoints"]["docker"]
    pems = {path.stem: str(path) for path in (folder / "contexts" / "tls" / key / "docker").glob("*.pem")}
    verify = not endpoint.get("SkipTLSVerify")
    tls: TLSConfig | bool = False
    if endpoint["Host"].startswith("tcp:") and (pems or not verify):
        tls = TLSConfig((pems["cert"], pems["key"]) if "cert" in pems else None, pems.get("ca"), verify)
    return DockerEngine(endpoint["Host"], f"the context '{name}'", tls)


def _read(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes().strip() or "{}") if path.exists() else {}
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None


def _without_an_engine() -> str:
    """A Mac has no other way to run a Linux program."""
    return "" if sys.platform == "darwin" else " `lane emulated --target TRIPLE` needs no engine and no root."
