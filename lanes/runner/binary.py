"""Cross-compiles the runner for a target on first use, and keeps it."""

import os
import subprocess
import tempfile
from functools import cache
from pathlib import Path

from lanes import folders
from lanes.errors import HarnessError
from lanes.files import File, describe, digest_of, write_atomically
from lanes.hosts.base import Notify
from lanes.targets import Target
from lanes.zig import zig_path

_SOURCES = Path(__file__).with_name("c")
_FLAGS = ("-O2", "-s", "-std=gnu11", "-D_GNU_SOURCE", "-Wall", "-Wextra")
_SYSTEMS = {"linux": "linux-musl", "windows": "windows-gnu", "macos": "macos"}
_BUILD_SECONDS = 1800


def runner_binary(target: Target, notify: Notify) -> File:
    """The runner for `target`. On Linux it is static, so one serves glibc and musl."""
    triple = f"{target.arch}-{_SYSTEMS[target.os]}"
    path = folders.home() / "runners" / f"{triple}-{_recipe_digest()[:16]}" / f"runner{target.suffix}"
    if runner := _intact(path):
        return runner
    from filelock import FileLock

    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(path.with_name("lock")):
            if runner := _intact(path):
                return runner
            notify(f"Compiling the runner for {triple}. The first build for a target can take two minutes.")
            return _build(triple, "windows" if target.os == "windows" else "posix", path)
    except OSError as error:
        raise HarnessError(
            f"Cannot build the runner in {path.parent}: {error}.",
            "Set LANES_HOME to a folder that you can write to and that has room.",
        ) from None


@cache
def _recipe_digest() -> str:
    # The name of zig's dist-info folder holds its version, and is far quicker to get than `zig version`.
    version = [entry.name for entry in zig_path().parent.parent.glob("ziglang-*-info")]
    sources = [(path.name, describe(path, "").digest) for path in sorted(_SOURCES.glob("*.[ch]"))]
    return digest_of([sorted(version), _FLAGS, sources])


def _intact(path: Path) -> File | None:
    try:
        runner = describe(path, path.name)
        recorded = path.with_name("sha256").read_bytes()
    except OSError:
        return None
    return runner if runner.executable and recorded == runner.digest.encode() else None


def _build(triple: str, family: str, path: Path) -> File:
    other = "posix" if family == "windows" else "windows"
    sources = sorted(source for source in _SOURCES.glob("*.c") if not source.name.startswith(other))
    with tempfile.TemporaryDirectory(dir=path.parent) as scratch:
        output = Path(scratch, path.name)
        # Header paths meant for the user's own builds must not reach this one.
        env = {name: value for name, value in os.environ.items() if not name.endswith(("CPATH", "_PATH"))}
        try:
            done = subprocess.run(
                [zig_path(), "cc", "-target", triple, *_FLAGS, *sources, "-o", output],
                cwd=scratch,  # run from a folder above its own, zig compiles the C library once more
                env={**env, "ZIG_LOCAL_CACHE_DIR": scratch},
                stdin=subprocess.DEVNULL,
                capture_output=True,
                timeout=_BUILD_SECONDS,
            )
        except subprocess.TimeoutExpired:
            raise HarnessError(f"zig did not finish the runner for {triple}.", "Try again.") from None
        if done.returncode:
            complaint = done.stderr[-2000:].decode(errors="replace")
            raise HarnessError(
                f"zig cannot compile the runner for {triple}:\n{complaint}",
                "Check the target's `arch`, and that zig's cache (ZIG_GLOBAL_CACHE_DIR) is writable.",
            )
        output.chmod(0o755)
        os.replace(output, path)
    runner = describe(path, path.name)
    write_atomically(path.with_name("sha256"), runner.digest.encode())
    return runner
