"""Leads absolute paths into a repository to its clone, in commands and in variables."""

import os
import re
from collections.abc import Mapping, Sequence


class MovedPaths:
    def __init__(self, repository: str, clone: str) -> None:
        self._repository, self._clone = repository, clone
        parent, name = os.path.split(repository)
        siblings = os.listdir(parent) if os.access(parent, os.R_OK) else []
        # In `/src/cc old/lib`, the space may be part of a sibling's name.
        longer = [
            re.escape(one.removeprefix(name)) for one in siblings if one.startswith(name) and one != name
        ]
        ends = "|".join([r"[\w.-]", *(rf"{rest}(?![\w.-])" for rest in longer)])
        self._pattern = re.compile(rf"((?<![\w./-])(?:-\w+|//)?){re.escape(repository)}(?!{ends})")

    def in_text(self, text: str) -> str:
        return self._pattern.sub(lambda match: match[1] + self._clone, text)

    def in_template(self, word: str) -> str:
        """For a word of lanes.toml, in which braces stand for placeholders."""
        escaped = self._clone.replace("{", "{{").replace("}", "}}")
        return self._pattern.sub(lambda match: match[1] + escaped, word)

    def in_variables(self, variables: Mapping[str, str], kept: Sequence[str]) -> dict[str, str]:
        """A search path keeps each old folder after the new one, for tools that are not committed.

        The folders in `kept` stay where they are.
        """
        moved = {}
        for name, value in variables.items():
            if name.endswith("PATH"):
                folders = (
                    one
                    for folder in value.split(":")
                    for one in dict.fromkeys((self.in_text(folder), folder))
                )
                moved[name] = ":".join(folders)
            elif name == "HOME" or os.path.realpath(value) in kept:
                moved[name] = value
            else:
                moved[name] = self.in_text(value)
        return moved
