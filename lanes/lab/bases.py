"""The base images that the lab offers in place of a registry's."""

import re

import msgspec

ARCHITECTURES = ("amd64", "arm64")


class Base(msgspec.Struct, frozen=True):
    name: str
    replaces: str  # a pattern for the image names that it replaces
    release: str
    packages: tuple[str, ...]
    title: str
    stand_in: str = ""

    def tag(self, architecture: str) -> str:
        return f"crosslane-lab/{self.name}:{architecture}"


BASES = (
    Base(
        "bookworm",
        r"debian:bookworm(-slim)?",
        "bookworm",
        ("libc6", "libstdc++6", "libgcc-s1", "busybox-static"),
        "Debian 12 (bookworm) libraries with BusyBox",
    ),
    # Bookworm's musl lacks DT_RELR, which programs built on a current Alpine use.
    Base(
        "musl",
        r"alpine(:[\w.]+)?",
        "trixie",
        ("musl", "busybox-static"),
        "Debian 13 (trixie) musl with BusyBox, a stand-in for Alpine",
        stand_in="Alpine",
    ),
)


def replacement(image: str) -> Base | None:
    return next((base for base in BASES if re.fullmatch(base.replaces, image)), None)
