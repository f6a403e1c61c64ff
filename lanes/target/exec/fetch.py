"""Brings back the files that a program wrote. It would rather refuse one than lose a file of the user's."""

import os
import re
import stat
from collections.abc import Mapping
from typing import NamedTuple

from lanes.build.places import is_within
from lanes.core.disk import replace_file
from lanes.core.errors import HarnessError
from lanes.core.files import describe
from lanes.core.observation import FileChange
from lanes.runner.connection import Connection
from lanes.target.exec.fetch_globs import FetchGlobs
from lanes.target.exec.layout import Layout

_DIGEST = re.compile(r"[0-9a-f]{64}")
_SHOWN = 5


class _RefusedError(Exception):
    """Says why one file stays on the host."""


class LeftBehind(NamedTuple):
    """The paths of files that a glob matches, and that stay on the host though that is no error."""

    unfinished: list[str]
    outside: list[str]  # of the places that files come back to


class Fetcher:
    """Make it before the program runs. `shipped` has the digest of each file that the program got."""

    def __init__(self, globs: FetchGlobs, layout: Layout, shipped: Mapping[str, str]) -> None:
        self._globs = globs
        self._layout = layout
        self._shipped = shipped
        self._real_places = [
            os.path.realpath(one) if os.path.isdir(one) else _real(one) for one in globs.places
        ]

    def fetch(self, connection: Connection, folder: str, *, finished: bool) -> LeftBehind:
        """A program that has not `finished` may have left half a file, so nothing is replaced then."""
        left, problems = LeftBehind([], []), []
        for change in connection.changes(folder) if self._globs else ():
            path = self._layout.here(change.path)
            if path is None or change.kind == "deleted":
                continue
            if not self._globs.cover(path):
                if _DIGEST.fullmatch(change.content) and self._globs.match(path):
                    left.outside.append(path)
                continue
            if not finished and os.path.isfile(path):
                left.unfinished.append(path)
                continue
            try:
                self._bring(connection, folder, change, path)
            except _RefusedError as error:
                problems.append(f"{path}: {error}")
            except OSError as error:
                problems.append(f"{path}: {error.strerror or error}")
        if problems:
            more = [f"and {len(problems) - _SHOWN} more"] if problems[_SHOWN:] else []
            raise HarnessError(
                f"--fetch did not bring back {'; '.join([*problems[:_SHOWN], *more])}.",
                "Move what is in the way, or give a narrower glob.",
            )
        return left

    def _bring(self, connection: Connection, folder: str, change: FileChange, path: str) -> None:
        is_folder = change.content == "folder"
        if not (is_folder or _DIGEST.fullmatch(change.content)):
            return  # a link that the host made could lead a later write anywhere
        if is_folder and os.path.isdir(path):
            return
        self._check_place(path)
        if is_folder:
            _make_folder(connection, folder, change.path, path)
            return
        content, mode = connection.fetch(folder, change.path)
        if content.digest != change.content:
            raise _RefusedError("it changed on the host, or was damaged on the way")
        self._check_place(path)  # again, since a transfer can take long
        is_new = not os.path.lexists(path)
        if not is_new and not self._needs_replacing(path, change.content):
            return
        if is_new:
            _make_folder(connection, folder, os.path.dirname(change.path), os.path.dirname(path))
        else:
            _keep_private(path, mode)
        replace_file(path, content.chunks(), mode | 0o600)  # or the next run could not replace it

    def _check_place(self, path: str) -> None:
        if os.path.islink(path):
            raise _RefusedError("it is a symbolic link here")
        if not any(is_within(_real(path), place) for place in self._real_places):
            raise _RefusedError(f"a symbolic link leads out of the working directory, to {_real(path)}")

    def _needs_replacing(self, path: str, digest: str) -> bool:
        if not os.path.isfile(path):
            raise _RefusedError("it is not a regular file here")
        now = describe(path, "").digest
        if now == digest:
            return False
        if path not in self._shipped:
            raise _RefusedError("it would replace a file that the program did not get")
        if now != self._shipped[path]:
            raise _RefusedError("it changed here too while the program ran")
        if not os.stat(path).st_mode & 0o200:
            raise _RefusedError("it is read-only here")
        return True


def _make_folder(connection: Connection, folder: str, inner: str, path: str) -> None:
    """With those above it, each no more open than on the host, where it is at `inner` in `folder`."""
    if not os.path.isdir(path):
        _make_folder(connection, folder, os.path.dirname(inner), os.path.dirname(path))
        _, mode = connection.fetch(folder, inner)
        os.makedirs(path, mode | 0o700, exist_ok=True)


def _keep_private(path: str, mode_on_host: int) -> None:
    """Everyone could read the copy that the program got, so it has shut out whoever now cannot."""
    shut_out = (0 if mode_on_host & 0o040 else 0o070) | (0 if mode_on_host & 0o004 else 0o007)
    mode = stat.S_IMODE(os.stat(path).st_mode)
    if mode & shut_out:
        os.chmod(path, mode & ~shut_out)


def _real(path: str) -> str:
    """With the links resolved that lead to its folder."""
    return os.path.join(os.path.realpath(os.path.dirname(path)), os.path.basename(path))
