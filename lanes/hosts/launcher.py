"""Runs a target's programs on this machine through a command, such as an emulator."""

import os
import re
import shutil
import sys
from collections.abc import Mapping
from pathlib import Path

from msgspec.structs import replace

from lanes.config import placeholders
from lanes.core.errors import HarnessError
from lanes.core.files import describe
from lanes.core.folders import DATA
from lanes.core.observation import SUCCESS, Ending, Observation, Output
from lanes.core.patterns import compile_pattern
from lanes.core.targets import Target, canonical_arch, native_target, with_own_launcher
from lanes.runner.connection import Command

_TAIL_BYTES = 1 << 16
_PACKAGES = {"qemu": "qemu-user-static", "node": "nodejs", "wine": "wine", "valgrind": "valgrind"}
_QEMU_SIGNAL = re.compile(rb"(?:qemu: uncaught target signal \d+ \(.*\) - core dumped\n)+\Z")
_QEMU_NO_LOADER = re.compile(rb"qemu-\S+: Could not open '(.*)': No such file")
_WASM_FAILURE = re.compile(rb"Error: failed to run main module `.*", re.DOTALL)
_WASM_NO_MEMORY = re.compile(rb"(?i)out of memory|could not allocate|cannot allocate|mmap failed")
# The signal that the same fault raises in a native program. wasi-libc's `abort` is an `unreachable`.
_WASM_TRAPS = {
    "SIGABRT": rb"unreachable",
    "SIGSEGV": rb"out of bounds|call stack",
    "SIGFPE": rb"by zero|integer overflow|unrepresentable|conversion to integer",
    "SIGILL": rb"",
}
_DEBIAN_ARCHES = {
    "aarch64": "arm64",
    "x86_64": "amd64",
    "arm": "armhf",
    "x86": "i386",
    "powerpc64le": "ppc64el",
}


class Launcher:
    """`argv` is empty for a target that this machine runs natively. `values` fill its placeholders."""

    def __init__(self, target: Target, project: Path, values: Mapping[str, str]) -> None:
        self._target = target
        values = {**target.placeholders, **values, "python": sys.executable, "shipped": str(DATA / "targets")}
        choices = [placeholders.expand(words, values) for words in target.launchers]
        self.argv = _choose(target, [[_from_project(word, project) for word in argv] for argv in choices])
        self.files = [describe(word, "") for word in self.argv if word[:1] == "/" and os.path.isfile(word)]
        self._chatter, self._crash = (
            compile_pattern(text.encode(), f"the launcher of {target.triple}") if text else None
            for text in (target.launcher_chatter, target.launcher_crash)
        )

    @property
    def name(self) -> str:
        return os.path.basename(self.argv[0]) if self.argv else ""

    @property
    def runs_only_elf(self) -> bool:
        return self.name.startswith("qemu-") and not self.name.startswith("qemu-system")

    def command(self, command: Command) -> Command:
        if not self.argv:
            return command
        program, *args = command.argv
        if "/" not in program:  # an emulator searches no PATH
            program = shutil.which(program, path=command.env.get("PATH", "")) or program
        return replace(command, argv=(*self.argv, program, *args))

    def interpret(self, seen: Observation) -> Observation:
        """The guest's own ending and output."""
        if not self.argv:
            return seen
        if seen.ending.kind == "not-started":
            raise HarnessError(
                f"The launcher {self.argv[0]} {seen.ending}.", "Check the target's `launcher`."
            )
        # A suite may send stderr into stdout.
        name = "stderr" if seen.stderr.size else "stdout"
        output: Output = getattr(seen, name)
        start = max(0, output.size - _TAIL_BYTES)
        ending, kept = self._ending(seen.ending, output.read(start))
        if start + kept < output.size:
            seen = replace(seen, **{name: _head(output, start + kept)})
        if self._chatter and seen.stderr.size:
            lines = seen.stderr.read().splitlines(keepends=True)
            own = (line for line in lines if not self._chatter.search(line.rstrip(b"\r\n")))
            seen = replace(seen, stderr=Output(b"".join(own)))
        return replace(seen, ending=ending)

    def _ending(self, ending: Ending, tail: bytes) -> tuple[Ending, int]:
        """Also how much of `tail`, the end of the output, is the guest's."""
        if ending.kind == "signal" and (words := _QEMU_SIGNAL.search(tail)):
            return ending, words.start()
        if ending.kind != "exit":
            return ending, len(tail)
        if self._crash and (crash := self._crash.search(tail)):
            return Ending("exception", ending.code, _text(crash[crash.lastindex or 0] or b"")), len(tail)
        if ending == SUCCESS:
            return ending, len(tail)
        if loader := _QEMU_NO_LOADER.match(tail):
            arch = canonical_arch(self._target.arch)
            raise HarnessError(
                f"{self.name} does not find {_text(loader[1])}, the loader of a dynamically linked program.",
                "Install the target's C library "
                f"(Debian, for glibc: libc6-{_DEBIAN_ARCHES.get(arch, arch)}-cross), "
                "name its folder with -L in the target's `launcher`, or link statically.",
            )
        if failure := _WASM_FAILURE.search(tail):
            return _wasm_ending(failure[0]), failure.start()
        return ending, len(tail)


def _wasm_ending(message: bytes) -> Ending:
    _, trapped, trap = message.rpartition(b"wasm trap: ")
    if trapped:
        return Ending(
            "signal", detail=next(name for name, words in _WASM_TRAPS.items() if re.search(words, trap))
        )
    cause = re.sub(rb"^\s*\d+: ", b"", message.strip().splitlines()[-1])
    if b"invalid exit status" in cause:  # wasmtime passes on none from 126, so two such endings may differ
        raise HarnessError(
            f"wasmtime does not say how the program ended: {_text(cause)}.", "Skip this case on WASI."
        )
    if _WASM_NO_MEMORY.search(message):
        raise HarnessError(
            f"The WASI host has no memory for the program: {_text(cause)}.",
            "It reserves gigabytes of address space, so lift any `ulimit -v`.",
        )
    return Ending("not-started", detail=_text(cause))


def _choose(target: Target, choices: list[list[str]]) -> tuple[str, ...]:
    native = native_target()
    if target.has_processor_of(native) and not with_own_launcher({target.triple: target}):
        return ()
    for program, *args in choices:
        if found := shutil.which(program):
            return (os.path.abspath(found), *args)
    if (target.os, target.arch, native.arch) == (native.os, "x86", "x86_64") and not with_own_launcher(
        {target.triple: target}
    ):
        return ()
    names = [argv[0] for argv in choices]
    package = next(
        (package for word, package in _PACKAGES.items() for name in names if name.startswith(word)), ""
    )
    raise HarnessError(
        f"The launcher of {target.triple} is not installed: no {' or '.join(names) or 'launcher'} was found.",
        f"Install {f'the package {package}' if package else 'it'}, "
        f'or set `launcher` under [targets."{target.triple}"] in lanes.toml.',
    )


def _from_project(word: str, project: Path) -> str:
    """A launcher starts in the case's folder, so a path into the project must be absolute."""
    path = os.path.join(project, word)
    return path if os.path.isfile(path) or ("/" in word and os.path.isdir(path)) else word


def _head(output: Output, size: int) -> Output:
    head = Output()
    for piece in output.chunks():
        head.append(piece[: max(0, size - head.size)])
    return head


def _text(words: bytes) -> str:
    return words.decode(errors="replace").strip()[:200]
