"""What a reducer script runs: hands one candidate to a server, which the first call starts.

It starts once for each candidate, so it imports little. Saved scripts name this module.
"""

import _socket
import fcntl
import hashlib
import os
import stat
import sys

_USAGE, _BROKEN, _INTERRUPTED = 2, 3, 130
_ATTEMPTS = 3  # a server may end just as it is called


def main(wanted: str, path: str) -> int:
    try:
        with open(path, "rb") as stream:
            content = stream.read()
    except OSError as error:
        return _fail(_USAGE, f"Cannot read {path}: {error.strerror}. Give the script a candidate's path.")
    try:
        for _ in range(_ATTEMPTS):
            if reply := _ask(_connect(wanted), content):
                os.write(2, reply[1:])
                return reply[0]
    except OSError as error:
        return _fail(_BROKEN, f"Cannot reach the script's server: {error}.")
    except KeyboardInterrupt:
        return _INTERRUPTED
    return _fail(_BROKEN, "The script's server ended without an answer. Try `inv reduce` on the case again.")


def _fail(status: int, message: str) -> int:
    os.write(2, os.fsencode(f"error: {message}\n"))
    return status


def _socket_folder() -> str:
    """Not under TMPDIR, which differs from one candidate to the next."""
    folder = f"/tmp/crosslane-scripts-{os.getuid()}"
    os.makedirs(folder, 0o700, exist_ok=True)
    found = os.lstat(folder)
    if not stat.S_ISDIR(found.st_mode) or found.st_uid != os.getuid() or found.st_mode & 0o077:
        raise OSError(f"{folder} is not a private folder of yours, so remove it")
    return folder


def _connect(wanted: str) -> _socket.socket:
    folder = _socket_folder()
    key = os.fsencode("\0".join([wanted, sys.executable, os.environ.get("PATH", "")]))
    address = f"{folder}/{hashlib.sha256(key).hexdigest()[:24]}"
    lock = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(lock, fcntl.LOCK_EX)  # so that calls at the same time start one server
        link = _socket.socket(_socket.AF_UNIX)
        if link.connect_ex(address):
            _start_server(wanted, address)
            link = _socket.socket(_socket.AF_UNIX)
            link.connect(address)
        return link
    finally:
        os.close(lock)


def _start_server(wanted: str, address: str) -> None:
    """It is no child of this call and holds none of its files, since reducers kill and wait for those."""
    if os.path.lexists(address):
        os.unlink(address)
    listener = _socket.socket(_socket.AF_UNIX)
    listener.bind(address)
    listener.listen(_socket.SOMAXCONN)
    if child := os.fork():
        listener.close()
        os.waitpid(child, 0)
        return
    try:
        os.setsid()
        if os.fork() == 0:
            os.chdir("/")
            kept, null = fcntl.fcntl(listener.fileno(), fcntl.F_DUPFD, 3), os.open(os.devnull, os.O_RDWR)
            for number in range(3):
                os.dup2(null, number)
            os.closerange(3, kept)
            os.closerange(kept + 1, os.sysconf("SC_OPEN_MAX"))
            from lanes.triage.script_server import serve

            serve(wanted, kept, address)
    finally:
        os._exit(0)


def _ask(link: _socket.socket, content: bytes) -> bytes:
    """An exit status and a message, or nothing if the server has ended."""
    reply = b""
    try:
        link.sendall(len(content).to_bytes(8) + content)
        while more := link.recv(1 << 16):
            reply += more
    except ConnectionError:
        pass
    finally:
        link.close()
    return reply


if __name__ == "__main__":
    os._exit(main(*sys.argv[1:]))
