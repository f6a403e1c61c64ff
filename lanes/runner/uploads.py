"""Knows which trees and contents a runner holds, sends it those it lacks, and lets it drop the rest."""

import hashlib
import itertools
import os
import threading
from collections.abc import Iterator, Sequence

from lanes.core.errors import HarnessError
from lanes.core.files import File
from lanes.runner.frames import FrameKind, encode_fields, encode_frame
from lanes.runner.multiplexer import Multiplexer
from lanes.runner.tree import Tree

_CHUNK = 1 << 18
_OFFER_COUNT = 4096


class _Content:
    __slots__ = ("holders", "sending", "sent")

    def __init__(self) -> None:
        self.holders = 0
        self.sent = False
        self.sending = threading.Lock()


class SentTree:
    """A tree on one connection. It has a holder until it is forgotten, and one for each place under way."""

    __slots__ = ("contents", "holders", "name", "sending", "sent")

    def __init__(self, name: str, contents: dict[str, _Content]) -> None:
        self.name = name
        self.contents = contents
        self.holders = 1
        self.sent = False
        self.sending = threading.Lock()


class Uploads:
    def __init__(self, multiplexer: Multiplexer) -> None:
        self._multiplexer = multiplexer
        self._numbers = itertools.count(1)
        self._sent_trees: dict[Tree, SentTree] = {}
        self._contents: dict[str, _Content] = {}
        self._state = threading.Lock()  # Never held while writing to the pipe.

    def hold(self, tree: Tree) -> SentTree:
        """Keeps the tree on the runner until `release`, whoever forgets it meanwhile."""
        with self._state:
            sent_tree = self._sent_trees.get(tree)
            if sent_tree is None:
                contents = {file.digest: self._contents.get(file.digest) or _Content() for file in tree.files}
                for content in contents.values():
                    content.holders += 1
                self._contents.update(contents)
                sent_tree = self._sent_trees[tree] = SentTree(str(next(self._numbers)), contents)
            sent_tree.holders += 1
            return sent_tree

    def release(self, sent_tree: SentTree) -> None:
        with self._state:
            sent_tree.holders -= 1
            if sent_tree.holders:
                return
            dropped = []
            for digest, content in sent_tree.contents.items():
                content.holders -= 1
                if not content.holders:
                    del self._contents[digest]
                    dropped.append(digest)
            self._multiplexer.queue(
                encode_frame(FrameKind.FORGET, 0, encode_fields([sent_tree.name]))
                + encode_frame(FrameKind.DROP, 0, encode_fields(dropped))
            )

    def forget(self, tree: Tree) -> None:
        with self._state:
            sent_tree = self._sent_trees.pop(tree, None)
        if sent_tree:
            self.release(sent_tree)

    def mark_unsent(self, number: int) -> None:
        """The runner could not store some of this tree, or lost it: the next place sends it again."""
        with self._state:
            for sent_tree in self._sent_trees.values():
                if sent_tree.name == str(number):
                    for content in sent_tree.contents.values():
                        content.sent = False
                    sent_tree.sent = False

    def send(self, tree: Tree, sent_tree: SentTree, *, keep: bool) -> None:
        with sent_tree.sending:
            if sent_tree.sent:
                return
            if keep:
                self._offer([digest for digest, content in sent_tree.contents.items() if not content.sent])
            for file in tree.files:
                content = sent_tree.contents[file.digest]
                with content.sending:
                    if not content.sent:
                        self._upload(file, keep=keep)
                        content.sent = True
            self._multiplexer.queue(
                encode_frame(FrameKind.TREE, 0, encode_fields([sent_tree.name]) + tree.encoding())
            )
            sent_tree.sent = True

    def _offer(self, digests: Sequence[str]) -> None:
        replies = [
            self._multiplexer.ask(
                FrameKind.OFFER, encode_fields(["0", "", *digests[start : start + _OFFER_COUNT]])
            )
            for start in range(0, len(digests), _OFFER_COUNT)
        ]
        for reply in replies:
            for digest in reply.wait():
                self._contents[digest].sent = True

    def _upload(self, file: File, *, keep: bool) -> None:
        for offset, chunk in _chunks(file):
            fields = encode_fields([file.digest, str(file.size), str(offset), "1" if keep else "0"])
            self._multiplexer.queue(encode_frame(FrameKind.CONTENT, 0, fields + chunk))
            self._multiplexer.flush_if_full()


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
            f"Cannot copy {file.origin} to the target: {error.strerror}.", "Restore it, and run again."
        ) from None
