"""The surface manifest: the profile as JSON, for a compiler to ship or to build its own tables from."""

import json
import os
from pathlib import Path

import msgspec
from msgspec.structs import replace

from lanes.core.documents import read_text
from lanes.core.errors import UsageError
from lanes.core.files import write_atomically
from lanes.core.formats import check_version
from lanes.kinds.compat.profile import Profile

FORMAT = 1


def _content(profile: Profile) -> bytes:
    """How a row is probed is no part of the surface."""
    members = {member: replace(row, probe="", refusal="") for member, row in profile.members.items()}
    manifest = {"format": FORMAT, "oracle": profile.oracle, "excluded": profile.excluded, "members": members}
    return msgspec.json.format(msgspec.json.encode(manifest, order="deterministic")) + b"\n"


def staleness(profile: Profile, path: Path) -> str:
    """Why the manifest is not that of the profile, if so. Layout and line ends do not count."""
    if not path.exists():
        return "missing"
    try:
        found = json.loads(read_text(path))
    except (ValueError, RecursionError):
        return "not JSON"
    check_version(path, found, "format", FORMAT)
    return "" if found == json.loads(_content(profile)) else "stale"


def check_is_manifest(path: Path) -> None:
    """A manifest is checked in and travels with no record of who wrote it, so it is known by its keys."""
    if not os.path.lexists(path):
        return
    try:
        found = json.loads(read_text(path))
    except (ValueError, RecursionError):
        found = None
    if not (isinstance(found, dict) and {"format", "members"} <= found.keys()):
        raise UsageError(
            f"{path} is not a surface manifest, and would be lost.",
            "Move it away, or name another file as `manifest` under [compat].",
        )


def write_manifest(profile: Profile, path: Path) -> None:
    check_is_manifest(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    write_atomically(path, _content(profile))
