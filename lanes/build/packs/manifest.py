"""Reads a pack's manifest and selects its packages for a machine and a target."""

import re
from fnmatch import fnmatchcase
from pathlib import Path, PurePosixPath
from typing import Any

import msgspec
from msgspec.structs import replace

from lanes.core.documents import Table, convert, read_toml
from lanes.core.errors import UsageError, suggest
from lanes.core.folders import definitions
from lanes.core.targets import Target

# Narrow enough that neither client can take a value for a URL, a path, a range or a flag.
_FORMS = {
    "pip": (r"[A-Za-z0-9][\w.-]*", "a package's name"),
    "npm": (r"(@[\w.-]+/)?[A-Za-z0-9][\w.-]*", "a package's name"),
    "version": (r"\d[\w.+!-]*", "one exact version"),
    "platform": (r"\w+", "a wheel's platform tag, such as win_amd64"),
    "sha256": (r"[0-9a-f]{64}", "64 hexadecimal digits"),
}


class Package(Table, frozen=True):
    pip: str = ""
    npm: str = ""
    local: str = ""
    version: str = ""
    platform: str = ""
    sha256: str = ""
    machines: tuple[str, ...] = ()
    targets: tuple[str, ...] = ()
    keep: tuple[str, ...] = ("*",)
    into: str = "."
    path: tuple[str, ...] = ()

    def keeps(self, path: str) -> bool:
        return any(fnmatchcase(path, pattern) for pattern in self.keep)


class Manifest(Package, frozen=True):
    """A package's keys at the top are the defaults of `packages`, or the only package."""

    credit: str = ""
    packages: tuple[Package, ...] = ()


class Selection(msgspec.Struct, frozen=True):
    name: str
    file: Path
    version: str
    credit: str
    packages: tuple[Package, ...]  # all fetched, or a single local one with its absolute path


def select(name: str, machine: Target, target: Target, project: Path | None) -> Selection:
    known = definitions("runtime-packs", project)
    if name not in known:
        remedy = f"{suggest(name, known)} A file runtime-packs/NAME.toml in the project adds another."
        raise UsageError(f"Unknown pack '{name}'.", remedy)
    file = known[name]
    data = read_toml(file)
    manifest = convert(data, Manifest, file)
    defaults = {key: value for key, value in data.items() if key in Package.__struct_fields__}
    packages = [_package(defaults | entry, file) for entry in data.get("packages") or [{}]]
    triples = {"machines": machine.triple, "targets": target.triple}
    chosen = [each for each in packages if all(_fits(getattr(each, key), triples[key]) for key in triples)]
    for key, triple in triples.items():
        offered = sorted({pattern for package in packages for pattern in getattr(package, key)})
        if offered and not any(getattr(package, key) for package in chosen):
            raise UsageError(
                f"Pack '{name}' has no entry for the {key[:-1]} {triple}.",
                f"Its {key} are {', '.join(offered)}. Add an entry in the project's "
                f"runtime-packs/{name}.toml, or leave the pack out of this lane.",
            )
    if any(package.local for package in chosen):
        chosen = [_located(chosen, file, target)]
    return Selection(name, file, manifest.version, manifest.credit, tuple(chosen))


def _fits(patterns: tuple[str, ...], triple: str) -> bool:
    return not patterns or any(fnmatchcase(triple, pattern) for pattern in patterns)


def _package(data: dict[str, Any], file: Path) -> Package:
    package = convert(data, Package, file)
    package = replace(
        package,
        sha256=package.sha256.lower(),
        into=_inside(package.into, "into", file),
        path=tuple(_inside(folder, "path", file) for folder in package.path),
    )
    if sum(map(bool, (package.pip, package.npm, package.local))) != 1:
        raise UsageError(f"{file}: a package needs one source.", "Give just one of 'pip', 'npm' and 'local'.")
    for key, (pattern, form) in _FORMS.items():
        value = getattr(package, key)
        if not value and not package.local and key in ("version", "sha256"):
            raise UsageError(
                f"{file}: '{package.pip or package.npm}' has no '{key}'.", f"Pin it with {form}."
            )
        if value and not (package.local and key == "version") and not re.fullmatch(pattern, value, re.ASCII):
            raise UsageError(f"{file}: '{key}' cannot be {value!r}.", f"Write {form}.")
    return package


def _inside(folder: str, key: str, file: Path) -> str:
    path = PurePosixPath(folder)
    if path.is_absolute() or ".." in path.parts or re.search(r"[\\:\0]", folder):
        raise UsageError(
            f"{file}: '{key}' cannot be {folder!r}.", "Name a folder inside the pack, with forward slashes."
        )
    return str(path)


def _located(chosen: list[Package], file: Path, target: Target) -> Package:
    if len(chosen) > 1:
        raise UsageError(
            f"{file}: a local package is selected together with another for {target.triple}.",
            "Give it a pack of its own, or keep the entries apart with 'machines' or 'targets'.",
        )
    [package] = chosen
    source = (file.parent.parent / package.local.replace("{target}", target.triple)).absolute()
    if not (source.is_dir() or source.is_file()):
        raise UsageError(
            f"{file}: there is no folder or archive {source}.",
            "Build it first, or correct 'local', which is relative to the project.",
        )
    if source.is_dir() and package.into != ".":
        raise UsageError(f"{file}: a local folder is used where it is.", "Remove 'into'.")
    return replace(package, local=str(source))
