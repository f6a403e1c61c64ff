"""Checks the version of a file that users store."""

from pathlib import Path

import msgspec

from lanes.core.errors import UsageError


def check_version(path: Path, document: object, key: str, supported: int) -> None:
    """Refuses a file from a later release. `document` is its decoded content, or its JSON."""
    if isinstance(document, bytes):
        header = msgspec.defstruct("Header", [(key, int)])
        document = msgspec.to_builtins(msgspec.json.decode(document, type=header))
    if isinstance(document, dict) and isinstance(version := document.get(key), int) and version > supported:
        raise UsageError(f"{path} has {key} {version}, from a later Crosslane.", "Upgrade Crosslane.")
