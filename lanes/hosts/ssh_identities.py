"""Finds the keys and certificates that ssh would offer a host, in the agent and in files."""

import base64
import io
import os
import socket
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path

import msgspec
import paramiko
from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec, ed25519, rsa
from paramiko import Message

from lanes.hosts.ssh_config import Destination

CERTIFICATE = "-cert-v01@openssh.com"  # ends the name of a certificate's type
_CERTIFICATE_FILE = "-cert.pub"
_CONFIRM_SECONDS = 60  # an agent may ask its owner before it signs
_LIST, _LISTED, _SIGN, _SIGNED = b"\x0b", b"\x0c", b"\x0d", b"\x0e"  # the agent's messages
_AGENT_FLAGS = {"rsa-sha2-256": 2, "rsa-sha2-512": 4}


class Identity(msgspec.Struct, frozen=True):
    name: str  # its file, or its comment in the agent
    public: bytes  # the key or the certificate, as it is sent
    sign: Callable[[bytes, str], bytes]  # takes the data and the algorithm; gives nothing if it declines


class Agent:
    """paramiko's own has no IdentityAgent, and turns a certificate into its key."""

    def __init__(self, destination: Destination) -> None:
        setting = destination.options.get("identityagent", ["SSH_AUTH_SOCK"])[0]
        if setting == "SSH_AUTH_SOCK":
            self._path = os.environ.get(setting, "")
        else:
            self._path = "" if setting == "none" else str(destination.path(setting))

    def identities(self) -> list[Identity]:
        reply = self._ask(_LIST)
        if reply.get_byte() != _LISTED:
            return []
        held = [(reply.get_binary(), reply.get_binary()) for _ in range(reply.get_int())]
        return [
            Identity(f"the agent's {comment.decode(errors='replace')}", public, partial(self._sign, public))
            for public, comment in held
        ]

    def _sign(self, public: bytes, data: bytes, algorithm: str) -> bytes:
        flags = _AGENT_FLAGS.get(algorithm, 0).to_bytes(4)
        reply = self._ask(_SIGN + strings(public, data) + flags)
        return reply.get_binary() if reply.get_byte() == _SIGNED else b""

    def _ask(self, request: bytes) -> Message:
        """The reply, which is empty if no agent answers."""
        with suppress(OSError), socket.socket(socket.AF_UNIX) as agent:
            agent.settimeout(_CONFIRM_SECONDS)
            if self._path:
                agent.connect(self._path)
                agent.sendall(strings(request))
                with agent.makefile("rb") as replies:
                    return Message(replies.read(int.from_bytes(replies.read(4))))
        return Message()


def find_identities(destination: Destination) -> tuple[list[Identity], list[Path]]:
    """Those to offer, in ssh's order, and the files whose keys cannot be used."""
    files = [Path(str(file).removesuffix(_CERTIFICATE_FILE)) for file in destination.identity_files]
    certificates = [destination.path(file) for file in destination.options.get("certificatefile", [])]
    certificates = certificates or [Path(f"{file}{_CERTIFICATE_FILE}") for file in files]
    held = Agent(destination).identities()
    loaded = {file: _load(file) for file in files if os.path.exists(file)}
    stored = [identity for identity in loaded.values() if identity]
    certified = [
        Identity(str(file), public, signer.sign)
        for file, public in zip(certificates, map(_public_part, certificates), strict=True)
        for signer in [*held, *stored]
        if _certifies(public, signer.public)
    ]
    named = {identity.public for identity in stored}
    named.update(map(_public_part, [*files, *(Path(f"{file}.pub") for file in files), *certificates]))
    offered = [identity for identity in held if identity.public in named]
    if destination.option("identitiesonly") != "yes":
        offered += [identity for identity in held if identity.public not in named]
    # Each key's certificate follows it, since a host allows only a few attempts.
    for key in stored:
        offered += [key, *(one for one in certified if one.sign is key.sign)]
    offered += [one for one in certified if one not in offered]
    in_agent = {identity.public for identity in held}
    unusable = [file for file, key in loaded.items() if not key and _public_part(file) not in in_agent]
    return offered, unusable


def strings(*values: bytes | str) -> bytes:
    """The values in SSH's encoding, each after its length."""
    encoded = [os.fsencode(value) for value in values]
    return b"".join(len(value).to_bytes(4) + value for value in encoded)


def key_type(public: bytes) -> str:
    return Message(public).get_binary().decode(errors="replace")


def _certifies(certificate: bytes, public: bytes) -> bool:
    """A certificate holds its type, a nonce, and then the numbers of its key."""
    if not key_type(certificate).endswith(CERTIFICATE):
        return False
    outer, inner = Message(certificate), Message(public)
    outer.get_binary()
    outer.get_binary()
    inner.get_binary()
    return outer.get_remainder().startswith(inner.get_remainder())


def _public_part(file: Path) -> bytes:
    """The public key or certificate in a file, if any. Even a locked key has its own in the clear."""
    with suppress(OSError, ValueError, IndexError):
        text = file.read_bytes()
        if not text.startswith(b"-----"):
            return base64.b64decode(text.split()[1])
        magic, _, fields = base64.b64decode(text.split(b"-----")[2]).partition(b"\0")
        if magic == b"openssh-key-v1":
            header = Message(fields)
            for _field in ("cipher", "key derivation", "its options"):
                header.get_binary()
            header.get_int()  # the number of keys
            return header.get_binary()
    return b""


def _load(file: Path) -> Identity | None:
    try:
        key = _private_key(file.read_bytes())
    except (OSError, ValueError, TypeError, UnsupportedAlgorithm, paramiko.SSHException):
        return None
    return Identity(str(file), key.asbytes(), lambda data, how: key.sign_ssh_data(data, how).asbytes())


def _private_key(text: bytes) -> paramiko.PKey:
    """paramiko's own loader reads no PKCS #8, and fails on a damaged certificate beside the key."""
    is_openssh = b"BEGIN OPENSSH" in text
    load = serialization.load_ssh_private_key if is_openssh else serialization.load_pem_private_key
    key = load(text, None)
    if isinstance(key, rsa.RSAPrivateKey):
        return paramiko.RSAKey(key=key)
    if isinstance(key, ec.EllipticCurvePrivateKey) and key.curve.name.endswith(("256r1", "384r1", "521r1")):
        return paramiko.ECDSAKey(vals=(key, key.public_key()))
    if isinstance(key, ed25519.Ed25519PrivateKey):
        form = serialization.Encoding.PEM, serialization.PrivateFormat.OpenSSH, serialization.NoEncryption()
        return paramiko.Ed25519Key(file_obj=io.StringIO(key.private_bytes(*form).decode()))
    raise ValueError("paramiko has no such type of key")
