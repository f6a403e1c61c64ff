"""Imports the file of a project's own kind, and the files beside it that it imports.

None of them enters `sys.path` or `sys.modules` by its own name, so that two projects in one process, or two
versions of one file, never meet. No bytecode is written into the project.
"""

import ast
import builtins
import os
import sys
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from types import ModuleType, SimpleNamespace

from lanes.core.files import describe, digest_of


class ProjectCode:
    def __init__(self, path: str) -> None:
        self.path = path
        self._folder = os.path.dirname(path)
        self._modules: dict[str, ModuleType] = {}
        self.files = [path]
        for file in self.files:  # which grows
            self.files += [
                found for found in dict.fromkeys(self._imports_of(file)) if found not in self.files
            ]
        digests = [describe(file, "").digest for file in self.files]
        self.digest = digest_of(digests) if digests[1:] else digests[0]

    def load(self, path: str) -> ModuleType:
        """`path` is one of `files`."""
        if path not in self._modules:
            module = self._modules[path] = ModuleType(f"crosslane_kind_{digest_of([path, self.digest])[:12]}")
            module.__file__ = path
            vars(module)["__builtins__"] = {**vars(builtins), "__import__": self._import}
            sys.modules[module.__name__] = module  # where the annotations of its settings are looked up
            exec(compile(Path(path).read_bytes(), path, "exec"), vars(module))
        return self._modules[path]

    def _imports_of(self, path: str) -> Iterator[str]:
        """Those in functions count too, so that the digest covers all the code that can run."""
        try:
            tree = ast.parse(Path(path).read_bytes(), path)
        except (SyntaxError, ValueError):  # loading it says where
            return
        for node in ast.walk(tree):
            if isinstance(node, ast.Import):
                found = [self._beside(alias.name, 0) for alias in node.names]
            elif isinstance(node, ast.ImportFrom):
                names = [node.module] if node.module else [alias.name for alias in node.names]
                found = [self._beside(name, node.level) for name in names]
            else:
                continue
            yield from filter(None, found)

    def _beside(self, name: str, level: int) -> str | None:
        """A file that is named like a standard module, such as a case `math.py`, does not hide it."""
        is_installed = level == 0 and (name in sys.stdlib_module_names or name == "lanes")
        path = os.path.join(self._folder, f"{name}.py")
        return path if level <= 1 and "." not in name and not is_installed and os.path.isfile(path) else None

    def _import(
        self,
        name: str,
        scope: Mapping[str, object] | None = None,
        local_scope: Mapping[str, object] | None = None,
        fromlist: Sequence[str] | None = (),
        level: int = 0,
    ) -> object:
        if level == 1 and not name:
            return SimpleNamespace(**{one: self._import(one, level=1) for one in fromlist or ()})
        path = self._beside(name, level)
        if path:
            return self.load(path)
        if level:
            raise ImportError(f"there is no {name}.py beside {os.path.basename(self.path)}")
        return builtins.__import__(name, scope, local_scope, fromlist or (), level)
