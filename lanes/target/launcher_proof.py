"""Shows that a target's launcher runs programs: it must pass on their output, and a failing status."""

import threading
from collections.abc import Callable, Iterable, Sequence

from msgspec.structs import replace

from lanes.config.project import Project
from lanes.core.errors import ConnectionLostError, HarnessError, UsageError
from lanes.core.files import File, describe
from lanes.core.observation import SUCCESS, Observation
from lanes.core.targets import Target, with_own_launcher
from lanes.runner.connection import Command, Tree
from lanes.runner.launcher_probes import PRINTED, launcher_probes
from lanes.target.launch import environment
from lanes.target.open_host import OpenHost

_SECONDS = 60


class LauncherProof:
    """Tries the probes at once. Where they do not settle it, `doubt` tries the project's cases."""

    def __init__(
        self, open_host: OpenHost | None, target: Target, project: Project, timeout_factor: float
    ) -> None:
        self._target = target
        self._lock = threading.Lock()
        self._tried_cases = False
        self._doubt = ""
        self._broken: HarnessError | None = None
        self.supplied: list[File] = []
        if not (open_host and open_host.launcher and open_host.launcher.argv):
            return
        self.supplied = _supplied_probes(project, target)
        probes = self.supplied or launcher_probes(target)
        try:
            runs = [_run(open_host, probe, target, _SECONDS * timeout_factor) for probe in probes]
        except ConnectionLostError:
            raise
        except HarnessError as error:
            self._broken = error
            return
        if _shows_both(runs) and (self.supplied or PRINTED in runs[0].stdout.read()):
            return
        problem = f"The launcher of {target.triple} is not known to run programs."
        if runs:
            problem += f" A probe that prints {_conduct(runs[0])}. One that fails {_conduct(runs[1])}."
        # A project's own launcher may run only what its compiler builds.
        if self.supplied or not with_own_launcher({target.triple: target}):
            self._broken = HarnessError(
                problem, f"Check that {open_host.launcher.name} works on this machine."
            )
        self._doubt = problem

    def check(self) -> None:
        """Raises if the probes showed that the launcher is broken. No case is then worth running."""
        if self._broken:
            raise HarnessError(self._broken.problem, self._broken.remedy)

    def doubt(self, run_cases: Callable[[], Iterable[Observation]]) -> str:
        """Why the launcher cannot be trusted, if so. `run_cases` is called once at most."""
        self.check()
        if self._doubt and not self._tried_cases:
            with self._lock:
                if not self._tried_cases:
                    self._doubt = self._doubt_after(run_cases())
                    self._tried_cases = True
        return self._doubt

    def _doubt_after(self, cases: Iterable[Observation]) -> str:
        runs = []
        for seen in cases:
            runs.append(seen)
            if _shows_both(runs):
                return ""
            if seen.ending.kind == "timeout":
                break
        first = f" The first {_conduct(runs[0])}." if runs else ""
        return (
            f"{self._doubt} The cases did not show both that it passes on output and that it passes on a "
            f'failing status.{first}\nCorrect `launcher` under [targets."{self._target.triple}"], add a case '
            "that prints and one that declares `@exit: 3`, or name two such programs in `launcher_probes`."
        )


def _supplied_probes(project: Project, target: Target) -> list[File]:
    try:
        return [describe(str(project.root / name), name) for name in target.launcher_probes]
    except OSError as error:
        raise UsageError(
            f"`launcher_probes` of {target.triple} names {error.filename}: {error.strerror}.",
            "Name two programs that are built for the target: one that prints, and one that fails.",
        ) from None


def _run(open_host: OpenHost, probe: File, target: Target, seconds: float) -> Observation:
    path = f"bin/program{target.suffix}"
    with open_host.folder() as folder:
        open_host.connection.place(folder, [Tree([replace(probe, path=path, executable=True)], ["tmp"])])
        command = Command(
            argv=(f"{folder}/{path}",),
            directory=folder,
            env=environment(open_host, folder, None),
            timeout=seconds,
            output_limit=1 << 20,
        )
        return open_host.interpreted(open_host.connection.run(open_host.launched(command)))


def _shows_both(runs: Sequence[Observation]) -> bool:
    """Output that is the same for every program is the launcher's own."""
    printed = any(seen.ending == SUCCESS and seen.stdout.size for seen in runs)
    failed = any(seen.ending != SUCCESS and seen.ending.kind in ("exit", "signal") for seen in runs)
    reported_fault = any(seen.ending.kind == "exception" and seen.ending.code for seen in runs)
    return printed and (failed or reported_fault) and len({seen.stdout for seen in runs}) > 1


def _conduct(seen: Observation) -> str:
    said = (seen.stdout.read(0, 200) + seen.stderr.read(0, 400)).decode(errors="replace").strip()
    return f"ended with {seen.ending} and printed {said!r}" if said else f"ended with {seen.ending}, silently"
