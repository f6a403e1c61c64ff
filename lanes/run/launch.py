"""Turns a program into the command that runs it on a host."""

from collections.abc import Mapping, Sequence

import msgspec
from msgspec.structs import replace

from lanes.build.toolchain import Program, Toolchain
from lanes.discover.case import Case
from lanes.run.case_files import CaseFiles
from lanes.run.host import HostSession
from lanes.runner.connection import Command, Tree


def environment(session: HostSession, folder: str, toolchain: Toolchain | None) -> dict[str, str]:
    """The small fixed environment, with the toolchain's packs first on PATH."""
    machine = session.machine
    windows = machine.os == "windows"
    packs = toolchain.run_packs if toolchain else ()
    path = [f"{session.pack_root(pack)}/{entry}" for pack in packs for entry in pack.path]
    tmp = f"{folder}/tmp"
    if windows:
        path = [entry.replace("/", "\\") for entry in path]
        own = dict.fromkeys(("TEMP", "TMP", "USERPROFILE"), tmp.replace("/", "\\"))
    else:
        own = {"HOME": tmp, "TMPDIR": tmp, "LANG": "C.UTF-8", "TZ": "UTC"}
    path.append(machine.env.get("PATH", ""))
    return machine.env | own | {"PATH": (";" if windows else ":").join(filter(None, path))}


def target_values(session: HostSession, toolchain: Toolchain) -> dict[str, str | Sequence[str]]:
    return toolchain.values({pack.name: session.pack_root(pack) for pack in toolchain.run_packs})


class DeployedProgram:
    """A program, with the tree that puts its artifact at `bin/NAME`."""

    def __init__(self, program: Program, name: str = "program") -> None:
        self.program = program
        self.path = f"bin/{name}{program.toolchain.target.suffix}"
        artifact = program.artifact
        self.tree = Tree([replace(artifact, path=self.path, executable=True)] if artifact else [])


class Launcher(msgspec.Struct, frozen=True):
    """Makes the commands of one case in one folder of a host."""

    session: HostSession
    folder: str
    case: Case
    case_files: CaseFiles
    env: Mapping[str, str]  # what the lane, the suite and the case declare
    oracle: Toolchain | None

    def command(self, argv: Sequence[str], owner: Toolchain | None = None) -> Command:
        """A program that runs by itself sees the oracle's PATH, so that both sides have the same."""
        settings = self.case.suite.settings
        return Command(
            argv=tuple(argv),
            directory=f"{self.folder}/{self.case_files.home}",
            env=environment(self.session, self.folder, owner or self.oracle) | dict(self.env),
            timeout=self.case.directives.timeout or settings.timeout,
            output_limit=int(settings.output_limit_mb * (1 << 20)),
        )

    def program(self, deployed: DeployedProgram) -> Command:
        toolchain, spec = deployed.program.toolchain, deployed.program.spec
        output = f"{self.folder}/{deployed.path}"
        if not toolchain.tool.run:
            return self.command([output])
        values = target_values(self.session, toolchain) | {
            "source": self.case_files.source(self.session, self.folder, spec.source),
            "output": output,
            "tmp": f"{self.folder}/tmp",
        }
        command = self.command(toolchain.command(toolchain.tool.run, spec, values), toolchain)
        return extended(command, env=toolchain.variables(values) | self.case.directives.env)


def extended(command: Command, args: Sequence[str] = (), env: Mapping[str, str] | None = None) -> Command:
    return replace(command, argv=(*command.argv, *args), env={**command.env, **(env or {})})
