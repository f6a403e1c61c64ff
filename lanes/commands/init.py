"""Writes the small project that `inv init` starts with."""

import os
import shlex
import shutil
from pathlib import Path

from lanes.config.project import FILE_NAME
from lanes.core.errors import UsageError
from lanes.core.folders import DATA
from lanes.core.terminal_text import say
from lanes.report.text import program_name

_STARTER = DATA / "examples" / "starter"


def write_starter(folder: str) -> None:
    """Never replaces a file."""
    root = Path(folder)
    if os.path.lexists(root / FILE_NAME):
        raise UsageError(f"{root / FILE_NAME} exists already.", "Name a new folder with --project.")
    for pattern in (FILE_NAME, "tasks.py", "corpus/*"):
        for source in sorted(_STARTER.glob(pattern)):
            path = root / source.relative_to(_STARTER)
            if os.path.lexists(path):
                hint = "; add `from lanes.tasks import ns` to it" if pattern == "tasks.py" else ""
                say(f"kept your {path}{hint}")
                continue
            try:
                path.parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(source, path)
            except OSError as error:
                raise UsageError(f"Cannot write {path}: {error.strerror}.", "Name another folder.") from None
            say(f"wrote {path}")
    say(f"Now run: {program_name()} lane plain --project {shlex.quote(folder)}")
