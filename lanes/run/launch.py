"""Turns a program into the command that runs it on a host."""

from collections.abc import Mapping, Sequence

import msgspec

from lanes.build.implementation import Implementation, Program
from lanes.discover.case import Case
from lanes.runner.connection import Command, Tree
from lanes.ship.cargo import Cargo
from lanes.ship.site import Link


def environment(link: Link, folder: str, implementation: Implementation | None) -> dict[str, str]:
    """The small fixed environment, with the implementation's packs first on PATH."""
    machine = link.machine
    windows = machine.os == "windows"
    packs = implementation.run_packs if implementation else ()
    path = [f"{link.pack_root(pack)}/{entry}" for pack in packs for entry in pack.path]
    tmp = f"{folder}/tmp"
    if windows:
        path = [entry.replace("/", "\\") for entry in path]
        own = dict.fromkeys(("TEMP", "TMP", "USERPROFILE"), tmp.replace("/", "\\"))
    else:
        own = {"HOME": tmp, "TMPDIR": tmp, "LANG": "C.UTF-8", "TZ": "UTC"}
    path.append(machine.env.get("PATH", ""))
    return machine.env | own | {"PATH": (";" if windows else ":").join(filter(None, path))}


def target_values(link: Link, implementation: Implementation) -> dict[str, str | Sequence[str]]:
    return implementation.values({pack.name: link.pack_root(pack) for pack in implementation.run_packs})


class Shipment:
    """A program, with the tree that puts its artifact at `bin/NAME`."""

    def __init__(self, program: Program, name: str = "program") -> None:
        self.program = program
        self.path = f"bin/{name}{program.implementation.target.suffix}"
        artifact = program.artifact
        self.tree = Tree(
            [msgspec.structs.replace(artifact, path=self.path, executable=True)] if artifact else []
        )


class Launcher(msgspec.Struct, frozen=True):
    """Makes the commands of one case in one folder of a host."""

    link: Link
    folder: str
    case: Case
    cargo: Cargo
    env: Mapping[str, str]  # what the lane, the suite and the case declare
    oracle: Implementation | None

    def command(self, argv: Sequence[str], owner: Implementation | None = None) -> Command:
        """A program that runs by itself sees the oracle's PATH, so that both sides have the same."""
        settings = self.case.suite.settings
        return Command(
            argv=tuple(argv),
            directory=f"{self.folder}/{self.cargo.home}",
            env=environment(self.link, self.folder, owner or self.oracle) | dict(self.env),
            timeout=self.case.directives.timeout or settings.timeout,
            output_limit=int(settings.output_limit_mb * (1 << 20)),
        )

    def program(self, shipment: Shipment) -> Command:
        implementation, recipe = shipment.program.implementation, shipment.program.recipe
        output = f"{self.folder}/{shipment.path}"
        if not implementation.tool.run:
            return self.command([output])
        values = target_values(self.link, implementation) | {
            "source": self.cargo.source(self.link, self.folder, recipe.source),
            "output": output,
            "tmp": f"{self.folder}/tmp",
        }
        command = self.command(
            implementation.command(implementation.tool.run, recipe, values), implementation
        )
        return extended(command, env=implementation.variables(values) | self.case.directives.env)


def extended(command: Command, args: Sequence[str] = (), env: Mapping[str, str] | None = None) -> Command:
    return msgspec.structs.replace(command, argv=(*command.argv, *args), env={**command.env, **(env or {})})
