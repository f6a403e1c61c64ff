"""The lanes. Each only chooses targets, a host and build settings."""

from collections.abc import Mapping
from typing import Literal

import msgspec
from msgspec.structs import replace

from lanes.config.schema import LaneSettings
from lanes.core.errors import UsageError, suggest


class Lane(msgspec.Struct, frozen=True):
    name: str
    # The OS of its targets. "native" is this machine's target alone.
    os: Literal["native", "linux", "windows", "macos", "any"]
    default_host: str = ""
    sanitized: bool = False
    table: Literal["suites", "libraries"] = "suites"  # of lanes.toml, where its cases come from
    builds_only: bool = False  # unless --execute is given
    emulated: bool = False  # its programs run on this machine, through their target's launcher
    bases: tuple[str, ...] = ()  # the lanes that it extends, the shipped one first

    @property
    def names(self) -> tuple[str, ...]:
        return (*self.bases, self.name)

    @property
    def on_this_machine(self) -> bool:
        return self.os == "native" or self.emulated


LANES = {
    lane.name: lane
    for lane in (
        Lane("plain", "native"),
        Lane("sanitized", "native", sanitized=True),
        Lane("linux", "linux"),
        Lane("windows", "windows", default_host="windows-dev"),
        Lane("macos", "macos"),
        Lane("emulated", "any", emulated=True),
        Lane("library-cross", "any", default_host="windows-dev", table="libraries", builds_only=True),
    )
}


def find_lane(name: str, tables: Mapping[str, LaneSettings], where: str = "") -> Lane:
    """A shipped lane, or one of a project's `tables` that extends another."""
    chain = [name]
    while chain[0] not in LANES:
        if not (chain[0] in tables and (base := tables[chain[0]].extends)):
            known = [*LANES, *(own for own, table in tables.items() if table.extends)]
            raise UsageError(
                f"{where}: unknown lane '{chain[0]}'." if where else f"Unknown lane '{chain[0]}'.",
                f"{suggest(chain[0], known)} A table [lanes.NAME] with `extends` adds another.",
            )
        if base in chain:
            problem = f"{where}: the lane '{base}' extends itself ({' > '.join([*reversed(chain), base])})."
            raise UsageError(problem, "Make one of them extend a shipped lane.")
        chain.insert(0, base)
    return replace(LANES[chain[0]], name=name, bases=tuple(chain[:-1])) if chain[1:] else LANES[name]


def inherited(base: LaneSettings, own: LaneSettings) -> LaneSettings:
    """Each key that `own` sets wins. Tables are merged."""
    changes, defaults = {}, LaneSettings()
    for key, value in msgspec.structs.asdict(own).items():
        if value != getattr(defaults, key):
            before = getattr(base, key)
            changes[key] = before | value if isinstance(value, dict) and isinstance(before, dict) else value
    return replace(base, **changes)
