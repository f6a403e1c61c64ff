"""A generator that is a command, run on this machine."""

import os
import sys
import threading
from pathlib import Path
from typing import Annotated

import msgspec

from lanes.build.machine import BuildMachine
from lanes.build.packs import load_pack
from lanes.config import placeholders
from lanes.config.schema import Environment, Seconds, Word
from lanes.core.documents import convert
from lanes.core.errors import HarnessError, UsageError
from lanes.core.files import File
from lanes.core.observation import SUCCESS
from lanes.core.targets import native_target
from lanes.core.terminal_text import say
from lanes.core.zig import zig_path
from lanes.discover.case import BaseSuite, Case
from lanes.discover.directives import ineffective_directives, read_directives
from lanes.discover.generator import Generator, Seeds
from lanes.discover.staging import restage

_MAX_PROGRAM_BYTES = 64 << 20


class CommandSettings(Seeds, frozen=True, kw_only=True):
    command: Annotated[tuple[Word, ...], msgspec.Meta(min_length=1)]
    name: Word
    packs: tuple[str, ...] = ()
    env: Environment = {}
    timeout: Seconds = 60


class CommandGenerator(Generator):
    settings: CommandSettings

    def __init__(self, suite: BaseSuite) -> None:
        self._suite = suite
        self._key = key = f"suites.{suite.name}.generator"
        self.settings = convert(suite.settings.generator, CommandSettings, suite.project.file, key)
        self._named = placeholders.names_in((*self.settings.command, *self.settings.env.values()))
        self._check()
        self._lock = threading.Lock()
        self._build_machine: BuildMachine | None = None
        self._values = {"python": sys.executable, "zig": str(zig_path())}
        self._path: list[str] = []

    def _where(self, key: str) -> str:
        return self._suite.project.where(f"{self._key}.{key}")

    def _check(self) -> None:
        settings, suite = self.settings, self._suite
        valid = {"seed", "output", "tmp", "python", "zig", *(f"pack:{name}" for name in settings.packs)}
        placeholders.check(settings.command, valid, self._where("command"))
        placeholders.check(settings.env.values(), valid, self._where("env"))
        placeholders.check([settings.name], ["seed"], self._where("name"))
        if "seed" not in self._named:
            raise UsageError(f"{self._where('command')} has no {{seed}}.", "Pass it to the generator.")
        if not placeholders.names_in((settings.name,)) or {"", ".", ".."} & set(settings.name.split("/")):
            raise UsageError(
                f"{self._where('name')} is '{settings.name}'.",
                'Give a path inside the project that holds the seed, such as "generated/{seed}.txt".',
            )
        if suite.settings.files:
            where = suite.project.where(f"suites.{suite.name}")
            raise UsageError(f"{where} has both `files` and a generator.", "Make two suites of it.")

    def ids(self, seed: int) -> list[str]:
        return [placeholders.fill(self.settings.name, {"seed": str(seed)})]

    def case(self, case_id: str, seed: int, *, private: bool = False) -> Case:
        program = self._program(case_id, seed)
        own = self._suite.project.settings.directives
        directives = read_directives(program if self._suite.reads_directives else b"", own, case_id)
        warnings = ineffective_directives(program, own, case_id)
        unwritten = Case(case_id, self._suite, File(case_id, "", "", 0), directives, warnings=warnings)
        return restage(unwritten, {case_id: program}, private=private)

    def _program(self, case_id: str, seed: int) -> bytes:
        build_machine, settings = self._open(), self.settings
        with build_machine.scratch() as folder:
            os.makedirs(f"{folder}/tmp")
            output = Path(folder, f"program{Path(case_id).suffix}")
            values = self._values | {"seed": str(seed), "output": str(output), "tmp": f"{folder}/tmp"}
            argv = placeholders.expand(settings.command, values)
            env = build_machine.environment(self._path)
            env |= {name: placeholders.fill(value, values) for name, value in settings.env.items()}
            seen = build_machine.run(argv, self._suite.project.root, env, settings.timeout)
            if seen.ending.kind == "not-started":
                raise UsageError(
                    f"{self._where('command')} starts with '{argv[0]}', which {seen.ending}.",
                    "Install it, or correct the command. It is an argument list, not shell text.",
                )
            program = _read(output) if "output" in self._named else seen.stdout.read()
        if seen.ending != SUCCESS:
            fault = f"ended with {seen.ending}"
        elif not program.strip():
            fault = f"wrote no program to {'{output}' if 'output' in self._named else 'stdout'}"
        elif len(program) > _MAX_PROGRAM_BYTES:
            fault = f"wrote more than the limit of {_MAX_PROGRAM_BYTES >> 20} MB"
        else:
            return program
        said = seen.stderr.read(max(0, seen.stderr.size - 1000)).decode(errors="replace").strip()
        raise HarnessError(
            f"For seed {seed}, the generator of the suite '{self._suite.name}' {fault}.",
            said or "Run its command by hand with that seed.",
        )

    def _open(self) -> BuildMachine:
        """On first use, so that a run that selects none of its cases fetches no pack."""
        project = self._suite.project
        with self._lock:
            if self._build_machine is None:
                machine = native_target(project.targets)
                for name in self.settings.packs:
                    pack = load_pack(name, machine=machine, target=machine, project=project.root, notify=say)
                    self._values[f"pack:{name}"] = str(pack.root)
                    self._path += [str(pack.root / folder) for folder in pack.path]
                self._build_machine = BuildMachine(machine, say)
            return self._build_machine

    def close(self) -> None:
        if self._build_machine:
            self._build_machine.close()


def _read(output: Path) -> bytes:
    if not output.is_file():
        return b""
    with output.open("rb") as stream:
        return stream.read(min(output.stat().st_size, _MAX_PROGRAM_BYTES) + 1)
