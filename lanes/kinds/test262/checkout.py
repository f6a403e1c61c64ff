"""A checkout of Test262: its tests, its harness, what a test imports, and which snapshot it is."""

import os
import re
from functools import cached_property
from pathlib import Path

from lanes.config.paths import relative_path
from lanes.config.project import Project
from lanes.core.disk import read_file
from lanes.core.errors import UsageError, suggest
from lanes.core.files import File, describe, tree_digest
from lanes.core.git import git
from lanes.core.saved_text import decode

_SPECIFIER = re.compile(rb"""["'`]\./([\w./-]+)["'`]""")


class Checkout:
    def __init__(self, project: Project, folder: str, key: str) -> None:
        self._project = project
        self.root = os.path.normpath(project.root / os.path.expanduser(folder))
        if not all(os.path.isdir(f"{self.root}/{name}") for name in ("test", "harness")):
            raise UsageError(
                f"{project.where(key)} names '{folder}', which has no folders test/ and harness/.",
                "Clone Test262 there, or make it a link to your checkout.",
            )
        # A case's id is this, and then its name: its path from test/.
        self.prefix = relative_path(project, f"{self.root}/test") + "/"
        self._shared: dict[str, File] = {}

    @cached_property
    def tests(self) -> list[str]:
        top, names = f"{self.root}/test/", []

        def fail(error: OSError) -> None:
            raise UsageError(f"Cannot read {error.filename}: {error.strerror}.", "Fix the checkout.")

        for folder, _, files in os.walk(top, onerror=fail):
            names += [
                os.path.join(folder, name)[len(top) :]
                for name in files
                if name[-3:].lower() == ".js" and "_FIXTURE" not in name and name[0] != "."
            ]
        return sorted(names)

    def file(self, path: str) -> File:
        """Described once, however many tests share it."""
        if path not in self._shared:
            self._shared[path] = describe(path, relative_path(self._project, path))
        return self._shared[path]

    @cached_property
    def harness(self) -> dict[str, File]:
        folder = Path(self.root, "harness")
        return {str(path.relative_to(folder)): self.file(str(path)) for path in sorted(folder.rglob("*.js"))}

    def include(self, name: str, test: str) -> File:
        if name not in self.harness:
            raise UsageError(f"{test} needs harness/{name}, which is not there.", suggest(name, self.harness))
        return self.harness[name]

    def imports(self, path: str, content: bytes) -> tuple[File, ...]:
        """The files that a test names as `./NAME`, and those that they name."""
        found: dict[str, None] = {path: None}
        waiting = [(path, content)]
        while waiting:
            importer, text = waiting.pop()
            for specifier in set(_SPECIFIER.findall(text)) if b"./" in text else ():
                named = Path(os.path.normpath(f"{os.path.dirname(importer)}/{specifier.decode()}"))
                # A test may put a name together as it runs.
                for other in [named] if named.is_file() else named.parent.glob(f"{named.name}*_FIXTURE*"):
                    if str(other) not in found:
                        found[str(other)] = None
                        waiting.append((str(other), read_file(other)))
        return tuple(self.file(other) for other in sorted(found) if other != path)

    @cached_property
    def features(self) -> set[str]:
        """The names in features.txt, where there is one."""
        path = Path(self.root, "features.txt")
        text = decode(path.read_bytes(), errors="replace") if path.is_file() else ""
        return set(re.findall(r"^[^\s#]+", text, re.MULTILINE))

    @cached_property
    def commit(self) -> str:
        """Names the snapshot. A copy without Git's files is named by its content."""
        if not os.path.exists(f"{self.root}/.git"):
            paths = (path for name in ("test", "harness") for path in Path(self.root, name).rglob("[!.]*"))
            files = (describe(path, str(path)[len(self.root) + 1 :]) for path in paths if path.is_file())
            return f"sha256:{tree_digest(files)}"
        if changed := git(
            self.root, "status", "--porcelain", "--untracked-files=no", "--", "test", "harness"
        ):
            raise UsageError(
                f"{self.root} differs from its commit, in {changed.splitlines()[0].split(maxsplit=1)[1]}.",
                "Commit the change there, or undo it.",
            )
        return git(self.root, "rev-parse", "HEAD")
