"""Files that stand for a user's, and a program that tries to change them."""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest
from workspace import need, need_programs

PROGRAMS = Path(__file__).parent / "programs"


def state(folder):
    """All that a program could change in a folder."""
    return {
        path: (path.is_file() and path.read_bytes(), path.lstat().st_mode, path.lstat().st_mtime_ns)
        for path in Path(folder).rglob("*")
    }


@pytest.fixture
def open_folder():
    """One in which any user may write, as the lab's hosts and `nobody` must."""
    folder = Path(tempfile.mkdtemp(prefix="decoys-"))
    folder.chmod(0o777)
    yield folder
    shutil.rmtree(folder)


@pytest.fixture(scope="session")
def reach():
    """The path of programs/reach.c, built, where any user can run it."""
    need(os.uname().sysname == "Linux", "Linux")
    need_programs("gcc")
    with tempfile.TemporaryDirectory(prefix="reach-") as folder:
        os.chmod(folder, 0o755)
        subprocess.run(["gcc", PROGRAMS / "reach.c", "-o", f"{folder}/reach"], check=True, timeout=120)
        yield f"{folder}/reach"
