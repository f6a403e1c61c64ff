"""Signs a qualification's record and checks the signature, through `ssh-keygen -Y`."""

import binascii
import os
import subprocess
import tempfile
from pathlib import Path

from lanes.core.disk import read_file
from lanes.core.documents import read_text
from lanes.core.errors import CrosslaneError, HarnessError, UsageError
from lanes.core.saved_text import unconverted

# A signature that the same key made for another purpose, such as a Git commit, does not count.
NAMESPACE = "crosslane-qualification"
_CHECK_SECONDS = 60
_SIGN_SECONDS = 600  # someone may have to type a passphrase, or touch a security key


class BadSignatureError(CrosslaneError):
    """The signature is not one of these bytes, or no allowed signer made it."""


def check_key(key: Path) -> None:
    """Finds a wrong path before the lanes run, which may take hours. It asks for no passphrase."""
    done = _ssh_keygen("-l", "-f", _regular(key, "--sign")) if key.is_file() else None
    # The public half of an encrypted key in PEM format cannot be read without its passphrase.
    if not done or (done.returncode and b"PRIVATE KEY-----" not in read_file(key)):
        raise UsageError(
            f"--sign is '{key}', which is not a file with an SSH key.",
            "Name a private key, or the public key of one that ssh-agent holds.",
        )


def sign(record: bytes, key: Path) -> bytes:
    words = ("-Y", "sign", "-n", NAMESPACE, "-f", _regular(key, "--sign"))
    with tempfile.TemporaryDirectory() as folder:
        # Given a file and not stdin, ssh-keygen asks for a passphrase on the terminal.
        Path(folder, "record").write_bytes(record)
        done = _ssh_keygen(*words, f"{folder}/record", stdin=None, seconds=_SIGN_SECONDS)
        if done.returncode:
            raise HarnessError(
                f"ssh-keygen could not sign the record with {key}: {_said(done)}",
                "The record is written, unsigned. Check the key, and run again with --resume or --run.",
            )
        return Path(folder, "record.sig").read_bytes()


def is_record_signature(signature: bytes) -> bool:
    """Whether it was made for a record, by its namespace. It need not be valid."""
    body = b"".join(line for line in signature.splitlines() if b"-----" not in line)
    try:
        return NAMESPACE.encode() in binascii.a2b_base64(body)
    except binascii.Error:
        return False


def read_allowed_signers(path: Path) -> str:
    _regular(path, "--allowed-signers")
    return read_text(path)


def key_of(record: bytes, signature: bytes) -> str:
    """The key that made the signature, whoever owns it, in ssh-keygen's words. Raises BadSignatureError."""
    with tempfile.TemporaryDirectory() as folder:
        file = _saved(signature, folder)
        done = _ssh_keygen("-Y", "check-novalidate", "-n", NAMESPACE, "-s", file, stdin=record)
    if done.returncode:
        raise BadSignatureError(f"The signature is not valid for this record. ssh-keygen says: {_said(done)}")
    return done.stdout.decode(errors="replace").strip()


def signer_of(record: bytes, signature: bytes, allowed_signers: str) -> str:
    """The principal and key that made the signature, in ssh-keygen's words. Raises BadSignatureError."""
    with tempfile.TemporaryDirectory() as folder:
        files = ("-f", f"{folder}/signers", "-s", _saved(signature, folder))
        problem = "The signature is damaged, or its key is not among the allowed signers."
        # Line by line, since find-principals stops at the first line with the key, whatever its namespaces.
        for line in filter(str.strip, allowed_signers.split("\n")):
            Path(folder, "signers").write_text(f"{line}\n", encoding="utf-8")
            found = _ssh_keygen("-Y", "find-principals", *files)
            for principal in () if found.returncode else found.stdout.decode(errors="replace").splitlines():
                done = _ssh_keygen("-Y", "verify", "-n", NAMESPACE, "-I", principal, *files, stdin=record)
                if not done.returncode:
                    return done.stdout.decode(errors="replace").strip()
                said = _said(done).replace(f"{folder}/signers:1: ", "")
                problem = f"The signature is not valid for this record. ssh-keygen says: {said}"
        raise BadSignatureError(problem)


def _saved(signature: bytes, folder: str) -> str:
    """Git may have converted the line ends, which are no part of the signature."""
    file = Path(folder, "signature")
    file.write_bytes(unconverted(signature))
    return str(file)


def _regular(path: Path, flag: str) -> str:
    if not path.is_file():
        raise UsageError(f"{flag} is '{path}', which is not a file.", "Check the path.")
    return os.path.abspath(path)


def _said(done: subprocess.CompletedProcess[bytes]) -> str:
    return " ".join(done.stderr.decode(errors="replace").split()) or f"exit {done.returncode}"


def _ssh_keygen(
    *words: str, stdin: bytes | None = b"", seconds: float = _CHECK_SECONDS
) -> subprocess.CompletedProcess[bytes]:
    try:
        return subprocess.run(
            ["ssh-keygen", *words], input=stdin, capture_output=True, timeout=seconds, check=False
        )
    except FileNotFoundError:
        raise UsageError("Signatures need `ssh-keygen` on PATH.", "Install OpenSSH 8.2 or later.") from None
    except subprocess.TimeoutExpired:
        raise HarnessError(
            f"ssh-keygen did not end in {seconds} s.", "Check the key and its agent."
        ) from None
