"""Takes one library through its steps on one target: build, symbols, audit, link and execute."""

import os
import shutil
from functools import partial
from pathlib import Path

import msgspec

from lanes.build.toolchain import Toolchain, Program, BuildSpec
from lanes.config.schema import Tool
from lanes.discover.case import Suite
from lanes.core.errors import HarnessError
from lanes.core.files import File
from lanes.judge.finding import Finding
from lanes.kinds.library.checks import check_output, check_symbols
from lanes.kinds.library.suite import LibrarySuite
from lanes.kinds.library.symbols import ARCHIVE, Symbol, find_nm, read_symbols
from lanes.core.observation import SUCCESS
from lanes.run.context import CaseContext
from lanes.run.executor import Outcome
from lanes.run.launch import DeployedProgram
from lanes.run.open_target import OpenTarget

_STEPS = ("build", "symbols", "audit", "link", "execute")
_NM_SECONDS = 300
_MAGIC = b"!<arch>\n"
# zig offers these to every Windows program, whatever the command lists.
_UNASKED = ("advapi32", "shell32", "user32")


class LibraryExamination(CaseContext):
    @classmethod
    def preflight(cls, open_target: OpenTarget) -> None:
        find_nm()
        for suite, sides in open_target.sides.items():
            sides.compiler.output_name = ARCHIVE
            _linker(open_target, suite)
            if open_target.record.host:
                _library(suite).expected(open_target.target.triple)

    def examine(self, mode: str) -> Outcome:
        archive = self._make(self.sides.compiler, self.new_folder())
        if archive.artifact is None:
            return self._ended("build", archive.failure, archive)
        folder = self.new_folder()
        os.makedirs(folder)
        shutil.copyfile(archive.artifact.origin, f"{folder}/{ARCHIVE}")
        listing = self._list_symbols(folder)
        if isinstance(listing, Finding):
            return self._ended("build", listing, archive)
        suite, target = _library(self.case.suite), self.open_target.target
        symbols = read_symbols(listing, target.format)
        if finding := check_symbols(suite.library, symbols):
            return self._ended("audit", finding, archive)
        files = (self.case.source, archive.artifact)
        probe = self._make(_linker(self.open_target, suite), folder, files, self._runtime_flags(symbols))
        if finding := probe.failure or self._unlisted_library(probe, folder):
            reason = f"the probe does not link: {finding.reason}"
            return self._ended("link", msgspec.structs.replace(finding, reason=reason), probe)
        if not self.open_target.record.host:
            return self._ended("link", None, archive)
        deployed = self.built[probe.toolchain, probe.spec, "program"] = DeployedProgram(probe)
        self.rules = msgspec.structs.replace(
            self.rules, check=partial(check_output, suite.expected(target.triple))
        )
        outcome = self.decide(deployed, None, self.trials(None, deployed), {"steps": _STEPS})
        return msgspec.structs.replace(outcome, binary=archive)

    def _ended(self, last: str, finding: Finding | None, program: Program) -> Outcome:
        steps = _STEPS[: _STEPS.index(last) + 1]
        return Outcome(finding, program, paths=self.paths(), fields={"steps": steps})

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
        return self.make(
            maker, BuildSpec(self.case.source, self.case.sources if files else (), flags), folder, files
        )

    def behave_alike(self, cached: Program, fresh: Program) -> bool:
        """An archive cannot run. Each library's one hit is audited, and the fresh build counts."""
        return True

    def _list_symbols(self, folder: str) -> str | Finding:
        with open(f"{folder}/{ARCHIVE}", "rb") as stream:
            if stream.read(len(_MAGIC)) != _MAGIC:  # a thin one too: its members are elsewhere
                return _unreadable("what the build wrote is not a self-contained static archive")
        build_machine, nm = self.open_target.build_machine, find_nm()
        seen = build_machine.run([nm, "--extern-only", ARCHIVE], Path(folder), build_machine.environment(), _NM_SECONDS)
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
        target, library = self.open_target.target, _library(self.case.suite).library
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


def _library(suite: Suite) -> LibrarySuite:
    assert isinstance(suite, LibrarySuite)
    return suite


def _linker(open_target: OpenTarget, suite: Suite) -> Toolchain:
    # With -s, zig uses the C library that it has compiled for the runner.
    start = ("{zig}", "cc", "-target", "{target}", "-O1", "-s", "-UNDEBUG", "{flags}", "{source}")
    # The archive lies in the build's own folder, so that its content is in the cache key and its path is not.
    archive = f"{{tmp}}/../{ARCHIVE}"
    system = (f"-l{name}" for name in open_target.target.system_libraries)
    build = (*start, archive, *_library(suite).library.link, *system, "-o", "{output}")
    return open_target.toolchain("linker", Tool(build=build, inputs=()))


def _unreadable(reason: str, log: str = "") -> Finding:
    return Finding("build-failed", reason, reason, (reason,), log=log)
