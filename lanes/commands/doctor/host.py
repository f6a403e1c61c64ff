"""Proves that a host carries every byte and every ending."""

from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

from lanes.build.machine import BuildMachine
from lanes.build.toolchain import BuildSpec, Toolchain
from lanes.config.project import Project, find_project, load_project
from lanes.config.schema import ProjectSettings, Tool
from lanes.core.errors import HarnessError, Status, UsageError
from lanes.core.files import describe
from lanes.core.observation import Ending, Observation
from lanes.core.targets import Target, canonical_arch, load_targets, native_target
from lanes.core.terminal_text import say
from lanes.hosts.base import Host
from lanes.judge.trials import Rules
from lanes.runner.connection import Command, Tree
from lanes.target.hosts import remote_host, target_of_host
from lanes.target.launch import DeployedProgram, environment
from lanes.target.open_host import ReconnectingHost

_SOURCE = Path(__file__).with_name("proof.c")
_BUILD = Tool(build=("{zig}", "cc", "-target", "{target}", "-O2", "-s", "{source}", "-o", "{output}"))


def prove_host(alias: str, folder: str) -> Status:
    project = _project(folder)
    own = target_of_host(project, alias, project.targets.values(), say)
    # Windows on Arm also runs x86_64 programs, and those are what `lane windows` sends it by default.
    is_windows_on_arm = (own.os, canonical_arch(own.arch)) == ("windows", "aarch64")
    failed = False
    for target in [own, project.targets["x86_64-windows-gnu"]] if is_windows_on_arm else [own]:
        for claim, holds in proofs(remote_host(project, alias, target, say), target):
            say(f"{'ok  ' if holds else 'FAIL'}  {claim}")
            failed |= not holds
    return Status.BROKEN if failed else Status.FINE


def _project(folder: str) -> Project:
    """An SSH alias needs none."""
    try:
        root = find_project(folder)
    except UsageError:
        if folder:
            raise
        return Project(Path.cwd(), ProjectSettings(), load_targets())
    return load_project(root)


def proofs(host: Host, target: Target) -> Iterator[tuple[str, bool]]:
    """Each thing tried, and whether it held."""
    with (
        closing(ReconnectingHost(host, target, say)) as connected,
        closing(BuildMachine(native_target(), say)) as build_machine,
        build_machine.scratch() as scratch,
        connected.current.folder() as folder,
    ):
        yield f"{target.triple} on {connected.record}", True
        compiler = Toolchain(
            "compiler", _BUILD, Project(_SOURCE.parent, ProjectSettings(), {}), target, build_machine
        )
        program = compiler.build(BuildSpec(describe(_SOURCE, _SOURCE.name), (str(_SOURCE),)), scratch)
        if program.failure:
            raise HarnessError(f"zig cannot build for {target.triple}.", program.failure.log)
        deployed, open_host = DeployedProgram(program), connected.current
        open_host.connection.place(folder, [deployed.tree, Tree((), ["tmp"])])

        def run(what: str, stdin: bytes = b"", timeout: float = 60) -> Observation:
            argv, env = (f"{folder}/{deployed.path}", what), environment(open_host, folder, None)
            return open_host.connection.run(
                Command(
                    argv=argv, directory=folder, env=env, stdin=stdin, timeout=timeout, output_limit=1 << 20
                )
            )

        windows, every_byte = target.os == "windows", bytes(range(256))
        echo = run("bytes", every_byte)
        yield (
            "all 256 byte values pass through stdin, stdout and stderr",
            (echo.stdout.read() == echo.stderr.read() == every_byte),
        )
        ending = run("exit").ending
        wide = "arrives whole" if windows else "arrives as its low 8 bits, all that this OS keeps"
        yield f"the exit code 300 {wide}: {ending}", ending == Ending("exit", 300 if windows else 44)
        ending = run("crash").ending
        yield f"a crash is seen as one: {ending}", Rules("SIGSEGV", windows=windows).declares(ending)
        ending = run("hang", timeout=1).ending
        yield f"a hang ends at its deadline: {ending}", ending.kind == "timeout"
