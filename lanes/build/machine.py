"""Runs commands on this machine, through a runner of its own.

So a compiler gets what a case gets: a deadline, an output limit, and an end to its whole process
tree, even when Crosslane itself is killed.
"""

import itertools
import os
import shutil
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path

from lanes.config.options import Options
from lanes.core.errors import ConnectionLostError, HarnessError
from lanes.core.files import File, describe
from lanes.core.folders import home
from lanes.core.git import git_environment
from lanes.core.observation import Observation
from lanes.core.targets import Target
from lanes.core.terminal_text import Notify, one_line, shell_line
from lanes.core.zig import zig_cache, zig_path
from lanes.hosts.local import LocalHost
from lanes.runner.confinement import Confinement
from lanes.runner.confinement_probe import ConfinementProbe
from lanes.runner.connection import Command, Connection

_OUTPUT_LIMIT = 64 << 20
_PROBE_SECONDS = 120


def tool_caches() -> dict[str, str]:
    """The variables that lead a strictly confined tool to the only caches that it may write to."""
    return {"XDG_CACHE_HOME": str(home() / "tool-caches"), "ZIG_GLOBAL_CACHE_DIR": zig_cache()}


class BuildMachine:
    def __init__(
        self,
        target: Target,
        notify: Notify,
        describe: Callable[[str, str], File] = describe,
        options: Options | None = None,
    ) -> None:
        """`options` are those of the run that it builds for."""
        self._at_once = options.jobs if options else 0
        self._verbose = bool(options and options.verbose)
        self.timeout_factor = options.timeout_factor if options else 1
        self.describe = describe
        self.target = target
        self.notify = notify
        self._connection = Connection(LocalHost(target, notify).connect())
        self.confinement = ConfinementProbe(self._connection)
        self.guard: Confinement | None = None  # for each command that has no confinement of its own
        self._numbers = itertools.count()
        self.variables = dict(os.environ)

    def protect(self, folders: Sequence[str]) -> None:
        """From now on no command can write to these folders, or be led to a repository by git's variables."""
        self.variables = git_environment()
        if problem := self.confinement.cannot_protect:
            raise HarnessError(
                f"A build cannot be kept from writing to {folders[0]} on this machine: {problem}.",
                "Commit or back up your work, and pass --unconfined.",
            )
        own = (self._connection.machine.root, str(home()), zig_cache())
        self.guard = Confinement(tuple(map(os.path.realpath, own)), tuple(map(os.path.realpath, folders)))

    def environment(self, first_on_path: Sequence[str] = ()) -> dict[str, str]:
        """The user's own, with the bundled zig ahead of any other."""
        path = [*first_on_path, str(zig_path().parent), self.variables.get("PATH", os.defpath)]
        return self.variables | {"PATH": os.pathsep.join(path)}

    def run(
        self,
        argv: Sequence[str],
        directory: Path,
        env: Mapping[str, str],
        timeout: float,
        confinement: Confinement | None = None,
        *,
        traced: bool = False,
    ) -> Observation:
        """A strict command's temporary folder is `tmp` in the first of its `writable` ones."""
        confinement = confinement or self.guard
        if confinement and confinement.strict:
            env = {**env, **tool_caches(), "TMPDIR": f"{confinement.writable[0]}/tmp"}
        return self._connection.run(
            Command(
                argv=tuple(argv),
                directory=str(directory),
                env={**env, "PWD": str(directory)},  # make takes $(PWD) from here
                timeout=timeout,
                output_limit=_OUTPUT_LIMIT,
                at_once=self._at_once,
                confinement=confinement,
                traced=traced,
            )
        )

    @cached_property
    def can_trace(self) -> bool:
        """Whether a traced shell is seen to look for a file. Not on macOS, nor under another tracer."""
        root = self._connection.machine.root
        try:
            seen = self.run(("/bin/sh", "-c", "test -e absent"), Path(root), {}, _PROBE_SECONDS, traced=True)
        except ConnectionLostError:
            raise
        except HarnessError:
            return False
        return f"R- {root}/./absent" in seen.trace

    def show_command(
        self, what: str, argv: Sequence[str], variables: Mapping[str, str] | None = None
    ) -> None:
        """Prints a command under --verbose, in one write, since other threads print too."""
        if self._verbose:
            print(f"{one_line(f'{what}: {shell_line(argv, variables)}')}\n", end="", flush=True)

    def confirm(self) -> None:
        """Raises if the runner has ended. It removes what was built, which is no compiler's fault."""
        self._connection.confirm()

    @property
    def scratch_root(self) -> str:
        return self._connection.machine.root

    @contextmanager
    def scratch(self) -> Iterator[str]:
        """A path for a private folder. Whoever needs the folder makes it; it is removed afterwards."""
        folder = f"{self._connection.machine.root}/{next(self._numbers)}"
        try:
            yield folder
        finally:
            if os.path.exists(folder):
                shutil.rmtree(folder, ignore_errors=True)

    def close(self) -> None:
        self._connection.close()
