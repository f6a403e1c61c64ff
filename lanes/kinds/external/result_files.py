"""Reads what a harness wrote to `{junit}`: one file, or a folder of them."""

import os

from lanes.core.disk import open_file
from lanes.kinds.external.junit import Document, JUnitError, read_junit

_MAX_BYTES = 1 << 30


def read_results(path: str, began: int) -> list[Document]:
    """Raises JUnitError unless every file is whole, and was written since `began`, in nanoseconds."""
    try:
        paths = _xml_files(path) if os.path.isdir(path) else [path]
    except OSError as error:
        raise JUnitError(f"cannot be read: {error.strerror}") from None
    documents = []
    for one in paths:
        try:
            documents.append(_read_file(one, began))
        except JUnitError as error:
            name = "" if one == path else f"{os.path.relpath(one, path)} "
            raise JUnitError(f"{name}{error}") from None
    if not any(document.tests for document in documents):
        raise JUnitError("has no <testcase>" if paths else "is a folder with no .xml file")
    return documents


def _xml_files(folder: str) -> list[str]:
    def fail(error: OSError) -> None:
        raise error

    return sorted(
        os.path.join(parent, name)
        for parent, _, names in os.walk(folder, onerror=fail, followlinks=True)
        for name in names
        if name.lower().endswith(".xml")
    )


def _read_file(path: str, began: int) -> Document:
    try:
        with open_file(path) as stream:
            status = os.fstat(stream.fileno())
            if status.st_mtime_ns < began:
                raise JUnitError("is stale: it was written before the harness started")
            if not status.st_size:
                raise JUnitError("is empty")
            if status.st_size > _MAX_BYTES:
                raise JUnitError(f"is over {_MAX_BYTES >> 20} MB")
            return read_junit(stream)
    except FileNotFoundError:
        raise JUnitError("is missing") from None
    except OSError as error:
        raise JUnitError(f"cannot be read: {error.strerror}") from None
