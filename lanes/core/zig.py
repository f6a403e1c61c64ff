"""The zig that comes with Crosslane."""

import os
from functools import cache
from importlib.util import find_spec
from pathlib import Path

from lanes.core.errors import HarnessError


@cache
def zig_path() -> Path:
    spec = find_spec("ziglang")
    if spec is None or spec.origin is None:
        raise HarnessError("The package ziglang is missing.", "Install Crosslane again with pip.")
    return Path(spec.origin).with_name("zig")


def zig_cache() -> str:
    """Where zig keeps the C libraries that it has compiled. It uses this path on macOS too."""
    caches = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    return os.path.abspath(os.environ.get("ZIG_GLOBAL_CACHE_DIR") or f"{caches}/zig")
