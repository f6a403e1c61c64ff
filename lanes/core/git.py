"""Calls git."""

import os
import subprocess
from pathlib import Path

from lanes.core.errors import HarnessError

_SECONDS = 1800
# In a hook or an alias, these would point git at the user's own tree.
_REPOSITORY = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_OBJECT_DIRECTORY")


def git_environment() -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if name not in _REPOSITORY}


def git(folder: str | Path, *words: str) -> str:
    argv = ["git", "--no-optional-locks", "-C", str(folder), *words]
    try:
        done = subprocess.run(argv, env=git_environment(), input=b"", capture_output=True, timeout=_SECONDS)
    except (OSError, subprocess.TimeoutExpired) as error:
        raise HarnessError(f"git did not run: {error}.", "Install git, or check that it works.") from None
    if done.returncode:
        raise HarnessError(
            f"git {words[0]} failed in {folder}.", done.stderr.decode(errors="replace").strip()
        )
    return os.fsdecode(done.stdout).removesuffix("\n")
