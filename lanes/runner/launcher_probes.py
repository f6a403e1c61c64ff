"""Builds the two programs with which a launcher is tried: one prints, and one fails."""

import subprocess
from functools import partial
from pathlib import Path

from lanes.core.errors import HarnessError
from lanes.core.files import File, digest_of
from lanes.core.targets import Target
from lanes.core.zig import zig_path
from lanes.runner.binary import kept_program, zig_triple

PRINTED = b"Crosslane's probe ran"
# They are in Zig, so that no C library has to be compiled first.
_SOURCES = (
    f'pub fn main() !void {{ try @import("std").fs.File.stdout().writeAll("{PRINTED.decode()}\\n"); }}\n',
    "pub fn main() u8 { return 42; }\n",
)
_FORMATS = {"linux": "elf", "windows": "coff", "macos": "macho", "wasi": "wasm"}
_FLAGS = ("-OReleaseSmall", "-fsingle-threaded")
_BUILD_SECONDS = 600


def launcher_probes(target: Target) -> list[File]:
    """Empty for a target that zig cannot build for."""
    if _FORMATS.get(target.os) != target.format:
        return []
    triple = f"{target.arch}-wasi" if target.os == "wasi" else zig_triple(target)
    try:
        return [
            kept_program(
                f"probe-{triple}-{digest_of([source, _FLAGS])[:8]}", target, partial(_build, source, triple)
            )
            for source in _SOURCES
        ]
    except subprocess.CalledProcessError:
        return []


def _build(source: str, triple: str, output: Path) -> None:
    output.with_name("probe.zig").write_text(source)
    command = [str(zig_path()), "build-exe", "probe.zig", "-target", triple, f"-femit-bin={output.name}"]
    try:
        subprocess.run(
            [*command, *_FLAGS, "--cache-dir", "cache"],
            cwd=output.parent,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=_BUILD_SECONDS,
            check=True,
        )
    except subprocess.TimeoutExpired:
        raise HarnessError(f"zig did not finish a probe for {triple}.", "Try again.") from None
