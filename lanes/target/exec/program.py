"""Ships a program and its files to a host, and runs it there."""

import os
import threading
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from lanes.core.errors import HarnessError
from lanes.core.files import File, describe
from lanes.core.observation import Ending, Observation, Output
from lanes.core.targets import Target
from lanes.core.terminal_text import printable
from lanes.judge.trials import out_of_memory
from lanes.runner.connection import Command, Process, Tree
from lanes.target.case_files import SuiteFiles, in_place
from lanes.target.exec.libraries import needed_libraries
from lanes.target.exec.loader import check_program, with_loader_refusal
from lanes.target.exec.relay import Streams, relay, write_all
from lanes.target.exec.request import Request
from lanes.target.launch import environment
from lanes.target.open_host import OpenHost
from lanes.target.sanitizer import Sanitizer

_NO_TIMEOUT = 1e9
_LIBRARY_PATH = "LD_LIBRARY_PATH"
_KEPT_TREES = 16  # a harness often runs one program many times
_FAILED_ENDINGS = (Ending("signal", detail="SIGABRT"), Ending("exit", 1))
_WINDOWS_PROGRAMS = (".exe", ".bat", ".cmd", ".com")


class ProgramRunner:
    """Any number of threads may use it.

    Each run has a fresh folder, in which the program, the working directory and the shipped files stand
    to each other as they do on this machine.
    """

    def __init__(
        self,
        open_host: OpenHost,
        target: Target,
        env: Mapping[str, str],
        output_limit: int,
        writable: Sequence[str],
        uses: Sequence[File] = (),
        sanitizer: Sanitizer | None = None,
    ) -> None:
        """`uses` go with every program. A host that mirrors paths can do so in the `writable` folders."""
        self._open_host = open_host
        self._target = target
        self._env = env
        self._output_limit = output_limit
        self._writable = tuple(f"{folder.rstrip('/')}/" for folder in writable)
        self._uses = uses
        self._sanitizer = sanitizer
        self._uses_folders = {os.path.dirname(file.origin) for file in uses}
        self._uses_in_place = self._in_place(uses)
        self._uses_trees: dict[str, Tree] = {}
        self._escaped = SuiteFiles(Path(), target, (), ()).escaped
        self._recent: dict[Tree, None] = {}
        self._lock = threading.Lock()

    def run(
        self, request: Request, streams: Streams, on_start: Callable[[Process], None] = lambda _: None
    ) -> Observation:
        open_host = self._open_host
        check_program(request.program, self._target, open_host.launcher)
        with open_host.folder() as folder:
            # After 2>&1, only one pipe on the target keeps the order in which the program wrote.
            reads_stderr = self._sanitizer or self._target.launcher_chatter
            merged = os.path.sameopenfile(streams.stdout, streams.stderr) and not reads_stderr
            command = replace(self._stage(request, folder), merge_stderr=merged)
            process = open_host.connection.start(open_host.launched(command))
            on_start(process)
            watched = "stdout" if merged else "stderr"
            held = relay(
                process, streams, lambda name, data: name == watched and self._may_be_launchers(data)
            )
            seen = open_host.interpreted(process.wait())
            for name, start in held.items():
                with suppress(BrokenPipeError):
                    write_all(getattr(streams, name), getattr(seen, name).read(start))
            if seen.ending.kind == "signal" or seen.ending.code:
                open_host.connection.confirm()  # a host that goes down kills its programs
            seen = with_loader_refusal(seen, merged)
            if self._sanitizer:
                seen = self._sanitizer.inspect(seen, folder, None)
        if remark := self.remark(request, seen):
            with suppress(OSError):
                write_all(streams.stderr, f"{remark}\n".encode())
        return seen

    def _may_be_launchers(self, data: bytes) -> bool:
        """Whether the launcher, not the program, may have written it. Only the ending can tell."""
        if not self._open_host.launcher:
            return False
        trials = (Observation(Output(), Output(data), ending) for ending in _FAILED_ENDINGS)
        try:
            return any(self._open_host.interpreted(seen).stderr.size < len(data) for seen in trials)
        except HarnessError:
            return True

    def _stage(self, request: Request, folder: str) -> Command:
        open_host, program = self._open_host, describe(request.program, "")
        own_env = dict(self._env) | request.env
        beside, elsewhere = self._libraries(request, own_env)
        paths = dict.fromkeys((*request.files, *beside))
        files = [describe(path, "") for path in paths if path != request.program]
        folders = (os.path.dirname(file.origin) for file in (program, *files))
        root = os.path.commonpath([request.directory, *folders, *self._uses_folders])
        path, home = self._path(root, program.origin), self._path(root, request.directory)
        if self._target.os == "windows" and not path.lower().endswith(_WINDOWS_PROGRAMS):
            path += ".exe"  # lit's %t has none
        copies = [*self._copies(root, files), *elsewhere]
        own = Tree([replace(program, path=path, executable=True), *copies], [home, "tmp"])
        if root not in self._uses_trees:
            self._uses_trees[root] = Tree(self._copies(root, self._uses))
        mirrored = self._in_place(files)
        if mirrored.files or self._uses_in_place.files:
            open_host.connection.place("/", [self._uses_in_place, mirrored], exact=False)
        open_host.connection.place(folder, [self._uses_trees[root], own])
        self._keep([own, mirrored] if mirrored.files else [own])
        env = environment(open_host, folder, None) | own_env
        if elsewhere:
            env[_LIBRARY_PATH] = ":".join(filter(None, (f"{folder}/lib", env.get(_LIBRARY_PATH))))
        return Command(
            argv=(f"{folder}/{path}", *request.args),
            directory=f"{folder}/{home}",
            env=env | (self._sanitizer.options(folder, env, None) if self._sanitizer else {}),
            timeout=request.timeout or _NO_TIMEOUT,
            output_limit=self._output_limit,
            open_stdin=True,
        )

    def _libraries(self, request: Request, env: Mapping[str, str]) -> tuple[list[str], list[File]]:
        """The paths of those that keep their place beside the program, and the others, to go in `lib`."""
        entries = [entry for entry in env.get(_LIBRARY_PATH, "").split(":") if entry]
        folders = [os.path.join(request.directory, entry) for entry in entries]
        libraries = needed_libraries(request.program, self._target, folders)
        used = {file.origin for file in self._uses} if libraries else set()
        beside = [one.path for one in libraries if one.is_relative and one.path not in used]
        if self._open_host.shares_disk and all(map(os.path.isabs, entries)):
            return beside, []  # the loader finds the others where they are
        others = [one.path for one in libraries if not one.is_relative]
        return beside, [describe(path, f"lib/{os.path.basename(path)}") for path in others]

    def _path(self, root: str, origin: str) -> str:
        return self._escaped(os.path.normpath(f"work/{origin[len(root) :]}"))

    def _copies(self, root: str, files: Iterable[File]) -> list[File]:
        return [replace(file, path=self._path(root, file.origin)) for file in files]

    def _in_place(self, files: Iterable[File]) -> Tree:
        mirrors = self._open_host.mirrors_paths
        return in_place(file for file in files if mirrors and file.origin.startswith(self._writable))

    def _keep(self, trees: Iterable[Tree]) -> None:
        """Lets the host drop the files of all but the latest runs."""
        with self._lock:
            for tree in trees:
                self._recent.pop(tree, None)
                self._recent[tree] = None
            old = list(self._recent)[:-_KEPT_TREES]
            for tree in old:
                del self._recent[tree]
        for tree in old:
            self._open_host.connection.forget(tree)

    def remark(self, request: Request, seen: Observation) -> str:
        """The line that follows the program's stderr, with what neither its output nor its status tells."""
        cause = self._cause(request, seen)
        return printable(f"crosslane: {request.program}: {cause}") if cause else ""

    def _cause(self, request: Request, seen: Observation) -> str:
        if seen.sanitizer_report:
            return f"a sanitizer reports:\n{seen.sanitizer_report.text}"
        if seen.interference and out_of_memory(seen):
            return "the host ran out of memory while it ran."
        return {
            "timeout": f"it was ended after {request.timeout or _NO_TIMEOUT:g} s.",
            "output-limit": f"it was ended after {self._output_limit / (1 << 20):g} MB of output.",
            "not-started": f"it could not start on {self._target.triple}: {seen.ending.detail}. "
            "Ship any library that it lacks with --file, or install it on the host.",
        }.get(seen.ending.kind, "")
