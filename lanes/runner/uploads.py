"""Knows which trees and contents a runner holds, sends it those it lacks, and lets it drop the rest."""

import hashlib
import itertools
import os
import threading
from collections.abc import Iterator, Sequence

from lanes.errors import HarnessError
from lanes.files import File
from lanes.runner.frames import Kind, encode_fields, encode_frame
from lanes.runner.link import Link
from lanes.runner.tree import Tree

_CHUNK = 1 << 18
_OFFER_COUNT = 4096


class _Content:
    __slots__ = ("holders", "sending", "sent")

    def __init__(self) -> None:
        self.holders = 0
        self.sent = False
        self.sending = threading.Lock()


class Shipment:
    """A tree on one connection. It has a holder until it is forgotten, and one for each place under way."""

    __slots__ = ("contents", "holders", "name", "sending", "sent")

    def __init__(self, name: str, contents: dict[str, _Content]) -> None:
        self.name = name
        self.contents = contents
        self.holders = 1
        self.sent = False
        self.sending = threading.Lock()


class Uploads:
    def __init__(self, link: Link) -> None:
        self._link = link
        self._numbers = itertools.count(1)
        self._shipments: dict[Tree, Shipment] = {}
        self._contents: dict[str, _Content] = {}
        self._state = threading.Lock()  # Never held while writing to the pipe.

    def hold(self, tree: Tree) -> Shipment:
        """Keeps the tree on the runner until `release`, whoever forgets it meanwhile."""
        with self._state:
            shipment = self._shipments.get(tree)
            if shipment is None:
                contents = {file.digest: self._contents.get(file.digest) or _Content() for file in tree.files}
                for content in contents.values():
                    content.holders += 1
                self._contents.update(contents)
                shipment = self._shipments[tree] = Shipment(str(next(self._numbers)), contents)
            shipment.holders += 1
            return shipment

    def release(self, shipment: Shipment) -> None:
        with self._state:
            shipment.holders -= 1
            if shipment.holders:
                return
            dropped = []
            for digest, content in shipment.contents.items():
                content.holders -= 1
                if not content.holders:
                    del self._contents[digest]
                    dropped.append(digest)
            self._link.queue(
                encode_frame(Kind.FORGET, 0, encode_fields([shipment.name]))
                + encode_frame(Kind.DROP, 0, encode_fields(dropped))
            )

    def forget(self, tree: Tree) -> None:
        with self._state:
            shipment = self._shipments.pop(tree, None)
        if shipment:
            self.release(shipment)

    def spoil(self, number: int) -> None:
        """The runner could not store some of this tree, or lost it: the next place sends it again."""
        with self._state:
            for shipment in self._shipments.values():
                if shipment.name == str(number):
                    for content in shipment.contents.values():
                        content.sent = False
                    shipment.sent = False

    def send(self, tree: Tree, shipment: Shipment, *, keep: bool) -> None:
        with shipment.sending:
            if shipment.sent:
                return
            if keep:
                self._offer([digest for digest, content in shipment.contents.items() if not content.sent])
            for file in tree.files:
                content = shipment.contents[file.digest]
                with content.sending:
                    if not content.sent:
                        self._upload(file, keep=keep)
                        content.sent = True
            self._link.queue(encode_frame(Kind.TREE, 0, encode_fields([shipment.name]) + tree.encoding()))
            shipment.sent = True

    def _offer(self, digests: Sequence[str]) -> None:
        replies = [
            self._link.ask(Kind.OFFER, encode_fields(["0", "", *digests[start : start + _OFFER_COUNT]]))
            for start in range(0, len(digests), _OFFER_COUNT)
        ]
        for reply in replies:
            for digest in reply.wait():
                self._contents[digest].sent = True

    def _upload(self, file: File, *, keep: bool) -> None:
        for offset, chunk in _chunks(file):
            fields = encode_fields([file.digest, str(file.size), str(offset), "1" if keep else "0"])
            self._link.queue(encode_frame(Kind.CONTENT, 0, fields + chunk))
            self._link.flush_if_full()


def _chunks(file: File) -> Iterator[tuple[int, bytes]]:
    """The last chunk comes only if the whole is what was described, so the runner never stores another."""
    digest = hashlib.sha256()
    try:
        descriptor = os.open(file.origin, os.O_RDONLY | os.O_NONBLOCK)
        try:
            for offset in range(0, file.size or 1, _CHUNK):
                size = min(_CHUNK, file.size - offset)
                last = offset + size == file.size
                chunk = os.read(descriptor, size + last)
                digest.update(chunk)
                if len(chunk) != size or (last and digest.hexdigest() != file.digest):
                    raise HarnessError(f"{file.origin} changed while Crosslane was running.", "Run again.")
                yield offset, chunk
        finally:
            os.close(descriptor)
    except OSError as error:
        raise HarnessError(
            f"Cannot ship {file.origin}: {error.strerror}.", "Restore it, and run again."
        ) from None
