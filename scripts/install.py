"""Fills the checkout's .venv for `./inv`. It runs before any dependency is there, so it imports none.

`.venv/pins` names the checkout and the versions that were installed. It is written last, so an installation
that failed or was interrupted is done again. `.venv/pins-EXTRA` does the same for an extra.
"""

import fcntl
import os
import re
import shutil
import subprocess
import sys
import tomllib
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NoReturn

ROOT = Path(__file__).absolute().parent.parent
VENV = ROOT / ".venv"
_PYTHON = VENV / "bin/python"
_LOCK = VENV / "install.lock"
# After an upgrade of the interpreter that it links to, an environment has no site-packages for that version.
_IS_USABLE = """
import os, sys, sysconfig
sys.exit(sys.version_info < (3, 11) or not os.path.isdir(sysconfig.get_path("purelib")))
"""
_PIP_REMEDY = "Check that pip can reach its package index, and run the command again."


def install_runtime(pins: str) -> None:
    with _unless_installed(VENV / "pins", f"{pins}\n") as needed:
        if not needed:
            return
        print("Installing Crosslane's dependencies in .venv ...", file=sys.stderr)
        if not _succeeds(_PYTHON, "-c", _IS_USABLE):
            _make_venv()
        requirements = _project()["dependencies"]
        large = [requirement for requirement in requirements if re.match(r"(ziglang|pip)\b", requirement)]
        # pip does one thing at a time. These groups share no package, and take about as long as each other.
        _pip_install(
            ["--no-deps", "--no-compile", *large],
            ["--no-deps", "--editable", str(ROOT)],
            [_bytecode_flag(), *(requirement for requirement in requirements if requirement not in large)],
        )
        if sys.dont_write_bytecode:
            _succeeds(_PYTHON, "-m", "compileall", "-q", ROOT / "lanes")


def install_extra(name: str) -> None:
    """Does nothing in an environment that `./inv` did not make, which is its owner's to fill."""
    if Path(sys.prefix).resolve() != VENV.resolve() or not (VENV / "pins").exists():
        return
    with _unless_installed(VENV / f"pins-{name}", (VENV / "pins").read_text()) as needed:
        if needed:
            print(f"Installing the '{name}' extra in .venv ...", file=sys.stderr)
            _pip_install([_bytecode_flag(), *_extra(name)])


def _project() -> Any:
    return tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]


def _extra(name: str) -> Iterator[str]:
    """Its requirements, without Crosslane itself: another `./inv` may be running from this environment."""
    for requirement in _project()["optional-dependencies"][name]:
        if requirement.startswith("crosslane["):
            yield from _extra(requirement.removeprefix("crosslane[").removesuffix("]"))
        else:
            yield requirement


@contextmanager
def _unless_installed(stamp: Path, pins: str) -> Iterator[bool]:
    """Gives whether there is work to do. A second `./inv` waits here for the first."""

    def is_stale() -> bool:
        return not (_PYTHON.exists() and stamp.exists() and stamp.read_text() == pins)

    if not is_stale():
        yield False
        return
    try:
        VENV.mkdir(exist_ok=True)
        with _LOCK.open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if needed := is_stale():
                stamp.unlink(missing_ok=True)
            yield needed
            if needed:
                stamp.write_text(pins)
    except OSError as error:
        _fail(f"Cannot set up {VENV}: {error}.", "Use a clone that you can write to and that has room.")


def _make_venv() -> None:
    # By its real path, so that the environment does not follow `python3` to another version.
    command: list[str | Path] = [os.path.realpath(sys.executable), "-m", "venv", "--without-pip", VENV]
    # Over an existing environment, `venv` would keep the link to the old interpreter.
    for name in ("bin", "lib"):
        if (VENV / name).exists():
            shutil.rmtree(VENV / name)
    for stamp in VENV.glob("pins*"):
        stamp.unlink()
    _run(command, "Python cannot make a virtual environment.", "Name another Python in PYTHON.")


def _pip() -> list[str | Path]:
    """Borrowing the interpreter's own pip saves the seconds that `ensurepip` takes."""
    own: list[str | Path] = [_PYTHON, "-m", "pip"]
    borrowed: list[str | Path] = [sys.executable, "-m", "pip", "--python", _PYTHON]
    if _succeeds(_PYTHON, "-c", "import pip"):
        return own
    if _succeeds(*borrowed, "--version"):
        return borrowed
    remedy = "On Debian and Ubuntu, install the package python3-venv. Or name another Python in PYTHON."
    _run([_PYTHON, "-m", "ensurepip"], "This Python has neither pip nor ensurepip.", remedy)
    return own


def _bytecode_flag() -> str:
    """Python compiles just the modules that are imported, which is quicker, unless it may not keep them."""
    return "--compile" if sys.dont_write_bytecode else "--no-compile"


def _pip_install(*groups: list[str]) -> None:
    """Installs the groups at the same time. Where a pin is a range, the newest version with a wheel wins."""
    install = [*_pip(), "install", "--quiet", "--disable-pip-version-check", "--no-warn-conflicts"]
    install += ["--prefer-binary", "--constraint", ROOT / "constraints.txt"]
    with ThreadPoolExecutor() as pool:
        results = list(pool.map(_capture, ([*install, *group] for group in groups)))
    for result in results:
        _require(result, "pip could not install Crosslane's dependencies.", _PIP_REMEDY)


def _capture(argv: Sequence[str | Path]) -> subprocess.CompletedProcess[str]:
    # With PYTHONPATH, pip would take packages from outside the environment as installed.
    env = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    return subprocess.run(
        argv,
        cwd=VENV,
        env=env,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        errors="replace",
    )


def _succeeds(*argv: str | Path) -> bool:
    try:
        return _capture(argv).returncode == 0
    except OSError:
        return False


def _run(argv: Sequence[str | Path], problem: str, remedy: str) -> None:
    _require(_capture(argv), problem, remedy)


def _require(result: subprocess.CompletedProcess[str], problem: str, remedy: str) -> None:
    if result.returncode:
        sys.stderr.write(result.stdout)
        _fail(problem, remedy)


def _fail(problem: str, remedy: str) -> NoReturn:
    print(f"error: {problem}\n{remedy}", file=sys.stderr)
    sys.exit(3)


if __name__ == "__main__":
    try:
        install_runtime(sys.argv[1])
    except KeyboardInterrupt:
        sys.exit(130)
