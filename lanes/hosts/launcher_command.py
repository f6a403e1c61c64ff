"""Puts a program, its arguments and its folders into a launcher's command."""

import os
import re
import shutil
from collections.abc import Mapping, Sequence
from itertools import pairwise
from pathlib import Path

from msgspec.structs import replace

from lanes.config import placeholders
from lanes.core.errors import HarnessError
from lanes.core.targets import LAUNCHER_PLACEHOLDERS
from lanes.runner.connection import Command

# The kernel starts a new qemu for a program's child. That one gets the variables, and none of the options.
_INHERITED_OPTIONS = {"-L": "QEMU_LD_PREFIX", "-cpu": "QEMU_CPU"}
_QEMU_PROGRAM = re.compile(r"qemu-[\w-]+")


def is_qemu_user(name: str) -> bool:
    return name.startswith("qemu-") and not name.startswith("qemu-system")


def is_qemu_user_command(words: Sequence[str]) -> bool:
    return is_qemu_user(_find_qemu(words)[0])


def _find_qemu(words: Sequence[str]) -> tuple[str, int]:
    """Its name, if any, and its position. A wrapper such as `timeout 20` may come before it."""
    for position, name in enumerate(map(os.path.basename, words)):
        if _QEMU_PROGRAM.fullmatch(name) or (position == 0 and name.startswith("qemu-")):
            return name, position
    return "", len(words)


class LauncherCommand:
    """One of the commands of a target's `launcher`. `words` still have the placeholders of a run."""

    def __init__(self, template: Sequence[str], values: Mapping[str, str], project: Path) -> None:
        self._template, self._values = template, values
        self._names = [placeholders.names_in((word,)) & {*LAUNCHER_PLACEHOLDERS} for word in template]
        unfilled = {**values, **{name: f"{{{name}}}" for name in LAUNCHER_PLACEHOLDERS}}
        self.words = tuple(_from_project(placeholders.fill(word, unfilled), project) for word in template)

    def locate(self) -> bool:
        """Whether its program is installed. If so, `words` start with its path from now on."""
        found = shutil.which(self.words[0])
        if found:
            self.words = (os.path.abspath(found), *self.words[1:])
        return bool(found)

    def around(self, command: Command, root: str) -> Command:
        """`root` is the folder that holds the folder of each run."""
        program, *args = command.argv
        if "/" not in program:  # an emulator searches no PATH
            program = shutil.which(program, path=command.env.get("PATH", "")) or program
        argv: list[str] = []
        for position, (word, names) in enumerate(zip(self.words, self._names, strict=True)):
            if not names:
                argv.append(word)
                continue
            line = self._joined(args) if "args" in names else ""
            folders = _folders(command.directory, root) if "folders" in names else [""]
            argv += [self._filled(position, program=program, args=line, folders=one) for one in folders]
        placed = frozenset().union(*self._names)
        argv += [] if "program" in placed else [program]
        argv += [] if "args" in placed else args
        return replace(command, argv=tuple(argv), env=self._variables() | command.env)

    @property
    def _name(self) -> str:
        return os.path.basename(self.words[0])

    def _joined(self, args: Sequence[str]) -> str:
        if lost := [word for word in args if word.split() != [word]]:
            raise HarnessError(
                f"The launcher {self._name} takes the arguments as one line, which cannot hold {lost}.",
                "Give it no argument that is empty or has a space, or skip the case on this target.",
            )
        return " ".join(args)

    def _is_option_list(self, position: int) -> bool:
        qemu, start = _find_qemu(self.words)
        is_for_qemu = qemu.startswith("qemu-system") and position > start
        return is_for_qemu and "=" in self._template[position] and self.words[position - 1] != "-append"

    def _filled(self, position: int, **values: str) -> str:
        if self._is_option_list(position):  # where a comma would begin the next option
            values = {name: value.replace(",", ",,") for name, value in values.items()}
        return placeholders.fill(self._template[position], {**self._values, **values})

    def _variables(self) -> dict[str, str]:
        qemu, start = _find_qemu(self.words)
        options = pairwise(self.words[start:]) if is_qemu_user(qemu) else ()
        return {_INHERITED_OPTIONS[name]: value for name, value in options if name in _INHERITED_OPTIONS}


def _folders(directory: str, root: str) -> list[str]:
    """The names by which a program reaches its own files, since WASI follows no `..` out of a folder."""
    if not directory.startswith(f"{root}/"):  # in a command that is only shown
        return ["."]
    run, *below = Path(directory).relative_to(root).parts
    parents = ["/".join([".."] * steps) for steps in range(1, len(below))]
    return [".", *parents, f"{root}/{run}"]


def _from_project(word: str, project: Path) -> str:
    """A launcher starts in the case's folder, so a path into the project must be absolute."""
    path = os.path.join(project, word)
    return path if os.path.isfile(path) or ("/" in word and os.path.isdir(path)) else word
