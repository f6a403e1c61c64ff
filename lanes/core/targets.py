"""Target triples, each described by a file in `targets/` or a table in lanes.toml."""

import platform
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Annotated, Any

from msgspec import Meta

from lanes.core.documents import Table, convert, read_toml
from lanes.core.errors import HarnessError, UsageError, suggest
from lanes.core.folders import definitions

Word = Annotated[str, Meta(pattern=r"^[^\x00]*$", extra={"must": "not contain a NUL character"})]
# Such a name is safe in a file's name.
_NAME = "be 1 to 100 letters, digits and _.+- characters, and not start with one of .+-"
Name = Annotated[str, Meta(pattern=r"^[A-Za-z0-9_][A-Za-z0-9_.+-]{0,99}$", extra={"must": _NAME})]
# Those of a launcher's command that differ from one run to the next.
LAUNCHER_PLACEHOLDERS = ("program", "args", "folders")
MAX_FACTOR = 1000
Factor = Annotated[float, Meta(gt=0, le=MAX_FACTOR)]

# What `uname` and other tools call the architectures of triples.
_ARCH_ALIASES = {
    **dict.fromkeys(("i386", "i486", "i586", "i686"), "x86"),
    **dict.fromkeys(("thumb", "armhf", "armv5te", "armv5tel", "armv6", "armv6l"), "arm"),
    **dict.fromkeys(("armv7", "armv7a", "armv7l", "armv8l"), "arm"),
    "amd64": "x86_64",
    "arm64": "aarch64",
    "ppc": "powerpc",
    "ppc64": "powerpc64",
    "ppc64le": "powerpc64le",
    "riscv64gc": "riscv64",
}
# Projects had to define these themselves. Such a definition must not take on keys such as `by_default`.
_SHIPPED_LATER = {"aarch64-windows-gnu", "thumbv7m-none-eabi", "riscv32-none-elf"}


class Target(Table, frozen=True):
    triple: Name
    os: Name
    arch: Name
    format: Name
    libc: str = ""  # on Linux: "glibc" or "musl"
    container: str = ""  # a folder in containers/
    image: str = ""  # a ready image, used in place of `container`
    platform: str = ""  # Docker's name for it, such as linux/arm64
    system_libraries: tuple[str, ...] = ()
    by_default: bool = True  # whether a lane that serves it runs it without being asked
    lacks: dict[str, str] = {}  # a feature, and why it is missing.
    launcher: tuple[Word | Annotated[tuple[Word, ...], Meta(min_length=1)], ...] = ()
    launcher_chatter: str = ""
    launcher_crash: str = ""
    launcher_done: str = ""
    launcher_probes: Annotated[tuple[Word, ...], Meta(min_length=2, max_length=2)] = ()
    vars: dict[Name, Word] = {}
    timeout_factor: Factor = 1

    @property
    def suffix(self) -> str:
        return ".exe" if self.os == "windows" else ".wasm" if self.format == "wasm" else ""

    @property
    def launchers(self) -> tuple[tuple[str, ...], ...]:
        """The commands to choose from, the preferred one first."""
        return command_list(self.launcher)

    @property
    def only_launched(self) -> bool:
        """Whether its launcher is the only place that it names to run in."""
        return (
            bool(self.launcher) and not (self.container or self.image) and self.os not in ("windows", "macos")
        )

    @property
    def is_bare_metal(self) -> bool:
        return self.os == "none"

    @property
    def placeholders(self) -> dict[str, str]:
        own = {f"var:{name}": value for name, value in self.vars.items()}
        return {"target": self.triple, "os": self.os, "arch": self.arch, **own}

    def has_processor_of(self, other: "Target") -> bool:
        return (self.os, canonical_arch(self.arch)) == (other.os, canonical_arch(other.arch))


def command_list(value: tuple[str | tuple[str, ...], ...]) -> tuple[tuple[str, ...], ...]:
    """A key that takes one command or a list of them, as a list."""
    words = tuple(word for word in value if isinstance(word, str))
    return (words,) if words else tuple(command for command in value if not isinstance(command, str))


def check_command_list(value: tuple[str | tuple[str, ...], ...], where: str) -> None:
    if len({isinstance(item, str) for item in value}) > 1:
        raise UsageError(
            f"{where} mixes arguments and commands.",
            'Write one command, as ["program", "argument"], or a list of them, as [["first"], ["second"]].',
        )


def canonical_arch(name: str) -> str:
    return _ARCH_ALIASES.get(name.lower(), name.lower())


def load_targets(
    project: Path | None = None, tables: Mapping[str, dict[str, Any]] | None = None, file: Path = Path()
) -> dict[str, Target]:
    """The shipped targets, changed or added to by the project's files and then by the `tables` of `file`."""
    paths = [*definitions("targets", None).items()]
    paths += [entry for entry in definitions("targets", project).items() if entry not in paths]
    layers = [(triple, read_toml(path), path, "") for triple, path in paths]
    layers += [(triple, table, file, f"targets.{triple}") for triple, table in _by_triple(tables or {})]
    merged: dict[str, dict[str, Any]] = {}
    targets = {}
    for triple, table, path, key in layers:
        if triple not in merged and not table.keys() >= {"os", "arch", "format"}:
            raise UsageError(
                f"{path}: the new target '{triple}' needs `os`, `arch` and `format`.",
                f"Add them, or correct the triple. {suggest(triple, merged)}",
            )
        is_own = triple in _SHIPPED_LATER and table.keys() >= {"os", "arch", "format"}
        before = {} if is_own else merged.get(triple, {})
        merged[triple] = {**before, **table, "triple": triple}
        if isinstance(table.get("vars"), dict):
            merged[triple]["vars"] = before.get("vars", {}) | table["vars"]
        targets[triple] = convert(merged[triple], Target, path, key)
        check_command_list(targets[triple].launcher, f"{path}: the launcher of {triple}")
    return targets


def _by_triple(tables: Mapping[str, dict[str, Any]]) -> Iterator[tuple[str, dict[str, Any]]]:
    """TOML reads an unquoted `[targets.x86_64-linux-gnu.2.36]` as three nested tables."""
    for name, table in tables.items():
        versions = {key: value for key, value in table.items() if key.isdecimal() and isinstance(value, dict)}
        yield from _by_triple({f"{name}.{key}": value for key, value in versions.items()})
        if table.keys() - versions.keys() or not versions:
            yield name, {key: value for key, value in table.items() if key not in versions}


def with_own_launcher(targets: Mapping[str, Target]) -> list[Target]:
    """Those whose launcher is the project's, and not a shipped one as it was shipped."""
    shipped = {triple: target.launcher for triple, target in load_targets().items()}
    launched = (one for one in targets.values() if one.launcher)
    return [one for one in launched if one.launcher != shipped.get(one.triple) or one.launcher_done]


def find_target(triple: str, targets: dict[str, Target]) -> Target:
    if triple not in targets:
        remedy = f"{suggest(triple, targets)} A table [targets.TRIPLE] in lanes.toml adds another."
        raise UsageError(f"Unknown target '{triple}'.", remedy)
    return targets[triple]


def native_target(targets: dict[str, Target] | None = None) -> Target:
    """The target of this machine, on which builds and the plain lane run."""
    arch = canonical_arch(platform.machine())
    system = {"darwin": "macos"}.get(sys.platform, sys.platform)
    libc = "" if system != "linux" else "glibc" if platform.libc_ver()[0] == "glibc" else "musl"
    for target in (targets or load_targets()).values():
        if (target.os, canonical_arch(target.arch), target.libc) == (system, arch, libc):
            return target
    raise HarnessError(
        f"No target describes this machine ({arch}, {system}).",
        "Run Crosslane on Linux or macOS; for another architecture, add [targets.TRIPLE] to lanes.toml.",
    )
