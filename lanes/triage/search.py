"""Cuts a text down for as long as it fails in the same way."""

import codecs
import hashlib
import math
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, Future
from functools import partial
from itertools import islice

from lanes.judge.fingerprint import Fingerprint
from lanes.triage import passes
from lanes.triage.passes import Cut, Span

Pass = Callable[[bytes], Iterable[Cut]]
# Letting the wrong values change risks another bug, which is not worth it for a program this short.
_SHORT_LINES = 10
# When this many cuts have changed the wrong values since one last kept them, nearly all of them will.
_PATIENCE = 20


class Search:
    """Tries `width` cuts at once, and takes them in order, so that the result does not depend on `width`."""

    def __init__(
        self,
        text: bytes,
        fingerprint: Fingerprint,
        admits: Callable[[bytes], bool],
        manner_of: Callable[[bytes], Fingerprint | None],
        improved: Callable[[bytes], None],
        pool: Executor,
        width: int,
        repair: Callable[[bytes], bytes] = bytes,
    ) -> None:
        self.best, self.fingerprint = text, fingerprint
        self.drifted = False  # whether the wrong values are no longer the original's
        self._admits, self._manner_of, self._improved = admits, manner_of, improved
        self._pool, self._width, self._repair = pool, width, repair
        self._tried: dict[bytes, Future[Fingerprint | None]] = {}

    @property
    def tries(self) -> int:
        return sum(future.done() and not future.cancelled() for future in self._tried.values())

    def run(self) -> None:
        # First go all other failures, and all that the wrong values do not depend on.
        self._sweep(passes.blocks, patience=_PATIENCE)
        if self.fingerprint.detail and passes.line_count(self.best) > _SHORT_LINES:
            # What is left may feed a checksum, which changes with every cut.
            self._exhaust([partial(passes.blocks, gently=True)], exact=False)
        self._exhaust([passes.blocks, passes.wrappers, passes.lines])

    def _exhaust(self, order: list[Pass], *, exact: bool = True) -> None:
        """A later pass gets its turn only when the earlier ones are stuck."""
        while any(self._sweep(one, exact=exact) for one in order):
            pass

    def _sweep(self, propose: Pass, *, exact: bool = True, patience: float = math.inf) -> bool:
        mark = codecs.BOM_UTF8 if self.best.startswith(codecs.BOM_UTF8) else b""
        text = self.best[len(mark) :]
        cuts: Iterator[Cut] = iter(propose(text))
        waiting: deque[Cut] = deque()
        gone: list[Span] = []
        changed = 0

        def candidate(cut: Cut) -> bytes:
            return self._repair(mark + passes.without(text, (*gone, *cut)))

        def promising(cut: Cut) -> bool:
            covered = all(any(low <= start and end <= high for low, high in gone) for start, end in cut)
            return not covered and len(less := candidate(cut)) < len(self.best) and self._admits(less)

        while True:
            waiting.extend(islice(filter(promising, cuts), self._width - len(waiting)))
            if not waiting or changed >= patience:
                return bool(gone)
            futures = [self._try(candidate(cut)) for cut in waiting]
            cut, fingerprint = waiting.popleft(), futures[0].result()
            changed += fingerprint is not None
            if fingerprint and (fingerprint == self.fingerprint or not exact):
                self.drifted |= fingerprint != self.fingerprint
                self.best, self.fingerprint = candidate(cut), fingerprint
                self._improved(self.best)
                gone += cut
                changed = 0
                waiting = deque(filter(promising, waiting))
                for future in futures:
                    future.cancel()

    def _try(self, text: bytes) -> Future[Fingerprint | None]:
        key = hashlib.sha256(text).digest()
        if key not in self._tried or self._tried[key].cancelled():
            self._tried[key] = self._pool.submit(self._manner_of, text)
        return self._tried[key]
