"""Puts a program, its arguments and its folders into a launcher's command."""

import os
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


def is_qemu_user(name: str) -> bool:
    return name.startswith("qemu-") and not name.startswith("qemu-system")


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
        for word, template, names in zip(self.words, self._template, self._names, strict=True):
            if not names:
                argv.append(word)
                continue
            line = self._joined(args) if "args" in names else ""
            folders = _folders(command.directory, root) if "folders" in names else [""]
            argv += [self._filled(template, program=program, args=line, folders=one) for one in folders]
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

    def _filled(self, template: str, **values: str) -> str:
        is_option_list = self._name.startswith("qemu-system") and "=" in template
        if is_option_list:  # where a comma would begin the next option
            values = {name: value.replace(",", ",,") for name, value in values.items()}
        return placeholders.fill(template, {**self._values, **values})

    def _variables(self) -> dict[str, str]:
        options = pairwise(self.words) if is_qemu_user(self._name) else ()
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
