"""The Docker host: one confined container, whose main process is the runner."""

from __future__ import annotations

import io
import re
import shutil
import tarfile
import time
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING

from lanes.core.errors import HarnessError
from lanes.core.interrupts import interrupt_deferred
from lanes.core.targets import Target
from lanes.core.terminal_text import Notify
from lanes.hosts.base import HostIdentity
from lanes.hosts.docker_engine import DockerEngine, find_engine, reason
from lanes.hosts.docker_image import cannot_run, provide
from lanes.hosts.docker_limits import Limits
from lanes.hosts.docker_pipe import ContainerPipe
from lanes.hosts.docker_store import CONTAINER_LABEL, Image, ImageStore
from lanes.hosts.launcher import Launcher
from lanes.runner.binary import runner_binary
from lanes.runner.pipe import Pipe

if TYPE_CHECKING:
    from docker import APIClient

NOBODY = 65534
ABANDONED_SECONDS = 3600
_TRIAL_SECONDS = 30
_ENDING_SECONDS = 2
_COMMAND = ["/.crosslane/runner", "/.crosslane/work"]


class _StartError(Exception):
    """Holds what the engine or the runner said."""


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
        self._limits: Limits | None = None

    def shell_command(self, pipe: Pipe, script: str, *, terminal: bool) -> list[str]:
        assert self._engine
        assert isinstance(pipe, ContainerPipe)
        if not shutil.which("docker"):
            raise HarnessError("A shell in a container needs the docker command.", "Install Docker's client.")
        # The command finds a context and its certificates for itself.
        host = ["--host", self._engine.url] if self._engine.url.startswith("unix:") else []
        return ["docker", *host, "exec", "-it" if terminal else "-i", pipe.container, "/bin/sh", script]

    def connect(self) -> ContainerPipe:
        limits = self._limits = self._limits or Limits()  # a refused one is not asked for again
        engine = self._engine = self._engine or find_engine()  # a run never moves to another
        self.machine_name = "" if engine.url.startswith("unix:") else engine.url
        with engine.client() as client:
            image = self._provide_image(client)
            _sweep(client)
        runner = Path(runner_binary(self._target, self._notify).origin).read_bytes()
        archive = _runner_archive(runner, self._writable)
        has_failed = False
        while True:
            try:
                with engine.blamed():
                    return self._start(engine.open(), image, archive, limits)
            except _StartError as error:
                said = str(error)
            if refused := limits.give_up(said):
                self._notify(f"The engine cannot limit {refused}, so this run has no such limit: {said}")
            elif has_failed:
                raise self._start_failure(image, said)
            else:
                has_failed = True
                self._notify(f"The container for {self._target.triple} did not start: {said}\nTrying again.")

    def _start(self, client: APIClient, image: Image, archive: bytes, limits: Limits) -> ContainerPipe:
        """The pipe owns the client. A failure leaves neither, and no container."""
        from docker.errors import APIError

        with ExitStack() as undo:
            undo.callback(client.close)
            try:
                # The engine would go on creating it after an interrupt, and nothing would know its id.
                with interrupt_deferred():
                    pipe = ContainerPipe(client, _create(client, image, self._target, limits))
                    undo.callback(pipe.close)
                    client.put_archive(pipe.container, "/", archive)
                    pipe.start()
            except APIError as error:
                raise _StartError(reason(error)) from None
            if self.identity.emulation:
                _await_runner(client, pipe)
            undo.pop_all()
        return pipe

    def _start_failure(self, image: Image, said: str) -> HarnessError:
        remedy = f"Check the engine's log, and that it can run the image {image.name}."
        if self.identity.emulation:
            if "exec format error" in said.lower():
                return cannot_run(image.platform, said)
            if re.search(r"(?i)\b(qemu|rosetta)\b", said):
                remedy = "Update the engine's emulator, or name a real machine with --host."
        return HarnessError(f"The container for {self._target.triple} failed to start twice: {said}", remedy)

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


def _create(client: APIClient, image: Image, target: Target, limits: Limits) -> str:
    from docker.types import LogConfig

    confinement = client.create_host_config(
        auto_remove=True,
        network_mode="none",
        cap_drop=["ALL"],
        security_opt=["no-new-privileges"],
        log_config=LogConfig(type="none"),  # any other driver copies every frame to disk
        **limits.settings,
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
        host_config=confinement,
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


def _await_runner(client: APIClient, pipe: ContainerPipe) -> None:
    """An engine reports a container as started before it learns that it cannot execute the program.

    A second runner shows when it has. If that fails while the first lives on, the greeting will decide.
    """
    from docker.errors import APIError

    with suppress(APIError):
        trial = client.exec_create(pipe.container, _COMMAND)["Id"]  # a runner with no input exits at once
        client.exec_start(trial, detach=True)
        deadline = time.monotonic() + _TRIAL_SECONDS
        while (status := client.exec_inspect(trial)["ExitCode"]) is None and time.monotonic() < deadline:
            time.sleep(0.01)
        if status == 0:
            return
    deadline = time.monotonic() + _ENDING_SECONDS
    while client.containers(filters={"id": pipe.container, "status": "running"}):
        if time.monotonic() > deadline:
            return
        time.sleep(0.05)
    raise _StartError(pipe.last_words() or "the runner ended and said nothing")
