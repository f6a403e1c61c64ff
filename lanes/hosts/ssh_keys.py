"""Checks a host's key and logs in with the user's keys. It never prompts, and never learns a key."""

import base64
import os
import re
import shlex
import socket
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import paramiko
from paramiko.agent import AgentSSH

from lanes.core.errors import HarnessError
from lanes.hosts.ssh_config import Destination, run_openssh


class KnownHosts(paramiko.MissingHostKeyPolicy):
    """Looks up through ssh-keygen, which knows hashed names, patterns and revocations."""

    def __init__(self, destination: Destination) -> None:
        self._destination = destination
        host, port = destination.option("hostname"), destination.port
        self._name = destination.option("hostkeyalias") or (host if port == 22 else f"[{host}]:{port}")
        self._known: dict[tuple[str, str], str] = {}  # a key's type and text, and the file that has it
        self._revoked: set[str] = set()
        # ssh -G joins the files with spaces, which their names may hold too.
        own, shared = destination.option("userknownhostsfile"), destination.option("globalknownhostsfile")
        files = f"{own} {shared}".strip()
        for file in map(os.path.expanduser, re.split(r" +(?=[/~])", files)):
            if os.path.isfile(file):
                self._load(file)

    def _load(self, file: str) -> None:
        found = run_openssh("ssh-keygen", "-F", self._name, "-f", file).stdout.decode(errors="replace")
        for line in found.splitlines():
            match line.split():
                case ["@revoked", _, _, key, *_]:
                    self._revoked.add(key)
                case [hosts, kind, key, *_] if hosts[0] not in "#@":
                    self._known[kind, key] = file

    def knows(self, algorithm: str) -> bool:
        kind = "ssh-rsa" if algorithm in ("rsa-sha2-256", "rsa-sha2-512") else algorithm
        return any(kind == known for known, _ in self._known)

    def missing_host_key(self, client: paramiko.SSHClient, hostname: str, key: paramiko.PKey) -> None:
        subject = f"The host key of {self._destination}"
        if key.get_base64() in self._revoked:
            raise HarnessError(f"{subject} is revoked: {key.fingerprint}.", "Give the host a new key.")
        if (key.get_name(), key.get_base64()) in self._known:
            return
        learn = f"run `{ssh_command(self._destination)}` once and check the fingerprint"
        if not self._known:
            raise HarnessError(f"{subject} is unknown: {key.fingerprint}.", f"To trust it, {learn}.")
        forget = shlex.join(["ssh-keygen", "-R", self._name, "-f", next(iter(self._known.values()))])
        raise HarnessError(
            f"{subject} has changed to {key.fingerprint}. Someone may be intercepting the connection.",
            f"If you know why it changed, run `{forget}`, then {learn}.",
        )


class Login:
    """paramiko's `auth_strategy`. In ssh's order: the agent's named keys, its others, then files."""

    def __init__(self, destination: Destination) -> None:
        self._destination = destination
        self._agent = AgentSSH()
        self._unusable: list[str] = []

    def authenticate(self, transport: paramiko.Transport) -> None:
        with socket.socket(socket.AF_UNIX) as agent:
            agent.settimeout(60)  # it may ask its owner to confirm
            with suppress(OSError, paramiko.SSHException):
                agent.connect(self._agent_path())
                self._agent._connect(agent)  # type: ignore[attr-defined]  # paramiko has no IdentityAgent
            for key in self._keys():
                with suppress(paramiko.SSHException):
                    transport.auth_publickey(self._destination.option("user"), key)
                if transport.is_authenticated():
                    return
        unusable = f" Locked or unreadable: {', '.join(self._unusable)}." if self._unusable else ""
        raise HarnessError(
            f"{self._destination} accepted none of your keys.{unusable}",
            f"`{ssh_command(self._destination)}` must log in with no prompt; `ssh-add` unlocks a key.",
        )

    def _agent_path(self) -> str:
        setting = self._destination.options.get("identityagent", ["SSH_AUTH_SOCK"])[0]
        if setting == "none":
            return ""
        if setting == "SSH_AUTH_SOCK":
            return os.environ.get(setting, "")
        return str(self._destination.path(setting))

    def _keys(self) -> Iterator[paramiko.PKey]:
        files = self._destination.identity_files
        named = b"".join(map(_blobs, files))
        held = self._agent.get_keys()
        yield from (key for key in held if key.asbytes() in named)
        if self._destination.option("identitiesonly") != "yes":
            yield from (key for key in held if key.asbytes() not in named)
        for file in filter(os.path.exists, files):
            try:
                key = paramiko.PKey.from_path(file)
            except Exception:  # each format and each library beneath has its own
                self._unusable.append(str(file))
            else:
                yield key


def ssh_command(destination: Destination) -> str:
    return shlex.join(["ssh", *destination.config.flags, destination.alias])


def _blobs(identity: Path) -> bytes:
    """Its files, decoded. They hold the public key: even a locked one has that in the clear."""
    blobs = b""
    for file in (identity, Path(f"{identity}.pub")):
        with suppress(OSError, ValueError, IndexError):
            text = file.read_bytes()
            # A public key is the second word of a line; a private one lies between two lines of dashes.
            encoded = text.split(b"-----")[2] if text.startswith(b"-----") else text.split()[1]
            blobs += base64.b64decode(encoded)
    return blobs
