"""Reads the TOML files that users type into typed records, with errors that name the file and the key."""

import io
import re
from pathlib import Path
from typing import Any, TypeVar

import msgspec
import msgspec.inspect
import tomli

from lanes.core.disk import read_file
from lanes.core.errors import UsageError
from lanes.core.saved_text import decode

MAX_BYTES = 16 << 20
T = TypeVar("T")


class Table(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """The base of every record that users write as a TOML table."""


def read_text(path: Path) -> str:
    try:
        if path.stat().st_size > MAX_BYTES:
            raise UsageError(f"{path}: larger than the limit of {MAX_BYTES >> 20} MB.", "Split or trim it.")
        return io.StringIO(decode(read_file(path)), newline=None).read()  # every line end becomes LF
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
        from lanes.core.mistakes import mistakes

        for problem, remedy in mistakes(data, msgspec.inspect.type_info(record), key):
            raise UsageError(f"{path}: {problem}.", remedy) from None
        message = re.sub(r"`\$\.?", f"`{key}." if key else "`", str(error))
        raise UsageError(f"{path}: {message}.", "Correct that value.") from None
