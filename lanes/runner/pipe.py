"""The byte pipe that a host opens to a runner's stdin and stdout."""

from typing import Protocol


class Pipe(Protocol):
    """One thread sends while another receives. Both raise OSError, or a subclass, when it is broken."""

    def send(self, data: bytes) -> None:
        """Writes all of `data`."""

    def receive(self) -> bytes:
        """Waits for some bytes from the runner's stdout. Empty at the end."""

    def close(self) -> None:
        """Closes the runner's stdin, gives it a few seconds to clean up, then lets go of everything.

        Wakes any thread blocked in `send` or `receive`. Never raises or hangs, and may be called twice.
        """

    def complaint(self) -> str:
        """What is known of why the pipe ended, such as the tail of the runner's stderr."""
