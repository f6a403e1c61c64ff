"""Runs a program together with its fixture's services and driver.

Every server binds port 0 and prints the port that it got, so fixtures run side by side and nothing sleeps.
"""

import re
from collections.abc import Callable, Collection, Mapping
from contextlib import ExitStack

from msgspec.structs import replace

from lanes.core.errors import HarnessError
from lanes.core.observation import SUCCESS, Ending, Observation, Output
from lanes.discover.fixture import Companion, Fixture
from lanes.judge.signature import masked
from lanes.runner.connection import Command, Process
from lanes.target.launch import extended
from lanes.target.open_host import OpenHost


def run_fixture(
    open_host: OpenHost,
    fixture: Fixture,
    command: Command,
    start_program: Callable[[Command], Process],
    companions: Mapping[Companion, Command],
    launched: Collection[Companion],
) -> Observation:
    """The `launched` companions are programs of the target. The others are the host's."""
    with ExitStack() as running:

        def kept(process: Process) -> Process:
            running.callback(process.wait)
            running.callback(process.stop)
            return process

        services = {}
        for service in fixture.services:
            # It must outlast the start of the others, and then the program.
            lifetime = command.timeout * (len(fixture.services) + 2)
            start = open_host.start_program if service in launched else open_host.connection.start
            process = kept(start(replace(companions[service], timeout=lifetime)))
            ready = process.expect(service.ready)
            if ready is None:
                line = service.ready.pattern.decode()
                raise _broken(
                    f"The service '{service.name}' never printed its `ready` line, {line}", process.wait()
                )
            services[service] = process
            command = _with_port(command, service.variable, ready)
        program = kept(start_program(command))
        driver = fixture.driver
        run = open_host.run_program if driver in launched else open_host.connection.run
        seen = _drive(run, program, fixture, driver, companions[driver]) if driver else program.wait()
        if seen.ending.kind in ("signal", "exception"):  # a crash stands, and can take a service with it
            return seen
        for service, process in services.items():
            process.stop()
            ended = open_host.interpreted(process.wait()) if service in launched else process.wait()
            if ended.ending.kind != "stopped" and ended.ending != SUCCESS:
                raise _broken(f"The service '{service.name}' failed while the case ran", ended)
        return seen


def _drive(
    run: Callable[[Command], Observation],
    program: Process,
    fixture: Fixture,
    driver: Companion,
    command: Command,
) -> Observation:
    ready = program.expect(driver.ready)
    if ready is None:
        never = Observation(Output(), Output(), Ending("not-started", detail="the program was never ready"))
        return replace(program.wait(), driver=never)
    driven = run(_with_port(command, driver.variable, ready))
    if driven.ending.kind == "not-started":
        raise _broken("The driver did not run", driven)
    if fixture.stop or driven.ending != SUCCESS:
        program.stop()
    seen = program.wait()
    return replace(
        seen,
        stdout=_without_port(seen.stdout, ready),
        stderr=_without_port(seen.stderr, ready),
        driver=driven,
    )


def _with_port(command: Command, variable: str, ready: re.Match[bytes]) -> Command:
    if not ready.lastindex or not ready[1]:
        return command
    port = ready[1].decode(errors="replace")
    return extended(command, [port], {variable: port})


def _without_port(output: Output, ready: re.Match[bytes]) -> Output:
    """The port differs on each run by design. The rest of its line is compared like any other."""
    if not ready.lastindex or not ready[1]:
        return output
    line, (start, end) = ready.string, ready.span(1)
    shown = (line[:start] + b"<port>" + line[end:]).decode(errors="backslashreplace")
    cleaned = Output()
    for piece in masked(output, {line.decode(errors="surrogateescape"): shown}):
        cleaned.append(piece)
    return cleaned


def _broken(problem: str, seen: Observation) -> HarnessError:
    said = seen.stderr.read(0, 2000).decode(errors="replace")
    return HarnessError(f"{problem} ({seen.ending}).", said.strip())
