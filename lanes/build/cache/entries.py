"""A built program as the cache holds it."""

import os
import platform

import msgspec
from msgspec.structs import replace

from lanes.build.failures import build_failure, crashed_but_succeeded
from lanes.build.store import Store
from lanes.build.toolchain import BuildSpec, Program, Toolchain
from lanes.core.observation import Ending, Observation, Output

_LARGEST_LOG = 1 << 20


class Entry(msgspec.Struct, frozen=True, omit_defaults=True):
    root: bytes  # the folder of the project that built it
    machine: str
    program: str = ""  # its digest; none for a refusal or a folder
    executable: bool = False
    log: bytes = b""
    command: tuple[bytes, ...] = ()
    status: int = 0  # of a `log_only` build
    files: tuple[tuple[str, str, bool], ...] = ()  # the others: each one's path, digest and executable bit
    unshipped: tuple[str, ...] = ()
    stays: bool = False  # it may use files of its checkout as it runs, so no other can have it
    # What it depends on. Traced: the digests of stored groups, and some more names with their states.
    groups: tuple[str, ...] = ()
    nearby: tuple[tuple[bytes, str], ...] = ()
    # Declared: the files in its depfile, and one state of them all.
    listed: tuple[str, ...] = ()
    state: str = ""

    @property
    def built_in(self) -> str:
        return os.fsdecode(self.root)


def entry_for(program: Program, store: Store) -> Entry | None:
    """Stores its files. None for what may be chance, such as a compiler's crash."""
    failure = program.failure
    if program.interference or len(program.log) > _LARGEST_LOG or (failure and failure.verdict != "refused"):
        return None
    for file in program.all_files:
        store.keep(file)
    return Entry(
        root=os.fsencode(program.toolchain.project.root),
        machine=platform.node(),
        program=program.artifact.digest if program.artifact else "",
        executable=bool(program.artifact and program.artifact.executable),
        log=program.log,
        command=tuple(map(os.fsencode, program.command)),
        status=program.status,
        files=tuple((file.path, file.digest, file.executable) for file in program.files),
        unshipped=program.unshipped,
        stays=program.holds_a_local_path(),
    )


def restore(entry: Entry, store: Store, toolchain: Toolchain, spec: BuildSpec) -> Program | None:
    """None if its files are gone or damaged."""
    root = os.fsencode(toolchain.project.root)
    log, *command = (text.replace(entry.root + b"/", root + b"/") for text in (entry.log, *entry.command))
    program = Program(
        toolchain,
        spec,
        command=tuple(map(os.fsdecode, command)),
        cache="hit",
        log=log,
        built_elsewhere=(entry.root, entry.machine) != (root, platform.node()),
    )
    if spec.log_only:
        return replace(program, status=entry.status)
    if not (entry.program or entry.files):
        seen = Observation(Output(), Output(log), Ending("exit", 1))
        return replace(program, failure=build_failure(toolchain.name, toolchain.tool, seen, "{build}"))
    if crashed_but_succeeded(toolchain.name, toolchain.tool, spec.sources, log):
        return None  # it was stored under another `crash` pattern
    artifact = store.file(entry.program, toolchain.output_name) if entry.program else None
    artifact = artifact and replace(artifact, executable=entry.executable)
    files = tuple(
        replace(file, executable=executable)
        for path, digest, executable in entry.files
        if (file := store.file(digest, path))
    )
    if len(files) < len(entry.files) or (entry.program and not artifact):
        return None
    return replace(program, artifact=artifact, files=files, unshipped=entry.unshipped)
