"""Chooses the image in which a target runs: a ready one, a container's base, or one built from that."""

import os
import sys
from pathlib import Path

from lanes.core.documents import read_text
from lanes.core.errors import HarnessError, UsageError, suggest
from lanes.core.files import describe
from lanes.core.folders import definitions
from lanes.core.targets import Target
from lanes.core.terminal_text import Notify
from lanes.hosts.docker_platform import Platform
from lanes.hosts.docker_store import Image, ImageStore, PullError, own_name
from lanes.hosts.dockerfile import Dockerfile, Source


def provide(store: ImageStore, target: Target, project: Path | None, notify: Notify) -> Image:
    platform = Platform.parse(target.platform) if target.platform else None
    if target.image:
        remedy = f"Check the `image` of {target.triple}, or use `docker pull` or `docker load`."
        return _obtain(store, Source(target.image), platform, remedy)
    folder = _folder(target, project)
    dockerfile, contents = Dockerfile(read_text(folder / "Dockerfile")), _contents(folder)
    remedy = (
        f"Check {folder / 'Dockerfile'} and that the engine can pull its base, or give the target an `image`."
    )
    bases = {source: _obtain(store, source, platform, remedy) for source in dockerfile.sources}
    if dockerfile.adds_nothing:
        [image] = bases.values()
    else:
        name = own_name(folder.name, [contents, [base.id for base in bases.values()], target.platform])
        if (built := store.find(name)) and _serves(built, platform):
            return built
        notify(f"Building the image {name} for {target.triple} ...")
        text = dockerfile.with_images({source: store.single_platform(base) for source, base in bases.items()})
        image = _build(store, folder, text, name, platform)
    if not _serves(image, platform):
        raise HarnessError(
            f"The image {image.name} is for {image.platform.name}, but {target.triple} needs {platform}.",
            f"Make the last FROM in {folder / 'Dockerfile'} name an image for {platform}.",
        )
    return image


def cannot_run(platform: Platform, said: str) -> HarnessError:
    remedy = (
        "Turn on emulation in the engine's virtual machine, or name a real machine with --host."
        if sys.platform == "darwin"
        else "Install emulation on the engine's machine (Debian: qemu-user-static), "
        "name a real machine with --host, or use `lane emulated`."
    )
    return HarnessError(f"The Docker engine cannot run {platform} programs: {said}", remedy)


def _obtain(store: ImageStore, source: Source, platform: Platform | None, remedy: str) -> Image:
    try:
        return store.obtain(source.image, Platform.parse(source.platform) if source.platform else platform)
    except PullError as error:
        raise HarnessError(error.problem, remedy) from None


def _build(store: ImageStore, folder: Path, dockerfile: str, name: str, platform: Platform | None) -> Image:
    failure = store.build(folder, dockerfile, name, platform)
    if "exec format error" in failure.lower():
        raise cannot_run(platform or store.native, failure)
    if failure or not (image := store.find(name)):
        raise HarnessError(
            f"The image of {folder} did not build: {failure or 'the engine gave no reason'}",
            "Check its Dockerfile and that its steps can reach the network, or give the target an `image`.",
        )
    return image


def _serves(image: Image, platform: Platform | None) -> bool:
    return not platform or platform.accepts(image.platform)


def _folder(target: Target, project: Path | None) -> Path:
    folders = definitions("containers", project)
    if not target.container:
        raise UsageError(
            f"The target {target.triple} does not say where it runs in Docker.",
            "Give it a `container` or an `image`, or give it a `launcher` and use `lane emulated`.",
        )
    if target.container not in folders:
        problem = f"The target {target.triple} names the unknown container '{target.container}'."
        raise UsageError(problem, suggest(target.container, folders))
    return folders[target.container]


def _contents(folder: Path) -> list[object]:
    def content(path: Path) -> object:
        if path.is_symlink():
            return os.readlink(path)
        return [describe(path, "").digest, path.stat().st_mode] if path.is_file() else None

    return [(os.fsencode(path.relative_to(folder)), content(path)) for path in sorted(folder.rglob("*"))]
