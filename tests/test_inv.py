"""`./inv` sets up its environment: with the real venv and pip, on a tiny project that needs no index."""

import os
import shutil
import subprocess
import sys
import zipfile
from concurrent.futures import ThreadPoolExecutor

import pytest
import tomli
from packaging.requirements import Requirement
from workspace import CHECKOUT

PYPROJECT = """
[build-system]
requires = []
build-backend = "backend"
backend-path = ["."]

[project]
dependencies = ["runtime", "ziglang"]
optional-dependencies = { cluster = ["scheduler"], dev = ["crosslane[cluster]", "linter"] }
"""
BACKEND = """
import os, shutil
def build_editable(folder, config_settings=None, metadata_directory=None):
    return os.path.basename(shutil.copy("wheels/crosslane-1-py3-none-any.whl", folder))
"""
TASKS = """
import importlib.metadata, sys
from scripts.install import install_extra
for extra in sys.argv[1:]:
    install_extra(extra)
print(*sorted({one.name for one in importlib.metadata.distributions()} - {"pip", "setuptools"}))
"""
OLD_PYTHON = '#!/bin/sh\n[ "$1" = --version ] && echo Python 3.9.6\n'
RUNTIME = "crosslane runtime ziglang\n"


def write_wheel(folder, name):
    with zipfile.ZipFile(folder / f"{name}-1-py3-none-any.whl", "w") as wheel:
        wheel.writestr(f"{name}-1.dist-info/METADATA", f"Metadata-Version: 2.1\nName: {name}\nVersion: 1\n")
        wheel.writestr(f"{name}-1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
        wheel.writestr(f"{name}-1.dist-info/RECORD", "")


def write_program(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    path.chmod(0o755)


@pytest.fixture
def clone(tmp_path):
    root = tmp_path / "a clone é"
    shutil.copytree(CHECKOUT / "scripts", root / "scripts")
    shutil.copy(CHECKOUT / "inv", root)
    files = {"pyproject.toml": PYPROJECT, "backend.py": BACKEND, "tasks.py": TASKS, "constraints.txt": ""}
    for name, text in files.items():
        (root / name).write_text(text)
    (root / "wheels").mkdir()
    for name in ("crosslane", "runtime", "ziglang", "scheduler", "linter"):
        write_wheel(root / "wheels", name)
    return root


def inv(clone, *words, **variables):
    env = {name: value for name, value in os.environ.items() if not name.startswith(("PYTHON", "PIP_"))}
    env |= {"PYTHON": sys.executable, "PIP_NO_INDEX": "1", "PIP_FIND_LINKS": (clone / "wheels").as_uri()}
    return subprocess.run(
        [clone / "inv", *words], env=env | variables, capture_output=True, text=True, timeout=300
    )


@pytest.mark.parametrize(("text", "said"), [(OLD_PYTHON, "is Python 3.9.6"), (None, "is missing")])
def test_an_unsuitable_python_is_refused_before_anything_is_made(clone, tmp_path, text, said):
    if text:
        write_program(tmp_path / "python", text)
    done = inv(clone, PYTHON=str(tmp_path / "python"))
    assert done.returncode == 3
    assert "3.11 or later" in done.stderr
    assert said in done.stderr
    assert not (clone / ".venv").exists()


@pytest.mark.slow
def test_it_finds_a_newer_python_and_replaces_what_an_old_one_left(clone, tmp_path):
    for name in ("python3", "python3.14", "python3.13", "python3.12"):
        write_program(tmp_path / "bin" / name, OLD_PYTHON)
    (tmp_path / "bin/python3.11").symlink_to(os.path.realpath(sys.executable))
    (clone / ".venv/bin").mkdir(parents=True)
    (clone / ".venv/bin/python").symlink_to(tmp_path / "bin/python3")
    done = inv(clone, PYTHON="", PATH=f"{tmp_path / 'bin'}:{os.environ['PATH']}")
    assert done.stdout == RUNTIME, done.stderr


@pytest.mark.slow
def test_a_failed_installation_is_redone_once_and_extras_wait_until_they_are_needed(clone):
    (clone / "constraints.txt").write_text("runtime==2\n")
    failed = inv(clone)
    assert (failed.returncode, failed.stdout) == (3, "")
    assert "runtime" in failed.stderr
    assert "Traceback" not in failed.stderr

    (clone / "constraints.txt").write_text("runtime==1\n")
    with ThreadPoolExecutor() as pool:
        both = list(pool.map(inv, [clone, clone]))
    assert [done.stdout for done in both] == [RUNTIME, RUNTIME]
    assert sum("Installing" in done.stderr for done in both) == 1

    assert inv(clone, "dev").stdout == "crosslane linter runtime scheduler ziglang\n"
    assert inv(clone, "dev").stderr == ""


@pytest.mark.parametrize(("name", "last_wheel"), [("bcrypt", "5.0.0"), ("cryptography", "48.0.1")])
def test_an_intel_mac_may_take_the_last_version_with_a_wheel_for_it(name, last_wheel):
    intel_mac = {"sys_platform": "darwin", "platform_machine": "x86_64"}
    pins = [line.partition("#")[0] for line in (CHECKOUT / "constraints.txt").read_text().splitlines()]
    dependencies = tomli.loads((CHECKOUT / "pyproject.toml").read_text())["project"]["dependencies"]
    pin, limit, *_ = (Requirement(line) for line in pins + dependencies if line.startswith(name))
    assert last_wheel in pin.specifier & limit.specifier
    assert limit.marker.evaluate(intel_mac)
    assert not limit.marker.evaluate(intel_mac | {"platform_machine": "arm64"})
