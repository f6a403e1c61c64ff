"""The frames of the runner's protocol, to bytes and back."""

import struct
from collections.abc import Iterator, Sequence
from enum import IntEnum

from lanes.core.errors import HarnessError

GREETING = b"\0crosslane runner 1\r\n\n\x1a\xff"
MAX_REQUEST = 256 << 20
MAX_REPLY = 1 << 20
_HEADER = struct.Struct("<IIB")


class FrameKind(IntEnum):
    HELLO = 1
    BEAT = 2
    OFFER = 3
    CONTENT = 4
    DROP = 5
    TREE = 6
    FORGET = 7
    PLACE = 8
    ENSURE = 9
    CHANGES = 10
    LOCATE = 11
    START = 12
    STOP = 13
    LEAD = 14
    STDIN = 15
    SIGNAL = 16
    FETCH = 17
    DONE = 32
    REFUSED = 33
    STDOUT = 34
    STDERR = 35
    STARTED = 36
    RESEND = 37
    TAKEN = 38
    TRACE = 39


def encode_fields(fields: Sequence[str]) -> bytes:
    text = "\0".join([*fields, ""])
    if text.count("\0") != len(fields):
        culprit = next(field for field in fields if "\0" in field)
        raise HarnessError(f"A name or an argument cannot contain a NUL: {culprit[:200]!r}.", "Remove it.")
    try:
        return text.encode("utf-8", "surrogateescape")
    except UnicodeEncodeError as error:
        culprit = text[max(0, error.start - 20) : error.end + 20]
        raise HarnessError(f"Half of a surrogate pair cannot be sent: {culprit!r}.", "Remove it.") from None


def decode_fields(payload: bytes) -> list[str]:
    return payload.decode("utf-8", "surrogateescape").split("\0")[:-1]


def encode_frame(kind: int, number: int, payload: bytes = b"") -> bytes:
    if len(payload) > MAX_REQUEST:
        raise HarnessError(
            f"A command's stdin or a list of files is larger than the limit of {MAX_REQUEST >> 20} MB.",
            "Pass large input as a file.",
        )
    return _HEADER.pack(len(payload), number, kind) + payload


class Decoder:
    """Cuts a stream of bytes, however it is split, into frames."""

    def __init__(self) -> None:
        self._rest = b""

    def feed(self, data: bytes) -> Iterator[tuple[int, int, bytes]]:
        """Yields kind, number and payload. Raises ValueError on what cannot be a reply."""
        data, start = self._rest + data, 0
        while len(data) - start >= _HEADER.size:
            size, number, kind = _HEADER.unpack_from(data, start)
            if size > MAX_REPLY:
                raise ValueError(f"{data[start : start + 60]!r} is not a frame")
            end = start + _HEADER.size + size
            if end > len(data):
                break
            yield kind, number, data[start + _HEADER.size : end]
            start = end
        self._rest = data[start:]
