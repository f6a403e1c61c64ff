"""Compiles the runner with this machine's `cc`, which takes seconds where zig first compiles a C library."""

import os
import signal
import subprocess
import sys
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from pathlib import Path

from lanes.core.errors import HarnessError
from lanes.core.files import describe
from lanes.core.observation import Ending
from lanes.core.targets import Target, canonical_arch
from lanes.runner.connection import Command, Connection, Tree
from lanes.runner.pipe import Pipe

Start = Callable[[Sequence[str]], Pipe]

_SECONDS = 60
_TRIAL_SCRIPT = b"#!/bin/sh\ncat\necho error >&2\nexit 7\n"


class UnusableCompilerError(Exception):
    """Its text says what is wrong with `cc`."""


def compile_with_cc(
    sources: Sequence[Path], flags: Sequence[str], output: Path, env: Mapping[str, str]
) -> None:
    """$CC is not consulted: for Crosslane's users it often names the compiler under test."""

    def cc(*words: str | Path) -> bool:
        return _succeeds(["cc", "-pthread", *words], output.parent, env)

    def compile_one(source: Path) -> str:
        name = f"{source.stem}.o"
        if not cc(*flags, "-c", source, "-o", name):
            raise UnusableCompilerError(f"cannot compile {source.name}")
        return name

    with ThreadPoolExecutor(min(os.cpu_count() or 1, 8)) as pool:
        multiplexer = [*pool.map(compile_one, sources), "-o", output.name]
    # A static runner ignores the LD_PRELOAD and LD_LIBRARY_PATH that are meant for the user's programs.
    # macOS has no static C library, and some distributions package theirs apart.
    if (
        not ((sys.platform == "linux" and cc("-static", "-s", *multiplexer)) or cc(*multiplexer))
        or not output.is_file()
    ):
        raise UnusableCompilerError("cannot link a program")


def _succeeds(argv: Sequence[str | Path], folder: Path, env: Mapping[str, str]) -> bool:
    nothing = subprocess.DEVNULL
    try:
        process = subprocess.Popen(
            argv, cwd=folder, env=env, stdin=nothing, stdout=nothing, stderr=nothing, start_new_session=True
        )
    except OSError as error:
        missing = isinstance(error, FileNotFoundError)
        raise UnusableCompilerError("is missing" if missing else f"cannot start ({error.strerror})") from None
    try:
        return process.wait(_SECONDS) == 0
    except subprocess.TimeoutExpired:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()
        raise UnusableCompilerError(f"did not finish in {_SECONDS} s") from None


def try_out(runner: Path, target: Target, start: Start) -> None:
    """Has the runner check a file's digest, run it, and pass on its streams and exit code.

    Starting is no proof that it is native: with binfmt_misc, a cross compiler's programs start too.
    """
    script, every_byte = runner.with_name("trial"), bytes(range(256))
    script.write_bytes(_TRIAL_SCRIPT)
    script.chmod(0o755)
    try:
        with closing(Connection(start([str(runner), str(runner.parent)]), handshake=20)) as connection:
            machine = connection.machine
            if (machine.os, machine.arch) != (target.os, canonical_arch(target.arch)) or machine.emulation:
                raise UnusableCompilerError(f"builds for another machine ({machine.arch})")
            folder = f"{machine.root}/trial"
            connection.place(folder, [Tree([describe(script, script.name)])], exact=False)
            seen = connection.run(
                Command(
                    argv=("./trial",),
                    directory=folder,
                    env={"PATH": f"{os.defpath}:{os.environ.get('PATH', '')}"},
                    stdin=every_byte,
                    timeout=_SECONDS,
                    output_limit=1024,
                )
            )
    except HarnessError:
        raise UnusableCompilerError("built a runner that does not work here") from None
    if (seen.stdout.read(), seen.stderr.read(), seen.ending) != (every_byte, b"error\n", Ending("exit", 7)):
        raise UnusableCompilerError("built a runner that gives wrong results")
