"""The surface manifest: the profile as JSON, for a compiler to ship or to build its own tables from."""

import json
from pathlib import Path

import msgspec

from lanes.kinds.compat.profile import Profile
from lanes.core.documents import read_text
from lanes.core.errors import UsageError
from lanes.core.files import write_atomically

FORMAT = 1


def _content(profile: Profile) -> bytes:
    """How a row is probed is no part of the surface."""
    members = {
        member: msgspec.structs.replace(row, probe="", refusal="") for member, row in profile.members.items()
    }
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
    if isinstance(found, dict) and isinstance(version := found.get("format"), int) and version > FORMAT:
        raise UsageError(f"{path} has format {version}, from a later Crosslane.", "Upgrade Crosslane.")
    return "" if found == json.loads(_content(profile)) else "stale"


def write_manifest(profile: Profile, path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    write_atomically(path, _content(profile))
