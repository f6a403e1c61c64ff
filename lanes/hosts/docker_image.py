"""Finds, pulls or builds the image in which a target runs."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec

from lanes.documents import read_text
from lanes.errors import HarnessError, UsageError, suggest
from lanes.files import describe, digest_of
from lanes.folders import definitions
from lanes.hosts.base import Notify
from lanes.hosts.docker_engine import reason
from lanes.lab.bases import ARCHITECTURES, Base, replacement
from lanes.targets import Target

if TYPE_CHECKING:
    from docker import APIClient

_SILENT_BUILD_SECONDS = 1800


class Image(msgspec.Struct, frozen=True):
    name: str
    id: str
    reference: str  # the id where it can be, since another run may move the name to another platform
    architecture: str
    stand_in: str = ""


def provide(client: APIClient, target: Target, project: Path | None, in_lab: bool, notify: Notify) -> Image:
    if target.image:
        return _ready_image(client, target, notify)
    folder = _folder(target, project)
    base = _lab_base(folder, target.platform) if in_lab else None
    arguments = {"BASE": base.tag(_architecture(target.platform))} if base else {}
    base_id = inspect(client, arguments["BASE"]).get("Id") if base else None
    digest = digest_of([_contents(folder), base_id, target.platform])
    name = f"crosslane/{'-'.join(re.findall('[a-z0-9]+', folder.name.lower())) or 'image'}:{digest[:16]}"
    if not (found := inspect(client, name)):
        notify(f"Building the image {name} for {target.triple} ...")
        build(client, folder, name, target.platform, arguments)
        found = inspect(client, name)
    if not _fits(found, target.platform):
        raise _misfit(name, found, target)
    return Image(name, found["Id"], found["Id"], found["Architecture"], base.stand_in if base else "")


def inspect(client: APIClient, name: str) -> dict[str, Any]:
    """What the engine knows of an image. Empty when it has none."""
    from docker.errors import NotFound

    try:
        return dict(client.inspect_image(name))  # type: ignore[no-untyped-call]
    except NotFound:
        return {}


def build(
    client: APIClient, folder: Path, tag: str, platform: str, arguments: dict[str, str] | None = None
) -> None:
    failure = _failure(
        lambda: client.build(
            str(folder),
            tag,
            platform=platform or None,
            buildargs=arguments or {},
            rm=True,
            forcerm=True,
            decode=True,
            timeout=_SILENT_BUILD_SECONDS,
        )
    )
    if "exec format error" in failure:
        raise cannot_run(platform)
    if failure:
        raise HarnessError(
            f"The image of {folder} did not build: {failure}",
            "Check its Dockerfile and that the engine can pull its base, or give the target an `image`.",
        )


def cannot_run(platform: str) -> HarnessError:
    return HarnessError(
        f"The Docker engine cannot run {platform} programs.",
        "Install emulation on the engine's machine (Debian: qemu-user-static), or use --host with a board.",
    )


def _ready_image(client: APIClient, target: Target, notify: Notify) -> Image:
    found = inspect(client, target.image)
    if not found or not _fits(found, target.platform):
        found = _pull(client, target, found, notify)
    if _fits(found, target.platform):
        return Image(target.image, found["Id"], found["Id"], found["Architecture"])
    # An engine that keeps several platforms under one name describes its own. It checks on creation.
    return Image(target.image, found["Id"], target.image, _architecture(target.platform))


def _pull(client: APIClient, target: Target, present: dict[str, Any], notify: Notify) -> dict[str, Any]:
    notify(f"Pulling the image {target.image} for {target.triple} ...")
    failure = _failure(
        lambda: client.pull(target.image, platform=target.platform or None, stream=True, decode=True)
    )
    if failure and present:
        raise _misfit(target.image, present, target)
    if failure:
        raise HarnessError(
            f"The image {target.image} is not on the engine and cannot be pulled: {failure}",
            f"Check `image` in targets/{target.triple}.toml, or use `docker pull` or `docker load`.",
        )
    return inspect(client, target.image)


def _failure(request: Callable[[], Iterable[dict[str, Any]]]) -> str:
    """Follows a build or a pull to its end. If it fails: why, and its last lines."""
    from docker.errors import APIError

    output = ""
    try:
        for event in request():
            output = (output + event.get("stream", ""))[-2000:]
            if "error" in event:
                lines = re.sub(r"\x1b\[\d*m", "", output).split("\n")
                return "\n".join([event["error"], *[line for line in lines if line.strip()][-4:]])
    except APIError as error:
        return reason(error)
    return ""


def _folder(target: Target, project: Path | None) -> Path:
    folders = definitions("containers", project)
    if not target.container:
        raise UsageError(
            f"The target {target.triple} does not say where it runs in Docker.",
            f"Set `container` or `image` in targets/{target.triple}.toml.",
        )
    if target.container not in folders:
        problem = f"The target {target.triple} names the unknown container '{target.container}'."
        raise UsageError(problem, suggest(target.container, folders))
    return folders[target.container]


def _lab_base(folder: Path, platform: str) -> Base | None:
    default = re.search(r"""(?m)^\s*(?i:ARG)\s+BASE=["']?([^\s"']+)""", read_text(folder / "Dockerfile"))
    base = replacement(default[1]) if default else None
    if base and _architecture(platform) not in ARCHITECTURES:
        raise HarnessError(
            f"The lab's Docker engine cannot run {platform} programs.",
            "Use an engine of your own that emulates it, or use --host with a board.",
        )
    return base


def _contents(folder: Path) -> list[object]:
    def content(path: Path) -> object:
        if path.is_symlink():
            return os.readlink(path)
        return [describe(path, "").digest, path.stat().st_mode] if path.is_file() else None

    return [(os.fsencode(path.relative_to(folder)), content(path)) for path in sorted(folder.rglob("*"))]


def _architecture(platform: str) -> str:
    return platform.split("/")[1] if "/" in platform else platform


def _fits(image: dict[str, Any], platform: str) -> bool:
    return not platform or image["Architecture"] == _architecture(platform)


def _misfit(name: str, image: dict[str, Any], target: Target) -> HarnessError:
    return HarnessError(
        f"The image {name} is for {image['Architecture']}, but {target.triple} needs {target.platform}.",
        f"Use an image made for {target.platform}.",
    )
