"""The lanes. Each only chooses targets, a host and build settings."""

from typing import Literal

import msgspec

from lanes.core.errors import UsageError, suggest


class Lane(msgspec.Struct, frozen=True):
    name: str
    # The OS of its targets. "native" is this machine's target alone.
    os: Literal["native", "linux", "windows", "any"]
    default_host: str = ""
    sanitized: bool = False
    table: Literal["suites", "libraries"] = "suites"  # of lanes.toml, where its cases come from
    builds_only: bool = False  # unless --execute is given


LANES = {
    lane.name: lane
    for lane in (
        Lane("plain", "native"),
        Lane("sanitized", "native", sanitized=True),
        Lane("linux", "linux"),
        Lane("windows", "windows", default_host="windows-dev"),
        Lane("library-cross", "any", default_host="windows-dev", table="libraries", builds_only=True),
    )
}


def find_lane(name: str, where: str = "") -> Lane:
    if name not in LANES:
        raise UsageError(
            f"{where}: unknown lane '{name}'." if where else f"Unknown lane '{name}'.", suggest(name, LANES)
        )
    return LANES[name]
