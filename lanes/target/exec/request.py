"""What `exec` is asked to run, and the files that go with it."""

import os
from collections.abc import Mapping, Sequence
from fnmatch import fnmatchcase
from itertools import takewhile
from pathlib import Path

import msgspec

from lanes.config.schema import MAX_SECONDS
from lanes.core import globs
from lanes.core.errors import UsageError, suggest
from lanes.core.files import collapse
from lanes.target.exec.status import CannotStartError

_FLAGS = ("--file", "--env", "--timeout")
# These name places on this machine, or are kept up by its shells. The host gives the program its own.
_OF_THIS_MACHINE = (
    *("PATH", "HOME", "TMPDIR", "TMP", "TEMP", "TEMPDIR", "PWD", "OLDPWD", "SHLVL", "_"),
    "__CF_USER_TEXT_ENCODING",
)
# Python sets one of these when it starts in the C locale, as the program behind {exec} may.
_SET_BY_PYTHON = (("LC_CTYPE", "C.UTF-8"), ("LC_CTYPE", "C.utf8"), ("LC_CTYPE", "UTF-8"))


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
    if command and command[0] == "env" and not os.path.isfile(os.path.join(directory, "env")):
        assignments = list(takewhile(lambda word: "=" in word, command[1:]))
        command, variables = command[1 + len(assignments) :], [*variables, *assignments]
    if not command:
        raise UsageError("No program is given.", "End the command with: -- PROGRAM ARGS...")
    program = collapse(os.path.join(directory, command[0]))
    if not os.path.isfile(program):
        raise CannotStartError(
            f"The program '{command[0]}' is not a file on this machine.",
            f"Give an absolute path, or one relative to {directory}. PATH is not searched.",
        )
    for pattern in files:
        if not globs.is_glob(pattern) and not os.path.exists(os.path.join(directory, pattern)):
            raise CannotStartError(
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


def parse_request(
    directory: str, environment: Mapping[str, str], words: Sequence[str], inherited: Mapping[str, str]
) -> Request:
    """For `{exec}`, whose flags end at the program or at `--`.

    `inherited` is the environment that the harness started with. What it has set since is for the test.
    """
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
    variables = [*_set_by_harness(environment, inherited), *given["--env"]]
    return make_request(directory, environment, rest[::-1], given["--file"], variables, timeout)


def _set_by_harness(environment: Mapping[str, str], inherited: Mapping[str, str]) -> list[str]:
    return [
        f"{name}={value}"
        for name, value in environment.items()
        if name and inherited.get(name) != value
        if name not in _OF_THIS_MACHINE and (name, value) not in _SET_BY_PYTHON
    ]


def _variables(words: Sequence[str], environment: Mapping[str, str]) -> dict[str, str]:
    variables = {}
    for word in words:
        name, equals, value = word.partition("=")
        if not name:
            raise UsageError(f"--env is '{word}'.", "Write NAME=VALUE, or NAME to pass on its value here.")
        if equals:
            variables[name] = value
        else:
            variables |= {one: environment[one] for one in environment if fnmatchcase(one, name)}
    return variables


def _seconds(text: str) -> float:
    try:
        if 0 < float(text) <= MAX_SECONDS:
            return float(text)
    except ValueError:
        pass
    raise UsageError(f"--timeout is '{text}'.", f"Give a number of seconds, above 0 and up to {MAX_SECONDS}.")
