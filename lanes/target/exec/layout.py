"""Where the paths of this machine are in a run's folder on the host, and back."""

import os
from collections.abc import Callable, Iterable


class Layout:
    """`work` in that folder stands for `root`. `escaped` spells a path as the host allows."""

    def __init__(self, folders: Iterable[str], escaped: Callable[[str], str]) -> None:
        self.root = os.path.commonpath(list(folders))
        self._escaped = escaped
        self._unescaped: dict[str, str] = {"work": self.root}

    def on_host(self, path: str) -> str:
        """From the run's folder."""
        plain = os.path.normpath(f"work/{path[len(self.root) :]}")
        inner = escaped = self._escaped(plain)
        while inner != plain:
            self._unescaped[inner] = path
            inner, plain, path = map(os.path.dirname, (inner, plain, path))
        return escaped

    def here(self, inner: str) -> str | None:
        """None outside `work`. The host chose the name, so also for one that could lead elsewhere."""
        names = inner.split("/")
        if any(name in ("", ".", "..") for name in names):
            return None
        for count in range(len(names), 0, -1):
            if known := self._unescaped.get("/".join(names[:count])):
                return os.path.join(known, *names[count:])
        return None
