"""Makes the lab's base images from Debian packages, with no registry."""

import tarfile
from pathlib import Path
from tempfile import TemporaryDirectory

from lanes.errors import HarnessError
from lanes.lab.bases import Base
from lanes.lab.services import call

_DOCKERFILE = """\
FROM scratch
ADD rootfs.tar /
RUN ["/bin/busybox", "--install", "-s", "/bin"]
"""
_USERS = "root:x:0:0:root:/root:/bin/sh\nnobody:x:65534:65534:nobody:/nonexistent:/bin/false\n"


def prepare(base: Base, architecture: str, context: Path) -> None:
    """Makes the folder from which the image is built, unless it is there."""
    if context.exists():
        return
    context.parent.mkdir(exist_ok=True)
    with TemporaryDirectory(dir=context.parent) as name:
        scratch = Path(name)
        root, made = scratch / "root", scratch / "context"
        for package in _download(base, architecture, scratch):
            call("dpkg-deb", "-x", package, root)
        _furnish(root, base)
        made.mkdir()
        with tarfile.open(made / "rootfs.tar", "w") as archive:
            archive.add(root, ".")
        (made / "Dockerfile").write_text(_DOCKERFILE)
        made.rename(context)


def _download(base: Base, architecture: str, scratch: Path) -> list[Path]:
    """Through apt with private state: the machine's own lists and architectures stay as they are."""
    (scratch / "lists" / "partial").mkdir(parents=True)
    (scratch / "empty").mkdir()
    (scratch / "status").touch()
    keyring = "/usr/share/keyrings/debian-archive-keyring.gpg"
    (scratch / "sources.list").write_text(f"deb [signed-by={keyring}] {_mirror()} {base.release} main\n")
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
    call(*apt, "download", *base.packages, cwd=scratch)
    return sorted(scratch.glob("*.deb"))


def _mirror() -> str:
    listing = call("apt-get", "indextargets", "--no-release-info", "--format", "$(RELEASE) $(REPO_URI)")
    sources = [line.split(maxsplit=1) for line in listing.splitlines()]
    mirrors = [uri for release, uri in sources if release in ("bookworm", "trixie", "stable")]
    if not mirrors:
        raise HarnessError("apt has no Debian mirror.", "Add one to /etc/apt/sources.list.")
    # Other vendors name their suites after Debian's too.
    return min(mirrors, key=lambda uri: not uri.rstrip("/").endswith(("/debian", "/debian.list")))


def _furnish(root: Path, base: Base) -> None:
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
