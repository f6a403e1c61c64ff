"""The Docker host: one confined container, whose main process is the runner."""

from __future__ import annotations

import io
import os
import shutil
import tarfile
import threading
import time
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING

from lanes.core.errors import HarnessError, UsageError
from lanes.core.interrupts import interrupt_deferred
from lanes.core.targets import Target
from lanes.core.terminal_text import Notify
from lanes.hosts.base import HostIdentity
from lanes.hosts.docker_engine import DockerEngine, find_engine
from lanes.hosts.docker_image import cannot_run, provide
from lanes.hosts.docker_pipe import ContainerPipe
from lanes.hosts.docker_platform import Platform
from lanes.hosts.docker_store import CONTAINER_LABEL, Image, ImageStore
from lanes.hosts.launcher import Launcher
from lanes.runner.binary import runner_binary
from lanes.runner.pipe import Pipe

if TYPE_CHECKING:
    from docker import APIClient

NOBODY = 65534
MEMORY_MB = 4096
PROCESSES = 4096
ABANDONED_SECONDS = 3600
_COMMAND = ["/.crosslane/runner", "/.crosslane/work"]


class DockerHost:
    shares_disk = False
    mirrors_paths = True
    isolated = True
    machine_name = ""
    launcher: Launcher | None = None

    def __init__(
        self,
        target: Target,
        project: Path | None,
        writable: Sequence[str],
        notify: Notify,
        engine: DockerEngine | None = None,
    ) -> None:
        """With no `engine`, it takes the user's."""
        self.identity = HostIdentity("docker", target.image or target.container)
        self._target = target
        self._project = project
        self._writable = writable
        self._notify = notify
        self._engine = engine

    def shell_command(self, pipe: Pipe, script: str, *, terminal: bool) -> list[str]:
        assert self._engine
        assert isinstance(pipe, ContainerPipe)
        if not shutil.which("docker"):
            raise HarnessError("A shell in a container needs the docker command.", "Install Docker's client.")
        # The command finds a context and its certificates for itself.
        host = ["--host", self._engine.url] if self._engine.url.startswith("unix:") else []
        return ["docker", *host, "exec", "-it" if terminal else "-i", pipe.container, "/bin/sh", script]

    def connect(self) -> ContainerPipe:
        memory = _memory_limit()
        engine = self._engine = self._engine or find_engine()  # a run never moves to another
        self.machine_name = "" if engine.url.startswith("unix:") else engine.url
        with engine.blamed(), ExitStack() as undo:
            client = engine.open()
            undo.callback(client.close)
            image = self._provide_image(client)
            runner = Path(runner_binary(self._target, self._notify).origin).read_bytes()
            _sweep(client)
            # The engine would go on creating it after an interrupt, and nothing would know its id.
            with interrupt_deferred():
                pipe = ContainerPipe(client, _create(client, image, self._target, memory))
                undo.callback(pipe.close)
                client.put_archive(pipe.container, "/", _runner_archive(runner, self._writable))
                pipe.start()
            if self.identity.emulation:
                _prove_emulation(client, pipe, image.platform)
            undo.pop_all()
        return pipe

    def _provide_image(self, client: APIClient) -> Image:
        facts = client.info()
        if facts["OSType"] != "linux":
            raise HarnessError("The Docker engine runs Windows containers.", "Switch it to Linux containers.")
        labels = tuple(facts.get("Labels") or ())
        store = ImageStore(client, self._notify)
        image = provide(store, self._target, self._project, self._notify)
        emulated = not image.platform.is_native_to(store.native)
        emulation = (
            f"{image.platform.architecture} on an {store.native.architecture} engine" if emulated else ""
        )
        self.identity = HostIdentity(
            "docker", image.name, image.id, emulation, image.stand_in, engine_labels=labels
        )
        return image


def _memory_limit() -> int:
    text = os.environ.get("LANES_DOCKER_MEMORY_MB", "").strip() or str(MEMORY_MB)
    if not (text.isdecimal() and len(text) < 10 and int(text) >= 16):
        raise UsageError(f"LANES_DOCKER_MEMORY_MB is {text!r}.", "Give a whole number of MiB, 16 or more.")
    return int(text) << 20


def _create(client: APIClient, image: Image, target: Target, memory: int) -> str:
    from docker.types import LogConfig

    limits = client.create_host_config(
        auto_remove=True,
        network_mode="none",
        cap_drop=["ALL"],
        security_opt=["no-new-privileges"],
        mem_limit=memory,
        memswap_limit=memory,
        pids_limit=PROCESSES,
        log_config=LogConfig(type="none"),  # any other driver copies every frame to disk
    )
    # An open stdin that is not detached sets StdinOnce: however Crosslane dies, the runner sees the end
    # of its input and exits, and the engine removes the container.
    created = client.create_container(
        image.id,
        entrypoint=_COMMAND,  # which drops the image's CMD too
        stdin_open=True,
        user=f"{NOBODY}:{NOBODY}",
        hostname="crosslane",
        working_dir="/",
        labels={CONTAINER_LABEL: target.triple},
        healthcheck={"test": ["NONE"]},
        host_config=limits,
        use_config_proxy=False,
        platform=str(image.platform),
    )
    return str(created["Id"])


def _sweep(client: APIClient) -> None:
    """A run that was killed between creating its container and starting it leaves one that never exits."""
    from docker.errors import APIError

    for container in client.containers(all=True, filters={"label": CONTAINER_LABEL, "status": "created"}):
        if time.time() - container["Created"] > ABANDONED_SECONDS:
            with suppress(APIError):
                client.remove_container(container["Id"], v=True)


def _runner_archive(runner: bytes, writable: Sequence[str]) -> bytes:
    """An archive of the runner and the folders that it writes to."""
    owned = {PurePosixPath(folder) for folder in [_COMMAND[1], *writable]}
    # Their parents are listed too, since an image closes some, such as /root, to other users.
    folders = {parent for folder in owned for parent in (folder, *folder.parents)} | {PurePosixPath("/tmp")}
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as archive:
        for folder in sorted(folders):
            entry = tarfile.TarInfo(str(folder.relative_to("/")))
            entry.type = tarfile.DIRTYPE
            entry.mode = 0o1777 if str(folder) in ("/tmp", "/var/tmp") else 0o755
            entry.uid = entry.gid = NOBODY if owned.intersection((folder, *folder.parents)) else 0
            archive.addfile(entry)
        entry = tarfile.TarInfo(_COMMAND[0].lstrip("/"))
        entry.size, entry.mode = len(runner), 0o755
        archive.addfile(entry, io.BytesIO(runner))
    # Podman stops reading at the end marker, and now and then fails with a broken pipe on padding after it.
    return buffer.getvalue()[: archive.offset]


def _prove_emulation(client: APIClient, pipe: ContainerPipe, platform: Platform) -> None:
    """An engine reports a container as started before it learns that it cannot execute the program."""
    from docker.errors import APIError

    with suppress(APIError):
        trial = client.exec_create(pipe.container, _COMMAND)["Id"]  # a runner with no input exits at once
        client.exec_start(trial, detach=True)
        deadline = time.monotonic() + 30
        while (status := client.exec_inspect(trial)["ExitCode"]) is None and time.monotonic() < deadline:
            time.sleep(0.01)
        if status == 0:
            return
    patience = threading.Timer(5, pipe.close)
    patience.start()
    pipe.receive()
    patience.cancel()
    if "exec format error" in pipe.complaint().lower():
        raise cannot_run(platform)
    raise HarnessError(
        f"The runner does not start under emulation of {platform}: {pipe.complaint()}",
        "Update the engine's emulator, or name a real machine with --host.",
    )
