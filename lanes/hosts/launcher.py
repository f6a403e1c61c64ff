"""Runs a target's programs on this machine through a command, such as an emulator."""

import os
import re
import sys
from collections.abc import Mapping
from pathlib import Path

from msgspec.structs import replace

from lanes.core.errors import HarnessError
from lanes.core.files import describe
from lanes.core.folders import DATA
from lanes.core.observation import SUCCESS, Ending, Observation, Output
from lanes.core.patterns import compile_pattern
from lanes.core.targets import Target, canonical_arch, native_target, with_own_launcher
from lanes.hosts.launcher_command import LauncherCommand, is_qemu_user
from lanes.hosts.launcher_reports import TAIL_BYTES, DoneLine, head, reported_fault
from lanes.runner.connection import Command, Process
from lanes.runner.semihosted_probes import SEMIHOSTED

# By the start of a program's name. The first that fits counts.
_DEBIAN_PACKAGES = {
    "qemu-system-arm": "qemu-system-arm",
    "qemu-system-aarch64": "qemu-system-arm",
    "qemu-system-riscv": "qemu-system-misc",
    "qemu-system": "qemu-system",
    "qemu": "qemu-user-static",
    "node": "nodejs",
    "wine": "wine",
    "valgrind": "valgrind",
}
_HOMEBREW_PACKAGES = {"qemu-system": "qemu", "node": "node"}
SEMIHOSTED_ABORT = 128 + 6  # the status that picolibc's `abort` exits with
_QEMU_FATAL = re.compile(rb"^qemu: fatal: ([^:\n]*)", re.MULTILINE)
_QEMU_KILLED = re.compile(rb"qemu-system-\S+: terminating on signal \d+")
_QEMU_REFUSAL = re.compile(rb"^qemu-system-\S+: (?!warning: |info: )(.*)", re.MULTILINE)
_QEMU_BAD_IMAGE = re.compile(
    rb"(?i)could not load (?:kernel|elf)|couldn't load elf|ROM regions are overlapping"
)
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
    """`argv` is empty for a target that this machine runs natively. `values` fill its placeholders.

    In `argv`, those that differ from one run to the next are not filled.
    """

    def __init__(self, target: Target, project: Path, values: Mapping[str, str]) -> None:
        self._target = target
        values = {**target.placeholders, **values, "python": sys.executable, "shipped": str(DATA / "targets")}
        choices = [LauncherCommand(words, values, project) for words in target.launchers]
        self._command = _choose(target, choices)
        self.argv = self._command.words if self._command else ()
        self.files = [describe(word, "") for word in self.argv if word[:1] == "/" and os.path.isfile(word)]
        self._chatter, self._crash, done = (
            compile_pattern(text.encode(), f"the launcher of {target.triple}") if text else None
            for text in (target.launcher_chatter, target.launcher_crash, target.launcher_done)
        )
        self._done = DoneLine(done, self._crash, self._chatter) if done and self.argv else None

    @property
    def name(self) -> str:
        return os.path.basename(self.argv[0]) if self.argv else ""

    @property
    def runs_only_elf(self) -> bool:
        return is_qemu_user(self.name)

    @property
    def must_be_watched(self) -> bool:
        """Whether it goes on after the program has ended."""
        return self._done is not None

    def command(self, command: Command, root: str) -> Command:
        """`root` is the folder that holds the folder of each run."""
        return self._command.around(command, root) if self._command else command

    def watch(self, process: Process) -> None:
        """Has the process stopped once its program has ended, if it would not end by itself."""
        if self._done:
            self._done.watch(process)

    def interpret(self, seen: Observation) -> Observation:
        """The guest's own ending and output."""
        if not self.argv:
            return seen
        if seen.ending.kind == "not-started":
            raise HarnessError(
                f"The launcher {self.argv[0]} {seen.ending}.", "Check the target's `launcher`."
            )
        seen = (
            (self._done.interpret(seen) or self._cut_short(seen)) if self._done else self._as_it_ended(seen)
        )
        if self._chatter and seen.stderr.size:
            lines = seen.stderr.read().splitlines(keepends=True)
            own = (line for line in lines if not self._chatter.search(line.rstrip(b"\r\n")))
            seen = replace(seen, stderr=Output(b"".join(own)))
        return seen

    def _cut_short(self, seen: Observation) -> Observation:
        """For a run with no `launcher_done` line. No case can declare the ending that it gets."""
        seen = self._as_it_ended(seen)
        if seen.ending.kind not in ("exit", "signal"):
            return seen
        early_end = f"an early end of its launcher ({seen.ending}), before `launcher_done`"
        return replace(seen, ending=Ending("signal", detail=early_end))

    def _as_it_ended(self, seen: Observation) -> Observation:
        if seen.ending.kind == "exit" and (fault := reported_fault(self._crash, seen, seen.ending.code)):
            return replace(seen, ending=fault)
        # A suite may send stderr into stdout.
        name = "stderr" if seen.stderr.size else "stdout"
        output: Output = getattr(seen, name)
        start = max(0, output.size - TAIL_BYTES)
        ending, kept = self._ending(seen.ending, output.read(start))
        if start + kept < output.size:
            seen = replace(seen, **{name: head(output, start + kept)})
        return replace(seen, ending=ending)

    def _ending(self, ending: Ending, tail: bytes) -> tuple[Ending, int]:
        """Also how much of `tail`, the end of the output, is the guest's."""
        if ending.kind == "signal" and (words := _QEMU_SIGNAL.search(tail)):
            return ending, words.start()
        if ending.kind in ("exit", "signal") and (own := _qemu_system_ending(ending, tail)):
            return own
        if ending.kind != "exit" or ending == SUCCESS:
            return ending, len(tail)
        if self._target.triple in SEMIHOSTED and ending.code == SEMIHOSTED_ABORT:
            return Ending("signal", detail="SIGABRT"), len(tail)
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


def hides_status(target: Target, ending: Ending, expected: Ending) -> bool:
    """Whether a program that has that `ending` may have exited just as `expected`."""
    is_abort = ending == Ending("signal", detail="SIGABRT")
    return target.triple in SEMIHOSTED and is_abort and expected == Ending("exit", SEMIHOSTED_ABORT)


def _qemu_system_ending(ending: Ending, tail: bytes) -> tuple[Ending, int] | None:
    """For a run that qemu-system ended itself. Its status could be taken for the program's."""
    if ending != SUCCESS and (fatal := _QEMU_FATAL.search(tail)):
        return Ending("exception", 1, _text(fatal[1])), fatal.start()
    if killed := _QEMU_KILLED.search(tail):  # it then exits 0
        raise HarnessError(f"The emulator was ended from outside: {_text(killed[0])}.", "Run the case again.")
    refusal = _QEMU_REFUSAL.search(tail) if ending == Ending("exit", 1) else None
    if not refusal:
        return None
    if _QEMU_BAD_IMAGE.search(tail):
        return Ending("not-started", detail=_text(refusal[1])), refusal.start()
    raise HarnessError(f"The emulator failed: {_text(refusal[0])}.", "Check the target's `launcher`.")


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


def _choose(target: Target, choices: list[LauncherCommand]) -> LauncherCommand | None:
    native = native_target()
    is_own = bool(with_own_launcher({target.triple: target}))
    if target.has_processor_of(native) and not is_own:
        return None
    for choice in choices:
        if choice.locate():
            return choice
    if (target.os, target.arch, native.arch) == (native.os, "x86", "x86_64") and not is_own:
        return None
    raise _not_installed(target, [choice.words[0] for choice in choices], on_mac=native.os == "macos")


def _not_installed(target: Target, names: list[str], *, on_mac: bool) -> HarnessError:
    if on_mac and names and all(is_qemu_user(os.path.basename(name)) for name in names):
        return HarnessError(
            f"A Mac cannot run the programs of {target.triple} outside Docker.",
            f"Use `lane linux --target {target.triple}`.",
        )
    packages = _HOMEBREW_PACKAGES if on_mac else _DEBIAN_PACKAGES
    package = next(
        (package for word, package in packages.items() for name in names if name.startswith(word)), ""
    )
    return HarnessError(
        f"The launcher of {target.triple} is not installed: no {' or '.join(names) or 'launcher'} was found.",
        f"Install {f'the package {package}' if package else 'it'}, "
        f'or set `launcher` under [targets."{target.triple}"] in lanes.toml.',
    )


def _text(words: bytes) -> str:
    return words.decode(errors="replace").strip()[:200]
