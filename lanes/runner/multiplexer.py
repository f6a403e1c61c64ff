"""Carries many threads' requests over one pipe, hands back the replies, and notices a silent runner."""

import itertools
import threading
from collections.abc import Callable

from lanes.core.errors import ConnectionLostError, HarnessError
from lanes.core.observation import Output
from lanes.runner.frames import GREETING, Decoder, FrameKind, decode_fields, encode_frame
from lanes.runner.pipe import Pipe

_FLUSH_BYTES = 1 << 18
_MAX_BANNER = 1 << 16
_REMEDY = "Check that the host is up, and run again."


class Reply:
    """What has come back for one request. Whole once `wait` returns."""

    __slots__ = (
        "_error",
        "_running",
        "ended",
        "fields",
        "input_taken",
        "number",
        "progress",
        "started",
        "stderr",
        "stdout",
        "switches",
        "trace",
    )

    def __init__(self, number: int, *, watched: bool) -> None:
        self.number = number
        self.stdout, self.stderr = Output(), Output()
        self.fields: list[str] = []
        self.trace = bytearray()
        self.started = self.ended = False
        self.input_taken = 0  # bytes of an open stdin that the runner has begun to write to the program
        # If watched: each time the output changed streams, the size of the one it left. It begins on stdout.
        self.switches: list[int] = []
        self.progress = threading.Condition() if watched else None
        self._error: HarnessError | None = None
        self._running = threading.Lock()  # Several times cheaper than an Event.
        self._running.acquire()

    def announce(self) -> None:
        if self.progress:
            with self.progress:
                self.progress.notify_all()

    def end(self, error: HarnessError | None = None) -> None:
        self._error = self._error or error
        self.ended = True
        self._running.release()
        self.announce()

    def add(self, output: Output, data: bytes) -> None:
        if self.progress:
            current = self.stderr if len(self.switches) % 2 else self.stdout
            if output is not current:
                self.switches.append(current.size)
        try:
            if not self._error:
                output.append(data)
        except OSError as error:
            self._error = HarnessError(
                f"Cannot keep a program's output: {error}.", "Free some space in TMPDIR."
            )
        self.announce()

    def wait(self) -> list[str]:
        with self._running:
            if self._error:
                raise self._error
            return self.fields


class Multiplexer:
    """Frames leave in the order in which they were queued, whichever thread does the writing."""

    def __init__(self, pipe: Pipe, on_resend: Callable[[int], None]) -> None:
        self._pipe = pipe
        self._on_resend = on_resend
        self._numbers = itertools.count()
        self._replies: dict[int, Reply] = {}
        self._outbox: list[bytes] = []
        self._queued = 0
        self._state = threading.Lock()
        self._sending = threading.Lock()
        self._over = threading.Event()
        self._problem = ""
        self._heard = False
        self._banner: bytes | None = b""  # None once the runner has greeted us.

    def open(self, hello: bytes, *, heartbeat: float, silence: float, handshake: float) -> list[str]:
        reply = self.enlist(FrameKind.HELLO, hello)
        for job in (
            self._read,
            lambda: self._beat(heartbeat),
            lambda: self._watch(heartbeat, silence, handshake),
        ):
            threading.Thread(target=job, name="runner-link", daemon=True).start()
        self.flush()
        return reply.wait()

    def queue(self, frame: bytes) -> None:
        """Never blocks. The frame leaves with the next request of any thread, or the next heartbeat."""
        with self._state:
            self._outbox.append(frame)
            self._queued += len(frame)

    def ask(self, kind: FrameKind, payload: bytes, *, watched: bool = False) -> Reply:
        reply = self.enlist(kind, payload, watched=watched)
        self.flush()
        return reply

    def flush_if_full(self) -> None:
        if self._queued >= _FLUSH_BYTES:
            self.flush()

    def flush(self) -> None:
        with self._sending:
            self.check()
            with self._state:
                frames, self._outbox, self._queued = self._outbox, [], 0
            try:
                if frames:
                    self._pipe.send(b"".join(frames))
            except OSError as error:
                # The reader is about to see the end too, and knows better why.
                self._over.wait(1)
                raise self.lose(f"Cannot write to the runner: {error}.") from None
            except BaseException:
                self.lose("A write to the runner was interrupted.")
                raise

    def check(self) -> None:
        if self._problem:
            raise ConnectionLostError(self._problem, _REMEDY)

    def lose(self, problem: str) -> ConnectionLostError:
        """Fails every waiting and later call. The first problem is the one that stands."""
        with self._state:
            self._problem = self._problem or problem
            replies, self._replies = self._replies, {}
        self._over.set()
        for reply in replies.values():
            reply.end(ConnectionLostError(self._problem, _REMEDY))
        return ConnectionLostError(self._problem, _REMEDY)

    def close(self) -> None:
        self.lose("The connection to the runner is closed.")
        self._pipe.close()

    def enlist(self, kind: FrameKind, payload: bytes, *, watched: bool = False) -> Reply:
        """Queues a request."""
        reply = Reply(next(self._numbers) & 0xFFFFFFFF, watched=watched)
        frame = encode_frame(kind, reply.number, payload)
        with self._state:
            self.check()
            self._replies[reply.number] = reply
            self._outbox.append(frame)
        return reply

    def _read(self) -> None:
        decoder = Decoder()
        try:
            while not self._problem and (data := self._pipe.receive()):
                self._heard = True
                for frame in decoder.feed(data if self._banner is None else self._skip_banner(data)):
                    self._deliver(*frame)
            problem = "The runner ended." if self._banner is None else "The runner did not start."
        except ValueError as error:
            problem = f"The runner's reply is damaged: {error}."
        except Exception as error:
            problem = f"Cannot read from the runner: {error}."
        if not self._problem:
            self.lose(self._explained(problem))

    def _skip_banner(self, data: bytes) -> bytes:
        self._banner, greeting, rest = ((self._banner or b"") + data).partition(GREETING)
        if greeting:
            self._banner = None
        elif len(self._banner) > _MAX_BANNER:
            raise ValueError("it does not begin with a handshake")
        return rest

    def _explained(self, problem: str) -> str:
        banner = f"In place of its handshake, it sent {self._banner[:300]!r}." if self._banner else ""
        return " ".join(filter(None, [problem, banner, self._pipe.complaint().strip()]))

    def _deliver(self, kind: int, number: int, payload: bytes) -> None:
        if kind == FrameKind.BEAT:
            return
        if kind == FrameKind.RESEND:
            self._on_resend(number)
            return
        with self._state:
            final = kind in (FrameKind.DONE, FrameKind.REFUSED)
            reply = self._replies.pop(number, None) if final else self._replies.get(number)
        if reply is None:
            raise ValueError(f"frame {kind} of request {number} is unexpected")
        if kind == FrameKind.DONE:
            reply.fields = decode_fields(payload)
            reply.end()
        elif kind in (FrameKind.STDOUT, FrameKind.STDERR):
            reply.add(reply.stdout if kind == FrameKind.STDOUT else reply.stderr, payload)
        elif kind == FrameKind.STARTED:
            reply.started = True
            reply.announce()
        elif kind == FrameKind.TAKEN:
            reply.input_taken += int(payload)
            reply.announce()
        elif kind == FrameKind.TRACE:
            reply.trace += payload
        elif kind == FrameKind.REFUSED:
            problem = f"On the target: {payload.decode(errors='backslashreplace')}."
            reply.end(HarnessError(problem, "Check that path, and the host's free space and limits."))
        else:
            raise ValueError(f"frame {kind} is of no known kind")

    def _beat(self, interval: float) -> None:
        try:
            while not self._over.wait(interval):
                self.queue(encode_frame(FrameKind.BEAT, 0))
                self.flush()
        except ConnectionLostError:
            return

    def _watch(self, interval: float, silence: float, handshake: float) -> None:
        """Apart from the heartbeat, which can block. It counts rounds, so a pause of ours is not silence."""
        quiet = 0.0
        while not self._over.wait(interval):
            greeted = self._banner is None
            quiet = 0 if self._heard and greeted else quiet + interval
            self._heard = False
            if quiet >= (limit := silence if greeted else handshake):
                problem = f"The runner has not answered for {limit:g} s."
                self.lose(problem if greeted else self._explained(problem))
        self._pipe.close()  # Wakes the threads that are blocked on it.
