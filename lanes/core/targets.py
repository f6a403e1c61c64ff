"""Target triples, each described by a file in `targets/`."""

import platform
import sys
from pathlib import Path
from typing import Literal

from lanes.core.documents import Table, convert, read_toml
from lanes.core.errors import HarnessError, UsageError, suggest
from lanes.core.folders import definitions


class Target(Table, frozen=True):
    triple: str
    os: Literal["linux", "windows", "macos"]
    arch: str
    format: Literal["elf", "coff", "macho"]
    libc: str = ""  # on Linux: "glibc" or "musl"
    container: str = ""  # a folder in containers/
    image: str = ""  # a ready image, used in place of `container`
    platform: str = ""  # Docker's name for it, such as linux/arm64
    system_libraries: tuple[str, ...] = ()
    by_default: bool = True  # whether a lane that serves it runs it without being asked
    lacks: dict[str, str] = {}  # a feature, and why it is missing.

    @property
    def suffix(self) -> str:
        return ".exe" if self.os == "windows" else ""


def load_targets(project: Path | None = None) -> dict[str, Target]:
    """Every known target. A project's file may repeat a shipped one's name and give only what differs."""
    shipped = definitions("targets", None)
    return {
        triple: convert(
            {
                **(read_toml(shipped[triple]) if triple in shipped else {}),
                **read_toml(path),
                "triple": triple,
            },
            Target,
            path,
        )
        for triple, path in definitions("targets", project).items()
    }


def find_target(triple: str, targets: dict[str, Target]) -> Target:
    if triple not in targets:
        remedy = f"{suggest(triple, targets)} A file targets/TRIPLE.toml in the project adds another."
        raise UsageError(f"Unknown target '{triple}'.", remedy)
    return targets[triple]


def native_target(targets: dict[str, Target] | None = None) -> Target:
    """The target of this machine, on which builds and the plain lane run."""
    arch = {"arm64": "aarch64", "amd64": "x86_64"}.get(platform.machine().lower(), platform.machine())
    system = {"darwin": "macos"}.get(sys.platform, sys.platform)
    libc = "" if system != "linux" else "glibc" if platform.libc_ver()[0] == "glibc" else "musl"
    for target in (targets or load_targets()).values():
        if (target.os, target.arch, target.libc) == (system, arch, libc):
            return target
    raise HarnessError(
        f"No target describes this machine ({arch}, {system}).",
        "Run Crosslane on Linux or macOS; for another architecture, add a file to targets/ in the project.",
    )
