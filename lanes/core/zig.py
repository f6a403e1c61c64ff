"""The zig that comes with Crosslane."""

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
