"""Takes one library through its steps on one target: build, symbols, audit, link and execute."""

import os
import shutil
from collections.abc import Callable
from functools import partial
from pathlib import Path

from msgspec.structs import replace

from lanes.build.toolchain import BuildSpec, Program, Toolchain
from lanes.case.context import CaseContext
from lanes.case.outcome import Outcome
from lanes.config.schema import Tool
from lanes.core.errors import HarnessError
from lanes.core.files import File
from lanes.core.observation import SUCCESS, Output
from lanes.judge.finding import Finding
from lanes.kinds.library.checks import check_output, check_symbols
from lanes.kinds.library.symbols import ARCHIVE, Symbol, find_nm, read_symbols
from lanes.kinds.library.table import Library
from lanes.target.launch import DeployedProgram
from lanes.target.open_target import OpenTarget

_STEPS = ("build", "symbols", "audit", "link", "execute")
_NM_SECONDS = 300
_MAGIC = b"!<arch>\n"
# zig offers these to every Windows program, whatever the command lists.
_UNASKED = ("advapi32", "shell32", "user32")


class LibrarySteps:
    def __init__(self, context: CaseContext, library: Library) -> None:
        self._context = context
        self._library = library
        self.open_target, self.case = context.open_target, context.case

    def run(self, expected: Callable[[str], File]) -> Outcome:
        """`expected` gives what the probe must print on a target."""
        archive = self._make(self._context.tools.compiler, self._context.new_folder())
        self._context.witness.builds.append(archive)
        if archive.artifact is None:
            return self._ended("build", archive.failure, archive)
        folder = self._context.new_folder()
        os.makedirs(folder)
        shutil.copyfile(archive.artifact.origin, f"{folder}/{ARCHIVE}")
        listing = self._list_symbols(folder)
        if isinstance(listing, Finding):
            return self._ended("build", listing, archive)
        target = self.open_target.target
        symbols = read_symbols(listing, target.format)
        if finding := check_symbols(self._library, symbols):
            return self._ended("audit", finding, archive)
        files = (self.case.source, archive.artifact)
        probe = self._make(
            linker(self.open_target, self._library), folder, files, self._runtime_flags(symbols)
        )
        if finding := probe.failure or self._unlisted_library(probe, folder):
            reason = f"the probe does not link: {finding.reason}"
            return self._ended("link", replace(finding, reason=reason), probe)
        if not self.open_target.record.host:
            return self._ended("link", None, archive)
        self._context.witness.builds.append(probe)
        deployed = self._context.built[probe.toolchain, probe.spec, "program"] = DeployedProgram(probe)
        file = expected(target.triple)
        streams = {"stdout": Output(Path(file.origin).read_bytes())}
        self._context.rules = replace(self._context.rules, expected=lambda _: streams)
        outcome = self._context.compare(deployed, "", partial(check_output, file))
        return replace(outcome, binary=archive, fields={"steps": _STEPS})

    def _ended(self, last: str, finding: Finding | None, program: Program) -> Outcome:
        steps = _STEPS[: _STEPS.index(last) + 1]
        return Outcome(finding, program, fields={"steps": steps})

    def _runtime_flags(self, symbols: list[Symbol]) -> tuple[str, ...]:
        """Without -O, zig's code calls its UBSan runtime. Only such an archive waits for that to compile."""
        if not any(symbol.name.startswith("__ubsan_handle_") and not symbol.defined for symbol in symbols):
            return ()
        self.open_target.notify(
            f"The archive of '{self.case.id}' calls UBSan's runtime, so its probe is linked with that too."
        )
        return ("-fsanitize=undefined",)

    def _make(
        self, maker: Toolchain, folder: str, files: tuple[File, ...] = (), flags: tuple[str, ...] = ()
    ) -> Program:
        """`files` are those that it reads, beside the library's `uses`."""
        return self._context.make(
            maker, BuildSpec(self.case.source, self.case.sources if files else (), flags), folder, files
        )

    def _list_symbols(self, folder: str) -> str | Finding:
        with open(f"{folder}/{ARCHIVE}", "rb") as stream:
            if stream.read(len(_MAGIC)) != _MAGIC:  # a thin one too: its members are elsewhere
                return _unreadable("what the build wrote is not a self-contained static archive")
        build_machine, nm = self.open_target.toolchains.build_machine, find_nm()
        seen = build_machine.run(
            [nm, "--extern-only", ARCHIVE], Path(folder), build_machine.environment(), _NM_SECONDS
        )
        if seen.ending == SUCCESS:
            return seen.stdout.read().decode(errors="backslashreplace")
        said = seen.stderr.read(0, 2000).decode(errors="replace").strip()
        if seen.ending.kind == "exit" and ARCHIVE in said and "Producer: " not in said:
            return _unreadable("the archive is damaged", said)
        raise HarnessError(
            f"{nm} ended with {seen.ending}. {said}".strip(),
            "Put a working llvm-nm first on PATH. For bitcode, it must be as new as the compiler's LLVM.",
        )

    def _unlisted_library(self, probe: Program, folder: str) -> Finding | None:
        """A DLL's name that is in the probe and in none of its inputs came from the linker's import table."""
        target, library = self.open_target.target, self._library
        if target.format != "coff" or probe.artifact is None:
            return None
        linked, *inputs = (
            Path(path).read_bytes()
            for path in (probe.artifact.origin, f"{folder}/{ARCHIVE}", self.case.source.origin)
        )
        for name in _UNASKED:
            dll = f"{name.upper()}.dll".encode()
            allowed = name in target.system_libraries or f"-l{name}" in library.link
            if not allowed and linked.count(dll) > sum(content.count(dll) for content in inputs):
                reason = f"it needs {name}, which is not among the target's system_libraries"
                return Finding("build-failed", reason, "system library", (reason,))
        return None


def linker(open_target: OpenTarget, library: Library) -> Toolchain:
    # With -s, zig uses the C library that it has compiled for the runner.
    start = ("{zig}", "cc", "-target", "{target}", "-O1", "-s", "-UNDEBUG", "{flags}", "{source}")
    # The archive lies in the build's own folder, so that its content is in the cache key and its path is not.
    archive = f"{{tmp}}/../{ARCHIVE}"
    system = (f"-l{name}" for name in open_target.target.system_libraries)
    build = (*start, archive, *library.link, *system, "-o", "{output}")
    return open_target.toolchains.get("linker", Tool(build=build, inputs=()))


def _unreadable(reason: str, log: str = "") -> Finding:
    return Finding("build-failed", reason, reason, (reason,), log=log)
