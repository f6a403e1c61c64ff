"""Shows that a compiler read a case, by how it answers for a file that does not exist."""

import os
import threading
from collections.abc import Callable

from msgspec.structs import replace

from lanes.build.toolchain import BuildSpec, Program, Toolchain

_Answer = tuple[int, str, bytes]


class AbsentSourceProbe:
    """Asks each compiler once for each mode. Any thread may use it."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._answers: dict[tuple[Toolchain, tuple[str, ...], str, bool], _Answer | None] = {}

    def read_the_case(self, program: Program, folder: str, build: Callable[[BuildSpec], Program]) -> bool:
        """`build` builds in `folder`, with the program's compiler."""
        if program.all_files:
            return True
        spec = program.spec
        if not program.toolchain.tool.build:
            return False
        suffix = os.path.splitext(spec.source.origin)[1]
        key = program.toolchain, spec.flags, suffix, spec.log_only
        with self._lock:
            if key not in self._answers:
                path = f"{folder}/absent-source{suffix}"
                source = replace(spec.source, origin=path, path=path)
                absent = build(replace(spec, source=source, sources=(path,), extra=()))
                self._answers[key] = None if absent.all_files else _answer(absent)
        return _answer(program) != self._answers[key]


def _answer(program: Program) -> _Answer:
    """What the compiler did, without the name of the source."""
    source, log = program.spec.source, program.log
    base = os.path.basename(source.origin)
    for name in (source.origin, f"{{build}}/{base}", source.path, base):  # a log calls its folder {build}
        log = log.replace(os.fsencode(name), b"{source}")
    return program.status, program.failure.verdict if program.failure else "", log
