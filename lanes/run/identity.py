"""Probes a compiler or an oracle before any case, and says exactly which one it is."""

import os

from lanes.build.implementation import Implementation
from lanes.config import placeholders
from lanes.errors import HarnessError, UsageError
from lanes.files import File, digest_of, tree_digest
from lanes.observation import SUCCESS, Observation
from lanes.report.model import PackRecord, ToolRecord
from lanes.run.launch import environment, target_values
from lanes.runner.connection import Command
from lanes.ship.cargo import Cargo, Shelf
from lanes.ship.site import Link

_VERSION_SECONDS = 120


class Identity:
    """`link` is needed only by an implementation that has a `run` command."""

    def __init__(self, implementation: Implementation, link: Link | None) -> None:
        self._implementation = implementation
        tool = implementation.tool
        self.executables: list[File] = []
        digests = [self._describe(implementation.executable)] if tool.build else []
        answer = None
        if tool.run and link:
            found, answer = self._probe_target(link)
            digests += found
        if tool.version and answer is None and (tool.build or link):
            answer = implementation.ask_version()
        version = self._version(answer) if answer else ""
        every_pack = implementation.build_packs + implementation.run_packs
        packs = tuple(
            dict.fromkeys(PackRecord(one.name, one.version, one.digest, one.credit) for one in every_pack)
        )
        inputs = tree_digest(implementation.inputs)
        self.record = ToolRecord(
            role=implementation.name,
            command=tool.build or tool.run,
            version=version,
            pin=tool.pin,
            executable=next(iter(digests), ""),
            inputs=inputs,
            packs=packs,
            digest=digest_of([digests, version, inputs, [pack.digest for pack in packs]]),
        )

    def _describe(self, path: str) -> str:
        self.executables.append(self._implementation.workshop.describe(path, ""))
        return self.executables[-1].digest

    def _version(self, answer: Observation) -> str:
        implementation = self._implementation
        said, complaint = (
            output.read(0, 2000).decode(errors="replace").strip() for output in (answer.stdout, answer.stderr)
        )
        if answer.ending != SUCCESS:
            where = implementation.project.where(f"{implementation.name}.version")
            raise HarnessError(
                f"{where} ended with {answer.ending}. {complaint}".strip(),
                f"Check that the {implementation.name} works for {implementation.target.triple}.",
            )
        return said or complaint

    def _probe_target(self, link: Link) -> tuple[list[str], Observation | None]:
        """The digest of the program that `run` starts, and its version where that is asked on the target."""
        implementation = self._implementation
        tool, values = implementation.tool, target_values(link, implementation)
        if not placeholders.names_in(tool.run[:1]) <= values.keys():
            return [], None  # it starts the case itself
        cargo = Cargo(Shelf(implementation.project.root, implementation.target, (), implementation.uses), ())
        with link.folder() as folder:
            cargo.place(link, folder, ())
            link.connection.changes(folder)  # waits until the files are there
            directory = f"{folder}/{cargo.home}"
            env = environment(link, folder, implementation) | implementation.variables(values)
            digests = self._locate(link, placeholders.fill(tool.run[0], values), directory, env)
            if not tool.version or (tool.build and tool.version[0] != tool.run[0]):
                return digests, None
            argv = placeholders.expand(tool.version, values)
            command = Command(
                argv=argv, directory=directory, env=env, timeout=_VERSION_SECONDS, output_limit=1 << 20
            )
            return digests, link.connection.run(command)

    def _locate(self, link: Link, name: str, directory: str, env: dict[str, str]) -> list[str]:
        implementation = self._implementation
        shipped = "/" in name and not os.path.isabs(name) and name[1:2] != ":"
        found = link.connection.locate(f"{directory}/{name}" if shipped else name, env)
        if found is None:
            raise (UsageError if link.kind == "local" else HarnessError)(
                f"The [{implementation.name}] program '{name}' is missing or not executable "
                f"on the host for {implementation.target.triple}.",
                f"Install it there, use an image with it, or list its pack under [{implementation.name}].",
            )
        path = found[0].replace("\\", "/")
        if shipped or any(path.startswith(f"{link.pack_root(pack)}/") for pack in implementation.run_packs):
            return []  # its `inputs` or its pack cover it
        if link.kind == "local":
            return [self._describe(path)]
        return list((link.connection.locate(path, env, digest=True) or ())[1:])
