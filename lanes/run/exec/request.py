"""What `exec` is asked to run, and the files that go with it."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path

import msgspec

from lanes.config.schema import MAX_SECONDS
from lanes.core import globs
from lanes.core.errors import UsageError, suggest
from lanes.core.files import collapse

_FLAGS = ("--file", "--env", "--timeout")


class Request(msgspec.Struct, frozen=True):
    """Its paths are absolute, and on this machine."""

    directory: str
    program: str
    args: tuple[str, ...]
    files: tuple[str, ...]
    env: dict[str, str]
    timeout: float | None


def make_request(
    directory: str,
    environment: Mapping[str, str],
    command: Sequence[str],
    files: Sequence[str],
    variables: Sequence[str],
    timeout: str,
) -> Request:
    """`directory` and `environment` are the caller's. The rest is as the flags gave it."""
    if not command:
        raise UsageError("No program is given.", "End the command with: -- PROGRAM ARGS...")
    program = collapse(os.path.join(directory, command[0]))
    if not os.path.isfile(program):
        raise UsageError(
            f"The program '{command[0]}' is not a file on this machine.",
            f"Give an absolute path, or one relative to {directory}. PATH is not searched.",
        )
    for pattern in files:
        if not globs.is_glob(pattern) and not os.path.exists(os.path.join(directory, pattern)):
            raise UsageError(
                f"--file names '{pattern}', which is not there.",
                f"Give an absolute path, or one relative to {directory}.",
            )
    return Request(
        directory,
        program,
        tuple(command[1:]),
        tuple(globs.expand(Path(directory), files)),
        _variables(variables, environment),
        _seconds(timeout) if timeout else None,
    )


def parse_request(directory: str, environment: Mapping[str, str], words: Sequence[str]) -> Request:
    """For `{exec}`, whose flags end at the program or at `--`."""
    given: dict[str, list[str]] = {flag: [] for flag in _FLAGS}
    rest = list(reversed(words))
    while rest and rest[-1].startswith("--") and (word := rest.pop()) != "--":
        flag, equals, value = word.partition("=")
        if flag not in given:
            raise UsageError(f"{{exec}} has no flag '{flag}'.", suggest(flag, _FLAGS))
        if not equals and rest and not rest[-1].startswith("--"):
            value = rest.pop()
        if not value:
            raise UsageError(f"{flag} needs a value.", "Write it after the flag.")
        given[flag].append(value)
    timeout = given["--timeout"][-1] if given["--timeout"] else ""
    return make_request(directory, environment, rest[::-1], given["--file"], given["--env"], timeout)


def _variables(words: Sequence[str], environment: Mapping[str, str]) -> dict[str, str]:
    variables = {}
    for word in words:
        name, equals, value = word.partition("=")
        if not name:
            raise UsageError(f"--env is '{word}'.", "Write NAME=VALUE, or NAME to pass on its value here.")
        if equals or name in environment:
            variables[name] = value if equals else environment[name]
    return variables


def _seconds(text: str) -> float:
    try:
        if 0 < float(text) <= MAX_SECONDS:
            return float(text)
    except ValueError:
        pass
    raise UsageError(f"--timeout is '{text}'.", f"Give a number of seconds, above 0 and up to {MAX_SECONDS}.")
