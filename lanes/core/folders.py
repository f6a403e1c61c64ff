"""Where Crosslane finds its data and keeps what it fetched or compiled."""

import os
from pathlib import Path

import platformdirs

_PACKAGE = Path(__file__).parents[1]
CHECKOUT = None if (_PACKAGE / "data").is_dir() else _PACKAGE.parent
MANIFEST_NAME = ".crosslane-manifest"  # in each folder that Crosslane writes for the user
DATA = CHECKOUT or _PACKAGE / "data"


def home() -> Path:
    """Runners, fetched packs and run history. All of it can be made again."""
    return Path(os.environ.get("LANES_HOME") or platformdirs.user_cache_dir("crosslane")).absolute()


def definitions(kind: str, project: Path | None) -> dict[str, Path]:
    """The entries of a folder such as `targets` or `runtime-packs` by name. A project's own win."""
    roots = [DATA, *([project] if project else [])]
    return {
        entry.name[: -len(".toml")] if entry.suffix.lower() == ".toml" else entry.name: entry
        for root in roots
        for entry in sorted((root / kind).glob("[!.]*"))
        if entry.suffix.lower() == ".toml" or (kind == "containers" and entry.is_dir())
    }
