"""Writes the project that `inv init` starts with: a small one, or one for the tests that are there."""

import os
import shlex
from pathlib import Path

import tomlkit

from lanes.config.presets import load_preset
from lanes.config.project import FILE_NAME
from lanes.config.schema import Strings, listed
from lanes.core import globs
from lanes.core.documents import convert
from lanes.core.errors import UsageError
from lanes.core.folders import DATA
from lanes.core.terminal_text import say
from lanes.report.text import program_name

_STARTER = DATA / "examples" / "starter"
_SCHEMA = "lanes.schema.json"
_ANY_COMPILER = '[compiler]\nbuild = ["cc", "{source}", "-o", "{output}"]\n'


def write_starter(folder: str, preset: str, schema: str) -> None:
    """Never replaces a file."""
    root = Path(folder)
    if os.path.lexists(root / FILE_NAME):
        raise UsageError(f"{root / FILE_NAME} exists already.", "Name a new folder with --project.")
    settings = _settings_for(root, preset) if preset else (_STARTER / FILE_NAME).read_text(encoding="utf-8")
    # Editors read this directive. The blank line is for those that want it apart from other comments.
    files = {FILE_NAME: f"#:schema ./{_SCHEMA}\n\n{settings}".encode(), _SCHEMA: schema.encode()}
    for source in (_STARTER / "tasks.py", *([] if preset else sorted(_STARTER.glob("corpus/*")))):
        files[str(source.relative_to(_STARTER))] = source.read_bytes()
    for name, content in files.items():
        if os.path.lexists(root / name):
            hint = "; add `from lanes.tasks import ns` to it" if name == "tasks.py" else ""
            say(f"kept your {root / name}{hint}")
        else:
            _write(root / name, content)
    first = "Put your compiler's command under [compiler]. Then" if preset else "Now"
    say(f"{first} run: {program_name()} lane plain --project {shlex.quote(folder)}")


def _settings_for(root: Path, name: str) -> str:
    preset = load_preset(name, root, "--preset")
    usual = listed(
        convert({"files": preset.keys.get("files", "*")}, dict[str, Strings], preset.files[-1])["files"]
    )
    deeper = tuple(f"**/{glob.removeprefix('**/')}" for glob in usual)
    files = next((one for one in (usual, deeper) if globs.expand(root.absolute(), one, folders=True)), None)
    if files is None:
        raise UsageError(
            f"{root} has no tests for the preset '{name}': nothing matches {', '.join(deeper)}.",
            "Run this in the folder of the tests, or name it with --project.",
        )
    suite = {"preset": name, "files": files[0] if len(files) == 1 else list(files)}
    return f"{(preset.starter or _ANY_COMPILER).strip()}\n\n{tomlkit.dumps({'suites': {'tests': suite}})}"


def _write(path: Path, content: bytes) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("xb") as stream:
            stream.write(content)
    except OSError as error:
        raise UsageError(f"Cannot write {path}: {error.strerror}.", "Name another folder.") from None
    say(f"wrote {path}")
