"""Presets: the keys of a suite for one style of tests, as files in `presets/`."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import msgspec

from lanes.core.documents import convert, read_toml
from lanes.core.errors import UsageError, suggest
from lanes.core.folders import definitions

Keys = dict[str, Any]


class Preset(msgspec.Struct, frozen=True):
    keys: Keys  # of a suite
    starter: str  # what `init` writes before the suite
    files: tuple[Path, ...]


def preset_names(project: Path | None) -> list[str]:
    return sorted(definitions("presets", project))


def load_preset(name: str, project: Path | None, where: str, extending: tuple[str, ...] = ()) -> Preset:
    """A project's file may repeat a shipped one's name and give only what differs."""
    found = (definitions("presets", root).get(name) for root in (None, project))
    files = tuple(dict.fromkeys(filter(None, found)))
    if not files:
        raise UsageError(
            f"{where} names the unknown preset '{name}'.",
            f"{suggest(name, preset_names(project))} A file presets/NAME.toml in the project adds another.",
        )
    if name in extending:
        circle = " -> ".join((*extending, name))
        raise UsageError(f"{where}: presets extend each other in a cycle: {circle}.", "Remove one `preset`.")
    keys: Keys = {}
    for file in files:
        keys = _overridden(keys, read_toml(file))
    starter, parent = (convert(keys.pop(key, ""), str, files[-1], key) for key in ("starter", "preset"))
    if not parent:
        return Preset(keys, starter, files)
    base = load_preset(parent, project, f"{files[-1]}: 'preset'", (*extending, name))
    return Preset(_overridden(base.keys, keys), starter or base.starter, (*base.files, *files))


def with_presets(suites: Mapping[str, Keys], file: Path) -> dict[str, Keys]:
    """The suites of the project's `file`, each with the keys of its preset beneath its own."""
    complete = dict(suites)
    for name, table in suites.items():
        if "preset" in table:
            key = f"suites.{name}.preset"
            preset = load_preset(convert(table["preset"], str, file, key), file.parent, f"{file}: '{key}'")
            complete[name] = _overridden(preset.keys, table)
    return complete


def _overridden(base: Keys, own: Keys) -> Keys:
    """Tables, such as `directives` and `env`, are merged by their keys. Any other value is replaced."""
    return base | {
        key: base[key] | value if isinstance(value, dict) and isinstance(base.get(key), dict) else value
        for key, value in own.items()
    }
