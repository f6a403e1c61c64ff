"""Probes a compiler or an oracle before any case, and says exactly which one it is."""

import msgspec

from lanes.build.implementation import Implementation
from lanes.config import placeholders
from lanes.discover.case import project_files
from lanes.errors import HarnessError, UsageError
from lanes.files import describe, digest_of, tree_digest
from lanes.observation import SUCCESS, Observation
from lanes.report.model import PackRecord, ToolRecord
from lanes.run.launch import environment, target_values
from lanes.runner.connection import Command
from lanes.ship.cargo import Cargo, Shelf
from lanes.ship.site import Link

_VERSION_SECONDS = 120


def identify(implementation: Implementation, link: Link) -> ToolRecord:
    tool, project = implementation.tool, implementation.project
    files = [
        *project_files(project, tool.inputs, f"{implementation.name}.inputs"),
        *implementation.named_files(tool.build),
        *implementation.uses,
    ]
    executable = describe(implementation.executable, "").digest if tool.build else ""
    engine, answer = _probe_target(implementation, link) if tool.run else ("", None)
    if tool.version and answer is None:
        answer = implementation.ask_version()
    version = ""
    if answer:
        version = (
            (answer.stdout.read(0, 2000) or answer.stderr.read(0, 2000)).decode(errors="replace").strip()
        )
        if answer.ending != SUCCESS:
            said = answer.stderr.read(0, 2000).decode(errors="replace").strip()
            raise HarnessError(
                f"{project.where(f'{implementation.name}.version')} ended with {answer.ending}. {said}",
                f"Check that the {implementation.name} works for {implementation.target.triple}.",
            )
    packs = dict.fromkeys(
        PackRecord(pack.name, pack.version, pack.digest, pack.credit)
        for pack in implementation.build_packs + implementation.run_packs
    )
    record = ToolRecord(
        role=implementation.name,
        command=tool.build or tool.run,
        version=version,
        executable=executable or engine,
        inputs=tree_digest(set(files)),
        packs=tuple(packs),
    )
    packs_used = [pack.digest for pack in packs]
    return msgspec.structs.replace(
        record, digest=digest_of([executable, engine, version, record.inputs, packs_used])
    )


def _probe_target(implementation: Implementation, link: Link) -> tuple[str, Observation | None]:
    """The digest of the program that `run` starts, and its version where that is asked on the target."""
    tool, target = implementation.tool, implementation.target
    values = target_values(link, implementation)
    if not placeholders.names_in(tool.run[:1]) <= values.keys():
        return "", None  # it starts the case itself
    cargo = Cargo(Shelf(implementation.project.root, target, implementation.uses), ())
    with link.folder() as folder:
        cargo.place(link, folder, ())
        directory = f"{folder}/{cargo.home}"
        env = environment(link, folder, implementation) | implementation.variables(values)
        name = placeholders.fill(tool.run[0], values)
        shipped = "/" in name and not name.startswith("/") and name[1:2] != ":"
        found = link.connection.locate(f"{directory}/{name}" if shipped else name, env, digest=True)
        if found is None:
            error = UsageError if link.kind == "local" else HarnessError
            raise error(
                f"The {implementation.name} '{name}' is missing or not executable on {target.triple}.",
                f"Install it there, use an image with it, or list its pack under [{implementation.name}].",
            )
        if not tool.version or (tool.build and tool.version[0] != tool.run[0]):
            return found[1], None
        argv = placeholders.expand(tool.version, values)
        command = Command(
            argv=argv, directory=directory, env=env, timeout=_VERSION_SECONDS, output_limit=1 << 20
        )
        return found[1], link.connection.run(command)
