"""The base images that the lab serves in place of the public ones."""

import msgspec

ARCHITECTURES = {"amd64": "x86_64", "arm64": "aarch64"}  # Docker's and Debian's name, and qemu's
_ALPINE_RELEASES = [f"3.{minor}" for minor in range(31)]
_ALPINE_PATCHES = [f"{release}.{patch}" for release in _ALPINE_RELEASES for patch in range(13)]


class Base(msgspec.Struct, frozen=True):
    name: str
    repository: str
    tags: tuple[str, ...]
    release: str
    packages: tuple[str, ...]
    title: str
    stand_in: str = ""


BASES = (
    Base(
        "bookworm",
        "library/debian",
        ("bookworm", "bookworm-slim"),
        "bookworm",
        ("libc6", "libstdc++6", "libgcc-s1", "busybox-static"),
        "Debian 12 (bookworm) libraries with BusyBox",
    ),
    # Bookworm's musl lacks DT_RELR, which programs built on a current Alpine use.
    Base(
        "musl",
        "library/alpine",
        ("latest", "edge", "3", *_ALPINE_RELEASES, *_ALPINE_PATCHES),
        "trixie",
        ("musl", "busybox-static"),
        "Debian 13 (trixie) musl with BusyBox, a stand-in for Alpine",
        stand_in="Alpine",
    ),
)
