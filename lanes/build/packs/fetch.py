"""Downloads one package by name through pip or npm, once, and checks it against its SHA-256."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from lanes.build.packs.manifest import Package
from lanes.build.packs.store import locked
from lanes.core.errors import HarnessError
from lanes.core.files import describe
from lanes.core.folders import home
from lanes.core.terminal_text import Notify

TIMEOUT = 900.0
_PROGRESS_EVERY = 15.0


def download(
    pack: str, package: Package, project: Path | None, npm: Callable[[], list[str]], notify: Notify
) -> Path:
    """The package's archive. It is kept, since packs share packages and a damaged one is unpacked again."""
    archive = home() / "packs" / "downloads" / package.sha256
    label = f"{package.pip or package.npm} {package.version}"
    label += f" ({package.platform})" if package.platform else ""
    client = "pip" if package.pip else "npm"
    with locked(archive, label, notify):
        if archive.exists() and describe(archive, "").digest == package.sha256:
            return archive
        npm_command = [] if package.pip else _npm_for_project(npm(), project)
        notify(f"Fetching {label} for pack '{pack}'")
        with tempfile.TemporaryDirectory(dir=archive.parent, suffix=".partial") as folder:
            destination = os.path.abspath(folder)
            if package.pip:  # pip has no settings of a project's, and takes relative paths from where it runs
                failure = _run_client(_pip_command(package, destination), None, label, notify)
            else:
                command = [*npm_command, *_npm_arguments(package, destination)]
                failure = _run_client(command, project or destination, label, notify)
            found = [file for file in Path(folder).iterdir() if file.suffix in (".whl", ".tgz")]
            if failure or len(found) != 1:
                raise HarnessError(
                    f"Pack '{pack}': cannot fetch {label}: {failure or 'no archive arrived'}",
                    f"Check the name, the version, the network and how {client} is set up.",
                )
            digest = describe(found[0], "").digest
            if digest != package.sha256:
                raise HarnessError(
                    f"Pack '{pack}' is damaged: {label} has SHA-256 {digest}, not {package.sha256}.",
                    f"Clear {client}'s cache and run again. Change the pin only if you trust that file.",
                )
            found[0].replace(archive)
    return archive


def _pip_command(package: Package, destination: str) -> list[str]:
    return [
        # With -P, no file of the current folder can stand in for a module.
        *(sys.executable, "-P", "-m", "pip", "download", "--quiet", "--no-input"),
        *("--disable-pip-version-check", "--no-deps", "--only-binary=:all:", f"--dest={destination}"),
        f"--platform={package.platform or 'any'}",
        f"{package.pip}=={package.version}",
    ]


def _npm_for_project(npm: list[str], project: Path | None) -> list[str]:
    """npm reads the `.npmrc` beside the nearest `package.json`, so a project with none has to be named."""
    if not project or (project / "package.json").exists() or not (project / ".npmrc").exists():
        return npm
    # A prefix would also move the place where npm looks for the machine's settings.
    question = [*npm, "config", "get", "globalconfig", "--no-update-notifier"]
    try:
        answer = subprocess.run(question, cwd="/", input=b"", capture_output=True, timeout=60, check=True)
    except subprocess.SubprocessError as error:
        raise HarnessError(
            f"npm's settings cannot be read: {error}", "`npm config list` must work."
        ) from None
    return [*npm, f"--prefix={project.absolute()}", f"--globalconfig={os.fsdecode(answer.stdout).strip()}"]


def _npm_arguments(package: Package, destination: str) -> list[str]:
    return [
        *("pack", "--ignore-scripts", "--no-update-notifier", "--loglevel=error"),
        f"--pack-destination={destination}",
        f"{package.npm}@{package.version}",
    ]


def _run_client(command: list[str], folder: Path | str | None, label: str, notify: Notify) -> str:
    """Runs the client, and returns why it failed, if it did."""
    started = time.monotonic()
    with tempfile.TemporaryFile() as log:
        process = subprocess.Popen(command, cwd=folder, stdin=subprocess.DEVNULL, stdout=log, stderr=log)
        try:
            while True:
                try:
                    status = process.wait(min(_PROGRESS_EVERY, TIMEOUT))
                    break
                except subprocess.TimeoutExpired:
                    elapsed = time.monotonic() - started
                    if elapsed >= TIMEOUT:
                        return f"not done after {TIMEOUT:g} s"
                    notify(f"Still fetching {label} ({elapsed:.0f} s)")
        finally:
            process.kill()
            process.wait()
        log.seek(0)
        words = "".join(f"\n  {line}" for line in log.read().decode(errors="replace").splitlines()[-10:])
    return f"exit {status}{words}" if status else ""
