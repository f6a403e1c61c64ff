"""Makes the lab's base images from Debian packages, and puts them in its registry."""

import io
import posixpath
import tarfile
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from lanes.commands.lab.bases import ARCHITECTURES, Base
from lanes.commands.lab.registry import Repository
from lanes.commands.lab.services import call
from lanes.core.errors import HarnessError
from lanes.hosts.dockerfile import STAND_IN_LABEL
from lanes.target.lab import Lab

_USERS = "root:x:0:0:root:/root:/bin/sh\nnobody:x:65534:65534:nobody:/nonexistent:/bin/false\n"


def publish(lab: Lab, base: Base) -> None:
    repository = Repository(lab.registry, base.repository)
    if all(map(repository.has, base.tags)):
        return
    labels = {STAND_IN_LABEL: base.stand_in} if base.stand_in else {}
    with ThreadPoolExecutor(len(ARCHITECTURES)) as pool:
        layers = zip(ARCHITECTURES, pool.map(partial(layer, lab, base), ARCHITECTURES), strict=True)
        repository.tag([repository.add_image(name, files, labels) for name, files in layers], base.tags)


def layer(lab: Lab, base: Base, architecture: str) -> bytes:
    """An archive of the image's files, with a link for each of BusyBox's commands."""
    folder = lab.folder / "bases" / f"{base.name}-{architecture}"
    if not folder.exists():
        _unpack_packages(base, architecture, folder)
    buffer = io.BytesIO((folder / "rootfs.tar").read_bytes())
    with tarfile.open(folder / "rootfs.tar") as archive, TemporaryDirectory(dir=folder) as scratch:
        names = set(archive.getnames())
        [busybox] = names & {"./bin/busybox", "./usr/bin/busybox"}
        content, program = archive.extractfile(busybox), Path(scratch, "busybox")
        assert content, "it is a regular file"
        program.write_bytes(content.read())
        program.chmod(0o755)
        commands = call(f"qemu-{ARCHITECTURES[architecture]}-static", program, "--list").split()
    with tarfile.open(fileobj=buffer, mode="a") as archive:
        for command in commands:
            link = tarfile.TarInfo(f"{posixpath.dirname(busybox)}/{command}")
            link.type, link.linkname, link.mode = tarfile.SYMTYPE, "busybox", 0o777
            if link.name not in names:
                archive.addfile(link)
    return buffer.getvalue()


def _unpack_packages(base: Base, architecture: str, folder: Path) -> None:
    folder.parent.mkdir(exist_ok=True)
    with TemporaryDirectory(dir=folder.parent) as name:
        scratch = Path(name)
        root, made = scratch / "root", scratch / "made"
        for package in download(base.release, architecture, base.packages, scratch):
            call("dpkg-deb", "-x", package, root)
        _add_system_files(root, base)
        made.mkdir()
        with tarfile.open(made / "rootfs.tar", "w") as archive:
            archive.add(root, ".")
        made.rename(folder)


def download(release: str, architecture: str, packages: Iterable[str], scratch: Path) -> list[Path]:
    """Through apt with private state: the machine's own lists and architectures stay as they are."""
    (scratch / "lists" / "partial").mkdir(parents=True)
    (scratch / "empty").mkdir()
    (scratch / "status").touch()
    keyring = "/usr/share/keyrings/debian-archive-keyring.gpg"
    (scratch / "sources.list").write_text(f"deb [signed-by={keyring}] {_mirror()} {release} main\n")
    # Read after the machine's settings, so that its proxy applies and its hooks do not.
    (scratch / "apt.conf").write_text(
        "#clear APT::Update::Pre-Invoke;\n#clear APT::Update::Post-Invoke;\n"
        "#clear APT::Update::Post-Invoke-Success;\n#clear APT::Architectures;\n"
    )
    settings = {
        "APT::Architecture": architecture,
        "APT::Architectures": architecture,
        "APT::Sandbox::User": "root",
        "APT::Update::Error-Mode": "any",
        "Acquire::Languages": "none",
        "Acquire::GzipIndexes": "false",
        "Acquire::Retries": "3",
        "Dir::State": scratch,
        "Dir::State::status": scratch / "status",
        "Dir::Cache": scratch,
        "Dir::Cache::pkgcache": "pkgcache.bin",
        "Dir::Etc::sourcelist": scratch / "sources.list",
        "Dir::Etc::sourceparts": scratch / "empty",
    }
    apt = ["apt-get", "-q", "-c", "apt.conf", *(f"-o{key}={value}" for key, value in settings.items())]
    call(*apt, "update", cwd=scratch)
    call(*apt, "download", *packages, cwd=scratch)
    return sorted(scratch.glob("*.deb"))


def _mirror() -> str:
    listing = call("apt-get", "indextargets", "--no-release-info", "--format", "$(RELEASE) $(REPO_URI)")
    sources = [line.split(maxsplit=1) for line in listing.splitlines()]
    mirrors = [uri for release, uri in sources if release in ("bookworm", "trixie", "stable")]
    if not mirrors:
        raise HarnessError("apt has no Debian mirror.", "Add one to /etc/apt/sources.list.")
    # Other vendors name their suites after Debian's too.
    return min(mirrors, key=lambda uri: not uri.rstrip("/").endswith(("/debian", "/debian.list")))


def _add_system_files(root: Path, base: Base) -> None:
    for name in ("bin", "lib"):
        if not (root / name).exists():
            (root / name).symlink_to(f"usr/{name}")
    for name, mode in (("etc", 0o755), ("tmp", 0o1777), ("root", 0o700)):
        (root / name).mkdir(exist_ok=True)
        (root / name).chmod(mode)
    if not (root / "usr/bin/busybox").exists():
        (root / "usr/bin").mkdir(exist_ok=True)
        (root / "usr/bin/env").symlink_to("/bin/busybox")
    for name, text in (
        ("passwd", _USERS),
        ("group", "root:x:0:\nnogroup:x:65534:\n"),
        ("os-release", f'ID=crosslane-lab\nPRETTY_NAME="{base.title}"\n'),
    ):
        (root / "etc" / name).write_text(text)
        (root / "etc" / name).chmod(0o644)
