"""Reads text as editors and Git save it. No other module knows what a byte-order mark looks like.

Text is UTF-8, and no encoding is guessed. A source stays bytes, since it may be in any encoding.
"""

import codecs

from lanes.core.errors import UsageError


def decode(content: bytes, errors: str = "strict") -> str:
    return content.decode("utf-8-sig", errors)


def without_mark(content: bytes) -> bytes:
    """For content that stays bytes."""
    return content.removeprefix(codecs.BOM_UTF8)


def mark_of(content: bytes) -> bytes:
    """Its byte-order mark, or nothing. Whatever rewrites a user's file puts this back."""
    return codecs.BOM_UTF8 if content.startswith(codecs.BOM_UTF8) else b""


def unconverted(content: bytes) -> bytes:
    """As it was before an editor or Git gave it a byte-order mark and CRLF line ends."""
    return without_mark(content).replace(b"\r\n", b"\n")


def is_utf_16(content: bytes) -> bool:
    """Only to name the cause in a message."""
    return content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))


def refuse_utf_16(content: bytes, name: str, hidden: str) -> None:
    """`hidden` is what would be overlooked in the file, such as "comments"."""
    if is_utf_16(content):
        raise UsageError(f"{name} is saved as UTF-16, which hides its {hidden}.", "Save it as UTF-8.")
