"""Takes one library through its steps on one target: build, symbols, audit, link and execute."""

import os
import shutil
from functools import partial
from pathlib import Path

import msgspec

from lanes.build.implementation import Implementation, Program, Recipe
from lanes.config.schema import Tool
from lanes.discover.case import Suite
from lanes.errors import HarnessError
from lanes.files import File
from lanes.judge.finding import Finding
from lanes.libraries.checks import check_output, check_symbols
from lanes.libraries.suite import LibrarySuite
from lanes.libraries.symbols import ARCHIVE, Symbol, find_nm, read_symbols
from lanes.observation import SUCCESS
from lanes.run.comparison import Comparison
from lanes.run.examination import Outcome
from lanes.run.launch import Shipment
from lanes.run.session import Session

_STEPS = ("build", "symbols", "audit", "link", "execute")
_NM_SECONDS = 300
_MAGIC = b"!<arch>\n"
# zig offers these to every Windows program, whatever the command lists.
_UNASKED = ("advapi32", "shell32", "user32")


class LibraryExamination(Comparison):
    @classmethod
    def preflight(cls, session: Session) -> None:
        find_nm()
        for suite, sides in session.sides.items():
            sides.compiler.output_name = ARCHIVE
            _linker(session, suite)
            if session.record.host:
                _library(suite).expected(session.target.triple)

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
        suite, target = _library(self.case.suite), self.session.target
        symbols = read_symbols(listing, target.format)
        if finding := check_symbols(suite.library, symbols):
            return self._ended("audit", finding, archive)
        files = (self.case.source, archive.artifact)
        probe = self._make(_linker(self.session, suite), folder, files, self._runtime_flags(symbols))
        if finding := probe.failure or self._unlisted_library(probe, folder):
            reason = f"the probe does not link: {finding.reason}"
            return self._ended("link", msgspec.structs.replace(finding, reason=reason), probe)
        if not self.session.record.host:
            return self._ended("link", None, archive)
        shipment = self.built[probe.implementation, probe.recipe, "program"] = Shipment(probe)
        self.rules = msgspec.structs.replace(
            self.rules, check=partial(check_output, suite.expected(target.triple))
        )
        outcome = self.decide(shipment, None, self.trials(None, shipment), {"steps": _STEPS})
        return msgspec.structs.replace(outcome, binary=archive)

    def _ended(self, last: str, finding: Finding | None, program: Program) -> Outcome:
        steps = _STEPS[: _STEPS.index(last) + 1]
        return Outcome(finding, program, paths=self.paths(), fields={"steps": steps})

    def _runtime_flags(self, symbols: list[Symbol]) -> tuple[str, ...]:
        """Without -O, zig's code calls its UBSan runtime. Only such an archive waits for that to compile."""
        if not any(symbol.name.startswith("__ubsan_handle_") and not symbol.defined for symbol in symbols):
            return ()
        self.session.notify(
            f"The archive of '{self.case.id}' calls UBSan's runtime, so its probe is linked with that too."
        )
        return ("-fsanitize=undefined",)

    def _make(
        self, maker: Implementation, folder: str, files: tuple[File, ...] = (), flags: tuple[str, ...] = ()
    ) -> Program:
        """`files` are those that it reads, beside the library's `uses`."""
        return self.make(
            maker, Recipe(self.case.source, self.case.sources if files else (), flags), folder, files
        )

    def behave_alike(self, cached: Program, fresh: Program) -> bool:
        """An archive cannot run. Each library's one hit is audited, and the fresh build counts."""
        return True

    def _list_symbols(self, folder: str) -> str | Finding:
        with open(f"{folder}/{ARCHIVE}", "rb") as stream:
            if stream.read(len(_MAGIC)) != _MAGIC:  # a thin one too: its members are elsewhere
                return _unreadable("what the build wrote is not a self-contained static archive")
        workshop, nm = self.session.workshop, find_nm()
        seen = workshop.run([nm, "--extern-only", ARCHIVE], Path(folder), workshop.environment(), _NM_SECONDS)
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
        target, library = self.session.target, _library(self.case.suite).library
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


def _linker(session: Session, suite: Suite) -> Implementation:
    # With -s, zig uses the C library that it has compiled for the runner.
    start = ("{zig}", "cc", "-target", "{target}", "-O1", "-s", "-UNDEBUG", "{flags}", "{source}")
    # The archive lies in the build's own folder, so that its content is in the cache key and its path is not.
    archive = f"{{tmp}}/../{ARCHIVE}"
    system = (f"-l{name}" for name in session.target.system_libraries)
    build = (*start, archive, *_library(suite).library.link, *system, "-o", "{output}")
    return session.implementation("linker", Tool(build=build, inputs=()))


def _unreadable(reason: str, log: str = "") -> Finding:
    return Finding("build-failed", reason, reason, (reason,), log=log)
