"""An engine's images, by name and platform.

The classic store, and Podman's, keep one platform under a name. The containerd store keeps several,
describes the engine's own, and picks another only when a container is created.
"""

from __future__ import annotations

import re
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any, cast

import msgspec
from msgspec.structs import replace

from lanes.core.disk import locked_folder
from lanes.core.documents import read_text
from lanes.core.errors import HarnessError
from lanes.core.files import digest_of
from lanes.core.folders import home
from lanes.core.interrupts import interrupt_deferred
from lanes.core.terminal_text import Notify
from lanes.hosts.docker_engine import reason
from lanes.hosts.docker_platform import Platform
from lanes.hosts.dockerfile import STAND_IN_LABEL

if TYPE_CHECKING:
    from docker import APIClient

CONTAINER_LABEL = "crosslane.target"
_SILENT_BUILD_SECONDS = 1800
_PULL_ATTEMPTS = 3
_DOCKERFILE = ".crosslane.Dockerfile"


class Image(msgspec.Struct, frozen=True):
    name: str
    id: str  # containers are made from this, since another run may move the name to another platform
    platform: Platform
    stand_in: str = ""


class PullError(HarnessError):
    """The caller knows where the name came from, and gives the remedy."""


class ImageStore:
    def __init__(self, client: APIClient, notify: Notify) -> None:
        self._client = client
        self._notify = notify

    @cached_property
    def native(self) -> Platform:
        return Platform.parse(self._client.version()["Arch"])

    def find(self, name: str) -> Image | None:
        from docker.errors import NotFound

        try:
            facts = self._client.inspect_image(name)  # type: ignore[no-untyped-call]
        except NotFound:
            return None
        labels = (facts.get("Config") or {}).get("Labels") or {}
        return Image(name, facts["Id"], Platform.of_image(facts), labels.get(STAND_IN_LABEL, ""))

    def obtain(self, name: str, platform: Platform | None) -> Image:
        """The image for that platform, pulled if the engine lacks it. With no platform, any will do."""
        # A pull moves the name, and an engine fails to describe an image that is being written or removed.
        # So the runs of this user take turns.
        lock = home() / "pulls" / digest_of(name)[:16]
        lock.mkdir(parents=True, exist_ok=True)
        with locked_folder(
            lock, lambda: self._notify(f"Waiting for another run to fetch the image {name} ...")
        ):
            return self._obtain(name, platform)

    def _obtain(self, name: str, platform: Platform | None) -> Image:
        present = self.find(name)
        if present and not platform:
            return present
        platform = platform or self.native
        alias = own_name(name, [name, str(platform)])
        kept = self.find(alias)
        if image := self._variant(present, platform, platform.matches):
            if kept and kept.id != image.id:  # the user has pulled a newer one
                self._tag(image.id, alias)
            return image
        if image := self._variant(kept, platform, platform.accepts):
            return replace(image, name=name)
        self._notify(f"Pulling the image {name} for {platform} ...")
        return self._pull_and_keep(name, platform, alias, present)

    def _pull_and_keep(self, name: str, platform: Platform, alias: str, before: Image | None) -> Image:
        from docker.errors import NotFound

        for _ in range(_PULL_ATTEMPTS):  # another user's run may move or remove the name meanwhile
            failure = self._pull(name, platform)
            pulled = self.find(name)
            image = self._variant(pulled, platform, platform.accepts)
            if pulled and not failure:
                with suppress(NotFound):
                    if image:
                        self._tag(image.id, alias)
                    self._restore(name, before, pulled)
            if kept := self._variant(self.find(alias), platform, platform.accepts):
                return replace(kept, name=name)
            if image and failure:  # an earlier variant, which only the engine has
                return image
            if failure:
                break
        if other := before or pulled:
            problem = f"The image {name} is for {other.platform.name}, but the target needs {platform}."
            raise PullError(f"{problem} Pulling that failed: {failure}" if failure else problem)
        raise PullError(
            f"The image {name} for {platform} is not on the engine and cannot be pulled: {failure}"
        )

    def single_platform(self, image: Image) -> str:
        """An id that means this platform alone. The containerd store's builder would pick the engine's."""
        if not self._keeps_platforms or self.native.matches(image.platform):
            return image.id
        name = own_name(image.name, [image.id, str(image.platform)])
        if copy := self.find(name):
            return copy.id
        with self._container(image.id, image.platform) as container:
            repository, tag = name.split(":")
            return str(self._client.commit(container, repository, tag)["Id"])

    def build(self, folder: Path, dockerfile: str, tag: str, platform: Platform | None) -> str:
        """Returns why it failed, if it did."""
        from docker.auth import AuthConfig

        # docker-py would call every credential helper and stop at a broken one. The bases are pulled
        # already, so none is needed. It reads its settings again if these are empty.
        self._client._auth_configs = AuthConfig({"auths": {"unused.invalid": {}}})  # type: ignore[attr-defined]
        with _context(folder, dockerfile) as context:
            return _failure(
                lambda: self._client.build(
                    fileobj=context,
                    custom_context=True,
                    tag=tag,
                    dockerfile=_DOCKERFILE,
                    platform=str(platform) if platform else None,
                    rm=True,
                    # The builder's cache tells platforms apart only by their bases.
                    nocache=bool(re.search(r"(?im)^\s*FROM\s+(--\S+\s+)?scratch\b", dockerfile)),
                    forcerm=True,
                    decode=True,
                    timeout=_SILENT_BUILD_SECONDS,
                )
            )

    def _untag(self, name: str) -> None:
        from docker.errors import APIError

        with suppress(APIError):  # it is in use, or gone already
            self._client.remove_image(name, noprune=True)

    @cached_property
    def _keeps_platforms(self) -> bool:
        status = self._client.info().get("DriverStatus") or []
        return ["driver-type", "io.containerd.snapshotter.v1"] in status

    def _variant(
        self, image: Image | None, platform: Platform, fits: Callable[[Platform], bool]
    ) -> Image | None:
        from docker.errors import NotFound

        if not image or platform.matches(image.platform):
            return image
        if not self._keeps_platforms:
            return image if fits(image.platform) else None
        with suppress(NotFound), self._container(image.id, platform):
            return replace(image, platform=platform)
        return None

    @contextmanager
    def _container(self, image: str, platform: Platform) -> Iterator[str]:
        """One that is never started."""
        with interrupt_deferred():
            container = self._client.create_container(
                image,
                ["unused"],
                labels={CONTAINER_LABEL: ""},
                platform=str(platform),
                use_config_proxy=False,
            )["Id"]
            try:
                yield container
            finally:
                self._client.remove_container(container, v=True, force=True)

    def _pull(self, name: str, platform: Platform) -> str:
        login, problem = _login(name)
        failure = _failure(
            lambda: self._client.pull(
                name, platform=str(platform), auth_config=login, stream=True, decode=True
            )
        )
        return (
            f"{failure}\nDocker's credential helper failed too: {problem}" if failure and problem else failure
        )

    def _restore(self, name: str, before: Image | None, pulled: Image) -> None:
        """The name is the user's too, whose `docker run NAME` must not turn to another platform."""
        if "@" in name:
            return
        if before and before.id != pulled.id:
            self._tag(before.id, name)
        elif not before and not self._keeps_platforms and not self.native.matches(pulled.platform):
            self._untag(name)

    def _tag(self, image: str, name: str) -> None:
        from docker.utils import parse_repository_tag

        self._client.tag(image, *parse_repository_tag(name), force=True)


def own_name(subject: str, contents: object) -> str:
    """A name for an image that Crosslane keeps, which changes with `contents`."""
    words = "-".join(re.findall("[a-z0-9]+", subject.partition("@")[0].lower()))
    return f"crosslane/{words or 'image'}:{digest_of(contents)[:16]}"


def _context(folder: Path, dockerfile: str) -> IO[bytes]:
    """An archive of the folder, with that Dockerfile beside its own."""
    from docker.utils.build import tar

    ignore = folder / ".dockerignore"
    lines = [line.strip() for line in read_text(ignore).splitlines()] if ignore.exists() else []
    patterns = [line for line in lines if line and not line.startswith("#")]
    return cast("IO[bytes]", tar(folder, patterns, (_DOCKERFILE, dockerfile)))


def _login(image: str) -> tuple[dict[str, Any], str]:
    """The user's login to the image's registry, and why its helper failed. A public image needs neither."""
    from docker.auth import AuthConfig, load_config, resolve_repository_name
    from docker.errors import DockerException

    registry, _ = resolve_repository_name(image)
    settings = load_config()
    try:
        with warnings.catch_warnings(action="ignore"):  # of a missing helper, which the error repeats
            return settings.resolve_authconfig(registry) or {}, ""
    except (DockerException, OSError, ValueError, LookupError, TypeError) as error:
        return AuthConfig({"auths": settings.auths}).resolve_authconfig(registry) or {}, str(error)


def _failure(request: Callable[[], Iterable[dict[str, Any]]]) -> str:
    """Follows a build or a pull to its end. If it fails: why, and its last lines."""
    from docker.errors import APIError

    output = ""
    try:
        for event in request():
            output = (output + event.get("stream", ""))[-2000:]
            if "errorDetail" in event or "error" in event:  # API 1.48 deprecates the second
                detail = event.get("errorDetail") or {}
                why = detail.get("message") or event.get("error") or f"the engine gave no reason: {detail}"
                lines = re.sub(r"\x1b\[\d*m", "", output).split("\n")
                return "\n".join([why, *[line for line in lines if line.strip()][-4:]])
    except APIError as error:
        return reason(error)
    return ""
