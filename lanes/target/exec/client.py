"""The program behind `{exec}`: hands a call and its three streams to the lane, and ends as its program did.

It starts once for each test, so it imports only what is built into Python. `socket` alone would
double its time.
"""

import _signal  # type: ignore[import-not-found]
import _socket
import posix
import sys

_SIGABRT = 6
FORWARDED: list[int] = [
    getattr(_signal, f"SIG{name}")
    for name in ("HUP", "INT", "QUIT", "ABRT", "USR1", "USR2", "ALRM", "TERM", "WINCH")
]


def main(address: str, words: list[str]) -> int:
    encoding = sys.getfilesystemencoding()
    variables = [name + b"=" + value for name, value in posix.environ.items()]
    descriptors = b"".join(number.to_bytes(4, sys.byteorder) for number in _standard_streams())
    try:
        args = [word.encode(encoding, "surrogateescape") for word in words]
        request = b"\0".join([posix.getcwdb(), b"%d" % len(args), *args, *variables])
        link = _socket.socket(_socket.AF_UNIX)
        link.connect(address)
        link.sendmsg([len(request).to_bytes(8)], [(_socket.SOL_SOCKET, _socket.SCM_RIGHTS, descriptors)])
        link.sendall(request)
        _forward_signals(link)
        if reply := link.recv(2, _socket.MSG_WAITALL):
            status, fatal_signal = reply
            if fatal_signal:
                die_of(fatal_signal)
            return status
        problem = "it has ended"
    except OSError as error:
        problem = str(error)
    except KeyboardInterrupt:
        return 130
    posix.write(2, f"error: Cannot run the program through Crosslane's lane: {problem}.\n".encode())
    die_of(_SIGABRT)
    return 128 + _SIGABRT


def die_of(number: int) -> None:
    """Returns only if that signal ends no process here. A core file would be Python's, so it leaves none."""
    import resource
    import signal

    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    if number != signal.SIGKILL:
        signal.signal(number, signal.SIG_DFL)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, [number])
    signal.raise_signal(number)


def _forward_signals(link: _socket.socket) -> None:
    """Each goes as one byte. One that the caller ignores, as under nohup, stays ignored."""

    def forward(number: int, _: object) -> None:
        try:
            link.send(bytes([number]))
        except OSError:  # the program has ended, and the reply says how
            return

    for number in FORWARDED:
        if _signal.getsignal(number) != _signal.SIG_IGN:
            _signal.signal(number, forward)


def _standard_streams() -> list[int]:
    """One that the caller has closed cannot be sent, so /dev/null takes its number."""
    while posix.open("/dev/null", posix.O_RDWR) <= 2:
        pass
    return [0, 1, 2]


if __name__ == "__main__":
    posix._exit(main(sys.argv[1], sys.argv[2:]))
