"""Crosslane installed as a user installs it, with nothing left of the checkout."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from workspace import CHECKOUT


def install_crosslane(folder, source="wheel"):
    """Returns a new virtualenv in the folder. The source is `wheel` or `git`."""

    def run(*words, cwd=folder):
        done = subprocess.run(words, cwd=cwd, env=env, capture_output=True, text=True, timeout=500)
        assert done.returncode == 0, done.stdout + done.stderr

    env = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    copy, venv = folder / "copy", folder / "venv"
    shutil.copytree(
        CHECKOUT, copy, ignore=shutil.ignore_patterns(".venv", ".git", "reports", ".*cache", "__pycache__")
    )
    if source == "git":
        identity = ("-c", "user.name=test", "-c", "user.email=test@example.invalid")
        for words in (("init",), ("add", "."), (*identity, "commit", "-m", "all")):
            run("git", *words, cwd=copy)
        package = f"git+file://{copy}"
    else:
        run(sys.executable, "-m", "build", "--wheel", copy)
        [package] = (copy / "dist").glob("*.whl")
    run(sys.executable, "-m", "venv", "--without-pip", venv)
    pip = (sys.executable, "-m", "pip", "--python", venv / "bin/python", "install", "--no-deps")
    run(*pip, package)
    run(*pip, "invoke", "--constraint", CHECKOUT / "constraints.txt")
    # The other dependencies come from this environment, which saves unpacking zig again.
    next(venv.glob("lib/*/site-packages")).joinpath("others.pth").write_text(
        str(Path(pytest.__file__).parent.parent)
    )
    shutil.rmtree(copy)
    return venv
