"""Names paths so that they mean the same in every checkout, and on every machine."""

import os
import sys
from functools import cached_property
from pathlib import Path

from lanes.core.folders import home
from lanes.core.zig import zig_path


def is_within(path: str, folder: str) -> bool:
    return f"{path}/".startswith(f"{folder.rstrip('/')}/")


class Places:
    """A *name* starts with `./` for the project's folder, with a word such as `{zig}`, or with `/`."""

    def __init__(self, root: Path) -> None:
        self.root = str(root)
        self.ancestors = [self.root, *map(str, root.parents)]
        # Each checkout and machine has its own copy of these.
        self.folders = {"{zig}": str(zig_path().parent), "{home}": str(home())}
        if sys.prefix != sys.base_prefix:
            self.folders["{python}"] = sys.prefix
        self.folders = {word: path for word, path in self.folders.items() if not is_within(self.root, path)}

    @cached_property
    def work_tree(self) -> str:
        """The top of the project's git work tree, or else the project's folder."""
        return next((one for one in self.ancestors[:-1] if os.path.lexists(f"{one}/.git")), self.root)

    def masked(self, text: str) -> str:
        """For a key: the text with a word in place of each of these folders."""
        for word, folder in (*self.folders.items(), ("{project}", self.root), ("{tree}", self.work_tree)):
            text = text.replace(folder, word)
        return text

    def name_of(self, path: str) -> str:
        """A traced path has `/./` after the folder that it was given from."""
        plain = os.path.normpath(path)
        for word, folder in self.folders.items():
            if is_within(plain, folder):
                return word + plain[len(folder) :]
        given = path.removeprefix(f"{self.root}/./")
        climbs_to_the_top = given.startswith("../" * (len(self.ancestors) - 1))
        if given == path:
            return path
        return plain if climbs_to_the_top else f"./{given}"

    def path_of(self, name: str) -> str:
        if name[0] == ".":
            return self.root + name[1:]
        word, brace, rest = name.partition("}")
        return self.folders.get(word + brace, "/no such folder") + rest if name[0] == "{" else name

    def in_work_tree(self, name: str) -> str:
        """The name from the project's folder, if the file is in its work tree. Otherwise, the same name."""
        if name[0] != "/" or not is_within(os.path.normpath(name), self.work_tree):
            return name
        shared = next(one for one in self.ancestors if is_within(name, one))
        return "./" + "../" * self.ancestors.index(shared) + name[len(shared.rstrip("/")) + 1 :]

    def counterparts(self, path: str, other_root: str, *, was_absent: bool) -> list[str]:
        """Where a build here may look, if one in another checkout looked at that absolute path.

        Nothing tells whether the path was fixed or came from the checkout's own, so it can be both.
        """
        others = [other_root, *map(str, Path(other_root).parents)]
        height = next(height for height, folder in enumerate(others) if is_within(path, folder))
        if others[height] == "/":  # a search up through the project's parents may have more to pass here
            return [path, *(folder + path for folder in self.ancestors[height:-1] if was_absent)]
        rest = path[len(others[height]) :]
        base = self.ancestors[min(height, len(self.ancestors) - 1)].rstrip("/")
        has_twin = os.path.lexists(f"{base}/{rest[1:].partition('/')[0]}")
        if not (was_absent or has_twin or is_within(base, self.work_tree)):
            return [path]
        return [base + rest or "/", *([path] if os.path.exists(other_root) else [])]
