"""Reads the TOML files that users type into typed records, with errors that name the file and the key."""

import io
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TypeVar

import msgspec
import tomli
from msgspec import inspect

from lanes.core.disk import open_file
from lanes.core.errors import UsageError, suggest

MAX_BYTES = 16 << 20
T = TypeVar("T")


class Table(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """The base of every record that users write as a TOML table."""


def read_text(path: Path) -> str:
    try:
        if path.stat().st_size > MAX_BYTES:
            raise UsageError(f"{path}: larger than the limit of {MAX_BYTES >> 20} MB.", "Split or trim it.")
        with io.TextIOWrapper(open_file(path), encoding="utf-8-sig") as stream:
            return stream.read()
    except OSError as error:
        raise UsageError(f"{path}: {error.strerror}.", "Check the path and its permissions.") from None
    except UnicodeDecodeError as error:
        raise UsageError(f"{path}: not UTF-8 (at byte {error.start}).", "Save it as UTF-8.") from None


def read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomli.loads(read_text(path))
    except tomli.TOMLDecodeError as error:
        remedy = f"Fix the syntax error on line {error.lineno}."
        raise UsageError(f"{path}: not valid TOML: {error}.", remedy) from None
    except RecursionError as error:
        raise UsageError(f"{path}: not valid TOML: {error}.", "Nest its values less deeply.") from None


def load_toml(path: Path, record: type[T]) -> T:
    return convert(read_toml(path), record, path)


def convert(data: object, record: type[T], path: Path, key: str = "") -> T:
    """Checks `data`, which stands under `key` in the file `path`, against the type `record`."""
    try:
        return msgspec.convert(data, record)
    except msgspec.ValidationError as error:
        for problem, remedy in _faults(data, inspect.type_info(record), key):
            raise UsageError(f"{path}: {problem}.", remedy) from None
        message = re.sub(r"`\$\.?", f"`{key}." if key else "`", str(error))
        raise UsageError(f"{path}: {message}.", "Correct that value.") from None


def _faults(data: object, shape: inspect.Type, key: str) -> Iterator[tuple[str, str]]:
    """Unknown keys and ill-typed values by their full names, which msgspec's own errors lack."""
    prefix = f"{key}." if key else ""
    if isinstance(shape, inspect.UnionType):
        for member in shape.types:
            yield from _faults(data, member, key)
    elif isinstance(shape, inspect.CollectionType) and isinstance(data, list):
        for index, item in enumerate(data):
            yield from _faults(item, shape.item_type, f"{key}[{index + 1}]")
    elif isinstance(shape, inspect.DictType) and isinstance(data, dict):
        for name, item in data.items():
            yield from _faults(item, shape.value_type, prefix + name)
    elif isinstance(shape, inspect.StructType) and isinstance(data, dict):
        yield from _table_faults(data, shape, key)


def _table_faults(data: dict[str, object], shape: inspect.StructType, key: str) -> Iterator[tuple[str, str]]:
    prefix = f"{key}." if key else ""
    shapes = {field.encode_name: field.type for field in shape.fields}
    for name, item in data.items():
        if name not in shapes:
            yield f"unknown key '{prefix}{name}'", suggest(name, shapes)
        else:
            yield from _faults(item, shapes[name], prefix + name)
    for field in msgspec.structs.fields(shape.cls):
        name = field.encode_name
        if name in data:
            try:
                msgspec.convert(data[name], field.type)
            except msgspec.ValidationError as error:
                hint = 'Write it as a list, such as ["cc", "-O2"].' if "`array" in str(error) else ""
                yield f"'{prefix}{name}': {error}", hint or "Correct that value."
        elif field.required:
            yield f"'{prefix}{name}' is missing", "Add that key."
