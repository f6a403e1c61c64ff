"""Finds out what a runner's host can confine, by a write that must fail."""

import threading

from lanes.core.errors import ConnectionLostError, HarnessError
from lanes.runner.confinement import Confinement
from lanes.runner.connection import Command, Connection, Tree

_SECONDS = 120
# `true` goes first, since a failed redirection of a special built-in such as `:` ends the shell.
_SCRIPT = "true >own/new; true >other/new; true >beside; kill -CONT $PPID && true >own/signalled"


class ConfinementProbe:
    """Each trial runs once, when its answer is first needed. Any thread may ask."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._lock = threading.Lock()
        self._trials: dict[bool, tuple[set[str], str]] = {}

    @property
    def cannot_protect(self) -> str:
        """Why a folder cannot be made read-only, if so."""
        return self._trial(strict=False)[1]

    @property
    def protects_single_files(self) -> bool:
        """Whether files can still be made beside one that is read-only."""
        created, problem = self._trial(strict=False)
        return not problem and "beside" in created

    @property
    def cannot_confine(self) -> str:
        """Why a strict command cannot be held to its own folders and processes, if so."""
        return self._trial(strict=True)[1]

    def _trial(self, *, strict: bool) -> tuple[set[str], str]:
        """The files that the script made, and what is wrong with that."""
        if strict not in self._trials:
            with self._lock:
                if strict not in self._trials:
                    self._trials[strict] = self._try(strict=strict)
        return self._trials[strict]

    def _try(self, *, strict: bool) -> tuple[set[str], str]:
        connection, machine = self._connection, self._connection.machine
        if machine.os == "windows":
            return set(), "Windows has no way to do that"
        folder = f"{machine.root}/probe-{'strict' if strict else 'read-only'}"
        read_only = () if strict else (f"{folder}/other",)
        command = Command(
            argv=("/bin/sh", "-c", _SCRIPT),
            directory=folder,
            env={},
            timeout=_SECONDS,
            output_limit=1 << 16,
            confinement=Confinement((f"{folder}/own",), read_only, strict),
        )
        connection.place(folder, [Tree([], ["own", "other"])])
        connection.changes(folder)  # a full disk shows here, and is not taken for a lack of the kernel's
        try:
            seen = connection.run(command)
        except ConnectionLostError:
            raise
        except HarnessError as error:
            reason = error.problem.rpartition(": ")[2].rstrip(".")
            return (
                set(),
                f"that needs Linux 5.13 or later with Landlock enabled, and the kernel said: {reason}",
            )
        created = {change.path for change in connection.changes(folder)}
        if "own/new" not in created:
            said = seen.stderr.read(0, 300).decode(errors="replace").strip()
            return created, f"a confined shell could not write to its own folder ({said or seen.ending})"
        if "other/new" in created or (strict and "beside" in created):
            return created, "a write that had to fail succeeded"
        if strict and "own/signalled" in created:
            return created, "a signal that had to fail was delivered"
        return created, ""
